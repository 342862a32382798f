#include "backend/vm/compiler.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/fused_group.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/runtime/context.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/function_emitter.h"
#include "backend/vm/fusion.h"
#include "backend/vm/groups.h"
#include "backend/vm/scalars.h"
#include "ir/diagnostic.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ir/type.h"
#include "ops/definition/registry.h"

namespace hypha::backend::vm {
namespace {

using ir::OperandKind;

bool IsDeclared(const ir::Annotation& annotation) {
  return annotation.role == ir::TypeRole::kDeclared;
}

class Compiler {
 public:
  Compiler(const ir::Module& module, const ops::Registry& primitives, Code& code)
      : module_(module),
        code_(code),
        operands_(module, code),
        groups_(operands_, primitives),
        use_counts_(CountUses(module)),
        item_use_counts_(module.nodes.size()),
        is_deferred_(module.nodes.size()) {}

  absl::Status Run(ir::GraphId entry) {
    const ir::Graph& start = module_.graphs[entry];
    if (!start.result.has_value())
      return Placed(NoBody(start.name), *module_.source, start.location);
    AssembleStart(module_, operands_.Name(entry), code_);
    while (const std::optional<ir::GraphId> graph = operands_.StartGraph()) {
      HYPHA_RETURN_IF_ERROR(CheckFlat(*graph));
      HYPHA_RETURN_IF_ERROR(CompileGraph(*graph));
      operands_.FinishGraph();
    }
    Link(code_);
    return absl::OkStatus();
  }

 private:
  absl::Status CheckFlat(ir::GraphId id) const {
    const ir::Graph& graph = module_.graphs[id];

    bool is_flat = graph.parent == ir::kNoGraph;
    for (size_t i = 0; i < graph.parameters.size(); ++i) {
      // What stands for a function that is never called takes any arguments, and uses none.
      is_flat &= graph.signature[i].kind == ir::ParameterKind::kPlain ||
                 use_counts_[graph.parameters[i]] == 0;
    }
    return is_flat ? absl::OkStatus() : NotSpecialized(graph.location);
  }

  absl::Status NotSpecialized(ir::Location location) const {
    return ir::ErrorAt(*module_.source, location,
                       "the virtual machine runs only specialized programs: flat graphs that are "
                       "given every argument by position");
  }

  bool Calls(const ir::Node& node, std::string_view primitive) const {
    return !node.is_parameter && node.callee.kind == OperandKind::kPrimitive &&
           node.keywords.empty() && module_.primitives[node.callee.index] == primitive;
  }

  // The statement behind an operand, if it has no other use and nothing to check.
  const ir::Node* SoleUseOf(ir::Operand operand) const {
    if (operand.kind != OperandKind::kNode || use_counts_[operand.index] != 1) return nullptr;
    const ir::Node& node = module_.nodes[operand.index];
    return node.is_parameter || IsDeclared(node.annotation) ? nullptr : &node;
  }

  // The position that a statement takes from a tuple, when both are sure.
  std::optional<int32_t> KnownItem(const ir::Node& node) const {
    if (!Calls(node, "TupleGetItem") || node.arguments.size() != 2 ||
        node.arguments[1].kind != OperandKind::kLiteral) {
      return std::nullopt;
    }
    const ir::Type tuple = TypeOf(module_, node.arguments[0]);
    const ir::Literal& index = module_.literals[node.arguments[1].index];
    if (tuple.kind() != ir::TypeKind::kTuple || index.kind() != ir::LiteralKind::kScalar ||
        index.AsInt() < 0 || index.AsInt() >= std::ssize(tuple.items())) {
      return std::nullopt;
    }
    return static_cast<int32_t>(index.AsInt());
  }

  // Whether a call's result is only ever taken apart, so that its items can come in registers.
  bool IsUnpacked(ir::Operand operand) const {
    if (operand.kind != OperandKind::kNode) return false;
    const ir::Node& node = module_.nodes[operand.index];
    return !node.is_parameter && node.callee.kind != OperandKind::kPrimitive &&
           !IsDeclared(node.annotation) && use_counts_[operand.index] > 0 &&
           use_counts_[operand.index] == item_use_counts_[operand.index];
  }

  // Finds the statements that the branch or the return which uses them does for itself.
  void Survey(const ir::Graph& graph) {
    for (const ir::NodeId id : graph.statements) {
      const ir::Node& node = module_.nodes[id];
      if (KnownItem(node).has_value() && node.arguments[0].kind == OperandKind::kNode) {
        ++item_use_counts_[node.arguments[0].index];
      }
      const ir::Node* choice = SoleUseOf(node.callee);
      if (choice == nullptr || !Calls(*choice, "Switch") || choice->arguments.size() != 3 ||
          !Takes(choice->arguments[1], node) || !Takes(choice->arguments[2], node)) {
        continue;
      }
      is_deferred_[node.callee.index] = true;
      const ir::Node* condition = SoleUseOf(choice->arguments[0]);
      if (condition != nullptr && IsBranchComparison(module_, code_, *condition)) {
        is_deferred_[choice->arguments[0].index] = true;
      }
    }
    const ir::Node* result = SoleUseOf(*graph.result);
    if (result != nullptr && Calls(*result, "MakeTuple") && !IsDeclared(graph.result_annotation)) {
      is_deferred_[graph.result->index] = true;
    }
  }

  // Whether `callee` is a graph with a body, and with a parameter for each argument of `call`.
  bool Takes(ir::Operand callee, const ir::Node& call) const {
    return callee.kind == OperandKind::kGraph && module_.graphs[callee.index].result.has_value() &&
           module_.graphs[callee.index].parameters.size() == call.arguments.size();
  }

  absl::Status CompileGraph(ir::GraphId id) {
    const ir::Graph& graph = module_.graphs[id];
    Survey(graph);
    const Fusion fusion = Fuse(module_, id, code_.callees, use_counts_);
    for (const ir::NodeId parameter : graph.parameters) CheckIfDeclared(parameter);
    for (size_t i = 0; i < graph.statements.size(); ++i) {
      const ir::NodeId statement = graph.statements[i];
      const ir::Node& node = module_.nodes[statement];
      if (is_deferred_[statement] || fusion.roles[i] == Fusion::kAbsorbed) continue;
      if (node.callee.kind != OperandKind::kPrimitive) {
        const std::optional<std::string> checks = ChecksBeforeReturn(graph, i);
        const bool is_tail = checks == "";
        HYPHA_RETURN_IF_ERROR(CompileCall(
            statement, is_tail, checks.has_value() && !is_tail ? TagOfChecks(*checks) : 0));
        if (is_tail) return absl::OkStatus();
      } else {
        const absl::StatusOr<Slot> slot =
            fusion.roles[i] == Fusion::kAlone
                ? CompilePrimitive(statement)
                : groups_.Select(statement, fusion.groups[fusion.roles[i]]);
        if (!slot.ok()) return Placed(slot.status(), *module_.source, node.location);
        operands_.Define(statement, *slot);
      }
      CheckIfDeclared(statement);
    }
    CompileReturn(id);
    return absl::OkStatus();
  }

  // If the graph only checks the value of this statement and returns it, the types that it checks.
  std::optional<std::string> ChecksBeforeReturn(const ir::Graph& graph, size_t position) const {
    std::string checks;
    const auto add = [&](const ir::Annotation& annotation) {
      if (IsDeclared(annotation)) absl::StrAppend(&checks, annotation.type.ToString(), ";");
    };
    ir::Operand value = ir::Operand::OfNode(graph.statements[position]);
    add(module_.nodes[value.index].annotation);
    for (const ir::NodeId id : std::span(graph.statements).subspan(position + 1)) {
      const ir::Node& node = module_.nodes[id];
      if (!Calls(node, "Identity") || node.arguments != std::vector{value}) return std::nullopt;
      add(node.annotation);
      value = ir::Operand::OfNode(id);
    }
    if (graph.result != value) return std::nullopt;
    add(graph.result_annotation);
    return checks;
  }

  uint16_t TagOfChecks(const std::string& checks) {
    const size_t tag = check_tags_.try_emplace(checks, check_tags_.size() + 1).first->second;
    return tag <= UINT16_MAX ? tag : 0;
  }

  void CheckIfDeclared(ir::NodeId id) {
    const ir::Node& node = module_.nodes[id];
    if (!IsDeclared(node.annotation)) return;
    const Slot slot = operands_.SlotOf(ir::Operand::OfNode(id), node.location);
    operands_.Add({Opcode::kCheck, {slot}, node.location, /*table=*/id}, /*output_count=*/0);
  }

  void PassArguments(const ir::Node& node, Action& action) {
    for (const ir::Operand argument : node.arguments) {
      action.inputs.push_back(operands_.SlotOf(argument, node.location));
    }
  }

  bool IsDeferred(ir::Operand operand) const {
    return operand.kind == OperandKind::kNode && is_deferred_[operand.index];
  }

  void CompileReturn(ir::GraphId id) {
    const ir::Graph& graph = module_.graphs[id];
    Action action = {.opcode = Opcode::kReturnItems, .location = graph.result_location};
    if (IsDeferred(*graph.result)) {
      PassArguments(module_.nodes[graph.result->index], action);
    } else {
      action.opcode = Opcode::kReturn;
      action.inputs = {operands_.SlotOf(*graph.result, graph.result_location)};
    }
    if (IsDeclared(graph.result_annotation)) {
      operands_.Add({Opcode::kCheckResult, action.inputs, action.location, /*table=*/id},
                    /*output_count=*/0);
    }
    operands_.Add(std::move(action), /*output_count=*/0);
  }

  absl::Status CompileCall(ir::NodeId id, bool is_tail, uint16_t tag) {
    const ir::Node& node = module_.nodes[id];
    if (!node.keywords.empty()) return NotSpecialized(node.location);
    Action action = {
        .opcode = Opcode::kCall, .location = node.location, .tag = tag, .is_tail = is_tail};
    PassArguments(node, action);
    if (Takes(node.callee, node)) {
      action.callees[0] = operands_.Name(node.callee.index);
    } else if (IsDeferred(node.callee)) {
      MakeBranch(node.callee.index, action);
    } else {
      action.opcode = Opcode::kCallFunction;
      action.inputs.push_back(operands_.SlotOf(node.callee, node.location));
    }
    int output_count = is_tail ? 0 : 1;
    if (IsUnpacked(ir::Operand::OfNode(id))) {
      action.wanted = output_count = static_cast<int>(node.annotation.type.items().size());
    }
    operands_.Define(id, operands_.Add(std::move(action), output_count));
    return absl::OkStatus();
  }

  void MakeBranch(ir::NodeId id, Action& action) {
    const ir::Node& choice = module_.nodes[id];
    const ir::Operand condition = choice.arguments[0];
    action.callees = {operands_.Name(choice.arguments[1].index),
                      operands_.Name(choice.arguments[2].index)};
    if (IsDeferred(condition)) {
      const Branch branch = SelectComparison(operands_, condition.index);
      action.opcode = branch.opcode;
      action.inputs.insert(action.inputs.end(), branch.compared.begin(), branch.compared.end());
      if (branch.is_negated) std::swap(action.callees[0], action.callees[1]);
      return;
    }
    action.opcode = Opcode::kIf;
    const Argument given = {operands_.SlotOf(condition, choice.location),
                            TypeOf(module_, condition)};
    if (IsUnboxed(given.type)) {
      action.inputs.push_back(SelectTruth(operands_, id, given));
      return;
    }
    const Slot yes = operands_.Constant(Value::Scalar(true));
    const Slot no = operands_.Constant(Value::Scalar(false));
    action.inputs.push_back(
        operands_.Add({Opcode::kBuiltin,
                       {given.slot, yes, no},
                       choice.location,
                       operands_.AddSite({&code_.callees[choice.callee.index]})}));
  }

  absl::StatusOr<Slot> CompilePrimitive(ir::NodeId id) {
    const ir::Node& node = module_.nodes[id];
    const Callee& callee = code_.callees[node.callee.index];
    if (Calls(node, "Requires")) return operands_.Constant(Value());
    if (IsScalarWork(module_, code_, node)) return SelectScalarWork(operands_, id, use_counts_);
    if (callee.builtin != nullptr) return CompileBuiltin(node, callee);
    if (callee.elementwise != nullptr || callee.kernel != nullptr) {
      return groups_.Select(id, {.head = id});
    }
    return Attributed(NoKernel(), module_.primitives[node.callee.index]);
  }

  absl::StatusOr<Slot> CompileBuiltin(const ir::Node& node, const Callee& callee) {
    if (const std::optional<int32_t> item = KnownItem(node)) {
      const Slot tuple = operands_.SlotOf(node.arguments[0], node.location);
      if (IsUnpacked(node.arguments[0])) return tuple + SlotAt(*item);
      return operands_.Add({Opcode::kItem, {tuple}, node.location, /*table=*/*item});
    }
    HYPHA_ASSIGN_OR_RETURN(const ArgumentList arguments, operands_.Bind(node));
    const std::string_view name = callee.builtin->name;
    if (callee.builtin->run == First) return arguments[0].slot;
    if (name == "Load") return operands_.Add({Opcode::kLoad, {arguments[0].slot}, node.location});
    Action action = {Opcode::kBuiltin, {}, node.location, operands_.AddSite({&callee})};
    for (const Argument& argument : arguments) action.inputs.push_back(argument.slot);
    if (name == "MakeTuple" || name == "Partial") {
      action.opcode = Opcode::kPack;
      action.tag = TagOf(name == "Partial" ? Kind::kPartial : Kind::kTuple);
    }
    return operands_.Add(std::move(action));
  }

  const ir::Module& module_;
  Code& code_;
  FunctionEmitter operands_;
  GroupSelector groups_;
  absl::flat_hash_map<std::string, size_t> check_tags_;
  // By node.
  const std::vector<int32_t> use_counts_;
  std::vector<int32_t> item_use_counts_;
  std::vector<bool> is_deferred_;
};

Callee FindCallee(const std::string& name, const ops::Registry& primitives,
                  const KernelRegistry& kernels) {
  const ops::Primitive* primitive = primitives.Find(name);
  if (primitive == nullptr) return {};
  if (const Builtin* builtin = FindBuiltin(name)) return {primitive, builtin};
  const Elementwise* elementwise = FindElementwise(name);
  return {primitive, nullptr, elementwise, elementwise == nullptr ? kernels.Find(name) : nullptr};
}

}  // namespace

absl::Status Compile(const ir::Module& module, ir::GraphId entry, const ops::Registry& primitives,
                     const KernelRegistry& kernels, Code& code) {
  for (const std::string& name : module.primitives) {
    code.callees.push_back(FindCallee(name, primitives, kernels));
  }
  code.module = &module;
  code.graph_starts.resize(module.graphs.size());
  return Compiler(module, primitives, code).Run(entry);
}

}  // namespace hypha::backend::vm
