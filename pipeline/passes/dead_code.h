// Removes what nothing needs: instructions, functions, parameters, results, captures and the
// entries of envs, through loops too. This is what leaves a gradient with only the parts that were
// asked for.

#ifndef HYPHA_PIPELINE_PASSES_DEAD_CODE_H_
#define HYPHA_PIPELINE_PASSES_DEAD_CODE_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

void RemoveDeadCode(ssa::Module& module);
// Does the same for a module in which many functions are no longer called, as after a transform.
// Those go first, so that the tables of liveness can take their memory.
void RemoveUncalledAndDeadCode(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_DEAD_CODE_H_
