// What compile_graph prints for people.

#ifndef HYPHA_TOOLS_CLI_TEXT_REPORT_H_
#define HYPHA_TOOLS_CLI_TEXT_REPORT_H_

#include <cstdint>
#include <string>

#include "tools/cli/job.h"

namespace hypha::cli {

// As a literal. What cannot be written down, such as a function, is shown as its type: `<fn>`.
std::string ResultText(const Job& job, int64_t max_elements);

std::string StatsText(const Job& job);

int64_t PeakMemoryBytes();

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_TEXT_REPORT_H_
