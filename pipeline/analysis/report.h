// Turns what the solver found into diagnostics, once it is known which contexts are reached.

#ifndef HYPHA_PIPELINE_ANALYSIS_REPORT_H_
#define HYPHA_PIPELINE_ANALYSIS_REPORT_H_

#include "absl/status/status.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// Fills in the reached contexts, the warnings and the conditions on named sizes. The status holds
// every independent error. `is_complete` is what Solve returned.
absl::Status Conclude(Solution& solution, bool is_complete);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_REPORT_H_
