// Where the primitives that only move elements find each one. Folding and kernels share this.
//
// The functions take arguments that the primitive's rule has accepted.

#ifndef HYPHA_OPS_DEFINITION_VIEWS_H_
#define HYPHA_OPS_DEFINITION_VIEWS_H_

#include <cstdint>
#include <span>
#include <vector>

namespace hypha::ops {

// A walk, in row-major order of `sizes`, over some elements of a row-major tensor.
struct View {
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;  // In elements. Zero repeats, and a negative one runs backward.
  int64_t first = 0;

  // The position in the tensor of the element that the walk reaches at this step.
  int64_t PositionOf(int64_t step) const;
};

View WholeView(std::span<const int64_t> sizes);
// An axis in `permutation` may count from the end.
View TransposedView(std::span<const int64_t> sizes, std::span<const int64_t> permutation);
View BroadcastView(std::span<const int64_t> sizes, std::span<const int64_t> target);
// The tensor repeated along each axis until it fills `target`.
View TiledView(std::span<const int64_t> sizes, std::span<const int64_t> target);
View BlockView(std::span<const int64_t> sizes, std::span<const int64_t> begin,
               std::span<const int64_t> block);

// A tensor seen as [outer, size, inner] around one of its axes.
struct AxisSplit {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
};

// `axis` may count from the end.
AxisSplit SplitAtAxis(std::span<const int64_t> sizes, int64_t axis);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_VIEWS_H_
