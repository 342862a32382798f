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

Job RunWithProgress(const Flags& flags, const Console& console) {
  JobOptions options = {.max_elements =
                            MaxElements(IsWhole(flags, console), kMostElementsInProgram)};
  ProgressLine line(console.err, flags.repeat);
  if (console.err_is_terminal && flags.repeat > 1) {
    options.progress = [&line](int64_t done) { line.Update(done); };
  }
  return RunJob(flags, options);
}

// What --emit or --explain asks for. Without them it is the result of a run, or the program.
absl::StatusOr<std::string> MainOutput(const Flags& flags, const Job& job, bool is_whole) {
  if (job.listing) return *job.listing;
  if (flags.run && !flags.emit)
    return ResultText(job, MaxElements(is_whole, kMostElementsInResult));
  const Format format = flags.emit == Emit::kDot      ? Format::kDot
                        : flags.emit == Emit::kMindIr ? Format::kMindIr
                                                      : Format::kText;
  return SerializeModule(
      job.specialization->module(),
      {.format = format, .max_elements = MaxElements(is_whole, kMostElementsInProgram)});
}

// Adds STEM.npy for a scalar or a tensor, and STEM.0.npy and so on for the items of a tuple.
absl::Status SaveValue(const Literal& value, const std::string& stem, PendingFiles& files) {
  if (value.kind() == ir::LiteralKind::kScalar || value.kind() == ir::LiteralKind::kTensor) {
    return SaveTensor(value, stem + ".npy", &files);
  }
  if (value.kind() != ir::LiteralKind::kTuple) return absl::OkStatus();
  for (size_t i = 0; i < value.items().size(); ++i) {
    HYPHA_RETURN_IF_ERROR(SaveValue(value.items()[i], absl::StrCat(stem, ".", i), files));
  }
  return absl::OkStatus();
}

absl::Status SaveRun(const Job& job, const std::string& folder, PendingFiles& files) {
  HYPHA_RETURN_IF_ERROR(job.weights->Save(folder, &files));
  return SaveValue(*job.result, folder + "/result", files);
}

// Writes the files of a job that succeeded, and gives the main output if it went to none.
absl::StatusOr<std::optional<std::string>> WriteFiles(const Flags& flags, const Job& job,
                                                      const Console& console) {
  std::optional<std::string> output;
  if (flags.output || flags.emit || flags.explain || !flags.json) {
    HYPHA_ASSIGN_OR_RETURN(output, MainOutput(flags, job, IsWhole(flags, console)));
  }
  PendingFiles files;
  if (flags.save) HYPHA_RETURN_IF_ERROR(SaveRun(job, *flags.save, files));
  if (flags.output) {
    HYPHA_RETURN_IF_ERROR(files.Add(*flags.output, *output));
    output.reset();
  }
  HYPHA_RETURN_IF_ERROR(files.Commit());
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
