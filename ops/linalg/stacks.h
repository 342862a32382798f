// The shapes of stacks of matrices. The last two axes are a matrix's, and the others are the batch.

#ifndef HYPHA_OPS_LINALG_STACKS_H_
#define HYPHA_OPS_LINALG_STACKS_H_

#include <utility>
#include <vector>

#include "ir/dim.h"
#include "ir/type.h"

namespace hypha::ops {

// Requires that the rank is unknown, or at least 2.
inline ir::Shape BatchOf(const ir::Shape& shape) {
  return shape.has_rank() ? ir::Shape({shape.dims().begin(), shape.dims().end() - 2}) : shape;
}

inline ir::Shape StackOf(const ir::Shape& batch, const ir::Dim& rows, const ir::Dim& columns) {
  if (!batch.has_rank()) return batch;
  std::vector<ir::Dim> sizes = batch.dims();
  sizes.insert(sizes.end(), {rows, columns});
  return ir::Shape(std::move(sizes));
}

}  // namespace hypha::ops

#endif  // HYPHA_OPS_LINALG_STACKS_H_
