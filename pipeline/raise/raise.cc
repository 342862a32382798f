#include "pipeline/raise/raise.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/builder.h"
#include "pipeline/ssa/slots.h"

namespace hypha::ssa {
namespace {

ir::Annotation Proven(ir::Type type) { return {ir::TypeRole::kProven, std::move(type)}; }

class Raiser {
 public:
  explicit Raiser(const Module& module)
      : module_(module), slots_(AssignSlots(module)), graphs_(module.functions.size(), kNone) {}

  ir::Module Run() {
    ir::Module& raised = builder_.module();
    raised.source = module_.source;
    raised.weights = module_.weights;
    raised.output_names = module_.output_names;
    Reserve(raised);
    raised.entry = GraphOf(kEntry).index;
    for (size_t next = 0; next < pending_.size(); ++next) WriteFunction(pending_[next]);
    raised.custom_primitives.assign(custom_primitives_.begin(), custom_primitives_.end());
    return std::move(builder_).Finish();
  }

 private:
  // Nodes are large, so growing their store by doubling would set the peak of memory.
  void Reserve(ir::Module& raised) const {
    constexpr size_t kSpare = 64;
    size_t nodes = kSpare;
    for (const Function& function : module_.functions) {
      nodes += function.block.parameters.size() + 1;
      for (const Instruction& instruction : function.block.instructions) {
        nodes += instruction.opcode == Opcode::kPrimitive ? 1 : 3 + instruction.results.size();
      }
    }
    raised.nodes.reserve(nodes + nodes / 8);
    raised.graphs.reserve(module_.functions.size() + kSpare);
  }

  // The printer tells apart graphs that have one name.
  ir::GraphId AddGraph(std::string name, ir::Location location) {
    return builder_.AddGraph(std::move(name), ir::kNoGraph, location);
  }

  ir::Operand GraphOf(FunctionId id) {
    if (graphs_[id] == kNone) {
      graphs_[id] = AddGraph(module_.functions[id].name, module_.functions[id].location);
      pending_.push_back(id);
    }
    return ir::Operand::OfGraph(graphs_[id]);
  }

  ir::Operand Call(ir::Operand callee, std::vector<ir::Operand> arguments, ir::Type type) {
    const ir::Operand call = builder_.Call(graph_, callee, std::move(arguments), location_);
    builder_.node(call).annotation = Proven(std::move(type));
    return call;
  }
  ir::Operand Call(std::string_view primitive, std::vector<ir::Operand> arguments, ir::Type type) {
    return Call(builder_.Primitive(primitive), std::move(arguments), std::move(type));
  }

  ir::Operand Literal(const ir::Literal& literal) { return builder_.AddLiteral(literal); }

  ir::Operand Compute(Type constant) {
    const int32_t identity = constant.identity();
    if (constant.Is(Kind::kEnv)) return Call("NewEnv", {}, constant.type());
    if (constant.Is(Kind::kRefKey)) {
      return Call("GetRefKey", {ir::Operand::OfWeight(identity)}, constant.type());
    }
    CHECK(constant.Is(Kind::kKey)) << constant.ToString();
    if (identity < std::ssize(module_.weights)) {
      return Call("RefToEmbed", {ir::Operand::OfWeight(identity)}, constant.type());
    }
    const int64_t number = key_numbers_.try_emplace(identity, key_numbers_.size()).first->second;
    return Call("MakeKey",
                {Literal(ir::Literal::Int(number)),
                 Literal(ir::Literal::String(constant.inner().type().ToString())),
                 Literal(ir::Literal::Bool(constant.is_sparse()))},
                constant.type());
  }

  ir::Operand RaiseOperand(const Operand& value) {
    if (!value.is_constant()) return variables_[value.variable];
    if (value.type.Is(Kind::kRef)) return ir::Operand::OfWeight(value.type.identity());
    auto& known = value.type.constant() ? literals_ : computed_;
    if (const auto found = known.find(value.type); found != known.end()) return found->second;
    const ir::Operand raised_operand =
        value.type.constant() ? builder_.AddLiteral(*value.type.constant()) : Compute(value.type);
    return known[value.type] = raised_operand;
  }

  std::vector<ir::Operand> RaiseAll(std::span<const Operand> values) {
    std::vector<ir::Operand> operands;
    operands.reserve(values.size());
    for (const Operand& value : values) operands.push_back(RaiseOperand(value));
    return operands;
  }

  static ir::Type TypeOfAll(std::span<const Type> types) {
    if (types.size() == 1) return types.front().type();
    std::vector<ir::Type> items;
    for (const Type type : types) items.push_back(type.type());
    return ir::Type::Tuple(std::move(items));
  }

  // A graph that takes any arguments, for a slot that no run calls.
  ir::Operand Unreachable() {
    if (unreachable_ == kNone) {
      unreachable_ = AddGraph("unreachable", location_);
      builder_.AddParameter(unreachable_, ir::Parameter::Rest("arguments"), {}, location_);
      builder_.Return(unreachable_, builder_.Call(unreachable_, "Unreachable", {}, location_));
    }
    return ir::Operand::OfGraph(unreachable_);
  }

  ir::Type TableType(size_t width) const {
    return ir::Type::Tuple(std::vector(width, function_type_));
  }

  // A graph that returns its parameters. Bound to a closure's methods, it hides their number, so
  // that every closure keeps the type `fn`.
  ir::Operand SlotsGraph(size_t width) {
    const auto [entry, is_new] = slot_graphs_.try_emplace(width);
    if (is_new) {
      const ir::GraphId outer = std::exchange(graph_, AddGraph("slots", location_));
      std::vector<ir::Operand> methods;
      for (size_t slot = 0; slot < width; ++slot) {
        methods.push_back(builder_.AddParameter(graph_, {absl::StrCat("slot", slot), std::nullopt},
                                                Proven(function_type_), location_));
      }
      Return(Call("MakeTuple", std::move(methods), TableType(width)), TableType(width));
      entry->second = std::exchange(graph_, outer);
    }
    return ir::Operand::OfGraph(entry->second);
  }

  ir::Operand Bind(ir::Operand graph, std::vector<ir::Operand> captures) {
    if (captures.empty()) return graph;
    captures.insert(captures.begin(), graph);
    return Call("Partial", std::move(captures), function_type_);
  }

  ir::Operand WriteClosure(const Instruction& instruction) {
    std::vector<ir::Operand> methods;
    for (const FunctionId method : slots_.of_kind[instruction.target]) {
      methods.push_back(method == kNone ? Unreachable()
                                        : Bind(GraphOf(method), RaiseAll(instruction.operands)));
    }
    return methods.size() == 1 ? methods.front() : Bind(SlotsGraph(methods.size()), methods);
  }

  ir::Operand WriteBranchCallee(const Instruction& instruction) {
    const CalleeSet& callee_set = module_.callee_sets[instruction.target];
    const ir::Operand selector = RaiseOperand(instruction.operands.front());
    std::vector<ir::Operand> arms;
    for (const FunctionId member : callee_set.members) arms.push_back(GraphOf(member));
    if (callee_set.selection == Selection::kSwitch) {
      return Call("Switch", {selector, arms[0], arms[1]}, function_type_);
    }
    return Call("SwitchLayer", {selector, Call("MakeTuple", arms, TableType(arms.size()))},
                function_type_);
  }

  ir::Operand WriteMethodCallee(const Instruction& instruction) {
    const ir::Operand closure = RaiseOperand(instruction.operands.front());
    const int slot = slots_.of_callee_set[instruction.target];
    if (slot == kNone) return closure;
    const Function& method =
        module_.functions[module_.callee_sets[instruction.target].members.front()];
    const ir::Operand table =
        Call(closure, {}, TableType(slots_.of_kind[method.closure_kind].size()));
    return Call("TupleGetItem", {table, Literal(ir::Literal::Int(slot))}, function_type_);
  }

  ir::Operand GraphOfExternal(int32_t index) {
    const auto [entry, is_new] = externals_.try_emplace(index);
    if (is_new) {
      const External& external = module_.externals[index];
      entry->second = AddGraph(external.name, external.location);
      builder_.module().graphs[entry->second].result_annotation = external.result;
      for (const std::string& name : external.parameters) {
        builder_.AddParameter(entry->second, {name, std::nullopt}, {}, external.location);
      }
    }
    return ir::Operand::OfGraph(entry->second);
  }

  // Gives the call, whose value is its one result or the tuple of them.
  ir::Operand WriteCall(const Instruction& instruction) {
    const bool calls_operand =
        instruction.opcode == Opcode::kBranch || instruction.opcode == Opcode::kInvoke ||
        (instruction.opcode == Opcode::kExternal && instruction.target == kNone);
    std::vector<ir::Operand> arguments =
        RaiseAll(std::span(instruction.operands).subspan(calls_operand ? 1 : 0));
    ir::Operand callee;
    switch (instruction.opcode) {
      case Opcode::kPrimitive:
        callee = builder_.Primitive(instruction.primitive->name);
        if (instruction.primitive->is_custom)
          custom_primitives_.insert(instruction.primitive->name);
        break;
      case Opcode::kCheck:
        callee = builder_.Primitive("Identity");
        break;
      case Opcode::kCall:
        callee = GraphOf(instruction.target);
        break;
      case Opcode::kBranch:
        callee = WriteBranchCallee(instruction);
        break;
      case Opcode::kInvoke:
        callee = WriteMethodCallee(instruction);
        break;
      default:
        CHECK(instruction.opcode == Opcode::kExternal);
        callee = calls_operand ? RaiseOperand(instruction.operands.front())
                               : GraphOfExternal(instruction.target);
    }
    const ir::Operand call =
        Call(callee, std::move(arguments),
             instruction.results.size() == 1 ? instruction.results[0].type.type()
                                             : TypeOfAll(TypesOf(instruction.results)));
    if (instruction.opcode == Opcode::kCheck || instruction.Calls(PrimitiveId::kEnvGetItem)) {
      builder_.node(call).annotation.role = ir::TypeRole::kDeclared;
    }
    if (instruction.opcode == Opcode::kPrimitive &&
        module_.registry.Find(instruction.primitive->name) == nullptr) {
      // The type of an unknown primitive is the one that a file stored, and was never proved.
      ir::Node& node = builder_.node(call);
      node.annotation.role = ir::TypeRole::kHint;
      for (const ir::Parameter& keyword : instruction.primitive->params)
        node.keywords.push_back(keyword.name);
    }
    return call;
  }

  std::string NameOf(const Block& block, const Operand& variable) const {
    const NameId name = block.names[variable.variable];
    return name == kNone ? "" : module_.names[name];
  }

  void BindResults(const Block& block, const Instruction& instruction, ir::Operand call) {
    for (int64_t i = 0; i < std::ssize(instruction.results); ++i) {
      const Operand& result = instruction.results[i];
      variables_[result.variable] =
          instruction.results.size() == 1
              ? call
              : Call("TupleGetItem", {call, Literal(ir::Literal::Int(i))}, result.type.type());
      builder_.node(variables_[result.variable]).name = NameOf(block, result);
    }
  }

  void Return(ir::Operand result, ir::Type type) {
    builder_.Return(graph_, result, location_);
    builder_.module().graphs[graph_].result_annotation = Proven(std::move(type));
  }

  void WriteParameters(FunctionId id) {
    const Block& block = module_.functions[id].block;
    ir::Graph& graph = builder_.module().graphs[graph_];
    graph.parameters.reserve(block.parameters.size());
    graph.signature.reserve(block.parameters.size());
    for (size_t i = 0; i < block.parameters.size(); ++i) {
      const Operand& parameter = block.parameters[i];
      const Input input =
          id == kEntry ? module_.inputs[i] : Input{NameOf(block, parameter), location_};
      variables_[parameter.variable] = builder_.AddParameter(
          graph_, {input.name, input.default_value}, Proven(parameter.type.type()), input.location);
    }
  }

  void WriteFunction(FunctionId id) {
    const Function& function = module_.functions[id];
    const Block& block = function.block;
    const ir::Type type = TypeOfAll(module_.callee_sets[function.callee_set].results);
    graph_ = graphs_[id];
    location_ = function.location;
    variables_.assign(block.variable_count(), {});
    computed_.clear();
    WriteParameters(id);
    for (const Instruction& instruction : block.instructions) {
      location_ = instruction.position.location;
      if (instruction.opcode == Opcode::kClosure) {
        variables_[instruction.results[0].variable] = WriteClosure(instruction);
        continue;
      }
      const ir::Operand call = WriteCall(instruction);
      const bool is_tail = &instruction == &block.instructions.back() &&
                           std::ranges::equal(instruction.results, block.results);
      if (is_tail) return Return(call, type);
      BindResults(block, instruction, call);
    }
    std::vector<ir::Operand> results = RaiseAll(block.results);
    if (results.empty()) return Return(Literal(ir::Literal::Tuple({})), type);
    Return(results.size() == 1 ? results.front() : Call("MakeTuple", std::move(results), type),
           type);
  }

  const Module& module_;
  const Slots slots_;
  const ir::Type function_type_ = ir::Type::Of(ir::TypeKind::kFunction);
  ir::Builder builder_;
  std::vector<ir::GraphId> graphs_;  // By function.
  std::vector<FunctionId> pending_;

  absl::flat_hash_map<Type, ir::Operand> literals_;
  std::map<int32_t, int64_t> key_numbers_;
  std::map<size_t, ir::GraphId> slot_graphs_;
  std::map<int32_t, ir::GraphId> externals_;
  std::set<std::string> custom_primitives_;
  ir::GraphId unreachable_ = kNone;

  // For the function being written.
  ir::GraphId graph_ = ir::kNoGraph;
  ir::Location location_;
  std::vector<ir::Operand> variables_;
  absl::flat_hash_map<Type, ir::Operand> computed_;
};

}  // namespace

ir::Module Raise(const Module& module) { return Raiser(module).Run(); }

}  // namespace hypha::ssa
