// Shares products and convolutions among threads, and hands their results to the epilogue.

#ifndef HYPHA_BACKEND_KERNELS_LINALG_PARALLEL_PRODUCTS_H_
#define HYPHA_BACKEND_KERNELS_LINALG_PARALLEL_PRODUCTS_H_

#include <algorithm>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/kernel.h"
#include "ops/nn/window.h"

namespace hypha::backend {

// How many tasks to make of this many multiplications: enough for the threads that would gain,
// and none so long that a run could not be stopped.
int64_t TaskCount(const KernelCall& call, double multiplications);

// Into how many pieces to cut each of some equal items, so that the tasks get even shares.
int64_t CutsPerItem(int64_t items, int64_t tasks);

// One of the pieces of [0, total), all but the last of which have this size.
inline ops::Interval Piece(int64_t index, int64_t size, int64_t total) {
  return {index * size, std::min((index + 1) * size, total)};
}

// Gathers finished ranges of a call's result, so that the epilogue runs on long ones that are
// still in cache.
class Finisher {
 public:
  explicit Finisher(const KernelCall& call) : call_(call), poller_(call) {}
  Finisher(const Finisher&) = delete;
  Finisher& operator=(const Finisher&) = delete;
  ~Finisher() { Flush(); }

  // `part` lies in the call's result, unless there is no epilogue.
  template <typename T>
  void Add(const Matrix<T>& part) {
    if (!call_.has_epilogue()) return;
    for (int64_t row = 0; row < part.rows && !poller_.ShouldStop(part.columns); ++row) {
      const int64_t begin = part.At(row) - call_.output<T>();
      if (begin != end_ || end_ - begin_ >= kLongEnough) {
        Flush();
        begin_ = begin;
      }
      end_ = begin + part.columns;
    }
  }

 private:
  static constexpr int64_t kLongEnough = 2048;

  void Flush() const {
    if (begin_ < end_) call_.Finish(begin_, end_);
  }

  const KernelCall& call_;
  InterruptPoller poller_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
};

// Computes a product on this thread, and leaves a long one unfinished if the run is interrupted.
template <typename T>
void MultiplyInterruptibly(const KernelCall& call, const Product<T>& product);

// Roughly the cycles that a product with these sizes takes.
inline int64_t ProductCycles(int64_t rows, int64_t columns, int64_t depth) {
  const double results = static_cast<double>(rows) * static_cast<double>(columns);
  return static_cast<int64_t>(
      std::min(200 + results * (2 + static_cast<double>(depth) / 16), 1e18));
}

// Computes and finishes `count` products of the same sizes, whose results do not overlap.
template <typename T>
void MultiplyAll(const KernelCall& call, int64_t count,
                 absl::FunctionRef<Product<T>(int64_t index)> product_at);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_LINALG_PARALLEL_PRODUCTS_H_
