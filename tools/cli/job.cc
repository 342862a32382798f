#include "tools/cli/job.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "backend/executable.h"
#include "backend/kernels/standard_kernels.h"
#include "backend/run_options.h"
#include "backend/runtime/literals.h"
#include "ir/status_macros.h"
#include "ops/definition/registry.h"

namespace hypha::cli {
namespace {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

double Median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

bool NeedsAnalysis(const Options& options) { return options.run || options.emit != Emit::kSource; }

bool NeedsSpecializing(const Options& options) {
  const bool only_analyzes =
      options.explain || options.emit == Emit::kSignature || options.emit == Emit::kAnalysis;
  return options.run || options.stats || !only_analyzes;
}

absl::Status RunRepeatedly(const backend::Executable& program, const Options& options,
                           const std::function<void(int64_t)>& progress, Job& job) {
  HYPHA_ASSIGN_OR_RETURN(const std::vector<backend::Value> inputs,
                         backend::InputValues(job.request.inputs, options.max_memory));
  HYPHA_ASSIGN_OR_RETURN(job.weights, backend::WeightValues(*job.specialized, options.max_memory));
  const backend::RunOptions run_options = {.threads = backend::MakeThreads(options.threads),
                                           .max_call_depth = options.max_call_depth,
                                           .max_memory = options.max_memory,
                                           .timeout = options.timeout};
  constexpr size_t kMostTimesKept = 1 << 20;
  std::vector<double> times;
  for (int64_t done = 1; done <= options.repeat; ++done) {
    // A result that shares a weight's memory would keep the next run from updating it in place.
    job.result.reset();
    const Stopwatch stopwatch;
    HYPHA_ASSIGN_OR_RETURN(job.result, program.Run(inputs, job.weights, run_options));
    if (times.size() < kMostTimesKept) times.push_back(stopwatch.seconds());
    if (progress) progress(done);
  }
  job.seconds.run = Median(std::move(times));
  return absl::OkStatus();
}

absl::Status RunPhases(const Options& options, const std::function<void(int64_t)>& progress,
                       Job& job) {
  const ops::Registry registry = ops::StandardRegistry();
  const Stopwatch reading;
  HYPHA_ASSIGN_OR_RETURN(job.request, ReadRequest(options, registry));
  job.seconds.read = reading.seconds();
  if (!NeedsAnalysis(options)) return absl::OkStatus();

  const Stopwatch compiling;
  HYPHA_ASSIGN_OR_RETURN(job.analysis,
                         pipeline::Analyze(job.request.module, registry, job.request.analysis));
  job.seconds.analyze = job.seconds.compile = compiling.seconds();
  if (!NeedsSpecializing(options)) return absl::OkStatus();

  HYPHA_ASSIGN_OR_RETURN(ir::Module specialized, job.analysis->Compile());
  job.specialized = std::make_shared<const ir::Module>(std::move(specialized));
  job.seconds.compile = compiling.seconds();
  if (!options.run) return absl::OkStatus();

  HYPHA_ASSIGN_OR_RETURN(
      const backend::Executable program,
      backend::Executable::Compile(job.specialized, registry, backend::StandardKernels(),
                                   job.analysis->conditions()));
  job.seconds.compile = compiling.seconds();
  return RunRepeatedly(program, options, progress, job);
}

}  // namespace

Job RunJob(const Options& options, const std::function<void(int64_t)>& progress) {
  Job job;
  job.status = RunPhases(options, progress, job);
  return job;
}

int64_t CountCalls(const ir::Module& module) {
  int64_t count = 0;
  for (const ir::Graph& graph : module.graphs) count += std::ssize(graph.statements);
  return count;
}

}  // namespace hypha::cli
