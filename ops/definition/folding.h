// Constant folding of small integer tensors, through which saved models compute their shapes. An
// element may also be an expression in named sizes, or unknown: see abstract/elements.h.
//
// A `result` is what a rule has inferred. It is given back as it is unless it is such a tensor.

#ifndef HYPHA_OPS_DEFINITION_FOLDING_H_
#define HYPHA_OPS_DEFINITION_FOLDING_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "abstract/elements.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ops/definition/call.h"
#include "ops/definition/views.h"

namespace hypha::ops {

// NOLINTBEGIN(misc-unused-using-decls)
using abstract::IsSmallIntegerTensor;
using abstract::KnownElements;
// NOLINTEND(misc-unused-using-decls)

// The elements of such a tensor, or the one of an integer or bool scalar, if all are numbers.
std::optional<std::vector<int64_t>> ConstantElements(Value value);

// `element` gives the one at each row-major position.
Value FoldElements(Call& call, Value result, absl::FunctionRef<ir::Dim(int64_t)> element);

// For a result that has the elements of `x`, in the order of `view`. It is called with the sizes of
// `x` and of the result, and only when something is known of those elements.
using ViewMaker = absl::FunctionRef<View(std::span<const int64_t>, std::span<const int64_t>)>;
Value FoldView(Call& call, Value result, Value x, ViewMaker view);

// For a result that has the elements of `x`, in the same order.
Value FoldReshape(Call& call, Value result, Value x);

// A scalar converted to `dtype`, with all that is known of it.
Value FoldScalarCast(Call& call, Value x, ir::DType dtype);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_FOLDING_H_
