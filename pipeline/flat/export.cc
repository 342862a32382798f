#include "pipeline/flat/export.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/builder.h"
#include "pipeline/flat/slots.h"

namespace hypha::pipeline::flat {
namespace {

using ir::Operand;

ir::Annotation Proven(ir::Type type) { return {ir::TypeRole::kProven, std::move(type)}; }

class Exporter {
 public:
  explicit Exporter(Program& program)
      : program_(program), slots_(AssignSlots(program)), graphs_(program.routines.size(), kNone) {}

  ir::Module Run() {
    ir::Module& module = builder_.module();
    module.source = program_.source.source;
    module.weights.assign(program_.weights.begin(), program_.weights.end());
    Reserve(module);
    module.entry = GraphOf(kEntry).index;
    for (size_t next = 0; next < pending_.size(); ++next) WriteRoutine(pending_[next]);
    return std::move(builder_).Finish();
  }

 private:
  // Nodes are large, so growing their store by doubling would set the peak of memory.
  void Reserve(ir::Module& module) const {
    constexpr size_t kSpare = 64;
    size_t nodes = kSpare;
    for (const Routine& routine : program_.routines) {
      nodes += routine.code.parameters.size() + 1;
      for (const Statement& statement : routine.code.statements) {
        nodes += statement.op == Op::kPrimitive ? 1 : 3 + statement.results.size();
      }
    }
    module.nodes.reserve(nodes + nodes / 8);
    module.graphs.reserve(program_.routines.size() + kSpare);
  }

  // The printer tells apart graphs that have one name.
  ir::GraphId AddGraph(std::string name, ir::Location location) {
    return builder_.AddGraph(std::move(name), ir::kNoGraph, location);
  }

  Operand GraphOf(RoutineId id) {
    if (graphs_[id] == kNone) {
      graphs_[id] = AddGraph(std::move(program_.routines[id].name), program_.routines[id].location);
      pending_.push_back(id);
    }
    return Operand::OfGraph(graphs_[id]);
  }

  Operand Call(Operand callee, std::vector<Operand> arguments, ir::Type type) {
    const Operand call = builder_.Call(graph_, callee, std::move(arguments), location_);
    builder_.node(call).annotation = Proven(std::move(type));
    return call;
  }
  Operand Call(std::string_view primitive, std::vector<Operand> arguments, ir::Type type) {
    return Call(builder_.Primitive(primitive), std::move(arguments), std::move(type));
  }

  Operand Literal(const ir::Literal& literal) {
    return OperandOf({program_.lattice.Constant(literal)});
  }

  Operand Compute(Value constant) {
    const int32_t identity = constant.identity();
    if (constant.Is(Kind::kEnv)) return Call("NewEnv", {}, constant.type());
    if (constant.Is(Kind::kRefKey)) {
      return Call("GetRefKey", {Operand::OfWeight(identity)}, constant.type());
    }
    CHECK(constant.Is(Kind::kKey)) << constant.ToString();
    if (identity < std::ssize(program_.weights)) {
      return Call("RefToEmbed", {Operand::OfWeight(identity)}, constant.type());
    }
    const int64_t number = key_numbers_.try_emplace(identity, key_numbers_.size()).first->second;
    return Call("MakeKey",
                {Literal(ir::Literal::Int(number)),
                 Literal(ir::Literal::String(constant.inner().type().ToString())),
                 Literal(ir::Literal::Bool(constant.is_sparse()))},
                constant.type());
  }

  Operand OperandOf(const Atom& atom) {
    if (!atom.is_constant()) return variables_[atom.variable];
    if (atom.type.Is(Kind::kRef)) return Operand::OfWeight(atom.type.identity());
    auto& known = atom.type.constant() ? literals_ : computed_;
    if (const auto found = known.find(atom.type); found != known.end()) return found->second;
    const Operand operand =
        atom.type.constant() ? builder_.AddLiteral(*atom.type.constant()) : Compute(atom.type);
    return known[atom.type] = operand;
  }

  std::vector<Operand> OperandsOf(std::span<const Atom> atoms) {
    std::vector<Operand> operands;
    operands.reserve(atoms.size());
    for (const Atom& atom : atoms) operands.push_back(OperandOf(atom));
    return operands;
  }

  ir::Type TypeOfAll(std::span<const Value> types) {
    return types.size() == 1 ? types.front().type()
                             : program_.lattice.Tuple({types.begin(), types.end()}).type();
  }

  // A graph that takes any arguments, for a slot that no run calls.
  Operand Unreachable() {
    if (unreachable_ == kNone) {
      unreachable_ = AddGraph("unreachable", location_);
      builder_.AddParameter(unreachable_, ir::Parameter::Rest("arguments"), {}, location_);
      builder_.Return(unreachable_, builder_.Call(unreachable_, "Unreachable", {}, location_));
    }
    return Operand::OfGraph(unreachable_);
  }

  ir::Type TableType(size_t width) const { return ir::Type::Tuple(std::vector(width, function_)); }

  // A graph that returns its parameters. Bound to a closure's methods, it hides their number, so
  // that every closure keeps the type `fn`.
  Operand SlotsGraph(size_t width) {
    const auto [entry, is_new] = slot_graphs_.try_emplace(width);
    if (is_new) {
      const ir::GraphId outer = std::exchange(graph_, AddGraph("slots", location_));
      std::vector<Operand> methods;
      for (size_t slot = 0; slot < width; ++slot) {
        methods.push_back(builder_.AddParameter(graph_, {absl::StrCat("slot", slot), std::nullopt},
                                                Proven(function_), location_));
      }
      Return(Call("MakeTuple", std::move(methods), TableType(width)), TableType(width));
      entry->second = std::exchange(graph_, outer);
    }
    return Operand::OfGraph(entry->second);
  }

  Operand Bind(Operand graph, std::vector<Operand> captures) {
    if (captures.empty()) return graph;
    captures.insert(captures.begin(), graph);
    return Call("Partial", std::move(captures), function_);
  }

  Operand WriteClosure(const Statement& statement) {
    std::vector<Operand> methods;
    for (const RoutineId method : slots_.of_kind[statement.target]) {
      methods.push_back(method == kNone ? Unreachable()
                                        : Bind(GraphOf(method), OperandsOf(statement.operands)));
    }
    return methods.size() == 1 ? methods.front() : Bind(SlotsGraph(methods.size()), methods);
  }

  Operand WriteBranchCallee(const Statement& statement) {
    const Family& family = program_.families[statement.target];
    const Operand selector = OperandOf(statement.operands.front());
    std::vector<Operand> arms;
    for (const RoutineId member : family.members) arms.push_back(GraphOf(member));
    if (family.selection == Selection::kSwitch) {
      return Call("Switch", {selector, arms[0], arms[1]}, function_);
    }
    return Call("SwitchLayer", {selector, Call("MakeTuple", arms, TableType(arms.size()))},
                function_);
  }

  Operand WriteMethodCallee(const Statement& statement) {
    const Operand closure = OperandOf(statement.operands.front());
    const int slot = slots_.of_family[statement.target];
    if (slot == kNone) return closure;
    const Routine& method = program_.routines[program_.families[statement.target].members.front()];
    const Operand table = Call(closure, {}, TableType(slots_.of_kind[method.closure_kind].size()));
    return Call("TupleGetItem", {table, Literal(ir::Literal::Int(slot))}, function_);
  }

  Operand Bodiless(ir::GraphId source_id) {
    const auto [entry, is_new] = bodiless_.try_emplace(source_id);
    if (is_new) {
      const ir::Graph& source = program_.source.graphs[source_id];
      entry->second = AddGraph(source.name, source.location);
      builder_.module().graphs[entry->second].result_annotation = source.result_annotation;
      for (const ir::Parameter& parameter : source.signature) {
        builder_.AddParameter(entry->second, {parameter.name, std::nullopt}, {}, source.location);
      }
    }
    return Operand::OfGraph(entry->second);
  }

  // Gives the call, whose value is its one result or the tuple of them.
  Operand WriteCall(const Statement& statement) {
    const bool calls_operand = statement.op == Op::kBranch || statement.op == Op::kInvoke ||
                               (statement.op == Op::kExternal && statement.target == kNone);
    std::vector<Operand> arguments =
        OperandsOf(std::span(statement.operands).subspan(calls_operand ? 1 : 0));
    Operand callee;
    switch (statement.op) {
      case Op::kPrimitive:
        callee = builder_.Primitive(statement.primitive->name);
        break;
      case Op::kCall:
        callee = GraphOf(statement.target);
        break;
      case Op::kBranch:
        callee = WriteBranchCallee(statement);
        break;
      case Op::kInvoke:
        callee = WriteMethodCallee(statement);
        break;
      default:
        CHECK(statement.op == Op::kExternal);
        callee = calls_operand ? OperandOf(statement.operands.front()) : Bodiless(statement.target);
    }
    const Operand call =
        Call(callee, std::move(arguments),
             statement.results.size() == 1 ? statement.results[0].type.type()
                                           : TypeOfAll(TypesOf(statement.results)));
    if (statement.is_checked) builder_.node(call).annotation.role = ir::TypeRole::kDeclared;
    return call;
  }

  const ir::Node* OriginOf(const Code& code, const Atom& variable) const {
    const ir::NodeId origin = code.origins[variable.variable];
    return origin == kNone ? nullptr : &program_.source.nodes[origin];
  }

  void BindResults(const Code& code, const Statement& statement, Operand call) {
    for (int64_t i = 0; i < std::ssize(statement.results); ++i) {
      const Atom& result = statement.results[i];
      variables_[result.variable] =
          statement.results.size() == 1
              ? call
              : Call("TupleGetItem", {call, Literal(ir::Literal::Int(i))}, result.type.type());
      if (const ir::Node* origin = OriginOf(code, result)) {
        builder_.node(variables_[result.variable]).name = origin->name;
      }
    }
  }

  void Return(Operand result, ir::Type type) {
    builder_.Return(graph_, result, location_);
    builder_.module().graphs[graph_].result_annotation = Proven(std::move(type));
  }

  void WriteParameters(const Routine& routine, const Code& code) {
    ir::Graph& graph = builder_.module().graphs[graph_];
    graph.parameters.reserve(code.parameters.size());
    graph.signature.reserve(code.parameters.size());
    for (const Atom& parameter : code.parameters) {
      const ir::Node* origin = OriginOf(code, parameter);
      variables_[parameter.variable] = builder_.AddParameter(
          graph_, {origin != nullptr ? origin->name : "", std::nullopt},
          Proven(parameter.type.type()), origin != nullptr ? origin->location : routine.location);
    }
  }

  void WriteRoutine(RoutineId id) {
    Routine& routine = program_.routines[id];
    const Code code = std::move(routine.code);
    const ir::Type type = TypeOfAll(program_.families[routine.family].results);
    graph_ = graphs_[id];
    location_ = routine.location;
    variables_.assign(code.variable_count(), {});
    computed_.clear();
    WriteParameters(routine, code);
    for (const Statement& statement : code.statements) {
      location_ = statement.location;
      if (statement.op == Op::kClosure) {
        variables_[statement.results[0].variable] = WriteClosure(statement);
        continue;
      }
      const Operand call = WriteCall(statement);
      const bool is_tail = &statement == &code.statements.back() &&
                           std::ranges::equal(statement.results, code.results);
      if (is_tail) return Return(call, type);
      BindResults(code, statement, call);
    }
    std::vector<Operand> results = OperandsOf(code.results);
    if (results.empty()) return Return(Literal(ir::Literal::Tuple({})), type);
    Return(results.size() == 1 ? results.front() : Call("MakeTuple", std::move(results), type),
           type);
  }

  Program& program_;
  const Slots slots_;
  const ir::Type function_ = ir::Type::Of(ir::TypeKind::kFunction);
  ir::Builder builder_;
  std::vector<ir::GraphId> graphs_;  // By routine.
  std::vector<RoutineId> pending_;

  absl::flat_hash_map<Value, Operand> literals_;
  std::map<int32_t, int64_t> key_numbers_;
  std::map<size_t, ir::GraphId> slot_graphs_;
  std::map<ir::GraphId, ir::GraphId> bodiless_;
  ir::GraphId unreachable_ = kNone;

  // For the routine being written.
  ir::GraphId graph_ = ir::kNoGraph;
  ir::Location location_;
  std::vector<Operand> variables_;
  absl::flat_hash_map<Value, Operand> computed_;
};

}  // namespace

ir::Module Export(Program& program) { return Exporter(program).Run(); }

}  // namespace hypha::pipeline::flat
