// Checks many generated programs, counts their features, and shrinks those that fail.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <iostream>
#include <map>
#include <span>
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

using Script = std::vector<int>;

constexpr int kSecondsPerProgram = 30;
constexpr uint64_t kProgramsPerProcess = 100;

// Writes a report on each program, which ends with a null character.
[[noreturn]] void CheckAndExit(std::span<const Script> scripts, const Toolchain& toolchain,
                               int pipe) {
  for (const Script& script : scripts) {
    alarm(kSecondsPerProgram);
    const Verdict verdict = Check(script, toolchain);
    std::string report = absl::StrJoin(
        {verdict.failed_check, absl::StrJoin(verdict.features, ","), verdict.detail}, "\n");
    report += '\0';
    PCHECK(write(pipe, report.data(), report.size()) == std::ssize(report));
  }
  _exit(0);
}

// Checks programs in another process, so that a crash or a hang is a failure like any other. The
// programs after such a failure get no verdict.
std::vector<Verdict> CheckApart(std::span<const Script> scripts, const Toolchain& toolchain) {
  int ends[2];
  PCHECK(pipe(ends) == 0);
  const pid_t child = fork();
  PCHECK(child >= 0);
  if (child == 0) CheckAndExit(scripts, toolchain, ends[1]);
  close(ends[1]);
  std::string written;
  char buffer[4096];
  for (ssize_t count = 0; (count = read(ends[0], buffer, sizeof buffer)) > 0;)
    written.append(buffer, count);
  close(ends[0]);
  int status = 0;
  PCHECK(waitpid(child, &status, 0) == child);

  std::vector<std::string> reports = absl::StrSplit(written, '\0');
  reports.pop_back();
  std::vector<Verdict> verdicts;
  for (const std::string& report : reports) {
    const std::vector<std::string> parts = absl::StrSplit(report, absl::MaxSplits('\n', 2));
    verdicts.push_back(
        {.failed_check = parts[0], .detail = parts[2], .features = absl::StrSplit(parts[1], ',')});
  }
  if (status != 0) {
    verdicts.push_back({.failed_check = "process",
                        .detail = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed"});
  }
  return verdicts;
}

Verdict CheckApart(const Script& script, const Toolchain& toolchain) {
  return CheckApart(std::span(&script, 1), toolchain).front();
}

void PrintShrunk(const Script& script, const Verdict& verdict, const Toolchain& toolchain) {
  const Script shrunk = Shrink(
      script, [](Choices& choices) { Generate(choices); },
      [&](const Script& tried) {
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

std::vector<Script> ScriptsOfSeeds(uint64_t first, uint64_t count) {
  std::vector<Script> scripts;
  for (uint64_t i = 0; i < count; ++i) {
    Choices choices(first + i);
    Generate(choices);
    scripts.push_back(choices.made());
  }
  return scripts;
}

int Main() {
  const Toolchain toolchain;
  std::map<std::string, int> counts;
  int failures = 0;
  for (uint64_t done = 0; done < absl::GetFlag(FLAGS_count);) {
    const uint64_t seed = absl::GetFlag(FLAGS_seed) + done;
    const std::vector<Script> scripts =
        ScriptsOfSeeds(seed, std::min(kProgramsPerProcess, absl::GetFlag(FLAGS_count) - done));
    const std::vector<Verdict> verdicts = CheckApart(scripts, toolchain);
    done += verdicts.size();
    for (size_t i = 0; i < verdicts.size(); ++i) {
      const Verdict& verdict = verdicts[i];
      for (const std::string& feature : verdict.features) ++counts[feature];
      if (verdict.failed_check.empty()) continue;
      ++failures;
      std::cout << "# Seed " << seed + i << " fails " << verdict.failed_check << ": "
                << verdict.detail.substr(0, verdict.detail.find('\n')) << "\n";
      if (absl::GetFlag(FLAGS_shrink)) PrintShrunk(scripts[i], verdict, toolchain);
      std::cout.flush();
    }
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
