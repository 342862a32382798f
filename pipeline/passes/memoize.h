// Moves the work on tensors that depends only on constants and unwritten weights into memoized
// functions. A backend then does it once, and again only when a caller sets one of those weights.

#ifndef HYPHA_PIPELINE_PASSES_MEMOIZE_H_
#define HYPHA_PIPELINE_PASSES_MEMOIZE_H_

#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Whether Memoize would change the module. It lets lowering avoid a copy that would gain nothing.
bool HasWorkToMemoize(const ssa::Module& module, const ssa::FusionTarget& target);

// Requires that no transform is pending and nothing is fused. No inlining may follow it. Gives
// whether it changed anything.
bool Memoize(ssa::Module& module, const ssa::FusionTarget& target);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_MEMOIZE_H_
