#include "tools/cli/command_line.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/dot/dot.h"
#include "ir/npy/npy.h"
#include "ir/status_macros.h"
#include "ir/text/printer.h"
#include "pipeline/formats/mindir/mindir.h"
#include "tools/cli/files.h"
#include "tools/cli/job.h"
#include "tools/cli/json_report.h"
#include "tools/cli/options.h"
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

Job RunWithProgress(const Options& options, const Console& console) {
  if (!console.err_is_terminal || options.repeat == 1) return RunJob(options);
  ProgressLine line(console.err, options.repeat);
  return RunJob(options, [&line](int64_t done) { line.Update(done); });
}

std::string ResultText(const Job& job, bool is_whole) {
  const int64_t max_elements = is_whole ? INT64_MAX : kMostElementsInResult;
  return ValueText(*job.result, job.specialized->weights, max_elements) + "\n";
}

// What --emit or --explain asks for. Without them it is the result of a run, or the program.
absl::StatusOr<std::string> MainOutput(const Options& options, const Job& job, bool is_whole) {
  if (options.explain) return job.analysis->Explain(*options.explain);
  if (options.run && !options.emit) return ResultText(job, is_whole);
  const ir::PrintOptions print = {.max_elements = is_whole ? INT64_MAX : kMostElementsInProgram};
  switch (options.emit.value_or(Emit::kIr)) {
    case Emit::kSignature:
      return SignatureText(*job.analysis);
    case Emit::kSource:
      return ir::PrintModule(*job.request.module, print);
    case Emit::kAnalysis:
      return job.analysis->Dump();
    case Emit::kDot:
      return ir::PrintDot(*job.specialized);
    case Emit::kMindIr:
      return pipeline::WriteMindIr(*job.specialized);
    case Emit::kIr:
      break;
  }
  return ir::PrintModule(*job.specialized, print);
}

// Adds STEM.npy for a scalar or a tensor, and STEM.0.npy and so on for the items of a tuple.
absl::Status SaveValue(const backend::Value& value, const std::string& stem, PendingFiles& files) {
  if (value.is_numeric()) {
    const ir::Tensor tensor(value.dtype(), {value.sizes().begin(), value.sizes().end()},
                            {value.data(), static_cast<size_t>(value.byte_size())}, nullptr);
    return files.Add(stem + ".npy", ir::SerializeNpy(tensor));
  }
  if (!value.is_tuple()) return absl::OkStatus();
  for (size_t i = 0; i < value.items().size(); ++i) {
    HYPHA_RETURN_IF_ERROR(SaveValue(value.items()[i], absl::StrCat(stem, ".", i), files));
  }
  return absl::OkStatus();
}

absl::Status SaveRun(const Job& job, const std::string& folder, PendingFiles& files) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    return ir::ErrorAt({.path = folder}, {}, "cannot make this folder: " + error.message());
  HYPHA_RETURN_IF_ERROR(SaveValue(*job.result, folder + "/result", files));
  for (size_t i = 0; i < job.weights.size(); ++i) {
    constexpr size_t kLongestName = 200;  // File systems allow 255 bytes.
    std::string name = EscapeFileName(job.specialized->weights[i].name);
    if (name.size() > kLongestName) name = absl::StrCat(name.substr(0, kLongestName), "~", i);
    HYPHA_RETURN_IF_ERROR(SaveValue(job.weights[i], absl::StrCat(folder, "/weight.", name), files));
  }
  return absl::OkStatus();
}

// Writes the files of a job that succeeded, and gives the main output if it went to none.
absl::StatusOr<std::optional<std::string>> WriteFiles(const Options& options, const Job& job,
                                                      const Console& console) {
  std::optional<std::string> output;
  if (options.output || options.emit || options.explain || !options.json) {
    const bool is_whole = options.output || options.json || console.out_is_file;
    HYPHA_ASSIGN_OR_RETURN(output, MainOutput(options, job, is_whole));
  }
  PendingFiles files;
  if (options.save) HYPHA_RETURN_IF_ERROR(SaveRun(job, *options.save, files));
  if (options.output) {
    HYPHA_RETURN_IF_ERROR(files.Add(*options.output, *output));
    output.reset();
  }
  HYPHA_RETURN_IF_ERROR(files.Commit());
  return output;
}

int Report(const Options& options, const Job& job, const std::optional<std::string>& output,
           const Console& console) {
  for (const ir::Diagnostic& warning : WarningsOf(job)) console.err << warning.ToString();
  for (const ir::Diagnostic& error : ir::DiagnosticsOf(job.status)) console.err << error.ToString();
  if (options.json) {
    console.out << JsonReport(job, options.stats, output);
  } else if (job.status.ok()) {
    if (output) console.out << *output;
    if (options.run && (options.emit || options.explain)) {
      console.out << ResultText(job, console.out_is_file);
    }
    if (options.stats) console.out << StatsText(job);
  }
  return job.status.ok() ? 0 : 1;
}

int Compile(const Options& options, const Console& console) {
  FLAGS_v = options.verbosity;
  Job job = RunWithProgress(options, console);
  if (!job.status.ok()) return Report(options, job, std::nullopt, console);
  absl::StatusOr<std::optional<std::string>> output = WriteFiles(options, job, console);
  job.status = output.status();
  return Report(options, job, std::move(output).value_or(std::nullopt), console);
}

}  // namespace

int RunCommandLine(std::vector<std::string> arguments, const Console& console) {
  const bool wants_json = std::ranges::count(arguments, "--json") > 0;
  const absl::StatusOr<Options> options = ParseOptions(std::move(arguments));
  if (!options.ok()) {
    return Report({.json = wants_json}, {.status = options.status()}, std::nullopt, console);
  }
  if (options->help) {
    console.out << HelpText();
  } else if (options->version) {
    console.out << "compile_graph (Hypha) " << kVersion << "\n";
  } else if (options->list_ops) {
    console.out << PrimitivesText(ops::StandardRegistry());
  } else {
    return Compile(*options, console);
  }
  return 0;
}

}  // namespace hypha::cli
