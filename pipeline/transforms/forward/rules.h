// The tangent of one instruction.
//
// A linear primitive is applied to the tangents themselves. No other needs a rule of its own: its
// gradient rule is a linear function of the seed, and reverse mode applied to that function gives
// its transpose, which maps the operands' tangents to the result's.

#ifndef HYPHA_PIPELINE_TRANSFORMS_FORWARD_RULES_H_
#define HYPHA_PIPELINE_TRANSFORMS_FORWARD_RULES_H_

#include <span>
#include <vector>

#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"
#include "pipeline/transforms/reverse/transform.h"

namespace hypha::pipeline {

struct Dual {
  ssa::Operand value;
  ssa::Operand tangent;  // Null when it is zero.

  bool is_active() const { return static_cast<bool>(tangent); }
};

std::vector<ssa::Operand> ValuesOf(std::span<const Dual> duals);
ssa::Operand TangentOrZero(ssa::Builder& builder, const Dual& dual);

// These add an instruction with these operands, of which some are active, and the code for its
// tangent. They may leave functions for `reverse` to write. The first is for a primitive, a check
// or an external call.
Dual PushThrough(ssa::Builder& builder, Transform& reverse, const ssa::Instruction& instruction,
                 std::span<const Dual> operands);
std::vector<Dual> PushThroughCustomGradient(ssa::Builder& builder, Transform& reverse,
                                            const ssa::Instruction& instruction,
                                            std::span<const Dual> operands);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_FORWARD_RULES_H_
