// How inference rules combine sizes, shapes and dtypes that are known only in part.

#ifndef HYPHA_OPS_DEFINITION_SHAPES_H_
#define HYPHA_OPS_DEFINITION_SHAPES_H_

#include <optional>
#include <span>

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/call.h"

namespace hypha::ops {

// Whether a size could be 1 when the program runs, and so be stretched by broadcasting.
bool MayBeOne(const ir::Dim& size);

// Where Dim's own arithmetic on numbers would overflow to an unknown, these fail the call.
ir::Dim AddSizes(Call& call, const ir::Dim& a, const ir::Dim& b);
ir::Dim MultiplySizes(Call& call, const ir::Dim& a, const ir::Dim& b);
ir::Dim MultiplySizes(Call& call, std::span<const ir::Dim> sizes);

// All that is known of two sizes, or shapes, that must be equal. Nothing when they never are; the
// rule should then fail.
std::optional<ir::Dim> UnifySizes(Call& call, const ir::Dim& a, const ir::Dim& b);
std::optional<ir::Shape> UnifyShapes(Call& call, const ir::Shape& a, const ir::Shape& b);

// The shape of the items of the call's first argument, which fails unless they share one. Along
// `free_axis` they may differ, and the answer has 0.
ir::Shape CommonShape(Call& call, std::span<const Value> items,
                      std::optional<int> free_axis = std::nullopt);

// `shape` with a new axis of this size, at the place in the result that an argument names.
ir::Shape InsertAxis(Call& call, const ir::Shape& shape, int axis_argument, const ir::Dim& size);

// Broadcasts as NumPy does. Nothing when the shapes never fit; the rule should then fail.
std::optional<ir::Shape> BroadcastShapes(Call& call, const ir::Shape& a, const ir::Shape& b);

// The dtype to which scalars and tensors promote when they meet.
ir::DType PromoteAll(std::span<const Value> operands);
// The same for a result that is a tensor even when every operand is a scalar.
ir::DType PromoteToTensor(std::span<const Value> operands);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_SHAPES_H_
