// Gives the gradient of a loop a flat tape. Reverse mode writes such a loop as a
// recursion that makes a closure for each iteration, branch and inner loop, and the pullback as
// another. This turns both back into loops: the first appends what each function saves to the tape,
// and the second reads it from the end. One closure then holds the whole tape.
//
// recorders.h finds the functions to which this applies, and tape_plan.h decides what they store.

#ifndef HYPHA_PIPELINE_PASSES_TAPE_LOOPS_H_
#define HYPHA_PIPELINE_PASSES_TAPE_LOOPS_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Requires that no transform is pending, and a registry with the primitives of ssa/tape.h. Gives
// whether it changed anything.
bool TapeLoops(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_TAPE_LOOPS_H_
