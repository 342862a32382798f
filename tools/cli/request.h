// The program that a command line names, with its NAME=SPEC arguments applied.

#ifndef HYPHA_TOOLS_CLI_REQUEST_H_
#define HYPHA_TOOLS_CLI_REQUEST_H_

#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "tools/cli/options.h"

namespace hypha::cli {

struct Request {
  std::shared_ptr<const ir::Module> module;  // Its weights have the types and values given.
  pipeline::AnalysisOptions analysis;
  std::vector<ir::Literal> inputs;  // With --run: a value for each parameter of the entry.
  std::vector<ir::Note> rewrites;   // What --rebatch changed.
};

absl::StatusOr<Request> ReadRequest(const Options& options, const ops::Registry& registry);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_REQUEST_H_
