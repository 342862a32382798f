// Turns the contexts that analysis reached into SSA functions.

#ifndef HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_
#define HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_

#include "pipeline/analysis/solution.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Fills an empty program. It follows the recorded calls, and keeps all data flow.
void Specialize(Solution& solution, ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_
