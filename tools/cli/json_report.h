// What compile_graph prints with --json.

#ifndef HYPHA_TOOLS_CLI_JSON_REPORT_H_
#define HYPHA_TOOLS_CLI_JSON_REPORT_H_

#include <optional>
#include <string>

#include "tools/cli/job.h"

namespace hypha::cli {

// One object on one line. `output` is what --emit or --explain gave, if it went to no file.
std::string JsonReport(const Job& job, bool with_stats, const std::optional<std::string>& output);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_JSON_REPORT_H_
