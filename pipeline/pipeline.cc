#include "pipeline/pipeline.h"

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/load/load.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "pipeline/driver.h"
#include "pipeline/formats/formats.h"
#include "pipeline/options.h"

namespace hypha {

absl::StatusOr<Module> LoadModule(const std::string& path) { return pipeline::LoadModule(path); }

absl::StatusOr<Literal> LoadTensor(const std::string& path) {
  HYPHA_ASSIGN_OR_RETURN(ir::Tensor tensor, ir::LoadTensor(path));
  return Literal::OfTensor(std::move(tensor));
}

absl::StatusOr<Module> ParseModule(std::string text, std::string path) {
  return ir::ParseModule(std::move(text), std::move(path));
}

absl::StatusOr<Literal> ParseLiteral(std::string_view text) { return ir::ParseLiteral(text); }

// Copied out of the solver, whose own tables fill as they are read and so cannot be shared.
struct Analysis::Facts {
  std::shared_ptr<const Module> module;
  std::vector<Type> input_types;
  Type result_type;
  std::optional<Literal> result_constant;
  std::vector<std::vector<Type>> node_types;
  std::vector<ir::SizeCondition> conditions;
  std::vector<Diagnostic> warnings;
};

Analysis::Analysis(Facts facts) : facts_(std::make_shared<const Facts>(std::move(facts))) {}

const Module& Analysis::module() const { return *facts_->module; }
const std::vector<Type>& Analysis::input_types() const { return facts_->input_types; }
const Type& Analysis::result_type() const { return facts_->result_type; }
const std::optional<Literal>& Analysis::result_constant() const { return facts_->result_constant; }
const std::vector<ir::SizeCondition>& Analysis::conditions() const { return facts_->conditions; }
const std::vector<Diagnostic>& Analysis::warnings() const { return facts_->warnings; }

std::span<const Type> Analysis::TypesOf(ir::NodeId node) const {
  if (node < 0 || node >= std::ssize(facts_->node_types)) return {};
  return facts_->node_types[node];
}

absl::StatusOr<Analysis> Analyze(Module module, const Options& options) {
  HYPHA_ASSIGN_OR_RETURN(const auto resolved, pipeline::ResolveOptions(module, options));
  const auto shared = std::make_shared<const Module>(std::move(module));
  HYPHA_ASSIGN_OR_RETURN(const pipeline::Analysis solved,
                         pipeline::Analyze(shared, resolved.registry, resolved.analysis));
  Analysis::Facts facts = {.module = shared,
                           .input_types = solved.input_types(),
                           .result_type = solved.result_type(),
                           .result_constant = solved.result_constant(),
                           .conditions = solved.conditions(),
                           .warnings = solved.warnings()};
  for (ir::NodeId node = 0; node < std::ssize(shared->nodes); ++node) {
    facts.node_types.push_back(solved.TypesOf(node));
  }
  return Analysis(std::move(facts));
}

}  // namespace hypha
