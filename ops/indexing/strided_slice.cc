#include "ops/indexing/strided_slice.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/limits.h"
#include "ir/status_macros.h"
#include "ops/definition/size_math.h"
#include "ops/definition/views.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {
namespace {

using ir::Dim;

bool HasBit(int64_t mask, int entry) { return (static_cast<uint64_t>(mask) >> entry & 1) != 0; }

// A negative place counts from the end.
Dim FromFront(const Dim& place, const Dim& size) {
  const std::optional<bool> is_from_front = IsAtLeast(place, 0);
  if (!is_from_front) return Dim::Unknown();
  return *is_from_front ? place : place + size;
}

Dim Clamp(const Dim& place, const Dim& low, const Dim& high) {
  // No size reaches this, and exporters write such a bound for "to the end".
  if (place.is_constant() && place.value() >= ir::kMaxElements) return high;
  return Smaller(Larger(place, low), high);
}

SliceStep ResolveRange(const Subscript& subscript, int entry, const Dim& size) {
  const Dim& stride = subscript.strides[entry];
  if (!stride.is_constant()) return {.first = {}, .count = {}, .stride = {}};
  const bool is_forward = stride.value() > 0;
  const Dim low = is_forward ? 0 : -1;
  const Dim high = size + low;
  const Dim first = HasBit(subscript.begin_mask, entry)
                        ? (is_forward ? low : high)
                        : Clamp(FromFront(subscript.begin[entry], size), low, high);
  const Dim limit = HasBit(subscript.end_mask, entry)
                        ? (is_forward ? high : low)
                        : Clamp(FromFront(subscript.end[entry], size), low, high);
  return {.first = first, .count = RangeLength(first, limit, stride), .stride = stride};
}

// How many axes are left for the ellipsis, written or implied at the end.
absl::StatusOr<int> CountSkippedAxes(const Subscript& subscript, int rank) {
  int ellipses = 0;
  int taken = 0;
  for (int entry = 0; entry < std::ssize(subscript.begin); ++entry) {
    if (subscript.strides[entry] == 0) return absl::InvalidArgumentError("a stride must not be 0");
    if (HasBit(subscript.ellipsis_mask, entry)) {
      ++ellipses;
    } else if (!HasBit(subscript.new_axis_mask, entry)) {
      ++taken;
    }
  }
  if (ellipses > 1) return absl::InvalidArgumentError("ellipsis_mask may have only one bit set");
  if (taken > rank) {
    return absl::InvalidArgumentError(
        absl::StrCat("the bounds slice ", taken, " axes, but the tensor has rank ", rank));
  }
  return rank - taken;
}

}  // namespace

absl::StatusOr<std::vector<SliceStep>> ResolveStridedSlice(const Subscript& subscript,
                                                           std::span<const Dim> sizes) {
  HYPHA_ASSIGN_OR_RETURN(const int skipped, CountSkippedAxes(subscript, std::ssize(sizes)));
  std::vector<SliceStep> steps;
  size_t axis = 0;
  for (int entry = 0; entry < std::ssize(subscript.begin); ++entry) {
    if (HasBit(subscript.ellipsis_mask, entry)) {
      for (int i = 0; i < skipped; ++i) steps.push_back({.count = sizes[axis++]});
    } else if (HasBit(subscript.new_axis_mask, entry)) {
      steps.push_back({.kind = SliceStep::Kind::kNewAxis});
    } else if (HasBit(subscript.shrink_axis_mask, entry)) {
      steps.push_back({SliceStep::Kind::kIndex, FromFront(subscript.begin[entry], sizes[axis++])});
    } else {
      steps.push_back(ResolveRange(subscript, entry, sizes[axis++]));
    }
  }
  while (axis < sizes.size()) steps.push_back({.count = sizes[axis++]});
  return steps;
}

View StridedSliceView(std::span<const int64_t> sizes, std::span<const SliceStep> steps) {
  const View whole = WholeView(sizes);
  View view;
  size_t axis = 0;
  for (const SliceStep& step : steps) {
    if (step.kind == SliceStep::Kind::kNewAxis) continue;
    // These wrap only where they go unused: in an empty slice, or past a range's one place.
    const int64_t stride = whole.strides[axis++];
    view.first = scalar::Add(view.first, scalar::Mul(step.first.value(), stride));
    view.sizes.push_back(step.count.value());
    view.strides.push_back(scalar::Mul(step.stride.value(), stride));
  }
  return view;
}

}  // namespace hypha::ops
