#include "backend/kernels/linalg/parallel_products.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

// These count multiplications. The shortest task takes a few times as long as handing it to a
// thread does.
constexpr double kShortestTask = 4e5;
constexpr double kLongestTask = 2e9;
constexpr double kMostTasks = 1 << 30;

// This is above the longest task, so only a product that could not be shared evenly is cut again.
constexpr int64_t kMostUninterruptedCycles = 300'000'000;

// A block of a result has about this many elements, unless that would make it narrow or low.
constexpr int64_t kBlockElements = 64 << 10;
constexpr int64_t kLeastBlockColumns = 512;
constexpr int64_t kLeastBlockRows = 144;

template <typename T>
int64_t CyclesOf(const Product<T>& product) {
  return ProductCycles(product.result.rows, product.result.columns, product.left.columns);
}

// One of `pieces` parts of a product. Each reads all of the smaller operand.
template <typename T>
Product<T> PieceOf(const Product<T>& product, int64_t piece, int64_t pieces) {
  const bool by_rows = product.result.rows > product.result.columns;
  const int64_t extent = by_rows ? product.result.rows : product.result.columns;
  const int64_t step = RoundUp(CeilDiv(extent, pieces), by_rows ? kStripRows : kMaxLanes);
  const int64_t first = std::min(piece * step, extent);
  const int64_t count = std::min(step, extent - first);
  return by_rows ? product.Rows(first, count) : product.Columns(first, count);
}

// Works in blocks, so that the epilogue finds each in cache.
template <typename T>
void MultiplyAndFinish(const KernelCall& call, const Product<T>& product) {
  const Matrix<T>& result = product.result;
  if (result.rows == 0 || result.columns == 0) return;
  const int64_t most_columns = std::max(kLeastBlockColumns, kBlockElements / result.rows);
  const int64_t columns = RoundUp(EvenPiece(result.columns, most_columns), kMaxTileColumns);
  const int64_t rows = RoundUp(
      EvenPiece(result.rows, std::max(kLeastBlockRows, kBlockElements / columns)), kStripRows);
  InterruptPoller poller(call);
  for (int64_t row = 0; row < result.rows; row += rows) {
    for (int64_t column = 0; column < result.columns; column += columns) {
      const int64_t height = std::min(rows, result.rows - row);
      const int64_t width = std::min(columns, result.columns - column);
      const Product<T> block = product.Rows(row, height).Columns(column, width);
      if (poller.ShouldStop(CyclesOf(block))) return;
      MultiplyInterruptibly(call, block);
      Finisher(call).Add(block.result);
    }
  }
}

}  // namespace

int64_t TaskCount(const KernelCall& call, double multiplications) {
  const auto tasks_of = [&](double length) {
    return static_cast<int64_t>(std::clamp(multiplications / length, 1.0, kMostTasks));
  };
  const int64_t threads = std::min<int64_t>(call.thread_count(), tasks_of(kShortestTask));
  return RoundUp(tasks_of(kLongestTask), threads);
}

int64_t CutsPerItem(int64_t items, int64_t tasks) {
  return items >= 4 * tasks ? 1 : tasks / std::gcd(tasks, items);
}

template <typename T>
void MultiplyInterruptibly(const KernelCall& call, const Product<T>& product) {
  const int64_t pieces = 1 + CyclesOf(product) / kMostUninterruptedCycles;
  if (pieces == 1) return Vectorized<T>().multiply(product);
  for (int64_t piece = 0; piece < pieces && !call.IsInterrupted(); ++piece) {
    Vectorized<T>().multiply(PieceOf(product, piece, pieces));
  }
}

template void MultiplyInterruptibly(const KernelCall&, const Product<float>&);
template void MultiplyInterruptibly(const KernelCall&, const Product<double>&);

template <typename T>
void MultiplyAll(const KernelCall& call, int64_t count,
                 absl::FunctionRef<Product<T>(int64_t index)> product_at) {
  const auto multiply = [&](const Product<T>& product) {
    if (!call.has_epilogue()) return MultiplyInterruptibly(call, product);
    MultiplyAndFinish(call, product);
  };
  const Product<T> first = product_at(0);
  const int64_t tasks =
      TaskCount(call, static_cast<double>(count * first.result.rows * first.result.columns) *
                          static_cast<double>(first.left.columns));
  if (tasks == 1 && count == 1) {
    multiply(first);
    return;
  }
  const int64_t pieces = CutsPerItem(count, tasks);
  const int64_t per_task = CeilDiv(count * pieces, tasks);
  const int64_t piece_cycles = CeilDiv(CyclesOf(first), pieces);
  call.RunTasks(CeilDiv(count * pieces, per_task), [&](int64_t task, int) {
    const ops::Interval share = Piece(task, per_task, count * pieces);
    InterruptPoller poller(call);
    for (int64_t i = share.begin; i < share.end && !poller.ShouldStop(piece_cycles); ++i) {
      multiply(PieceOf(product_at(i / pieces), i % pieces, pieces));
    }
  });
}

template void MultiplyAll(const KernelCall&, int64_t, absl::FunctionRef<Product<float>(int64_t)>);
template void MultiplyAll(const KernelCall&, int64_t, absl::FunctionRef<Product<double>(int64_t)>);

}  // namespace hypha::backend
