#include "backend/vm/function_emitter.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/fusion.h"
#include "ir/binding.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ops/definition/registry.h"

namespace hypha::backend::vm {
namespace {

// Past this, a splat is expanded where it is used, and so counts against the run's memory.
constexpr int64_t kMostConstantBytes = int64_t{16} << 20;

}  // namespace

FunctionEmitter::FunctionEmitter(const ir::Module& module, Code& code)
    : module_(module),
      code_(code),
      heap_(kMostConstantBytes),
      node_slots_(module.nodes.size(), kUnset),
      literal_slots_(module.literals.size(), kUnset),
      is_named_(module.graphs.size()) {}

ir::GraphId FunctionEmitter::Name(ir::GraphId graph) {
  if (!is_named_[graph] && module_.graphs[graph].result.has_value()) pending_.push_back(graph);
  is_named_[graph] = true;
  return graph;
}

std::optional<ir::GraphId> FunctionEmitter::StartGraph() {
  if (pending_.empty()) return std::nullopt;
  graph_ = pending_.back();
  pending_.pop_back();
  actions_.clear();
  variable_count_ = 0;
  for (const ir::NodeId parameter : module_.graphs[graph_].parameters) {
    Define(parameter, SlotAt(variable_count_++));
  }
  return graph_;
}

void FunctionEmitter::FinishGraph() {
  AssembleGraph(graph_, module_.graphs[graph_].parameters.size(), variable_count_, actions_, code_);
}

Slot FunctionEmitter::Add(Action action, int output_count) {
  if (output_count > 0) action.output = SlotAt(variable_count_);
  action.output_count = output_count;
  variable_count_ += output_count;
  return actions_.emplace_back(std::move(action)).output;
}

int32_t FunctionEmitter::AddSite(const Site& site) {
  code_.sites.push_back(site);
  return static_cast<int32_t>(code_.sites.size()) - 1;
}

Slot FunctionEmitter::Constant(Value value) {
  heap_.Release(value);
  code_.constants.push_back(std::move(value));
  return SlotAt(code_.constants.size() - 1, kInConstants);
}

Slot FunctionEmitter::SlotOf(ir::Operand operand, ir::Location location) {
  switch (operand.kind) {
    case ir::OperandKind::kNode:
      return node_slots_[operand.index];
    case ir::OperandKind::kGraph:
      return Constant(Value::Of(Kind::kGraph, Name(operand.index)));
    case ir::OperandKind::kWeight:
      return Constant(Value::Of(Kind::kWeight, operand.index));
    case ir::OperandKind::kPrimitive:
      return Constant(Value::Of(Kind::kPrimitive, operand.index));
    case ir::OperandKind::kLiteral:
      break;
  }
  Slot& slot = literal_slots_[operand.index];
  if (slot != kUnset) return slot;
  absl::StatusOr<Value> value = FromLiteral(module_.literals[operand.index], heap_);
  if (value.ok()) return slot = Constant(*std::move(value));
  return Add({.opcode = Opcode::kLiteral, .location = location, .table = operand.index});
}

absl::StatusOr<ArgumentList> FunctionEmitter::Bind(const ir::Node& node) {
  const ops::Primitive& primitive = *code_.callees[node.callee.index].primitive;
  HYPHA_ASSIGN_OR_RETURN(
      const ir::Binding binding,
      ir::BindArguments(primitive.name, primitive.params, node.arguments.size(), node.keywords));
  ArgumentList arguments;
  const auto pass = [&](int position) {
    const ir::Operand operand = node.arguments[position];
    const bool is_reference = operand.kind == ir::OperandKind::kWeight;
    arguments.push_back(
        {SlotOf(operand, node.location), is_reference ? ir::Type() : TypeOf(module_, operand)});
  };
  for (size_t i = 0; i < binding.sources.size(); ++i) {
    if (binding.sources[i] >= 0) pass(binding.sources[i]);
    if (binding.sources[i] != ir::Binding::kDefault) continue;
    const ir::Literal& literal = *primitive.params[i].default_value;
    HYPHA_ASSIGN_OR_RETURN(Value value, FromLiteral(literal));
    arguments.push_back({Constant(std::move(value)), literal.type()});
  }
  for (const int position : binding.rest) pass(position);
  return arguments;
}

}  // namespace hypha::backend::vm
