// Does what one command line asks, and records what came of it.

#ifndef HYPHA_TOOLS_CLI_JOB_H_
#define HYPHA_TOOLS_CLI_JOB_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "hypha.h"
#include "tools/cli/flags.h"

namespace hypha::cli {

// What reports need of an Analysis, which is too large to keep while the program is compiled.
struct Findings {
  std::vector<Type> input_types;
  Type result_type;
  std::optional<Literal> result_constant;
  std::vector<ir::SizeCondition> conditions;
  std::vector<std::string> written_weights;  // Only for a run with --json or --emit.
};

// Each part is there if the flags called for it and nothing failed before it.
struct Job {
  absl::Status status;
  std::vector<Diagnostic> warnings;
  std::vector<Input> inputs;
  std::optional<Module> source;  // Only when JobOptions::keeps_source.
  std::optional<Findings> findings;
  std::optional<Specialization> specialization;
  std::optional<Program> program;
  std::optional<Literal> result;
  std::optional<Weights> weights;  // As the last run left them.
  // What --explain or --emit gives, if it is known before the end.
  std::optional<std::string> listing;
  Statistics statistics;
  double read_seconds = 0;
  double run_seconds = 0;  // The median of the repeats.
};

struct JobOptions {
  int64_t max_elements = INT64_MAX;  // Of a tensor in the listing.
  bool keeps_source = false;
  std::function<absl::Status(Job&)> before_run;  // An error ends the job.
  std::function<void(int64_t)> progress;         // It is told how many runs are done.
};

// Writes no file.
Job RunJob(const Flags& flags, const JobOptions& options = {});

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_JOB_H_
