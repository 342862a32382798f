// Defines Differentiate, which wraps a module's entry in one that also gives gradients.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/builder.h"
#include "ir/inputs.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "pipeline/pipeline.h"
#include "pipeline/ssa/module.h"
#include "pipeline/stages.h"

namespace hypha {
namespace {

using ir::Operand;
using ir::TypeKind;

constexpr std::string_view kAllWeights = "weights";

bool IsFloat(const Type& type) {
  return (type.kind() == TypeKind::kScalar || type.kind() == TypeKind::kTensor) &&
         ir::IsFloat(type.dtype());
}

bool HoldsFloats(const Type& type) {
  return type.kind() == TypeKind::kTuple ? std::ranges::any_of(type.items(), HoldsFloats)
                                         : IsFloat(type);
}

// Whether each size is a number or has a name, so that a default of ones can be made to fit.
bool HasKnownSizes(const Type& type) {
  return type.shape().has_rank() && std::ranges::none_of(type.shape().dims(), &ir::Dim::is_unknown);
}

absl::StatusOr<std::vector<ir::InputPosition>> FindSubjects(const Module& module, ir::GraphId entry,
                                                            const Analysis& analysis,
                                                            const std::vector<std::string>& names) {
  const ir::Graph& graph = module.graphs[entry];
  std::vector<ir::InputPosition> subjects;
  for (const std::string& name : names) {
    const absl::StatusOr<ir::InputPosition> found = ir::FindInput(module, entry, name);
    if (!found.ok() && name == kAllWeights) {
      for (int i = 0; i < std::ssize(module.weights); ++i) {
        if (IsFloat(module.weights[i].type)) subjects.push_back({.is_weight = true, .index = i});
      }
      continue;
    }
    HYPHA_RETURN_IF_ERROR(found.status());
    const Type& type =
        found->is_weight ? module.weights[found->index].type : analysis.input_types()[found->index];
    if (!HoldsFloats(type)) {
      return ir::ErrorAt(
          *module.source, graph.location,
          absl::StrCat(name, " is ", type.ToShortString(), ", and only floats have a gradient"));
    }
    subjects.push_back(*found);
  }
  if (!subjects.empty()) return subjects;
  return ir::ErrorAt(*module.source, graph.location,
                     "no input or weight of floats is named, so there is no gradient to take");
}

// Writes the new entry.
class GradientEntry {
 public:
  GradientEntry(Module module, ir::GraphId primal)
      : builder_(std::move(module)),
        primal_(primal),
        location_(builder_.module().graphs[primal].location),
        graph_(builder_.AddGraph(builder_.module().graphs[primal].name, ir::kNoGraph, location_)),
        result_names_(std::exchange(builder_.module().output_names, {})) {
    builder_.module().graphs[primal].name += ".primal";
    builder_.module().entry = graph_;
    for (const ir::Weight& weight : builder_.module().weights) taken_.insert(weight.name);
  }

  Module Write(const Analysis& analysis, const std::vector<ir::InputPosition>& subjects) && {
    const std::vector<ir::Parameter> signature = builder_.module().graphs[primal_].signature;
    std::vector<Operand> inputs;
    for (size_t i = 0; i < signature.size(); ++i) {
      // The types that the old entry declares were defaults, and must not become checks.
      ir::Node& old = builder_.module().nodes[builder_.module().graphs[primal_].parameters[i]];
      old.annotation = {};
      taken_.insert(signature[i].name);
      inputs.push_back(builder_.AddParameter(graph_, signature[i],
                                             {ir::TypeRole::kDeclared, analysis.input_types()[i]},
                                             old.location));
    }
    const Operand pair =
        builder_.Call(graph_, Call("J", {Operand::OfGraph(primal_)}), inputs, location_);
    const Operand seed = AddResults(Item(pair, 0), analysis.result_type(), "result");
    const Operand sensitivities = builder_.Call(graph_, Item(pair, 1), {seed}, location_);
    for (const auto [is_weight, index] : subjects) {
      const Operand weight = Operand::OfWeight(index);
      outputs_.push_back(
          is_weight ? Call("EnvGetItem", {Item(sensitivities, 0), Call("RefToEmbed", {weight}),
                                          Call("ZerosLike", {weight})})
                    : Item(sensitivities, index + 1));
      builder_.module().output_names.push_back(
          builder_.node(outputs_.back()).name = GradientName(
              is_weight ? builder_.module().weights[index].name : signature[index].name));
    }
    builder_.Return(graph_, Call("MakeTuple", outputs_), location_);
    return std::move(builder_).Finish();
  }

 private:
  Operand Call(std::string_view primitive, std::vector<Operand> arguments) {
    return builder_.Call(graph_, primitive, std::move(arguments), location_);
  }
  Operand Item(Operand tuple, int64_t index) {
    return Call("TupleGetItem", {tuple, builder_.AddLiteral(Literal::Int(index))});
  }

  std::string GradientName(std::string name) {
    name += "_grad";
    while (!taken_.insert(name).second) name += "_";
    return name;
  }

  // Makes an output of each leaf of `result`, and an input of its sensitivity if it holds floats.
  // Gives the sensitivity of the whole.
  Operand AddResults(Operand result, const Type& type, std::string name) {
    if (type.kind() == TypeKind::kTuple) {
      std::vector<Operand> seeds;
      for (int64_t i = 0; i < std::ssize(type.items()); ++i) {
        seeds.push_back(AddResults(Item(result, i), type.items()[i], absl::StrCat(name, ".", i)));
      }
      return Call("MakeTuple", std::move(seeds));
    }
    if (outputs_.size() < result_names_.size()) name = result_names_[outputs_.size()];
    builder_.module().output_names.push_back(name);
    outputs_.push_back(result);
    if (!IsFloat(type)) return Call("ZerosLike", {result});
    const Operand seed = builder_.AddParameter(graph_, {GradientName(name), Literal::Int(1)},
                                               {ir::TypeRole::kDeclared, type}, location_);
    return HasKnownSizes(type) ? seed : Call("BroadcastTo", {seed, Call("Shape", {result})});
  }

  ir::Builder builder_;
  const ir::GraphId primal_;
  const ir::Location location_;
  const ir::GraphId graph_;
  const std::vector<std::string> result_names_;
  absl::flat_hash_set<std::string> taken_;  // The names of inputs, weights and gradients.
  std::vector<Operand> outputs_;
};

// A gradient that does not exist is otherwise an error only when a run needs it.
absl::Status CheckDerivativesExist(const Module& module, const Options& options) {
  HYPHA_ASSIGN_OR_RETURN(Analysis analysis, Analyze(module, options));
  HYPHA_ASSIGN_OR_RETURN(const auto specialized,
                         pipeline::Specialized::From(std::move(analysis), {}));
  for (const ssa::Function& function : specialized->code()->functions) {
    for (const ssa::Instruction& instruction : function.block.instructions) {
      if (!instruction.Calls(ops::PrimitiveId::kNoGradient)) continue;
      const std::optional<Literal>& reason = instruction.operands[0].type.constant();
      return ir::ErrorAt(*module.source, instruction.position.location,
                         reason ? reason->text() : "this has no gradient",
                         "ask only for gradients that do not pass through it");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Module> Differentiate(Module module, const std::vector<std::string>& names,
                                     const Options& options) {
  HYPHA_ASSIGN_OR_RETURN(const Analysis analysis, Analyze(module, options));
  HYPHA_ASSIGN_OR_RETURN(const ir::GraphId entry, ir::FindEntry(module, options.entry));
  const ir::Graph& graph = module.graphs[entry];
  for (const ir::Parameter& parameter : graph.signature) {
    if (parameter.kind == ir::ParameterKind::kPlain) continue;
    return ir::ErrorAt(*module.source, graph.location,
                       absl::StrCat("no sensitivity can follow the parameter ",
                                    ir::SpellName('%', parameter.name), ", which takes the rest"));
  }
  if (!HoldsFloats(analysis.result_type())) {
    return ir::ErrorAt(*module.source, graph.location,
                       absl::StrCat("the result, ", analysis.result_type().ToShortString(),
                                    ", holds no floats, so it has no gradient"));
  }
  HYPHA_ASSIGN_OR_RETURN(const auto subjects, FindSubjects(module, entry, analysis, names));
  Module differentiated = GradientEntry(std::move(module), entry).Write(analysis, subjects);
  HYPHA_RETURN_IF_ERROR(CheckDerivativesExist(differentiated, options));
  return differentiated;
}

}  // namespace hypha
