// What the bounds and masks of StridedSlice select. Its rule and its kernel share this.

#ifndef HYPHA_OPS_INDEXING_STRIDED_SLICE_H_
#define HYPHA_OPS_INDEXING_STRIDED_SLICE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/dim.h"
#include "ops/definition/views.h"

namespace hypha::ops {

// One entry for each item of a subscript such as `x[1:5:2, ..., None, 3]`. Bit i of a mask speaks
// of entry i, and later bits are ignored. Axes that no entry reaches are taken whole.
struct Subscript {
  std::vector<ir::Dim> begin;  // All three have one length, of at most 64.
  std::vector<ir::Dim> end;
  std::vector<ir::Dim> strides;
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  int64_t ellipsis_mask = 0;
  int64_t new_axis_mask = 0;
  int64_t shrink_axis_mask = 0;
};

struct SliceStep {
  enum class Kind : uint8_t {
    kRange,    // Takes `count` places along the next axis.
    kIndex,    // Takes one place, and drops the axis.
    kNewAxis,  // Adds an axis of size 1.
  };

  Kind kind = Kind::kRange;
  ir::Dim first = 0;
  ir::Dim count = 1;
  ir::Dim stride = 1;
};

// A range is clamped to its axis, as in Python; an index is not, and the caller checks it.
absl::StatusOr<std::vector<SliceStep>> ResolveStridedSlice(const Subscript& subscript,
                                                           std::span<const ir::Dim> sizes);

// Requires that the steps hold only numbers.
View StridedSliceView(std::span<const int64_t> sizes, std::span<const SliceStep> steps);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_INDEXING_STRIDED_SLICE_H_
