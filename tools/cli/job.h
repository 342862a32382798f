// Does what one command line asks, and records what came of it.

#ifndef HYPHA_TOOLS_CLI_JOB_H_
#define HYPHA_TOOLS_CLI_JOB_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "backend/runtime/value.h"
#include "ir/module.h"
#include "pipeline/driver.h"
#include "tools/cli/options.h"
#include "tools/cli/request.h"

namespace hypha::cli {

struct Seconds {
  double read = 0;
  double analyze = 0;
  double compile = 0;  // All that lies between reading and the first run, analysis included.
  double run = 0;      // The median of the repeats.
};

// Each part is there if the options called for it and nothing failed before it.
struct Job {
  absl::Status status;
  Request request;
  std::optional<pipeline::Analysis> analysis;
  std::shared_ptr<const ir::Module> specialized;
  std::optional<backend::Value> result;
  std::vector<backend::Value> weights;  // As the last run left them.
  Seconds seconds;
};

// Writes no file. `progress` is told how many runs are done.
Job RunJob(const Options& options, const std::function<void(int64_t)>& progress = nullptr);

// The calls in a module.
int64_t CountCalls(const ir::Module& module);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_JOB_H_
