// Runs the solver until one attempt stands. Most programs need only one. Another starts when the
// solver has found contexts to share or closures to merge, or when sharing has lost too much.

#ifndef HYPHA_PIPELINE_ANALYSIS_ATTEMPTS_H_
#define HYPHA_PIPELINE_ANALYSIS_ATTEMPTS_H_

#include <cstdint>
#include <span>

#include "pipeline/analysis/solution.h"
#include "pipeline/analysis/solver.h"

namespace hypha::pipeline {

// Fills in the contexts and functions of `solution`. Faults in the program are left as pending
// diagnostics. Returns false when it stopped at a limit, short of the fixed point.
bool Solve(Solution& solution, std::span<const EntryInput> inputs, int64_t max_call_depth);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_ATTEMPTS_H_
