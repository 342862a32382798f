// Abstract interpretation of a module, to a fixed point. attempts.h decides how often to try.

#ifndef HYPHA_PIPELINE_ANALYSIS_SOLVER_H_
#define HYPHA_PIPELINE_ANALYSIS_SOLVER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "ir/literal.h"
#include "ir/type.h"
#include "pipeline/analysis/callables.h"
#include "pipeline/analysis/sharing.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

struct EntryInput {
  ir::Type type;
  std::optional<ir::Literal> constant;
};

// What one run of the solver is given. The run adds to `marks` and `merging`, for the next one.
struct Attempt {
  std::span<const EntryInput> inputs;
  int64_t max_call_depth = 0;
  size_t max_contexts = 0;
  size_t max_contexts_after_error = 0;
  SharingMarks* marks = nullptr;  // Null when no contexts may be shared.
  Merging merging;
};

// Fills in the contexts and functions of `solution`. Returns false if it stopped short of the fixed
// point, either at a limit or because it should start again with new marks or merges.
bool RunSolver(Solution& solution, Attempt& attempt);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_SOLVER_H_
