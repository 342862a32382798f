// Runs the gradient rule of one primitive call.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_RULES_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_RULES_H_

#include <span>

#include "pipeline/ssa/module.h"
#include "pipeline/transforms/reverse/adjoints.h"

namespace hypha::pipeline {

// Passes `result`, the sensitivity of a primal instruction, back to its operands. An operand that
// wants no sensitivity has null in `operands`. Where there is no rule, or it fails, each gets a
// sensitivity that is an error to compute.
void ApplyGradientRule(BackwardBuilder& builder, const ssa::Instruction& instruction,
                       const Adjoint& result, std::span<Adjoint* const> operands);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_RULES_H_
