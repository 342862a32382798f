// Keeps the intermediates of a gradient in f32 when the forward call is on narrower floats.

#ifndef HYPHA_OPS_DEFINITION_WIDE_GRADIENT_H_
#define HYPHA_OPS_DEFINITION_WIDE_GRADIENT_H_

#include <functional>
#include <string>

#include "ops/definition/gradient_builder.h"

namespace hypha::ops {

using GradientRule = std::function<void(GradientBuilder&)>;

// Shows `rule` each f16 of the call as an f32, so that only the sensitivities that it passes are
// rounded. An f16 result is computed again in f32 by calling `primitive`, since it may have lost
// what the rule needs: the variance of numbers near 600 is already infinite in f16.
GradientRule WithWideIntermediates(std::string primitive, GradientRule rule);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_WIDE_GRADIENT_H_
