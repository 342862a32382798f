// Calls of primitives that the registry does not hold.

#ifndef HYPHA_PIPELINE_ANALYSIS_MISSING_RULE_H_
#define HYPHA_PIPELINE_ANALYSIS_MISSING_RULE_H_

#include <cstdint>

#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// The type that a saved model stored for this step, with a warning, while its inputs are as
// exported. Otherwise poison, with an error. Either is added to the context's pending diagnostics.
Value InferWithoutRule(Solution& solution, Context& context, int32_t step);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_MISSING_RULE_H_
