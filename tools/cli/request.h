// Turns a command line into what the API takes: a module, its options, and the inputs of a run.

#ifndef HYPHA_TOOLS_CLI_REQUEST_H_
#define HYPHA_TOOLS_CLI_REQUEST_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "hypha.h"
#include "tools/cli/flags.h"

namespace hypha::cli {

// Which sizes an input that has a value is compiled for.
enum class Sizes : uint8_t { kDeclared, kOfValues };

struct Request {
  Module module;  // Its weights have the types and values given.
  Options options;
  std::vector<Input> inputs;  // With --run, each has a value.
  std::vector<Diagnostic> warnings;
};

absl::StatusOr<Request> ReadRequest(const Flags& flags, Sizes sizes = Sizes::kDeclared);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_REQUEST_H_
