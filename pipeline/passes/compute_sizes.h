// Works out the sizes of an element-wise result, or of a slice, from those of its operands. A
// gradient saves the sizes of many such values, and reading them from the values themselves would
// keep the steps that give them from being fused.

#ifndef HYPHA_PIPELINE_PASSES_COMPUTE_SIZES_H_
#define HYPHA_PIPELINE_PASSES_COMPUTE_SIZES_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Gives whether it changed anything.
bool ComputeSizes(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_COMPUTE_SIZES_H_
