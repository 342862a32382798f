// Checks many generated programs, counts their features, and shrinks those that fail.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "glog/logging.h"
#include "tests/generated/checks.h"
#include "tests/generated/choices.h"
#include "tests/generated/generator.h"

ABSL_FLAG(uint64_t, seed, 0, "The seed of the first program");
ABSL_FLAG(uint64_t, count, 1000, "How many programs to check");
ABSL_FLAG(bool, shrink, false, "Shrink each failing program, and print it as a file test");

namespace hypha::generated {
namespace {

constexpr int kSecondsPerProgram = 30;

[[noreturn]] void ReportAndExit(const Verdict& verdict, int pipe) {
  const std::string report = absl::StrJoin(
      {verdict.failed_check, absl::StrJoin(verdict.features, ","), verdict.detail}, "\n");
  _exit(write(pipe, report.data(), report.size()) == std::ssize(report) ? 0 : 1);
}

// In a process of its own, so that a crash or a hang is a failure like any other.
Verdict CheckApart(const std::vector<int>& script, const Toolchain& toolchain) {
  int ends[2];
  PCHECK(pipe(ends) == 0);
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child == 0) {
    alarm(kSecondsPerProgram);
    ReportAndExit(Check(script, toolchain), ends[1]);
  }
  close(ends[1]);
  std::string report;
  char buffer[4096];
  for (ssize_t count = 0; (count = read(ends[0], buffer, sizeof buffer)) > 0;)
    report.append(buffer, count);
  close(ends[0]);
  int status = 0;
  PCHECK(waitpid(child, &status, 0) == child);
  if (status != 0)
    return {.failed_check = "process",
            .detail = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed"};
  const std::vector<std::string> parts = absl::StrSplit(report, absl::MaxSplits('\n', 2));
  return {.failed_check = parts[0], .detail = parts[2], .features = absl::StrSplit(parts[1], ',')};
}

void PrintShrunk(const std::vector<int>& script, const Verdict& verdict,
                 const Toolchain& toolchain) {
  const std::vector<int> shrunk = Shrink(
      script, [](Choices& choices) { Generate(choices); },
      [&](const std::vector<int>& tried) {
        return CheckApart(tried, toolchain).failed_check == verdict.failed_check;
      });
  Choices choices(shrunk);
  const GeneratedProgram program =
      Generate(choices, {.uses_transforms = verdict.failed_check == "transforms"});
  std::cout << program.text << "#$";
  for (int i = 0; i < std::ssize(program.inputs); ++i)
    std::cout << " " << i << "='" << program.inputs[i] << "'";
  std::cout << " --run\n";
  for (const auto line : absl::StrSplit(CheckApart(shrunk, toolchain).detail, '\n'))
    std::cout << "# " << line << "\n";
}

int Main() {
  const Toolchain toolchain;
  std::map<std::string, int> counts;
  int failures = 0;
  for (uint64_t i = 0; i < absl::GetFlag(FLAGS_count); ++i) {
    const uint64_t seed = absl::GetFlag(FLAGS_seed) + i;
    Choices choices(seed);
    Generate(choices);
    const Verdict verdict = CheckApart(choices.made(), toolchain);
    for (const std::string& feature : verdict.features) ++counts[feature];
    if (verdict.failed_check.empty()) continue;
    ++failures;
    std::cout << "# Seed " << seed << " fails " << verdict.failed_check << ": "
              << verdict.detail.substr(0, verdict.detail.find('\n')) << "\n";
    if (absl::GetFlag(FLAGS_shrink)) PrintShrunk(choices.made(), verdict, toolchain);
    std::cout.flush();
  }
  for (const auto& [feature, count] : counts) std::cerr << count << "\t" << feature << "\n";
  std::cerr << failures << " of " << absl::GetFlag(FLAGS_count) << " programs failed\n";
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace hypha::generated

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  return hypha::generated::Main();
}
