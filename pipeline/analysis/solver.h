// Abstract interpretation of a module, to a fixed point.

#ifndef HYPHA_PIPELINE_ANALYSIS_SOLVER_H_
#define HYPHA_PIPELINE_ANALYSIS_SOLVER_H_

#include <cstdint>
#include <optional>
#include <span>

#include "ir/literal.h"
#include "ir/type.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

struct EntryInput {
  ir::Type type;
  std::optional<ir::Literal> constant;
};

// Fills in the contexts and functions of `solution`. Faults in the program are left as pending
// diagnostics. Returns false when it stopped at a limit, short of the fixed point.
bool Solve(Solution& solution, std::span<const EntryInput> inputs, int64_t max_call_depth);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_SOLVER_H_
