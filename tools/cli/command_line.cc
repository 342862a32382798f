#include "tools/cli/command_line.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "hypha.h"
#include "ir/status_macros.h"
#include "tools/cli/flags.h"
#include "tools/cli/hints.h"
#include "tools/cli/job.h"
#include "tools/cli/json_report.h"
#include "tools/cli/output_files.h"
#include "tools/cli/text_report.h"

namespace hypha::cli {
namespace {

constexpr std::string_view kVersion = "0.1.0";

// The largest tensors that a terminal is shown.
constexpr int64_t kMostElementsInProgram = 32;
constexpr int64_t kMostElementsInResult = 10'000;

// Counts runs on one line of a terminal, once they have taken long enough to be waited for.
class ProgressLine {
 public:
  ProgressLine(std::ostream& terminal, int64_t total) : terminal_(terminal), total_(total) {}
  ~ProgressLine() {
    if (is_shown_) terminal_ << "\r\033[K" << std::flush;
  }

  void Update(int64_t done) {
    if (Clock::now() < due_) return;
    terminal_ << "\rrun " << done << " of " << total_ << std::flush;
    is_shown_ = true;
    due_ = Clock::now() + kInterval;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{200};

  std::ostream& terminal_;
  int64_t total_;
  Clock::time_point due_ = Clock::now() + kInterval;
  bool is_shown_ = false;
};

// Whether the main output holds every element of its tensors.
bool IsWhole(const Flags& flags, const Console& console) {
  return flags.output || flags.json || console.out_is_file;
}

int64_t MaxElements(bool is_whole, int64_t on_terminal) {
  return is_whole ? INT64_MAX : on_terminal;
}

// What --emit or --explain asks for. Without them it is the result of a run, or the program.
absl::StatusOr<std::string> MainOutput(const Flags& flags, const Job& job, bool is_whole) {
  if (job.listing) return *job.listing;
  if (flags.run && !flags.emit)
    return ResultText(job, MaxElements(is_whole, kMostElementsInResult));
  if (flags.emit == Emit::kSsa) {
    return job.specialization->PrintSsa(MaxElements(is_whole, kMostElementsInProgram));
  }
  const Format format = flags.emit == Emit::kDot      ? Format::kDot
                        : flags.emit == Emit::kMindIr ? Format::kMindIr
                                                      : Format::kText;
  return SerializeModule(
      job.specialization->module(),
      {.format = format, .max_elements = MaxElements(is_whole, kMostElementsInProgram)});
}

// --emit describes the program as it was compiled, which is easily taken for the trained one.
void WarnOfUntrainedWeights(const Flags& flags, Job& job) {
  const bool emits_weights =
      flags.emit == Emit::kIr || flags.emit == Emit::kSource || flags.emit == Emit::kMindIr;
  if (!emits_weights || flags.save_model || job.findings->written_weights.empty()) return;
  job.warnings.push_back(
      {.place = {.file = flags.output.value_or("")},
       .message = "--emit writes the weights as they were before the run, which changes them",
       .hint = "--save_model=PATH writes the model with its final weights",
       .severity = Diagnostic::Severity::kWarning});
}

// A run may take hours, so whatever else can fail is done before it.
absl::Status PrepareOutputs(const Flags& flags, const Console& console, Job& job) {
  HYPHA_RETURN_IF_ERROR(CheckOutputFiles(flags, job));
  if (!flags.emit || flags.emit == Emit::kOnnx) return absl::OkStatus();
  HYPHA_ASSIGN_OR_RETURN(job.listing, MainOutput(flags, job, IsWhole(flags, console)));
  WarnOfUntrainedWeights(flags, job);
  return absl::OkStatus();
}

Job RunWithProgress(const Flags& flags, const Console& console) {
  JobOptions options = {
      .max_elements = MaxElements(IsWhole(flags, console), kMostElementsInProgram),
      .keeps_source = SavesSource(flags),
      .before_run = [&](Job& job) { return PrepareOutputs(flags, console, job); }};
  ProgressLine line(console.err, flags.repeat);
  if (console.err_is_terminal && flags.repeat > 1) {
    options.progress = [&line](int64_t done) { line.Update(done); };
  }
  return RunJob(flags, options);
}

// Writes the files of a job that succeeded, and gives the main output if it went to none.
absl::StatusOr<std::optional<std::string>> WriteFiles(const Flags& flags, const Job& job,
                                                      const Console& console) {
  std::optional<std::string> output;
  // An ONNX model may be two files, which WriteOutputFiles makes itself.
  if (flags.emit != Emit::kOnnx && (flags.output || flags.emit || flags.explain || !flags.json)) {
    HYPHA_ASSIGN_OR_RETURN(output, MainOutput(flags, job, IsWhole(flags, console)));
  }
  HYPHA_RETURN_IF_ERROR(WriteOutputFiles(flags, job, output));
  if (flags.output) output.reset();
  return output;
}

int Report(const Flags& flags, const Job& job, const std::optional<std::string>& output,
           const Console& console) {
  for (const ir::Diagnostic& warning : job.warnings) console.err << warning.ToString();
  for (const ir::Diagnostic& error : ir::DiagnosticsOf(job.status)) console.err << error.ToString();
  if (flags.json) {
    console.out << JsonReport(job, flags.stats, output);
  } else if (job.status.ok()) {
    if (output) console.out << *output;
    if (flags.run && (flags.emit || flags.explain)) {
      console.out << ResultText(job, MaxElements(console.out_is_file, kMostElementsInResult));
    }
    if (flags.stats) console.out << StatsText(job);
  }
  return job.status.ok() ? 0 : 1;
}

int CompileAndReport(const Flags& flags, const Console& console) {
  FLAGS_v = flags.verbosity;
  Job job = RunWithProgress(flags, console);
  if (!job.status.ok()) return Report(flags, job, std::nullopt, console);
  absl::StatusOr<std::optional<std::string>> output = WriteFiles(flags, job, console);
  job.status = WithFlagHints(output.status());
  return Report(flags, job, std::move(output).value_or(std::nullopt), console);
}

}  // namespace

int RunCommandLine(std::vector<std::string> arguments, const Console& console) {
  const bool wants_json = std::ranges::count(arguments, "--json") > 0;
  const absl::StatusOr<Flags> flags = ParseFlags(std::move(arguments));
  if (!flags.ok()) {
    return Report({.json = wants_json}, {.status = flags.status()}, std::nullopt, console);
  }
  if (flags->help) {
    console.out << HelpText();
  } else if (flags->version) {
    console.out << "compile_graph (Hypha) " << kVersion << "\n";
  } else if (flags->list_ops) {
    console.out << PrintPrimitives();
  } else {
    return CompileAndReport(*flags, console);
  }
  return 0;
}

}  // namespace hypha::cli
