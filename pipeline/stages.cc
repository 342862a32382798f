// Drives compilation as far as it goes without kernels: Analyze, then Specialize.

#include "pipeline/stages.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "pipeline/driver.h"
#include "pipeline/options.h"
#include "pipeline/pipeline.h"
#include "pipeline/raise/raise.h"
#include "pipeline/rebatch/stale_constants.h"

namespace hypha {

struct pipeline::Analyzed {
  explicit Analyzed(Analysis analysis) : solver(std::move(analysis)) {}

  // The solver's tables fill as they are read, so one thread at a time may use it.
  std::mutex mutex;
  Analysis solver;
  std::vector<std::vector<Type>> node_types;  // Gathered when first asked for.

  // The members below never change, so they need no lock.
  std::shared_ptr<const RunInterface> interface;
  const std::vector<Type> input_types = solver.input_types();
  const Type result_type = solver.result_type();
  const std::optional<Literal> result_constant = solver.result_constant();
  std::vector<Diagnostic> warnings;
  CompileOptions compile_options;
  Statistics statistics;
};

namespace {

pipeline::RunInterface InterfaceOf(const pipeline::Analyzed& analyzed, const Options& options,
                                   const pipeline::AnalysisOptions& resolved) {
  const Module& module = analyzed.solver.module();
  pipeline::RunInterface interface = {.source = module.source,
                                      .weights = analyzed.solver.weights(),
                                      .conditions = analyzed.solver.conditions(),
                                      .primitives = options.primitives,
                                      .max_memory = options.max_memory,
                                      .allow_opaque_results = options.allow_opaque_results};
  const ir::Graph& entry = module.graphs[resolved.entry];
  for (int i = 0; i < std::ssize(entry.parameters); ++i) {
    interface.inputs.push_back({.name = entry.signature[i].name,
                                .location = module.nodes[entry.parameters[i]].location,
                                .position = i,
                                .type = analyzed.input_types[i],
                                .value = entry.signature[i].default_value});
  }
  for (const auto& [position, constant] : resolved.input_constants) {
    interface.constants.push_back(position);
    interface.inputs[position].value = constant;
  }
  return interface;
}

std::string WeightTotals(std::span<const ir::Weight> weights) {
  absl::int128 elements = 0;
  absl::int128 bytes = 0;
  bool is_exact = true;
  for (const ir::Weight& weight : weights) {
    const ir::Dim count = weight.type.shape().ElementCount();
    is_exact = is_exact && count.is_constant();
    if (!count.is_constant()) continue;
    elements += count.value();
    bytes += absl::int128(count.value()) * ir::ByteSize(weight.type.dtype());
  }
  return absl::StrFormat("total %s, %s%d elements, %d bytes\n",
                         ir::CountOf(std::ssize(weights), "weight"), is_exact ? "" : "at least ",
                         elements, bytes);
}

}  // namespace

absl::StatusOr<Analysis> Analyze(Module module, const Options& options) {
  HYPHA_ASSIGN_OR_RETURN(const ops::Registry registry, pipeline::RegistryWith(options.primitives));
  const pipeline::Stopwatch stopwatch;
  HYPHA_ASSIGN_OR_RETURN(const auto resolved, pipeline::ApplyOptions(options, module));
  HYPHA_ASSIGN_OR_RETURN(
      pipeline::Analysis solver,
      pipeline::Analyze(std::make_shared<const Module>(std::move(module)), registry, resolved));
  auto state = std::make_shared<pipeline::Analyzed>(std::move(solver));
  state->interface =
      std::make_shared<const pipeline::RunInterface>(InterfaceOf(*state, options, resolved));
  state->warnings = state->solver.warnings();
  for (Diagnostic& warning : pipeline::FindStaleConstants(state->solver, registry)) {
    state->warnings.push_back(std::move(warning));
  }
  state->compile_options.verify = options.verify;
  state->statistics.contexts = state->solver.context_count();
  state->statistics.analyze_seconds = state->statistics.compile_seconds = stopwatch.seconds();
  return Analysis(std::move(state));
}

absl::StatusOr<std::shared_ptr<const pipeline::Specialized>> pipeline::Specialized::From(
    hypha::Analysis analysis, ssa::FusionTarget fusion) {
  const Stopwatch stopwatch;
  Analyzed& analyzed = *analysis.state_;
  const auto made = std::make_shared<Specialized>();
  made->interface_ = analyzed.interface;
  made->statistics_ = analyzed.statistics;
  CompileOptions options = analyzed.compile_options;
  options.fusion = std::move(fusion);
  {
    const std::scoped_lock lock(analyzed.mutex);
    // The last copy of an analysis gives up its memory before the passes run.
    HYPHA_ASSIGN_OR_RETURN(made->code_, analysis.state_.use_count() == 1
                                            ? std::move(analyzed.solver).Compile(options)
                                            : analyzed.solver.Compile(options));
    if (options.fusion) made->lowered_ = Lower(made->code_, options);
  }
  const auto& functions = made->code_->functions;
  made->statistics_.graphs =
      std::ssize(functions) - std::ranges::count_if(functions, &ssa::Function::is_removed);
  made->statistics_.nodes = static_cast<int64_t>(made->code_->InstructionCount());
  made->statistics_.compile_seconds += stopwatch.seconds();
  return made;
}

const ir::Module& pipeline::Specialized::module() const {
  std::call_once(is_raised_, [this] { module_ = ssa::Raise(*code_); });
  return module_;
}

const Module& Analysis::module() const { return state_->solver.module(); }
const std::vector<Type>& Analysis::input_types() const { return state_->input_types; }
const Type& Analysis::result_type() const { return state_->result_type; }
const std::optional<Literal>& Analysis::result_constant() const { return state_->result_constant; }
const std::vector<Diagnostic>& Analysis::warnings() const { return state_->warnings; }
Statistics Analysis::statistics() const { return state_->statistics; }

const std::vector<ir::SizeCondition>& Analysis::conditions() const {
  return state_->interface->conditions;
}

std::span<const Type> Analysis::TypesOf(ir::NodeId node) const {
  const auto count = std::ssize(module().nodes);
  if (node < 0 || node >= count) return {};
  const std::scoped_lock lock(state_->mutex);
  for (ir::NodeId next = std::ssize(state_->node_types); next < count; ++next) {
    state_->node_types.push_back(state_->solver.TypesOf(next));
  }
  return state_->node_types[node];
}

std::vector<std::string> Analysis::WrittenWeights() const {
  const std::scoped_lock lock(state_->mutex);
  std::vector<std::string> names;
  for (const ir::WeightId id : state_->solver.written_weights()) {
    names.push_back(state_->interface->weights[id].name);
  }
  return names;
}

std::string Analysis::PrintSignature() const {
  const pipeline::RunInterface& interface = *state_->interface;
  std::string text;
  for (const Input& input : interface.inputs) {
    absl::StrAppend(&text, "input ", ir::SpellName('%', input.name), ": ", input.type->ToString(),
                    "\n");
  }
  for (const ir::Weight& weight : interface.weights) {
    absl::StrAppend(&text, "weight ", ir::SpellName('%', weight.name), ": ", weight.type.ToString(),
                    weight.sparse_grad ? " sparse_grad" : "", "\n");
  }
  text += WeightTotals(interface.weights);
  for (const ir::SizeCondition& condition : interface.conditions) {
    absl::StrAppend(&text, "requires ", condition.ToString(), "\n");
  }
  return absl::StrCat(text, "result ", result_type().ToString(), "\n");
}

std::string Analysis::PrintContexts() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->solver.Dump();
}

absl::StatusOr<std::string> Analysis::Explain(std::string_view name) const {
  const std::scoped_lock lock(state_->mutex);
  return state_->solver.Explain(name);
}

}  // namespace hypha
