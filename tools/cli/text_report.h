// What compile_graph prints for people.

#ifndef HYPHA_TOOLS_CLI_TEXT_REPORT_H_
#define HYPHA_TOOLS_CLI_TEXT_REPORT_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/module.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "tools/cli/job.h"

namespace hypha::cli {

// Inputs, weights, the conditions on named sizes, and the result type.
std::string SignatureText(const pipeline::Analysis& analysis);

// As a literal. What cannot be written down, such as a function, is shown as its type: `<fn>`.
std::string ValueText(const backend::Value& value, std::span<const ir::Weight> weights,
                      int64_t max_elements);

std::string StatsText(const Job& job);

// A line for each primitive.
std::string PrimitivesText(const ops::Registry& registry);

// What --rebatch rewrote, then what analysis doubts.
std::vector<ir::Diagnostic> WarningsOf(const Job& job);

int64_t PeakMemoryBytes();

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_TEXT_REPORT_H_
