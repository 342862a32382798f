// Runs the gradient rule of one primitive call.

#ifndef HYPHA_PIPELINE_GRAD_RULES_H_
#define HYPHA_PIPELINE_GRAD_RULES_H_

#include <span>

#include "pipeline/flat/program.h"
#include "pipeline/grad/adjoints.h"

namespace hypha::pipeline {

// Passes `result`, the sensitivity of a primal statement, back to its operands. An operand that
// wants no sensitivity has null in `operands`. Where there is no rule, or it fails, each gets a
// sensitivity that is an error to compute.
void ApplyGradientRule(BackwardBuilder& builder, const flat::Statement& statement,
                       const Adjoint& result, std::span<Adjoint* const> operands);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_GRAD_RULES_H_
