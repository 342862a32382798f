// Turns the equation of an Einsum into a plan that a composite can follow.
//
// The plan is a pair: a step for each operand, and the order of axes that turns the last product
// into the result. A step is a tuple of
//
//   0. orders that each bring two axes of one label to the front, for their diagonal to be taken;
//   1. the axes that are then summed, because nothing else has their labels;
//   2. the order that arranges the rest as batch axes, inner axes and columns;
//   3. the order that arranges the product so far as batch axes, rows and inner axes;
//   4. the number of batch axes; and
//   5. the number of inner axes, which the product of the two sums over.

#ifndef HYPHA_OPS_COMPOSITE_EINSUM_H_
#define HYPHA_OPS_COMPOSITE_EINSUM_H_

#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/literal.h"

namespace hypha::ops {

absl::StatusOr<ir::Literal> PlanEinsum(std::string_view equation, std::span<const int> ranks);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_COMPOSITE_EINSUM_H_
