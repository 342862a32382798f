// Checks of tensor operands that the rules of several families share.

#ifndef HYPHA_OPS_DEFINITION_OPERANDS_H_
#define HYPHA_OPS_DEFINITION_OPERANDS_H_

#include <optional>
#include <string_view>

#include "ir/dim.h"
#include "ir/type.h"
#include "ops/definition/call.h"

namespace hypha::ops {

// Like the readers of ops/definition/arguments.h, these fail the call and answer as if nothing were
// known.

// A tensor with the dtype of argument `model`.
Value ReadTensorLike(Call& call, int index, int model);

// The shape of a tensor that has at least `least` axes.
ir::Shape ReadShapeOfLeastRank(Call& call, int index, int least);

// All that is known of the shape of a tensor, given that it must be `expected`. `reason` ends the
// message: "bias must be f32[3] <reason>, but is f32[4]". Argument `model` is blamed too.
ir::Shape ReadExpectedShape(Call& call, int index, const ir::Shape& expected,
                            std::string_view reason, int model);

// As ReadAxis, for an axis of argument 0 that must be short enough for an i32 to index it.
std::optional<int> ReadI32IndexedAxis(Call& call, int index);

// The size along an axis, which counts from the end when negative. Unknown when the rank is.
ir::Dim SizeOrUnknown(const ir::Shape& shape, int axis);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_OPERANDS_H_
