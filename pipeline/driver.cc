#include "pipeline/driver.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/status_macros.h"
#include "pipeline/analysis/attempts.h"
#include "pipeline/analysis/captures.h"
#include "pipeline/analysis/explain.h"
#include "pipeline/analysis/report.h"
#include "pipeline/analysis/solution.h"
#include "pipeline/compile.h"
#include "pipeline/specialize/specializer.h"

namespace hypha::pipeline {
namespace {

absl::StatusOr<EntryInput> InputAt(const ir::Module& module, const ir::Graph& entry, int position,
                                   const AnalysisOptions& options) {
  const ir::Node& node = module.nodes[entry.parameters[position]];
  const ir::Parameter& parameter = entry.signature[position];
  if (options.input_constants.contains(position)) {
    return EntryInput{.constant = options.input_constants.at(position)};
  }
  if (options.input_types.contains(position)) return EntryInput{options.input_types.at(position)};
  if (node.annotation.role != ir::TypeRole::kAbsent) return EntryInput{node.annotation.type};
  if (parameter.default_value) return EntryInput{parameter.default_value->type()};
  if (parameter.kind == ir::ParameterKind::kRest) return EntryInput{ir::Type::Tuple({})};
  if (parameter.kind == ir::ParameterKind::kKeywords) {
    return EntryInput{ir::Type::Of(ir::TypeKind::kDict)};
  }
  return ir::ErrorAt(*module.source, node.location,
                     absl::StrCat("the input %", node.name, " has no type"),
                     "declare one, or give one in the options");
}

absl::Status ReplaceWeightTypes(const AnalysisOptions& options, Solution& solution) {
  for (const auto& [id, type] : options.weight_types) {
    ir::Weight& weight = solution.weights[id];
    if (type.kind() != ir::TypeKind::kTensor) {
      return ir::ErrorAt(*solution.module->source, weight.location,
                         absl::StrCat("the weight %", weight.name, " must be a tensor, not ",
                                      type.ToShortString()));
    }
    weight.type = type;
    if (weight.value &&
        !solution.lattice.Refine(solution.lattice.FromType(weight.value->type()), type)) {
      weight.value.reset();
    }
  }
  return absl::OkStatus();
}

std::optional<ir::Literal> ConstantOf(const Solution& solution, Value value) {
  if (value.constant()) return value.constant();
  if (value.Is(Kind::kRefKey) && value.identity() != abstract::kUnknownIdentity) {
    return ir::Literal::String(solution.weights[value.identity()].name);
  }
  if (!value.Is(Kind::kTuple)) return std::nullopt;
  std::vector<ir::Literal> items;
  for (const Value item : value.items()) {
    std::optional<ir::Literal> constant = ConstantOf(solution, item);
    if (!constant) return std::nullopt;
    items.push_back(*std::move(constant));
  }
  return ir::Literal::Tuple(std::move(items));
}

}  // namespace

Analysis::Analysis(std::unique_ptr<Solution> solution) : solution_(std::move(solution)) {}
Analysis::Analysis(Analysis&&) noexcept = default;
Analysis& Analysis::operator=(Analysis&&) noexcept = default;
Analysis::~Analysis() = default;

const ir::Module& Analysis::module() const { return *solution_->module; }
ir::GraphId Analysis::entry() const { return solution_->entry; }
const std::vector<ir::Weight>& Analysis::weights() const { return solution_->weights; }
const std::vector<ir::SizeCondition>& Analysis::conditions() const { return solution_->conditions; }
const std::vector<ir::Diagnostic>& Analysis::warnings() const { return solution_->warnings; }
int64_t Analysis::context_count() const { return std::ssize(solution_->reached); }
std::string Analysis::Dump() const { return DumpContexts(*solution_); }

std::vector<ir::Type> Analysis::input_types() const {
  const Context& entry = solution_->contexts.front();
  std::vector<ir::Type> types;
  for (const Value input : entry.inputs().subspan(entry.body->capture_count)) {
    types.push_back(input.type());
  }
  return types;
}

ir::Type Analysis::result_type() const {
  return solution_->lattice.Read(solution_->contexts.front().result).type();
}

std::optional<ir::Literal> Analysis::result_constant() const {
  return ConstantOf(*solution_, solution_->contexts.front().result);
}

std::vector<ir::Type> Analysis::TypesOf(ir::NodeId node) const {
  std::vector<std::vector<ir::Type>>& types = solution_->node_types;
  if (types.empty()) {
    types.resize(module().nodes.size());
    for (const ContextId id : solution_->reached) {
      const Context& context = solution_->contexts[id];
      const Body& body = *context.body;
      // The Switch of a branch has no slot.
      for (const Step& step : std::span(body.steps).first(context.steps_reached())) {
        if (step.kind != StepKind::kBranch) continue;
        types[module().nodes[step.node].callee.index] = {ir::Type::Of(ir::TypeKind::kFunction)};
      }
      // The slots are read backwards, because the last slot of an annotated node holds its refined
      // value.
      std::set<ir::NodeId> seen;
      for (auto slot = static_cast<int32_t>(context.values.size()); slot-- > body.capture_count;) {
        const ir::NodeId named = body.NodeAt(slot);
        if (named == kNoNode || !seen.insert(named).second) continue;
        const ir::Type& type = context.values[slot].type();
        if (std::ranges::count(types[named], type) == 0) types[named].push_back(type);
      }
    }
  }
  return types[node];
}

std::vector<ir::WeightId> Analysis::written_weights() const {
  std::set<ir::WeightId> written;
  bool writes_unknown = false;
  for (const ContextId id : solution_->reached) {
    const Context& context = solution_->contexts[id];
    for (int32_t index = 0; index < context.steps_reached(); ++index) {
      const Step& step = context.body->steps[index];
      if (step.primitive == nullptr || step.primitive->effect != ops::Effect::kWrites) continue;
      int position = 0;
      for (const Use& use : context.body->UsesOf(step)) {
        const Value value = context.ValueOf(use);
        if (!step.primitive->KeepsReference(position++)) continue;
        if (!value.Is(Kind::kRef) && !value.Is(Kind::kRefKey) && !value.Is(Kind::kKey)) continue;
        if (value.identity() == abstract::kUnknownIdentity) {
          writes_unknown = true;
        } else if (value.identity() < std::ssize(solution_->weights)) {
          written.insert(value.identity());
        }
      }
    }
  }
  if (writes_unknown) {
    for (ir::WeightId id = 0; id < std::ssize(solution_->weights); ++id) written.insert(id);
  }
  return {written.begin(), written.end()};
}

absl::StatusOr<std::string> Analysis::Explain(std::string_view name) const {
  return ExplainValue(*solution_, name);
}

absl::StatusOr<std::shared_ptr<const ssa::Module>> Analysis::Compile(
    const CompileOptions& options) & {
  std::shared_ptr<ssa::Module> module = Specialize(*solution_);
  HYPHA_RETURN_IF_ERROR(RunPasses(*module, options));
  return module;
}

absl::StatusOr<std::shared_ptr<const ssa::Module>> Analysis::Compile(
    const CompileOptions& options) && {
  std::shared_ptr<ssa::Module> module = Specialize(*solution_);
  solution_.reset();
  HYPHA_RETURN_IF_ERROR(RunPasses(*module, options));
  return module;
}

absl::StatusOr<Analysis> Analyze(std::shared_ptr<const ir::Module> module, ops::Registry registry,
                                 const AnalysisOptions& options) {
  auto solution = std::make_unique<Solution>();
  solution->entry = options.entry;
  if (options.entry == ir::kNoGraph) {
    HYPHA_ASSIGN_OR_RETURN(solution->entry, ir::FindEntry(*module));
  }
  const ir::Graph& entry = module->graphs[solution->entry];
  std::vector<EntryInput> inputs;
  for (int position = 0; position < std::ssize(entry.parameters); ++position) {
    HYPHA_ASSIGN_OR_RETURN(inputs.emplace_back(), InputAt(*module, entry, position, options));
  }
  solution->registry = std::move(registry);
  solution->weights = module->weights;
  solution->captured = Captures(*module);
  solution->module = std::move(module);
  HYPHA_RETURN_IF_ERROR(ReplaceWeightTypes(options, *solution));
  solution->MakeReferences();
  const bool is_complete = Solve(*solution, inputs, options.max_call_depth);
  HYPHA_RETURN_IF_ERROR(Conclude(*solution, is_complete));
  return Analysis(std::move(solution));
}

}  // namespace hypha::pipeline
