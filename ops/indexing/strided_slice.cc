#include "ops/indexing/strided_slice.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dim_expression.h"
#include "ir/limits.h"
#include "ir/status_macros.h"
#include "ops/definition/size_math.h"
#include "ops/definition/views.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {
namespace {

using ir::Dim;

bool HasBit(int64_t mask, int entry) { return (static_cast<uint64_t>(mask) >> entry & 1) != 0; }

// Reasons on the assumption that a size is at least some number. From 2*N-1 >= 0 it learns that
// N >= 1, and then writes N+1 for N, so that the name again stands for any number from 0 on.
class Assumption {
 public:
  Assumption(const Dim& size, int64_t least) {
    if (!size.is_symbolic()) return;
    const ir::SizeCondition fact =
        ir::SizeCondition{size, ir::SizeCondition::Relation::kAtLeast, least}.Simplified();
    if (!fact.left.name() || !fact.right.is_constant()) return;
    name_ = *fact.left.name();
    least_ = std::max<int64_t>(fact.right.value(), 0);
  }

  Dim Apply(const Dim& dim) const { return Shifted(dim, least_); }
  Dim Undo(const Dim& dim) const { return Shifted(dim, -least_); }

 private:
  Dim Shifted(const Dim& dim, int64_t offset) const {
    if (offset == 0) return dim;
    return ir::ReplaceNames(dim, [&](const std::string& name) {
      return Dim::Named(name) + (name == name_ ? offset : 0);
    });
  }

  std::string name_;
  int64_t least_ = 0;
};

// A negative place counts from the end.
Dim FromFront(const Dim& place, const Dim& size) {
  const std::optional<bool> is_from_front = IsAtLeast(place, 0);
  if (!is_from_front) return Dim::Unknown();
  return *is_from_front ? place : place + size;
}

// A bound of a range, counted from the front and held between `low` and `size + low`.
Dim Clamp(const Dim& bound, const Dim& size, const Dim& low) {
  // No size reaches this, and exporters write such a bound for "to the end".
  if (bound.is_constant() && bound.value() >= ir::kMaxElements) return size + low;
  if (bound.is_constant() && bound.value() < -ir::kMaxElements) return low;
  // The sign of a bound makes no difference to an empty axis.
  const bool is_from_front =
      bound.is_symbolic() && IsAtLeast(Assumption(size, 1).Apply(bound), 0).value_or(false);
  return Smaller(Larger(is_from_front ? bound : FromFront(bound, size), low), size + low);
}

SliceStep ResolveRange(const Subscript& subscript, int entry, const Dim& whole) {
  const Dim& stride = subscript.strides[entry];
  if (!stride.is_constant()) return {.first = {}, .count = {}, .stride = {}};
  const Assumption known(whole, 0);
  const Dim size = known.Apply(whole);
  const bool is_forward = stride.value() > 0;
  const Dim low = is_forward ? 0 : -1;
  const Dim high = size + low;
  const Dim first = HasBit(subscript.begin_mask, entry)
                        ? (is_forward ? low : high)
                        : Clamp(known.Apply(subscript.begin[entry]), size, low);
  const Dim limit = HasBit(subscript.end_mask, entry)
                        ? (is_forward ? high : low)
                        : Clamp(known.Apply(subscript.end[entry]), size, low);
  // All of an axis has that axis's size, even where its form does not show that it is not negative.
  const bool takes_all = stride == 1 && first == 0 && limit == size;
  return {.first = known.Undo(first),
          .count = takes_all ? whole : known.Undo(RangeLength(first, limit, stride)),
          .stride = stride};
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
