// Runs the rule of a primitive on the operands of an instruction.

#ifndef HYPHA_PIPELINE_SSA_INFERENCE_H_
#define HYPHA_PIPELINE_SSA_INFERENCE_H_

#include <span>

#include "absl/status/statusor.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// The type of the call's result, or the rule's message. An operand that is poison gives poison.
absl::StatusOr<Type> InferType(const Module& module, const ops::Primitive& primitive,
                               std::span<const Operand> operands);

// Whether a run can fail at a call whose result has `type`. The answer errs towards true.
bool MayFail(const Module& module, const ops::Primitive& primitive,
             std::span<const Operand> operands, Type type);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_INFERENCE_H_
