#include "ops/definition/views.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/math/scalar_math.h"

namespace hypha::ops {

// Products wrap here, as the other sizes of an empty tensor may be of any magnitude.
using scalar::Mul;

int64_t View::PositionOf(int64_t step) const {
  int64_t position = first;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    position += step % sizes[axis] * strides[axis];
    step /= sizes[axis];
  }
  return position;
}

View WholeView(std::span<const int64_t> sizes) {
  View view{{sizes.begin(), sizes.end()}, std::vector<int64_t>(sizes.size())};
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    view.strides[axis] = stride;
    stride = Mul(stride, sizes[axis]);
  }
  return view;
}

View TransposedView(std::span<const int64_t> sizes, std::span<const int64_t> permutation) {
  const View whole = WholeView(sizes);
  View view;
  for (int64_t axis : permutation) {
    if (axis < 0) axis += std::ssize(sizes);
    view.sizes.push_back(sizes[axis]);
    view.strides.push_back(whole.strides[axis]);
  }
  return view;
}

View BroadcastView(std::span<const int64_t> sizes, std::span<const int64_t> target) {
  const View whole = WholeView(sizes);
  View view{{target.begin(), target.end()}, std::vector<int64_t>(target.size())};
  const size_t added = target.size() - sizes.size();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != 1) view.strides[added + axis] = whole.strides[axis];
  }
  return view;
}

View TiledView(std::span<const int64_t> sizes, std::span<const int64_t> target) {
  std::vector<int64_t> padded(target.size() - sizes.size(), 1);
  padded.insert(padded.end(), sizes.begin(), sizes.end());
  const View whole = WholeView(padded);
  View view;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const int64_t repeats = padded[axis] == 0 ? 0 : target[axis] / padded[axis];
    view.sizes.insert(view.sizes.end(), {repeats, padded[axis]});
    view.strides.insert(view.strides.end(), {0, whole.strides[axis]});
  }
  return view;
}

View BlockView(std::span<const int64_t> sizes, std::span<const int64_t> begin,
               std::span<const int64_t> block) {
  View view = WholeView(sizes);
  view.sizes.assign(block.begin(), block.end());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    view.first = scalar::Add(view.first, Mul(begin[axis], view.strides[axis]));
  }
  return view;
}

AxisSplit SplitAtAxis(std::span<const int64_t> sizes, int64_t axis) {
  if (axis < 0) axis += std::ssize(sizes);
  AxisSplit split{.size = sizes[axis]};
  for (const int64_t size : sizes.first(axis)) split.outer = Mul(split.outer, size);
  for (const int64_t size : sizes.subspan(axis + 1)) split.inner = Mul(split.inner, size);
  return split;
}

}  // namespace hypha::ops
