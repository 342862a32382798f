#include "tools/cli/job.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <utility>

#include "absl/strings/match.h"
#include "ir/status_macros.h"
#include "tools/cli/hints.h"
#include "tools/cli/request.h"

namespace hypha::cli {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

bool NeedsSpecializing(const Flags& flags) {
  const bool only_analyzes =
      flags.explain || flags.emit == Emit::kSignature || flags.emit == Emit::kAnalysis;
  return flags.run || flags.stats || !only_analyzes;
}

absl::Status Record(const Flags& flags, const Analysis& analysis, Job& job) {
  job.statistics = analysis.statistics();
  job.warnings.insert(job.warnings.end(), analysis.warnings().begin(), analysis.warnings().end());
  job.findings = {.input_types = analysis.input_types(),
                  .result_type = analysis.result_type(),
                  .result_constant = analysis.result_constant(),
                  .conditions = analysis.conditions()};
  if (flags.run && (flags.json || flags.emit))
    job.findings->written_weights = analysis.WrittenWeights();
  if (flags.emit == Emit::kSignature) job.listing = analysis.PrintSignature();
  if (flags.emit == Emit::kAnalysis) job.listing = analysis.PrintContexts();
  if (flags.explain) {
    HYPHA_ASSIGN_OR_RETURN(job.listing, analysis.Explain(*flags.explain));
  }
  return absl::OkStatus();
}

absl::Status RunRepeatedly(const Flags& flags, const JobOptions& options, Job& job) {
  std::vector<Literal> values;
  for (const Input& input : job.inputs) values.push_back(*input.value);
  HYPHA_ASSIGN_OR_RETURN(const std::vector<Literal> inputs, job.program->Bind({}, values));
  job.weights = job.program->InitialWeights();
  const RunOptions run_options = {.threads = MakeThreads(flags.threads),
                                  .max_call_depth = flags.max_call_depth,
                                  .max_memory = flags.max_memory,
                                  .timeout = flags.timeout,
                                  .native_code = flags.native_code};
  constexpr size_t kMostTimesKept = 1 << 20;
  std::vector<double> times;
  for (int64_t done = 1; done <= flags.repeat; ++done) {
    // A result that shares a weight's memory would keep the next run from updating it in place.
    job.result.reset();
    const Clock::time_point start = Clock::now();
    HYPHA_ASSIGN_OR_RETURN(job.result, job.program->Run(inputs, *job.weights, run_options));
    if (times.size() < kMostTimesKept) times.push_back(SecondsSince(start));
    if (options.progress) options.progress(done);
  }
  job.run_seconds = Median(std::move(times));
  return absl::OkStatus();
}

absl::Status RunStages(const Flags& flags, const JobOptions& options, Sizes sizes, Job& job) {
  const Clock::time_point start = Clock::now();
  HYPHA_ASSIGN_OR_RETURN(Request request, ReadRequest(flags, sizes));
  job.read_seconds = SecondsSince(start);
  job.warnings = std::move(request.warnings);
  job.inputs = std::move(request.inputs);
  if (options.keeps_source) job.source = request.module;
  if (flags.emit == Emit::kSource) {
    HYPHA_ASSIGN_OR_RETURN(job.listing,
                           SerializeModule(request.module, {.max_elements = options.max_elements}));
    if (!flags.run) return absl::OkStatus();
  }

  HYPHA_ASSIGN_OR_RETURN(Analysis analysis, Analyze(std::move(request.module), request.options));
  HYPHA_RETURN_IF_ERROR(Record(flags, analysis, job));
  if (!NeedsSpecializing(flags)) return absl::OkStatus();

  HYPHA_ASSIGN_OR_RETURN(job.specialization, Specialize(std::move(analysis)));
  job.statistics = job.specialization->statistics();
  if (!flags.run) return absl::OkStatus();

  HYPHA_ASSIGN_OR_RETURN(job.program, Prepare(*job.specialization));
  job.statistics = job.program->statistics();
  if (options.before_run) HYPHA_RETURN_IF_ERROR(options.before_run(job));
  return RunRepeatedly(flags, options, job);
}

}  // namespace

Job RunJob(const Flags& flags, const JobOptions& options) {
  Job job;
  job.status = WithFlagHints(RunStages(flags, options, Sizes::kDeclared, job));
  // An ONNX model assumes a runtime that learns each size as it goes, so a rank or a branch may
  // depend on one. If analysis fails for the declared sizes, it is tried for those of the values.
  if (job.status.ok() || job.findings || !flags.run || flags.emit || flags.save_model ||
      !absl::EndsWithIgnoreCase(flags.file, ".onnx")) {
    return job;
  }
  Job exact;
  exact.status = WithFlagHints(RunStages(flags, options, Sizes::kOfValues, exact));
  return exact.findings ? exact : job;
}

}  // namespace hypha::cli
