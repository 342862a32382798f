// What a graph_test runs.
//
//   check_graph TYPE RESULT FILE [NAME=SPEC ...] [flags]
//
// TYPE and RESULT are what the program must give. One that is empty is not checked.

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "hypha.h"
#include "ir/status_macros.h"
#include "tools/cli/flags.h"
#include "tools/cli/job.h"
#include "tools/cli/matches.h"

namespace hypha::cli {
namespace {

constexpr int kElementsShown = 100;

absl::StatusOr<Literal> ReadExpected(const std::string& text) {
  return absl::EndsWithIgnoreCase(text, ".npy") ? LoadTensor(text) : ParseLiteral(text);
}

absl::Status Mismatch(const std::string& what, const std::string& want, const std::string& got) {
  return absl::FailedPreconditionError(
      absl::StrCat("the ", what, " is wrong\n  wanted ", want, "\n     got ", got));
}

absl::Status Check(const std::string& type, const std::string& result,
                   std::vector<std::string> arguments) {
  if (!result.empty()) arguments.emplace_back("--run");
  HYPHA_ASSIGN_OR_RETURN(const Flags flags, ParseFlags(std::move(arguments)));
  const Job job = RunJob(flags);
  HYPHA_RETURN_IF_ERROR(job.status);
  if (!job.findings) return absl::InvalidArgumentError("these flags leave nothing to check");
  if (!type.empty()) {
    HYPHA_ASSIGN_OR_RETURN(const Type want, ParseType(type));
    const Type& got = job.findings->result_type;
    if (want != got) return Mismatch("type", want.ToString(), got.ToString());
  }
  if (!result.empty()) {
    HYPHA_ASSIGN_OR_RETURN(const Literal want, ReadExpected(result));
    if (!Matches(want, *job.result)) {
      return Mismatch("result", want.ToString(kElementsShown),
                      job.result->ToString(kElementsShown));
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
