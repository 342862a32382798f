// The files that --output, --save and --save_model name.

#ifndef HYPHA_TOOLS_CLI_OUTPUT_FILES_H_
#define HYPHA_TOOLS_CLI_OUTPUT_FILES_H_

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "tools/cli/flags.h"
#include "tools/cli/job.h"

namespace hypha::cli {

// Whether --save_model writes every graph of the source, and not the specialized program.
bool SavesSource(const Flags& flags);

// Finds what would keep the files from being written once a long run is over. It leaves no trace.
absl::Status CheckOutputFiles(const Flags& flags, const Job& job);

// Writes all of the files or none. `output` is what goes to --output.
absl::Status WriteOutputFiles(const Flags& flags, const Job& job,
                              const std::optional<std::string>& output);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_OUTPUT_FILES_H_
