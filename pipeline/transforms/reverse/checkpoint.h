// Reverse mode for a checkpoint, whose pullback keeps only the arguments and runs it again.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_CHECKPOINT_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_CHECKPOINT_H_

#include <vector>

#include "pipeline/ssa/module.h"
#include "pipeline/transforms/reverse/transform.h"

namespace hypha::pipeline {

// Writes a function that can stand in for forward(f), where f is the subject of `checkpoint`.
// `written` says of each weight whether the program may write it.
ssa::FunctionId WriteRecomputingForward(ssa::Module& module, Transform& transform,
                                        ssa::CalleeSetId checkpoint,
                                        const std::vector<bool>& written);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_CHECKPOINT_H_
