// Prints the results of analysis, either whole or as the chain of steps that gave one value its
// type.

#ifndef HYPHA_PIPELINE_ANALYSIS_EXPLAIN_H_
#define HYPHA_PIPELINE_ANALYSIS_EXPLAIN_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

std::string DumpContexts(const Solution& solution);

// `name` may start with `%`, and with `graph:` to tell values of one name apart.
absl::StatusOr<std::string> ExplainValue(const Solution& solution, std::string_view name);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_EXPLAIN_H_
