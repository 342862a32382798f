// Replaces an env that crosses calls, as in a loop, by its entries: for each key that is read, a
// flag and a value. An env stays when it leaves the program, sits in a tuple or another env, or has
// an entry that is sparse, not a number, of a size that is not known, or under an unknown key.

#ifndef HYPHA_PIPELINE_PASSES_SPLIT_ENVS_H_
#define HYPHA_PIPELINE_PASSES_SPLIT_ENVS_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Returns whether it changed anything. Requires that gradients are expanded.
bool SplitEnvs(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_SPLIT_ENVS_H_
