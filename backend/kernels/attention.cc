#include "backend/kernels/attention.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "backend/kernels/linalg/batch.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ops/linalg/signatures.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

using ops::kMatMul;

// A block of this many bytes of scores stays in the second-level cache.
constexpr int64_t kBlockBytes = 384 << 10;

template <typename T>
absl::Status Attend(const Attention& attention, KernelCall& call) {
  const Value& result = call.result();
  if (result.element_count() == 0) return absl::OkStatus();
  const std::span<const int64_t> batch = result.sizes().first(result.rank() - 2);
  const auto operand = [&](int input, int flag, int64_t position) {
    return MatrixOf<T>(call[input], batch, position).Transposed(call[flag].AsBool());
  };
  const int64_t queries = result.size(result.rank() - 2);
  const int64_t width = result.size(result.rank() - 1);
  const Matrix<const T> first_keys = operand(kMatMul.y, kMatMul.transpose_b, 0);
  const int64_t keys = first_keys.columns;
  const int64_t heads = result.element_count() / queries / width;
  const int64_t tasks =
      TaskCount(call, static_cast<double>(heads * queries) * static_cast<double>(keys) *
                          static_cast<double>(first_keys.rows + width + 64));
  const int64_t most_rows = RoundUp(1 + kBlockBytes / sizeof(T) / (keys + 1), kStripRows);
  const int64_t rows =
      EvenPiece(queries, std::min(most_rows, CeilDiv(queries, CutsPerItem(heads, tasks))));
  const int64_t blocks = CeilDiv(queries, rows);
  const int64_t scratch_size = RoundUp(rows * keys, kMaxLanes);
  HYPHA_ASSIGN_OR_RETURN(T* const scratch, call.Scratch<T>(call.thread_count() * scratch_size));

  std::vector<const Value*> inputs;
  for (int i = 0; i < call.size(); ++i) inputs.push_back(&call[i]);
  const auto run_block = [&](int64_t head, ops::Interval band, T* memory) {
    const Matrix<T> scores = {memory, band.size(), keys};
    const auto apply = [&](const std::optional<FusedLoop>& loop) {
      const int64_t first = (head * queries + band.begin) * keys;
      if (loop)
        loop->Run(inputs, reinterpret_cast<std::byte*>(memory), first, first + band.size() * keys);
    };
    MultiplyInterruptibly<T>(
        call, {operand(kMatMul.x, kMatMul.transpose_a, head).Rows(band.begin, band.size()),
               operand(kMatMul.y, kMatMul.transpose_b, head), scores});
    apply(attention.before_softmax);
    for (int64_t row = 0; row < scores.rows; ++row) Vectorized<T>().softmax(scores.At(row), keys);
    apply(attention.after_softmax);
    MultiplyInterruptibly<T>(
        call, {scores.ReadOnly(),
               operand(call.size() - 3, call.size() - 1, head),
               {call.output<T>() + (head * queries + band.begin) * width, band.size(), width}});
  };
  const int64_t per_task = CeilDiv(heads * blocks, tasks);
  call.RunTasks(CeilDiv(heads * blocks, per_task), [&](int64_t task, int worker) {
    const ops::Interval share = Piece(task, per_task, heads * blocks);
    InterruptPoller poller(call);
    for (int64_t i = share.begin; i < share.end && !poller.ShouldStop(rows * keys); ++i) {
      run_block(i / blocks, Piece(i % blocks, rows, queries), scratch + worker * scratch_size);
    }
  });
  return absl::OkStatus();
}

}  // namespace

absl::Status Attention::operator()(KernelCall& call) const {
  return call.result().dtype() == ir::DType::kF32 ? Attend<float>(*this, call)
                                                  : Attend<double>(*this, call);
}

}  // namespace hypha::backend
