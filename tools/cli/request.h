// Turns a command line into what the API takes: a module, its options, and the inputs of a run.

#ifndef HYPHA_TOOLS_CLI_REQUEST_H_
#define HYPHA_TOOLS_CLI_REQUEST_H_

#include <vector>

#include "absl/status/statusor.h"
#include "hypha.h"
#include "tools/cli/flags.h"

namespace hypha::cli {

struct Request {
  Module module;  // Its weights have the types and values given.
  Options options;
  std::vector<Input> inputs;  // With --run, each has a value.
  std::vector<Diagnostic> warnings;
};

absl::StatusOr<Request> ReadRequest(const Flags& flags);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_REQUEST_H_
