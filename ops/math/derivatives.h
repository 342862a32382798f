// The derivatives of element-wise functions that are too long for their definitions.

#ifndef HYPHA_OPS_MATH_DERIVATIVES_H_
#define HYPHA_OPS_MATH_DERIVATIVES_H_

#include "ops/definition/gradient_builder.h"

namespace hypha::ops {

Term Square(const Term& x);
// An operand in the result's dtype, so that the square of an integer does not wrap.
Term AsFloat(GradientBuilder& g, int index = 0);
// The sensitivity of the result, but zero where `condition` holds.
Term ZeroWhere(GradientBuilder& g, const Term& condition);
// Passes a sensitivity that has the result's shape to one of two operands.
void PassToOperand(GradientBuilder& g, int index, const Term& sensitivity);

Term AbsSensitivity(GradientBuilder& g);
Term Relu6Sensitivity(GradientBuilder& g);
Term GeluSensitivity(GradientBuilder& g);
Term ErfSensitivity(GradientBuilder& g);
Term AsinSensitivity(GradientBuilder& g);

void AddGradient(GradientBuilder& g);
void SubGradient(GradientBuilder& g);
void MulGradient(GradientBuilder& g);
void DivGradient(GradientBuilder& g);
void ModGradient(GradientBuilder& g);
void TruncateModGradient(GradientBuilder& g);
void PowGradient(GradientBuilder& g);
void Atan2Gradient(GradientBuilder& g);
void MaximumGradient(GradientBuilder& g);
void MinimumGradient(GradientBuilder& g);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_MATH_DERIVATIVES_H_
