#include "pipeline/rebatch/batch_axis.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace hypha::pipeline {

std::vector<int> BatchAxes(const BatchPosition& position, std::span<const int64_t> target) {
  // An axis covers the range from the product of the sizes before it to that product times its own.
  const auto [batch, start, size] = position;
  const int64_t end = start * size;
  std::vector<int> exact;   // Of the batch's own size.
  std::vector<int> merged;  // Of a multiple of it.
  int64_t axis_start = 1;
  for (int axis = 0; axis < std::ssize(target); axis_start *= target[axis++]) {
    const int64_t axis_end = axis_start * target[axis];
    if (target[axis] == batch && start <= axis_start && axis_end <= end) {
      exact.push_back(axis);
    } else if (target[axis] % batch == 0 && axis_start < std::max(end, start + 1) &&
               start < axis_end &&
               (size != batch || (start % axis_start == 0 && axis_end % end == 0))) {
      merged.push_back(axis);
    }
  }
  // Sizes of 1 may stand side by side. A batch that came first is taken to stay first.
  if (start == 1 && size == batch && !exact.empty()) return {exact[0]};
  return exact.empty() ? merged : exact;
}

}  // namespace hypha::pipeline
