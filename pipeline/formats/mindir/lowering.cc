#include "pipeline/formats/mindir/lowering.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "abstract/lattice.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/mindir/nodes.h"
#include "ir/status_macros.h"
#include "ops/composite/composites.h"
#include "ops/composite/library.h"
#include "ops/definition/registry.h"

namespace hypha::pipeline {
namespace {

using abstract::Value;
using ir::Annotation;
using ir::Builder;
using ir::DType;
using ir::Graph;
using ir::GraphId;
using ir::Literal;
using ir::Location;
using ir::Module;
using ir::Node;
using ir::NodeId;
using ir::Operand;
using ir::OperandKind;
using ir::Parameter;
using ir::Shape;
using ir::Type;
using ir::TypeKind;
using ir::TypeRole;
using ir::mindir::PrimitiveOf;
using ir::mindir::RecordedType;

constexpr std::string_view kFolder = "export/mindspore";
constexpr std::string_view kOperatorPrefix = "mindspore.";

bool IsNumeric(const Type& type) {
  return type.kind() == TypeKind::kScalar || type.kind() == TypeKind::kTensor ||
         type.kind() == TypeKind::kRef;
}

// The type in which a value is carried: see lowering.h.
Type Boxed(const Type& type) {
  if (type.kind() == TypeKind::kScalar) return Type::Tensor(type.dtype(), {});
  if (type.kind() == TypeKind::kIntTuple) return Type::Tensor(DType::kI64, Shape::UnknownSizes(1));
  if (type.kind() != TypeKind::kTuple) return type;
  std::vector<Type> items;
  for (const Type& item : type.items()) items.push_back(Boxed(item));
  return Type::Tuple(std::move(items));
}

// A tuple with -1 for each unknown size, or none when the type has no rank.
Literal SizesOf(const Type& type) {
  if (!IsNumeric(type) || !type.shape().has_rank()) return {};
  std::vector<int64_t> sizes;
  for (const ir::Dim& size : type.shape().dims()) {
    sizes.push_back(size.is_constant() ? size.value() : -1);
  }
  return Literal::Ints(sizes);
}

// The dtype in which an operation on these two is carried out.
DType CommonDType(const Type& a, const Type& b) {
  const bool a_is_scalar = a.kind() == TypeKind::kScalar;
  if (a_is_scalar == (b.kind() == TypeKind::kScalar)) return Promote(a.dtype(), b.dtype());
  return a_is_scalar ? PromoteBesideTensor(b.dtype(), a.dtype())
                     : PromoteBesideTensor(a.dtype(), b.dtype());
}

class Lowerer {
 public:
  explicit Lowerer(const Module& source) : source_(source), values_(source.nodes.size()) {
    Module& module = builder_.module();
    module.source = source.source;
    module.weights = source.weights;
    module.literals = source.literals;
    for (const Graph& graph : source.graphs) builder_.AddGraph(graph.name);
  }

  absl::StatusOr<Module> Run() && {
    HYPHA_RETURN_IF_ERROR(AddRoot());
    while (!pending_.empty()) {
      graph_ = pending_.back();
      pending_.pop_back();
      for (const NodeId id : source_.graphs[graph_].parameters) {
        values_[id] = AddParameter(id, Boxed(source_.nodes[id].annotation.type));
      }
      HYPHA_ASSIGN_OR_RETURN(const Operand result, LowerBody(source_.graphs[graph_]));
      builder_.Return(graph_, result, location_);
    }
    return std::move(builder_).Finish();
  }

 private:
  Operand AddParameter(NodeId id, Type type) {
    const Node& node = source_.nodes[id];
    return builder_.AddParameter(graph_, {node.name, std::nullopt},
                                 {TypeRole::kProven, std::move(type)}, node.location);
  }

  // A copy of the entry that takes and gives scalars as they are.
  absl::Status AddRoot() {
    HYPHA_ASSIGN_OR_RETURN(const GraphId entry_id, FindEntry(source_));
    const Graph& entry = source_.graphs[entry_id];
    builder_.module().entry = graph_ = builder_.AddGraph("main");
    location_ = entry.location;
    for (const NodeId id : entry.parameters) {
      const Type& type = source_.nodes[id].annotation.type;
      HYPHA_ASSIGN_OR_RETURN(values_[id], Convert("BoxInput", AddParameter(id, type), type));
      Annotate(values_[id], Boxed(type));
    }
    HYPHA_ASSIGN_OR_RETURN(const Operand result, LowerBody(entry));
    const Type type = RecordedType(source_, *entry.result);
    const absl::StatusOr<Operand> unboxed = Convert("UnboxResult", result, type);
    if (!unboxed.ok()) {
      return Refuse(entry.result_location,
                    absl::StripPrefix(unboxed.status().message(), "UnboxResult: "));
    }
    builder_.Return(graph_, *unboxed, location_);
    return absl::OkStatus();
  }

  // Gives a node its type unless it has one. Only the nodes that a rule has just added have none.
  void Annotate(Operand value, const Type& type) {
    if (value.kind != OperandKind::kNode) return;
    Annotation& annotation = builder_.node(value).annotation;
    if (annotation.role == TypeRole::kAbsent) annotation = {TypeRole::kProven, type};
  }

  const ops::Composite* FindRule(std::string_view name) {
    return ops::IsHelperName(name) ? nullptr : composites_.library().Find(kFolder, name);
  }

  // Null unless the operand is a call of MakeTuple.
  const Node* TupleMaker(Operand operand) {
    if (operand.kind != OperandKind::kNode) return nullptr;
    const Node& node = builder_.node(operand);
    return PrimitiveOf(builder_.module(), node) == "MakeTuple" ? &node : nullptr;
  }

  // What a rule may know of a lowered operand: its type, and which of its parts are constants.
  Value KnowledgeOf(Operand operand) {
    const Module& module = builder_.module();
    if (operand.kind == OperandKind::kLiteral) {
      return lattice_.Constant(module.literals[operand.index]);
    }
    const Type type = RecordedType(module, operand);
    const Node* tuple = TupleMaker(operand);
    if (tuple == nullptr && type.kind() != TypeKind::kTuple) return lattice_.FromType(type);
    // A tuple is remembered, or else taking each of its items would cost quadratic time.
    if (const auto known = tuples_.find(operand.index); known != tuples_.end()) {
      return known->second;
    }
    if (tuple == nullptr) return tuples_[operand.index] = lattice_.FromType(type);
    std::vector<Value> items;
    for (const Operand item : tuple->arguments) items.push_back(KnowledgeOf(item));
    return tuples_[operand.index] = lattice_.Tuple(std::move(items));
  }

  Operand AddStep(const ops::Expansion::Step& step, std::vector<Operand> operands) {
    if (step.type.constant()) return builder_.AddLiteral(*step.type.constant());
    const std::string_view name =
        step.primitive ? step.primitive->name : absl::StripPrefix(step.foreign, kOperatorPrefix);
    if (name == "TupleGetItem" && step.operands[1].type.constant()) {
      if (const Node* tuple = TupleMaker(operands[0])) {
        const int64_t index = step.operands[1].type.constant()->AsInt();
        return tuple->arguments[index < 0 ? index + std::ssize(tuple->arguments) : index];
      }
    }
    const Operand call = builder_.Call(graph_, name, std::move(operands), location_);
    builder_.node(call).keywords.assign(step.keywords.begin(), step.keywords.end());
    if (!step.type.parts().holds_undetermined && name == "TupleGetItem") {
      Annotate(call, step.type.type());
    }
    return call;
  }

  // Appends the expansion of a rule. An error has no place.
  absl::StatusOr<Operand> Apply(std::string_view rule, std::vector<Operand> slots) {
    std::vector<Value> arguments;
    for (const Operand argument : slots) arguments.push_back(KnowledgeOf(argument));
    const ops::Expansion expansion = composites_.Expand(*FindRule(rule), arguments);
    if (expansion.failure) return absl::InvalidArgumentError(expansion.failure->message);
    const auto lowered = [&](const ops::Expansion::Operand& operand) {
      return operand.slot >= 0 ? slots[operand.slot]
                               : builder_.AddLiteral(*operand.type.constant());
    };
    for (const ops::Expansion::Step& step : expansion.steps) {
      std::vector<Operand> operands;
      if (!step.type.constant()) {
        std::ranges::transform(step.operands, std::back_inserter(operands), lowered);
      }
      slots.push_back(AddStep(step, std::move(operands)));
    }
    return lowered(expansion.result);
  }

  // Applies a rule to each leaf of `value`, with the kind and the sizes that `type` has there.
  absl::StatusOr<Operand> Convert(std::string_view rule, Operand value, const Type& type) {
    if (type.kind() != TypeKind::kTuple) {
      const char* kind = type.kind() == TypeKind::kScalar     ? "scalar"
                         : type.kind() == TypeKind::kIntTuple ? "tuple"
                         : type.kind() == TypeKind::kRef      ? "ref"
                                                              : "other";
      return Apply(rule, {value, builder_.AddLiteral(Literal::String(kind)),
                          builder_.AddLiteral(SizesOf(type))});
    }
    std::vector<Operand> items;
    for (const Type& item_type : type.items()) {
      const Operand index = builder_.AddLiteral(Literal::Int(std::ssize(items)));
      HYPHA_ASSIGN_OR_RETURN(const Operand item, Apply("TupleGetItem", {value, index}));
      HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), Convert(rule, item, item_type));
    }
    return builder_.Call(graph_, "MakeTuple", std::move(items), location_);
  }

  Operand ValueOf(Operand operand) {
    if (operand.kind == OperandKind::kNode) return values_[operand.index];
    if (operand.kind == OperandKind::kGraph && !is_named_[operand.index]) {
      is_named_[operand.index] = true;
      pending_.push_back(operand.index);
    }
    if (operand.kind != OperandKind::kPrimitive) return operand;
    return builder_.Primitive(source_.primitives[operand.index]);
  }

  absl::StatusOr<Operand> LowerBody(const Graph& graph) {
    if (!graph.result) return Refuse(graph.location, "a graph with no body");
    for (const NodeId id : graph.statements) {
      const Node& node = source_.nodes[id];
      location_ = node.location;
      HYPHA_ASSIGN_OR_RETURN(values_[id], LowerCall(node));
      Annotate(values_[id], Boxed(node.annotation.type));
      if (values_[id].kind == OperandKind::kNode && builder_.node(values_[id]).name.empty()) {
        builder_.node(values_[id]).name = node.name;
      }
    }
    return Apply("Identity", {ValueOf(*graph.result)});
  }

  absl::Status Refuse(Location location, std::string_view what) const {
    return ErrorAt(*source_.source, location, absl::StrCat("MindIR cannot express ", what));
  }

  // Returns the graphs that a callee can be, as far as the code shows.
  std::vector<GraphId> Targets(Operand callee) const {
    if (callee.kind == OperandKind::kGraph) return {callee.index};
    if (callee.kind != OperandKind::kNode) return {};
    const Node* choice = &source_.nodes[callee.index];
    if (PrimitiveOf(source_, *choice) == "SwitchLayer" &&
        choice->arguments[1].kind == OperandKind::kNode) {
      choice = &source_.nodes[choice->arguments[1].index];
      if (PrimitiveOf(source_, *choice) != "MakeTuple") return {};
    } else if (PrimitiveOf(source_, *choice) != "Switch") {
      return {};
    }
    std::vector<GraphId> targets;
    for (const Operand item : choice->arguments) {
      if (item.kind == OperandKind::kGraph) targets.push_back(item.index);
    }
    return targets;
  }

  static bool NeedsLoosening(const Type& type) {
    if (type.kind() == TypeKind::kTuple) return std::ranges::any_of(type.items(), NeedsLoosening);
    return type.kind() == TypeKind::kIntTuple ||
           (type.kind() == TypeKind::kTensor && !type.shape().is_static());
  }

  // Lowers the arguments of a call, and makes each forget the sizes that its parameter leaves open.
  absl::StatusOr<std::vector<Operand>> Pass(Operand callee, std::span<const Operand> arguments) {
    const std::vector<GraphId> targets = Targets(callee);
    std::vector<Operand> passed;
    for (const Operand argument : arguments) {
      Type type = RecordedType(source_, argument);
      for (const GraphId target : targets) {
        const NodeId parameter = source_.graphs[target].parameters[passed.size()];
        const Type& declared = source_.nodes[parameter].annotation.type;
        if (NeedsLoosening(declared)) type = declared;
      }
      HYPHA_ASSIGN_OR_RETURN(Operand value, Apply("Identity", {ValueOf(argument)}));
      if (NeedsLoosening(type)) {
        HYPHA_ASSIGN_OR_RETURN(value, Convert("Loosen", value, type));
      }
      passed.push_back(value);
    }
    return passed;
  }

  // MindSpore chooses only among functions, so each value becomes a closure that returns it.
  absl::StatusOr<Operand> LowerChoice(Operand selector, std::vector<Operand> values,
                                      const Type& type, std::string_view rule) {
    for (Operand& value : type.kind() == TypeKind::kFunction ? std::span<Operand>() : values) {
      const GraphId graph = builder_.AddGraph("choice");
      builder_.Return(graph, builder_.AddParameter(graph, "x", {TypeRole::kProven, Boxed(type)}));
      HYPHA_ASSIGN_OR_RETURN(value, Apply("Identity", {value}));
      HYPHA_ASSIGN_OR_RETURN(value, Convert("Loosen", value, type));
      value = builder_.Call(graph_, "Partial", {Operand::OfGraph(graph), value}, location_);
    }
    if (rule == "SwitchLayer") values = {builder_.Call(graph_, "MakeTuple", values, location_)};
    values.insert(values.begin(), selector);
    HYPHA_ASSIGN_OR_RETURN(const Operand choice, Apply(rule, std::move(values)));
    return type.kind() == TypeKind::kFunction ? choice
                                              : builder_.Call(graph_, choice, {}, location_);
  }

  absl::StatusOr<Operand> LowerItemAtUnknownIndex(const Node& node, const Type& tuple) {
    std::vector<Operand> items;
    while (items.size() < tuple.items().size()) {
      const Operand index = builder_.AddLiteral(Literal::Int(std::ssize(items)));
      HYPHA_ASSIGN_OR_RETURN(const Operand item,
                             Apply("TupleGetItem", {ValueOf(node.arguments[0]), index}));
      items.push_back(item);
    }
    return LowerChoice(ValueOf(node.arguments[1]), items, node.annotation.type, "SwitchLayer");
  }

  absl::StatusOr<Operand> LowerCall(const Node& node) {
    const std::string_view name = PrimitiveOf(source_, node);
    if (name.empty()) {
      HYPHA_ASSIGN_OR_RETURN(std::vector<Operand> arguments, Pass(node.callee, node.arguments));
      return builder_.Call(graph_, ValueOf(node.callee), std::move(arguments), location_);
    }
    if (name == "Switch") {
      return LowerChoice(ValueOf(node.arguments[0]),
                         {ValueOf(node.arguments[1]), ValueOf(node.arguments[2])},
                         node.annotation.type, name);
    }
    if (name == "TupleGetItem" && ValueOf(node.arguments[1]).kind != OperandKind::kLiteral) {
      const Type tuple = RecordedType(source_, node.arguments[0]);
      if (tuple.kind() == TypeKind::kTuple) return LowerItemAtUnknownIndex(node, tuple);
    }
    std::vector<Operand> arguments;
    if (name == "Partial") {
      HYPHA_ASSIGN_OR_RETURN(arguments,
                             Pass(node.arguments[0], std::span(node.arguments).subspan(1)));
      arguments.insert(arguments.begin(), ValueOf(node.arguments[0]));
      return builder_.Call(graph_, name, std::move(arguments), location_);
    }
    if (name == "MakeTuple") {
      for (const Operand item : node.arguments) {
        HYPHA_ASSIGN_OR_RETURN(arguments.emplace_back(), Apply("Identity", {ValueOf(item)}));
      }
      return builder_.Call(graph_, name, std::move(arguments), location_);
    }
    // The type of a call is only a hint when Hypha does not know its operator.
    if (node.annotation.role == TypeRole::kHint) return CarryOver(name, node);
    return LowerByRule(name, node);
  }

  // An unknown operator is written as it was read, with its keywords as attributes.
  absl::StatusOr<Operand> CarryOver(std::string_view name, const Node& node) {
    const std::string_view op = absl::StripPrefix(name, kOperatorPrefix);
    std::vector<Operand> arguments;
    for (const Operand argument : node.arguments) {
      Operand value = ValueOf(argument);
      const Type type = RecordedType(source_, argument);
      if (value.kind != OperandKind::kLiteral && type.kind() != TypeKind::kRef) {
        HYPHA_ASSIGN_OR_RETURN(value, Convert("UnboxResult", value, type));
      }
      const bool is_attribute = arguments.size() + node.keywords.size() >= node.arguments.size();
      if (is_attribute && value.kind != OperandKind::kLiteral) {
        return Refuse(location_, absl::StrCat("an attribute of ", op, " that is not a constant"));
      }
      arguments.push_back(value);
    }
    // Equal values share one node here, so a write to one would show in the others.
    if (op.starts_with("Inplace")) return Refuse(location_, absl::StrCat("the unknown write ", op));
    const Operand call = builder_.Call(graph_, op, std::move(arguments), location_);
    builder_.node(call).keywords = node.keywords;
    builder_.node(call).annotation = node.annotation;
    return Convert("BoxInput", call, node.annotation.type);
  }

  absl::StatusOr<Operand> LowerByRule(std::string_view name, const Node& node) {
    const ops::Composite* rule = FindRule(name);
    if (rule == nullptr) return Refuse(location_, absl::StrCat("the primitive ", name));
    std::vector<Operand> arguments;
    for (const Parameter& parameter : rule->graph().signature) {
      if (const std::optional<Literal> fact = Fact(parameter.name, node)) {
        arguments.push_back(builder_.AddLiteral(*fact));
      }
    }
    for (const Operand argument : node.arguments) arguments.push_back(ValueOf(argument));
    // What Depend and UpdateState wait for has been settled by the order of statements.
    if (name == "Depend" || name == "UpdateState") arguments.resize(1);
    const absl::StatusOr<Operand> value = Apply(name, std::move(arguments));
    if (value.ok()) return value;
    return Refuse(location_, absl::StrCat("this ", value.status().message()));
  }

  // Returns the value for a parameter through which a rule asks about the types of the call.
  std::optional<Literal> Fact(std::string_view parameter, const Node& node) const {
    const Type& result = node.annotation.type;
    if (parameter == "result_dtype") {
      return IsNumeric(result) ? Literal::OfDType(result.dtype()) : Literal();
    }
    if (parameter == "result_sizes") return SizesOf(result);
    if (parameter != "common_dtype") return std::nullopt;
    const Type a = RecordedType(source_, node.arguments[0]);
    const Type b = RecordedType(source_, node.arguments[1]);
    return IsNumeric(a) && IsNumeric(b) ? Literal::OfDType(CommonDType(a, b)) : Literal();
  }

  const Module& source_;
  Builder builder_;
  const ops::Registry registry_ = ops::StandardRegistry();
  abstract::Lattice lattice_;
  ops::Composites composites_{registry_, lattice_, source_.weights};
  std::map<NodeId, Value> tuples_;  // By lowered node.
  std::vector<Operand> values_;     // For each node of the source.
  // For each graph of the source, whether lowered code names it, so that it has been queued.
  std::vector<bool> is_named_ = std::vector<bool>(source_.graphs.size());
  std::vector<GraphId> pending_;
  GraphId graph_ = ir::kNoGraph;
  Location location_;
};

}  // namespace

absl::StatusOr<Module> LowerToMindSpore(const Module& module) { return Lowerer(module).Run(); }

}  // namespace hypha::pipeline
