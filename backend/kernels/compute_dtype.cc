#include "backend/kernels/compute_dtype.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

// Tests whether argument `index` is in a set. The last bit also stands for all later arguments.
bool IsAmong(uint32_t operands, int index) { return (operands >> std::min(index, 31) & 1) != 0; }

std::span<Value> TensorsOf(Value& result) {
  return result.is_tuple() ? result.mutable_items() : std::span(&result, 1);
}

absl::Status RunConverted(KernelCall& call, uint32_t operands, ir::DType dtype, TypedKernel run) {
  std::vector<Value> converted(call.size());
  std::vector<const Value*> arguments(call.size());
  for (int index = 0; index < call.size(); ++index) {
    arguments[index] = &call[index];
    if (!IsAmong(operands, index)) continue;
    HYPHA_ASSIGN_OR_RETURN(converted[index], call.Convert(call[index], dtype));
    arguments[index] = &converted[index];
  }
  const std::span<Value> narrow = TensorsOf(call.result());
  Value result;
  if (call.result().is_tuple()) result = call.heap().Aggregate(Kind::kTuple, std::ssize(narrow));
  const std::span<Value> wide = TensorsOf(result);
  for (int item = 0; item < std::ssize(wide); ++item) {
    HYPHA_ASSIGN_OR_RETURN(wide[item], call.heap().Tensor(dtype, narrow[item].sizes()));
  }
  KernelCall wide_call(call.context(), arguments, call.result_type(), result);
  HYPHA_RETURN_IF_ERROR(run(wide_call));
  for (int item = 0; item < std::ssize(wide); ++item) {
    HYPHA_ASSIGN_OR_RETURN(const Value rounded, call.Convert(wide[item], narrow[item].dtype()));
    std::copy_n(rounded.data(), rounded.byte_size(), narrow[item].mutable_data());
  }
  return absl::OkStatus();
}

}  // namespace

KernelFunction WithComputeDType(uint32_t operands, TypedKernels kernels) {
  return [operands, kernels](KernelCall& call) {
    if (!call.result().is_tuple() && call.result().element_count() == 0) return absl::OkStatus();
    std::optional<ir::DType> promoted;
    bool is_mixed = false;
    for (int index = 0; index < call.size(); ++index) {
      if (!IsAmong(operands, index) || call[index].dtype() == promoted) continue;
      is_mixed = promoted.has_value();
      promoted = ir::Promote(promoted.value_or(ir::DType::kBool), call[index].dtype());
    }
    const bool needs_f64 =
        promoted == ir::DType::kF64 || (ir::IsFloat(*promoted) && kernels.f32 == nullptr);
    const auto [dtype, run] = needs_f64                ? std::pair(ir::DType::kF64, kernels.f64)
                              : ir::IsFloat(*promoted) ? std::pair(ir::DType::kF32, kernels.f32)
                                                       : std::pair(ir::DType::kI64, kernels.i64);
    return promoted == dtype && !is_mixed ? run(call) : RunConverted(call, operands, dtype, run);
  };
}

}  // namespace hypha::backend
