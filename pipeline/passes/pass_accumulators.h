// Hands the sum so far to the pullback of a branch or an inner loop, which then adds to it in
// place. Otherwise each such pullback in a loop makes a sensitivity of its own for a whole tensor,
// although it may have read only one element.

#ifndef HYPHA_PIPELINE_PASSES_PASS_ACCUMULATORS_H_
#define HYPHA_PIPELINE_PASSES_PASS_ACCUMULATORS_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// It changes the backward functions of the recorders that recorders.h finds, and requires the same.
// Gives whether it changed anything.
bool PassAccumulators(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_PASS_ACCUMULATORS_H_
