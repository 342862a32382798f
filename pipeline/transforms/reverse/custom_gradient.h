// What reverse mode and forward mode both need to know of a kCustomGradient instruction.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_CUSTOM_GRADIENT_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_CUSTOM_GRADIENT_H_

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "pipeline/ssa/module.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {

inline constexpr std::string_view kCapturedByCustomGradient =
    "cannot differentiate a CustomGradient by a weight or a value that a function captures; pass "
    "it as an argument";

// The number of leading operands that the subject does not take. They have no gradient.
inline size_t UntakenOperandCount(const ssa::Module& module, const ssa::Instruction& instruction) {
  const ssa::FunctionId subject = module.callee_sets[instruction.target].pending->subject;
  const auto seeds =
      std::ranges::count_if(instruction.results, ssa::IsDifferentiable, &ssa::Operand::type);
  return instruction.operands.size() + seeds - module.functions[subject].block.parameters.size();
}

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_CUSTOM_GRADIENT_H_
