// The way to batch anything: a loop that runs it on one sample after another.

#ifndef HYPHA_PIPELINE_TRANSFORMS_VMAP_SAMPLE_LOOP_H_
#define HYPHA_PIPELINE_TRANSFORMS_VMAP_SAMPLE_LOOP_H_

#include <span>
#include <vector>

#include "pipeline/ssa/module.h"
#include "pipeline/transforms/vmap/batch.h"

namespace hypha::pipeline {

// Runs `instruction` for each sample, in order, and returns its batched results. The run fails if a
// result has different shapes for two samples.
std::vector<ssa::Operand> LoopOverSamples(const Batch& batch, const ssa::Instruction& instruction,
                                          std::span<const MaybeBatched> operands);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_VMAP_SAMPLE_LOOP_H_
