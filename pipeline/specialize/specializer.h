// Turns the contexts that analysis reached into flat routines.

#ifndef HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_
#define HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_

#include "pipeline/analysis/solution.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline {

// Fills an empty program. It follows the recorded calls, and keeps all data flow.
void Specialize(Solution& solution, flat::Program& program);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_
