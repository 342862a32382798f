#include "ir/mindir/closures.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/mindir/closure_flow.h"
#include "ir/mindir/nodes.h"
#include "ir/status_macros.h"

namespace hypha::ir::mindir {
namespace {

Type TapeType() { return Type::Tensor(DType::kF64, Shape::UnknownSizes(1)); }

Type OffsetType() { return Type::Scalar(DType::kI64); }

Type Packed(const Type& type) {
  if (type.kind() != TypeKind::kTuple) return CountFunctions(type) > 0 ? OffsetType() : type;
  std::vector<Type> items;
  for (const Type& item : type.items()) items.push_back(Packed(item));
  return Type::Tuple(std::move(items));
}

// Whether some value has both types.
bool Overlap(const Type& a, const Type& b) {
  if (a.kind() != b.kind()) return false;
  if (a.kind() == TypeKind::kTuple) return std::ranges::equal(a.items(), b.items(), Overlap);
  if (a.kind() != TypeKind::kTensor) return a == b;
  const auto may_equal = [](const Dim& x, const Dim& y) {
    return !x.is_constant() || !y.is_constant() || x == y;
  };
  return a.dtype() == b.dtype() &&
         (!a.shape().has_rank() || !b.shape().has_rank() ||
          std::ranges::equal(a.shape().dims(), b.shape().dims(), may_equal));
}

bool IsGraph(Operand operand) { return operand.kind == OperandKind::kGraph; }

// The compiler's stand-in for a function that is never called.
bool IsStub(const Module& module, const Graph& graph) {
  return graph.statements.size() == 1 &&
         PrimitiveOf(module, module.nodes[graph.statements[0]]) == "Unreachable";
}

class Packer {
 public:
  explicit Packer(const Module& source) : source_(source), builder_(source) {}

  absl::StatusOr<Module> Run() && {
    Module& module = builder_.module();
    for (Node& node : module.nodes) node.annotation.type = Packed(node.annotation.type);
    FindBranches();
    const auto graph_count = static_cast<GraphId>(source_.graphs.size());
    for (GraphId graph = 0; graph < graph_count; ++graph) {
      if (!IsStub(source_, source_.graphs[graph])) HYPHA_RETURN_IF_ERROR(RewriteGraph(graph));
    }
    HYPHA_ASSIGN_OR_RETURN(const GraphId entry, FindEntry(source_));
    AddEntry(source_.graphs[entry], entry);
    for (const Dispatch& dispatch : dispatches_) Complete(dispatch);
    return std::move(builder_).Finish();
  }

 private:
  // A call of a packed closure, which waits until every kind of closure has been seen.
  struct Dispatch {
    Operand call;
    Operand choice;      // Gathers from a table that maps each kind to a candidate.
    Operand candidates;  // A tuple.
    int flow_class;
  };

  // The graph that reads back and calls one kind of closure.
  struct Unpacker {
    GraphId graph;
    int flow_class;
  };

  bool Calls(Operand operand, std::string_view primitive) const {
    return operand.kind == OperandKind::kNode &&
           PrimitiveOf(source_, source_.nodes[operand.index]) == primitive;
  }

  // A choice among graphs that is only ever called is a branch, and stays as it is.
  void FindBranches() {
    stays_.resize(source_.nodes.size());
    for (NodeId id = 0; id < std::ssize(source_.nodes); ++id) {
      const std::span arguments = source_.nodes[id].arguments;
      if (Calls(Operand::OfNode(id), "Switch")) {
        stays_[id] = std::ranges::all_of(arguments.subspan(1), IsGraph);
      } else if (Calls(Operand::OfNode(id), "SwitchLayer") && Calls(arguments[1], "MakeTuple")) {
        stays_[id] = std::ranges::all_of(source_.nodes[arguments[1].index].arguments, IsGraph);
      }
    }
    const auto escape = [&](Operand used) {
      if (used.kind == OperandKind::kNode) stays_[used.index] = false;
    };
    for (const Node& node : source_.nodes) std::ranges::for_each(node.arguments, escape);
    for (const Graph& graph : source_.graphs) escape(*graph.result);
  }

  Operand Constant(int64_t value) { return builder_.AddLiteral(Literal::Int(value)); }
  Operand DTypeOperand(DType dtype) { return builder_.AddLiteral(Literal::OfDType(dtype)); }
  Type TypeOf(Operand operand) { return RecordedType(builder_.module(), operand); }

  Operand Emit(std::string_view primitive, std::vector<Operand> arguments, Type type) {
    const Operand call = builder_.Call(graph_, primitive, std::move(arguments), location_);
    builder_.node(call).annotation = {TypeRole::kProven, std::move(type)};
    return call;
  }

  Operand Tuple(std::vector<Operand> items) {
    std::vector<Type> types;
    for (const Operand item : items) types.push_back(TypeOf(item));
    return Emit("MakeTuple", std::move(items), Type::Tuple(std::move(types)));
  }

  Operand Arithmetic(std::string_view primitive, Operand a, Operand b) {
    return Emit(primitive, {a, b}, OffsetType());
  }

  Operand AddTapeParameter() {
    return builder_.AddParameter(graph_, "tape", {TypeRole::kProven, TapeType()});
  }

  // Gives the pair of the result and the tape.
  Operand CallWithTape(Operand callee, std::vector<Operand> arguments, const Type& result) {
    arguments.push_back(tape_);
    const Operand call = builder_.Call(graph_, callee, std::move(arguments), location_);
    builder_.node(call).annotation = {TypeRole::kProven, Type::Tuple({Packed(result), TapeType()})};
    return call;
  }

  // Gives the graph being made the parameters of `called` from `first` on.
  void ForwardParameters(const Graph& called, size_t first, std::vector<Operand>& arguments) {
    for (size_t i = first; i < called.parameters.size(); ++i) {
      const Node parameter = builder_.module().nodes[called.parameters[i]];
      arguments.push_back(builder_.AddParameter(graph_, {parameter.name, std::nullopt},
                                                parameter.annotation, parameter.location));
    }
  }

  void AddEntry(const Graph& entry, GraphId id) {
    builder_.module().entry = graph_ = builder_.AddGraph(entry.name);
    location_ = entry.location;
    std::vector<Operand> arguments;
    ForwardParameters(entry, 0, arguments);
    // The tape starts as one zero, which NonZero makes so that no reader knows its length. A reader
    // that knew it would see the unpackers that a call does not choose read past the end, and would
    // refuse the model.
    const Operand one =
        builder_.AddLiteral(Literal::OfTensor(Tensor::FromDoubles(DType::kF32, {1}, {{1.0}})));
    const Operand zero =
        Emit("NonZero", {one}, Type::Tensor(DType::kI64, Shape({Dim::Unknown(), 1})));
    const Operand flat =
        Emit("Reshape", {zero, Constant(-1)}, Type::Tensor(DType::kI64, Shape::UnknownSizes(1)));
    tape_ = Emit("Cast", {flat, DTypeOperand(DType::kF64)}, TapeType());
    const Type type = RecordedType(source_, *entry.result);
    const Operand pair = CallWithTape(Operand::OfGraph(id), std::move(arguments), type);
    builder_.Return(graph_, Emit("TupleGetItem", {pair, Constant(0)}, type), location_);
  }

  absl::Status RewriteGraph(GraphId graph) {
    graph_ = graph;
    builder_.module().graphs[graph].statements.clear();
    tape_ = AddTapeParameter();
    for (const NodeId id : source_.graphs[graph].statements) HYPHA_RETURN_IF_ERROR(Rewrite(id));
    HYPHA_ASSIGN_OR_RETURN(const Operand result, AsValue(*source_.graphs[graph].result));
    builder_.Return(graph, Tuple({result, tape_}), location_);
    return absl::OkStatus();
  }

  absl::StatusOr<Operand> AsValue(Operand operand) {
    return IsGraph(operand) ? Pack(operand, operand.index, {}) : operand;
  }

  absl::Status Rewrite(NodeId id) {
    Node node = source_.nodes[id];
    location_ = node.location;
    node.annotation.type = Packed(node.annotation.type);
    const bool is_partial = PrimitiveOf(source_, node) == "Partial";
    if (is_partial && !IsGraph(node.arguments[0])) {
      return Refuse("a partial application of a closure");
    }
    for (size_t i = is_partial ? 1 : 0; i < node.arguments.size() && !stays_[id]; ++i) {
      HYPHA_ASSIGN_OR_RETURN(node.arguments[i], AsValue(node.arguments[i]));
    }
    if (is_partial) {
      HYPHA_ASSIGN_OR_RETURN(
          const Operand closure,
          Pack(Operand::OfNode(id), node.arguments[0].index, std::span(node.arguments).subspan(1)));
      node.callee = builder_.Primitive("Identity");
      node.arguments = {closure};
    } else if (stays_[id]) {
      node.annotation = source_.nodes[id].annotation;
      if (node.arguments.size() == 2) {
        node.arguments[1] = Tuple(source_.nodes[node.arguments[1].index].arguments);
      }
    } else if (PrimitiveOf(source_, node) == "SwitchLayer") {
      node.callee = builder_.Primitive("TupleGetItem");
      std::swap(node.arguments[0], node.arguments[1]);
    } else if (node.callee.kind != OperandKind::kPrimitive) {
      const Operand pair = IsGraph(node.callee) || stays_[node.callee.index]
                               ? CallWithTape(node.callee, node.arguments, node.annotation.type)
                               : CallClosure(node);
      tape_ = Emit("TupleGetItem", {pair, Constant(1)}, TapeType());
      node.callee = builder_.Primitive("TupleGetItem");
      node.arguments = {pair, Constant(0)};
    }
    builder_.module().nodes[id] = std::move(node);
    builder_.module().graphs[graph_].statements.push_back(id);
    return absl::OkStatus();
  }

  absl::Status Refuse(std::string_view what) const {
    return ErrorAt(*source_.source, location_, absl::StrCat("MindIR cannot express ", what));
  }

  absl::StatusOr<Operand> Pack(Operand closure, GraphId target, std::span<const Operand> held) {
    if (IsStub(source_, source_.graphs[target])) return Constant(0);
    std::vector<Operand> parts = {tape_};
    HYPHA_RETURN_IF_ERROR(Flatten(Constant(std::ssize(unpackers_)), parts));
    for (const Operand value : held) {
      if (value.kind == OperandKind::kNode) HYPHA_RETURN_IF_ERROR(Flatten(value, parts));
    }
    unpackers_.push_back({AddUnpacker(target, held), flow_.ClassOf(closure)});
    const Operand offset = Emit("Size", {tape_}, OffsetType());
    tape_ = Emit("Concat", {Tuple(std::move(parts)), Constant(0)}, TapeType());
    return offset;
  }

  absl::Status Flatten(Operand value, std::vector<Operand>& parts) {
    const Type type = TypeOf(value);
    if (type.kind() == TypeKind::kNone || type.kind() == TypeKind::kMonad) return absl::OkStatus();
    if (type.kind() == TypeKind::kTuple) {
      for (int i = 0; i < std::ssize(type.items()); ++i) {
        const Operand item = Emit("TupleGetItem", {value, Constant(i)}, type.items()[i]);
        HYPHA_RETURN_IF_ERROR(Flatten(item, parts));
      }
      return absl::OkStatus();
    }
    const bool is_scalar = type.kind() == TypeKind::kScalar;
    if (!is_scalar && (type.kind() != TypeKind::kTensor || !type.shape().has_rank())) {
      return Refuse(absl::StrCat("a chain of closures that holds a ", type.ToShortString()));
    }
    const Type size_type = Type::Scalar(DType::kI64);
    for (int axis = 0; axis < type.shape().rank(); ++axis) {
      if (type.shape()[axis].is_constant()) continue;
      const Operand shape =
          Emit("Shape", {value}, Type::Tuple(std::vector(type.shape().rank(), size_type)));
      HYPHA_RETURN_IF_ERROR(
          Flatten(Emit("TupleGetItem", {shape, Constant(axis)}, size_type), parts));
    }
    const Operand wide =
        Emit(is_scalar ? "ScalarToTensor" : "Cast", {value, DTypeOperand(DType::kF64)},
             Type::Tensor(DType::kF64, type.shape()));
    parts.push_back(Emit("Reshape", {wide, Constant(-1)}, TapeType()));
    return absl::OkStatus();
  }

  // Reads what Flatten wrote, and moves `offset` past it.
  Operand Restore(const Type& type, Operand& offset) {
    if (type.kind() == TypeKind::kNone) return builder_.AddLiteral({});
    if (type.kind() == TypeKind::kMonad) return builder_.AddLiteral(Literal::Monad());
    std::vector<Operand> items;
    if (type.kind() == TypeKind::kTuple) {
      for (const Type& item : type.items()) items.push_back(Restore(item, offset));
      return Tuple(std::move(items));
    }
    Operand count = Constant(1);
    for (const Dim& size : type.shape().dims()) {
      items.push_back(size.is_constant() ? Constant(size.value()) : Restore(OffsetType(), offset));
      count = Arithmetic("Mul", count, items.back());
    }
    const Operand part = Emit("Slice", {tape_, offset, count}, TapeType());
    offset = Arithmetic("Add", offset, count);
    const Operand shaped =
        Emit("Reshape", {part, Tuple(std::move(items))}, Type::Tensor(DType::kF64, type.shape()));
    const Operand value = Emit("Cast", {shaped, DTypeOperand(type.dtype())},
                               Type::Tensor(type.dtype(), type.shape()));
    return type.kind() == TypeKind::kScalar ? Emit("TensorToScalar", {value}, type) : value;
  }

  GraphId AddUnpacker(GraphId target, std::span<const Operand> held) {
    const Graph& called = source_.graphs[target];
    const GraphId caller = std::exchange(graph_, builder_.AddGraph("unpack_" + called.name));
    const Operand closure =
        builder_.AddParameter(graph_, "closure", {TypeRole::kProven, OffsetType()});
    std::vector<Operand> arguments(held.begin(), held.end());
    ForwardParameters(called, held.size(), arguments);
    const Operand callers_tape = std::exchange(tape_, AddTapeParameter());
    Operand offset = Arithmetic("Add", closure, Constant(1));
    for (Operand& value : std::span(arguments).first(held.size())) {
      if (value.kind == OperandKind::kNode) value = Restore(TypeOf(value), offset);
    }
    const Type result = RecordedType(source_, *called.result);
    builder_.Return(graph_, CallWithTape(Operand::OfGraph(target), arguments, result), location_);
    tape_ = callers_tape;
    return std::exchange(graph_, caller);
  }

  Operand CallClosure(Node call) {
    const Operand first =
        Emit("Gather", {tape_, call.callee, Constant(0)}, Type::Tensor(DType::kF64, {}));
    const Type index = Type::Tensor(DType::kI32, {});
    const Operand kind = Emit("Cast", {first, DTypeOperand(DType::kI32)}, index);
    const Operand choice = Emit("Gather", {kind, kind, Constant(0)}, index);
    const Operand candidates = Tuple({});
    const Operand callee = Emit("SwitchLayer", {choice, candidates}, Type::Of(TypeKind::kFunction));
    call.arguments.insert(call.arguments.begin(), call.callee);
    dispatches_.push_back({CallWithTape(callee, call.arguments, call.annotation.type), choice,
                           candidates, flow_.ClassOf(call.callee)});
    return dispatches_.back().call;
  }

  // The candidates are the closures that can reach the call, and whose types fit it. Types alone
  // would make the gradient of a branch in a loop seem to recurse twice, which MindSpore never
  // finishes loading. A call that no closure reaches is never made, but still needs a type.
  void Complete(const Dispatch& dispatch) {
    const Module& module = builder_.module();
    const Node& call = module.nodes[dispatch.call.index];
    const auto fits = [&](Operand argument, NodeId parameter) {
      return Overlap(TypeOf(argument), module.nodes[parameter].annotation.type);
    };
    std::vector<Operand> candidates;
    std::vector<int64_t> table;
    const bool is_reached =
        std::ranges::count(unpackers_, dispatch.flow_class, &Unpacker::flow_class) > 0;
    for (const auto [unpacker, flow_class] : unpackers_) {
      const Graph& graph = module.graphs[unpacker];
      table.push_back(std::ssize(candidates));
      if ((flow_class == dispatch.flow_class || !is_reached) &&
          std::ranges::equal(call.arguments, graph.parameters, fits) &&
          Overlap(call.annotation.type, TypeOf(*graph.result))) {
        candidates.push_back(Operand::OfGraph(unpacker));
      }
    }
    builder_.node(dispatch.choice).arguments[0] = builder_.AddLiteral(
        Literal::OfTensor(Tensor::FromInts(DType::kI32, {std::ssize(table)}, table)));
    Node& tuple = builder_.node(dispatch.candidates);
    tuple.annotation.type =
        Type::Tuple(std::vector(candidates.size(), Type::Of(TypeKind::kFunction)));
    tuple.arguments = std::move(candidates);
  }

  const Module& source_;
  Builder builder_;
  ClosureFlow flow_{source_};
  std::vector<bool> stays_;
  std::vector<Unpacker> unpackers_;
  std::vector<Dispatch> dispatches_;
  GraphId graph_ = kNoGraph;
  Operand tape_;
  Location location_;
};

}  // namespace

absl::StatusOr<Module> PackClosures(const Module& module) {
  const auto holds_closure = [&](const Node& node) {
    return PrimitiveOf(module, node) == "Partial" &&
           std::any_of(node.arguments.begin() + 1, node.arguments.end(), [&](Operand held) {
             return CountFunctions(RecordedType(module, held)) > 0;
           });
  };
  const auto is_stub = [&](const Graph& graph) { return IsStub(module, graph); };
  if (std::ranges::none_of(module.nodes, holds_closure) &&
      std::ranges::none_of(module.graphs, is_stub)) {
    return module;
  }
  return Packer(module).Run();
}

}  // namespace hypha::ir::mindir
