// Which axes a reduction combines.

#ifndef HYPHA_BACKEND_KERNELS_REDUCE_REDUCED_AXES_H_
#define HYPHA_BACKEND_KERNELS_REDUCE_REDUCED_AXES_H_

#include <cstdint>
#include <span>
#include <vector>

namespace hypha::backend {

// Says for each axis whether `axes` names it. An empty list means all or, with `skip_mode`, none.
inline std::vector<bool> ReducedAxes(int rank, std::span<const int64_t> axes, bool skip_mode) {
  std::vector<bool> is_reduced(rank, axes.empty() && !skip_mode);
  for (const int64_t axis : axes) is_reduced[axis < 0 ? axis + rank : axis] = true;
  return is_reduced;
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_REDUCE_REDUCED_AXES_H_
