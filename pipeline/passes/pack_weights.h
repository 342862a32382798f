// Gives a product by a weight that is never written a copy of that weight, in the layout that its
// kernel would otherwise make again on every call. A memoized function makes the copy.

#ifndef HYPHA_PIPELINE_PASSES_PACK_WEIGHTS_H_
#define HYPHA_PIPELINE_PASSES_PACK_WEIGHTS_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

bool HasWeightsToPack(const ssa::Module& module);

// Requires a registry from ops::WithPackedProducts. Gives whether it changed anything.
bool PackWeights(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_PACK_WEIGHTS_H_
