// What the rules that read part of a tensor share with those that write it.

#ifndef HYPHA_OPS_INDEXING_SELECTION_H_
#define HYPHA_OPS_INDEXING_SELECTION_H_

#include <optional>

#include "ir/type.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"

namespace hypha::ops {

// `shape` with one axis replaced by those of `indices`.
ir::Shape GatheredShape(const ir::Shape& shape, const ir::Shape& indices, std::optional<int> axis);

// Checks that an argument can be written over a part of `x`, which is argument 0: it has the dtype
// of `x` or is a scalar that takes it, and it broadcasts to the shape of the part.
void ReadUpdates(Call& call, int index, const ir::Shape& part);

// For the gradient of a gather from `x`: zeros of its shape, in the dtype of `updates`.
Term ZerosToScatterInto(const Term& x, const Term& updates);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_INDEXING_SELECTION_H_
