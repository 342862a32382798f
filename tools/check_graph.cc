// What a graph_test runs.
//
//   check_graph TYPE RESULT FILE [NAME=SPEC ...] [flags]
//
// TYPE and RESULT are what the program must give. One that is empty is not checked.

#include <iostream>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "backend/runtime/literals.h"
#include "ir/load/load.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "tools/cli/job.h"
#include "tools/cli/matches.h"
#include "tools/cli/options.h"

namespace hypha::cli {
namespace {

constexpr int kElementsShown = 100;

absl::StatusOr<ir::Literal> ReadExpected(const std::string& text) {
  if (!absl::EndsWithIgnoreCase(text, ".npy")) return ir::ParseLiteral(text, "<result>");
  HYPHA_ASSIGN_OR_RETURN(ir::Tensor tensor, ir::LoadTensor(text));
  return ir::Literal::OfTensor(std::move(tensor));
}

absl::Status Mismatch(const std::string& what, const std::string& want, const std::string& got) {
  return absl::FailedPreconditionError(
      absl::StrCat("the ", what, " is wrong\n  wanted ", want, "\n     got ", got));
}

absl::Status Check(const std::string& type, const std::string& result,
                   std::vector<std::string> arguments) {
  if (!result.empty()) arguments.emplace_back("--run");
  HYPHA_ASSIGN_OR_RETURN(const Options options, ParseOptions(std::move(arguments)));
  const Job job = RunJob(options);
  HYPHA_RETURN_IF_ERROR(job.status);
  if (!type.empty()) {
    HYPHA_ASSIGN_OR_RETURN(const ir::Type want, ir::ParseType(type, "<type>"));
    const ir::Type got = job.analysis->result_type();
    if (want != got) return Mismatch("type", want.ToString(), got.ToString());
  }
  if (!result.empty()) {
    HYPHA_ASSIGN_OR_RETURN(const ir::Literal want, ReadExpected(result));
    const std::optional<ir::Literal> got =
        backend::ToLiteral(*job.result, job.specialized->weights);
    if (!got || !Matches(want, *got)) {
      return Mismatch("result", want.ToString(kElementsShown),
                      got ? got->ToString(kElementsShown) : job.result->type().ToString());
    }
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace hypha::cli

int main(int argc, char** argv) {
  const absl::Status status =
      argc < 4 ? absl::InvalidArgumentError("usage: check_graph TYPE RESULT FILE [ARGUMENTS]")
               : hypha::cli::Check(argv[1], argv[2], {argv + 3, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
