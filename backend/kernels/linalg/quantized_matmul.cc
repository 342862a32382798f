// QuantizedMatMul.

#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/families.h"
#include "backend/kernels/linalg/parallel_products.h"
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

using ops::kQuantizedMatMul;

absl::Status QuantizedMatMul(KernelCall& call) {
  if (call.result().element_count() == 0) return absl::OkStatus();
  const Value& x = call[kQuantizedMatMul.x];
  const Value& y = call[kQuantizedMatMul.y];
  const int64_t depth = y.size(0);
  const int64_t columns = y.size(1);
  const int64_t rows = call.result().element_count() / columns;
  HYPHA_ASSIGN_OR_RETURN(const Value y_zero_points,
                         call.Convert(call[kQuantizedMatMul.y_zero_point], ir::DType::kI32));
  const auto x_zero_point = static_cast<int32_t>(call[kQuantizedMatMul.x_zero_point].AsInt());

  const int64_t tasks =
      TaskCount(call, static_cast<double>(rows * columns) * static_cast<double>(depth));
  const int64_t width = RoundUp(CeilDiv(columns, tasks), kMaxTileColumns);
  const int64_t across = CeilDiv(columns, width);
  const int64_t height = CeilDiv(rows, CeilDiv(tasks, across));
  call.RunTasks(across * CeilDiv(rows, height), [&](int64_t task, int) {
    const ops::Interval band = Piece(task / across, height, rows);
    const ops::Interval part = Piece(task % across, width, columns);
    RoutinesAt().multiply_quantized(
        {Matrix<const uint8_t>{x.data<uint8_t>(), rows, depth}.Rows(band.begin, band.size()),
         x.dtype() == ir::DType::kI8, &x_zero_point},
        {Matrix<const uint8_t>{y.data<uint8_t>(), depth, columns}.Columns(part.begin, part.size()),
         y.dtype() == ir::DType::kI8, y_zero_points.data<int32_t>() + part.begin},
        Matrix<int32_t>{call.output<int32_t>(), rows, columns}
            .Rows(band.begin, band.size())
            .Columns(part.begin, part.size()));
  });
  return absl::OkStatus();
}

}  // namespace

void AddQuantizedMatMul(KernelRegistry& kernels) {
  kernels.Add({.name = "QuantizedMatMul", .run = QuantizedMatMul, .data = kEveryArgument});
}

}  // namespace hypha::backend
