// Works out which size in the target of a Reshape holds the batch.

#ifndef HYPHA_PIPELINE_REBATCH_BATCH_AXIS_H_
#define HYPHA_PIPELINE_REBATCH_BATCH_AXIS_H_

#include <cstdint>
#include <span>
#include <vector>

namespace hypha::pipeline {

// Where the batch lies in a row-major tensor, with every size as it was exported.
struct BatchPosition {
  int64_t batch = 1;   // The old batch size.
  int64_t before = 1;  // The product of the sizes of earlier axes.
  int64_t size = 1;    // Of the axis that holds the batch, alone or merged with others.
};

// The axes of `target`, which has no -1, that best fit the batch. None means that the Reshape
// splits or mixes samples, and several that the shapes do not tell.
std::vector<int> BatchAxes(const BatchPosition& position, std::span<const int64_t> target);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_BATCH_AXIS_H_
