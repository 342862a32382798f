// MatMul and BatchMatMul.

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/linalg/batch.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ops/linalg/signatures.h"

namespace hypha::backend {
namespace {

using ops::kMatMul;

template <typename T>
class Products {
 public:
  explicit Products(const KernelCall& call)
      : call_(call),
        batch_(call.result().sizes().first(call.result().rank() - 2)),
        transpose_left_(call[kMatMul.transpose_a].AsBool()),
        transpose_right_(call[kMatMul.transpose_b].AsBool()) {
    for (const int64_t size : batch_) count_ *= size;
    // A stack of matrices times one matrix is one tall product.
    if (call[kMatMul.y].rank() == 2 && !transpose_left_) std::swap(count_, stacked_);
  }

  int64_t count() const { return count_; }

  Product<T> operator()(int64_t position) const {
    Product<T> product{
        MatrixOf<T>(call_[kMatMul.x], batch_, position).Transposed(transpose_left_),
        MatrixOf<T>(call_[kMatMul.y], batch_, position).Transposed(transpose_right_)};
    product.left.rows *= stacked_;
    const int64_t rows = product.left.rows;
    const int64_t columns = product.right.columns;
    product.result = {call_.output<T>() + position * rows * columns, rows, columns};
    if (call_.accumulation()) product.accumulation = static_cast<T>(*call_.accumulation());
    return product;
  }

 private:
  const KernelCall& call_;
  std::span<const int64_t> batch_;
  bool transpose_left_;
  bool transpose_right_;
  int64_t count_ = 1;
  int64_t stacked_ = 1;
};

template <typename T>
absl::Status MultiplyFloats(KernelCall& call) {
  const Products<T> products(call);
  MultiplyAll<T>(call, products.count(), products);
  return absl::OkStatus();
}

// Integers are multiplied as unsigned numbers, so that overflow wraps around.
absl::Status MultiplyIntegers(KernelCall& call) {
  const Products<uint64_t> products(call);
  const Product<uint64_t> first = products(0);
  const int64_t rows = first.result.rows;
  const auto cost = static_cast<double>(50 + (1 + first.right.rows) * first.right.columns);
  call.ParallelFor(products.count() * rows, cost, [&](int64_t begin, int64_t end) {
    InterruptPoller poller(call);
    for (int64_t row = begin; row < end; ++row) {
      const Product<uint64_t> product = products(row / rows);
      const Matrix<const uint64_t> right = product.right;
      uint64_t* sums = product.result.At(row % rows);
      std::fill_n(sums, right.columns, 0);
      for (int64_t k = 0; k < right.rows && !poller.ShouldStop(right.columns); ++k) {
        const uint64_t factor = *product.left.At(row % rows, k);
        for (int64_t i = 0; i < right.columns; ++i) sums[i] += factor * *right.At(k, i);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddMatMul(KernelRegistry& kernels) {
  for (const char* name : {"MatMul", "BatchMatMul"}) {
    kernels.Add({
        .name = name,
        .run = WithComputeDType(Arguments(kMatMul.x, kMatMul.y),
                                {MultiplyFloats<float>, MultiplyFloats<double>, MultiplyIntegers}),
        .data = Arguments(kMatMul.x, kMatMul.y),
        .accumulates = true,
        .takes_epilogue = true,
    });
  }
}

}  // namespace hypha::backend
