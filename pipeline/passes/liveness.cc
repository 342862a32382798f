#include "pipeline/passes/liveness.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "abstract/stable_vector.h"

namespace hypha::pipeline {
namespace {

using ssa::CalleeSetId;
using ssa::FunctionId;
using ssa::Instruction;
using ssa::Kind;
using ssa::Opcode;
using ssa::Operand;

constexpr ptrdiff_t kLead = 8;  // How many instructions ahead the marking prefetches.

// The items that are marked one after another mostly have ids that are close.
template <typename T>
void PrefetchAround(const abstract::StableVector<T>& items, int32_t id) {
  items.PrefetchAfter(id);
  items.PrefetchBefore(id);
}

bool HoldsEnv(ssa::Type type) {
  return type.Is(Kind::kEnv) || std::ranges::any_of(type.items(), HoldsEnv);
}

// Whether an instruction must run even if nothing uses its results.
bool IsRoot(const Instruction& instruction) {
  return instruction.has_effect() || instruction.may_fail;
}

// Marks backwards from what is needed. The marking jumps about the module, so it reads small tables
// that one walk in order has filled, and visits the module itself as seldom as it can.
class Marker {
 public:
  explicit Marker(const ssa::Module& module)
      : module_(module),
        parameters_(module.callee_sets, [](const auto& set) { return set.parameters.size(); }),
        results_(module.callee_sets, [](const auto& set) { return set.results.size(); }),
        captures_(module.closure_kinds, [](const auto& kind) { return kind.captures.size(); }),
        is_made_(module.closure_kinds.size()),
        is_dispatched_(module.callee_sets.size()),
        is_reached_(module.functions.size()) {
    functions_.reserve(module.functions.size());
    for (const ssa::Function& function : module.functions) Summarize(function);
    is_live_ = {functions_, [](const Summary& function) { return function.instructions.size(); }};
    if (has_any_root_) has_root_ = module.FunctionsThatReach(IsRoot);
  }

  Liveness Run() && {
    const CalleeSetId entry = functions_[ssa::kEntry].callee_set;
    // A gradient that is still to be expanded will read entries that nothing reads yet.
    every_key_is_read_ =
        has_transform_ || std::ranges::any_of(module_.callee_sets[entry].results, HoldsEnv);
    MarkSignature(entry);
    Reach(ssa::kEntry);
    while (!new_functions_.empty() || !new_variables_.empty()) {
      if (!new_functions_.empty()) {
        const FunctionId id = new_functions_.back();
        new_functions_.pop_back();
        MarkRoots(id);
      } else {
        const Item variable = new_variables_.back();
        new_variables_.pop_back();
        MarkDefinition(variable);
      }
    }
    const auto flags = [](ssa::Rows<Gate>& gates) {
      return ssa::Rows<char>::Converted(std::move(gates), [](Gate gate) { return gate.is_open; });
    };
    return {std::move(is_reached_), std::move(is_live_), flags(parameters_), flags(results_),
            flags(captures_)};
  }

 private:
  // A variable or an instruction of a function.
  struct Item {
    FunctionId function;
    int32_t index = ssa::kNone;
  };
  // Something that may turn out to be needed, such as a parameter, with the list of the items that
  // will then be needed too. The lists are many and short, so they share one store.
  struct Gate {
    int32_t first_waiting : 31 = ssa::kNone;
    uint32_t is_open : 1 = 0;
  };
  struct Link {
    Item item;
    int32_t next;
  };
  struct Definition {
    int32_t instruction = ssa::kNone;  // None for a parameter.
    int32_t position : 31 = 0;
    uint32_t is_live : 1 = 0;
  };
  struct Summary {
    std::span<const Instruction> instructions;
    int32_t first_definition;
    CalleeSetId callee_set;
    ssa::ClosureKindId closure_kind;
    int32_t capture_count;
  };

  void Summarize(const ssa::Function& function) {
    const ssa::Block& block = function.block;
    const ssa::ClosureKindId kind = function.closure_kind;
    functions_.push_back({block.instructions, static_cast<int32_t>(definitions_.size()),
                          function.callee_set, kind,
                          kind == ssa::kNone ? 0 : static_cast<int32_t>(captures_[kind].size())});
    const auto id = static_cast<FunctionId>(functions_.size()) - 1;
    for (int32_t i = 0; i < block.variable_count(); ++i) definitions_.emplace_back();
    for (int32_t i = 0; i < std::ssize(block.parameters); ++i) {
      DefinitionOf({id, block.parameters[i].variable}).position = i;
    }
    for (int32_t i = 0; i < std::ssize(block.instructions); ++i) {
      if (i + kLead < std::ssize(block.instructions)) {
        abstract::Prefetch(block.instructions[i + kLead].results.data());
      }
      const Instruction& instruction = block.instructions[i];
      has_any_root_ |= IsRoot(instruction);
      has_transform_ |= instruction.opcode == Opcode::kTransform;
      for (int32_t position = 0; const Operand& result : instruction.results) {
        DefinitionOf({id, result.variable}) = {i, position++};
      }
    }
  }

  Definition& DefinitionOf(Item variable) {
    return definitions_[functions_[variable.function].first_definition + variable.index];
  }
  const Instruction& At(Item site) const {
    return functions_[site.function].instructions[site.index];
  }
  CalleeSetId CalleeSetOf(const Instruction& call) const {
    return call.opcode == Opcode::kCall ? functions_[call.target].callee_set
                                        : module_.CalleeSetOf(call);
  }

  void Wait(Gate& gate, Item item) {
    links_.push_back({item, gate.first_waiting});
    gate.first_waiting = static_cast<int32_t>(links_.size()) - 1;
  }

  template <typename Visit>
  void Open(Gate& gate, Visit visit) {
    if (gate.is_open) return;
    gate.is_open = true;
    for (int32_t link = gate.first_waiting; link != ssa::kNone; link = links_[link].next) {
      visit(links_[link].item);
    }
  }

  // For a parameter, a result or a capture, whose gate holds the variables that give it.
  void MarkPosition(Gate& gate) {
    Open(gate, [&](Item variable) { Mark(variable); });
  }

  // Each of these operands of a function is needed if and when its position is.
  void Pass(FunctionId id, std::span<const Operand> operands, std::span<Gate> positions) {
    for (size_t i = 0; i < positions.size(); ++i) {
      if (operands[i].is_constant()) continue;
      const Item variable = {id, operands[i].variable};
      positions[i].is_open ? Mark(variable) : Wait(positions[i], variable);
    }
  }

  void Reach(FunctionId id) {
    if (is_reached_[id]) return;
    is_reached_[id] = true;
    PrefetchAround(module_.functions, id);
    new_functions_.push_back(id);
  }

  void MarkRoots(FunctionId id) {
    const ssa::Block& block = module_.functions[id].block;
    for (int32_t i = 0; has_any_root_ && has_root_[id] && i < std::ssize(block.instructions); ++i) {
      bool is_root = IsRoot(block.instructions[i]);
      module_.ForEachCallee(block.instructions[i],
                            [&](FunctionId callee) { is_root |= has_root_[callee]; });
      if (is_root) MarkInstruction({id, i});
    }
    Pass(id, block.results, results_[functions_[id].callee_set]);
  }

  void Mark(Item variable) {
    Definition& definition = DefinitionOf(variable);
    if (definition.is_live) return;
    definition.is_live = true;
    new_variables_.push_back(variable);
  }
  void Mark(FunctionId id, const Operand& value) {
    if (!value.is_constant()) Mark({id, value.variable});
  }

  void MarkDefinition(Item variable) {
    const Definition definition = DefinitionOf(variable);
    if (definition.instruction == ssa::kNone) {
      const Summary& function = functions_[variable.function];
      const int32_t parameter = definition.position - function.capture_count;
      return MarkPosition(parameter < 0 ? captures_[function.closure_kind][definition.position]
                                        : parameters_[function.callee_set][parameter]);
    }
    const Item site = {variable.function, definition.instruction};
    const Instruction& instruction = At(site);
    if (site.index >= 2 * kLead) {
      abstract::Prefetch(&instruction - 2 * kLead);
      abstract::Prefetch((&instruction - kLead)->operands.data());
    }
    if (instruction.Calls(ops::PrimitiveId::kEnvSetItem) && !every_key_is_read_) {
      if (Gate& key = GateOfKey(instruction.operands[1].type.identity()); !key.is_open) {
        Mark(site.function, instruction.operands[0]);
        return Wait(key, site);
      }
    }
    MarkInstruction(site);
    if (instruction.is_call() && instruction.opcode != Opcode::kTransform) {
      MarkPosition(results_[CalleeSetOf(instruction)][definition.position]);
    }
  }

  void MarkSignature(CalleeSetId id) {
    for (Gate& parameter : parameters_[id]) MarkPosition(parameter);
    for (Gate& result : results_[id]) MarkPosition(result);
  }

  // The gate opens when the key is read, and holds the EnvSetItems that set it.
  Gate& GateOfKey(int32_t identity) {
    const size_t index = identity - abstract::kUnknownIdentity;
    while (keys_.size() <= index) keys_.emplace_back();
    return keys_[index];
  }

  void ReadKey(int32_t identity) {
    if (every_key_is_read_) return;
    const auto mark = [&](Item site) { MarkInstruction(site); };
    if (identity != abstract::kUnknownIdentity) return Open(GateOfKey(identity), mark);
    every_key_is_read_ = true;
    for (Gate& key : keys_) Open(key, mark);
  }

  void MarkInstruction(Item site) {
    if (std::exchange(is_live_[site.function][site.index], true)) return;
    const Instruction& instruction = At(site);
    if (instruction.opcode == Opcode::kClosure) {
      Pass(site.function, instruction.operands, captures_[instruction.target]);
      return Open(is_made_[instruction.target], [&](Item method) { Reach(method.function); });
    }
    if (instruction.is_call()) return MarkCall(site.function, instruction);
    for (const Operand& operand : instruction.operands) Mark(site.function, operand);
    if (instruction.Calls(ops::PrimitiveId::kEnvGetItem) ||
        instruction.Calls(ops::PrimitiveId::kEnvHas)) {
      ReadKey(instruction.operands[1].type.identity());
    } else if (instruction.opcode == Opcode::kExternal) {
      ReadKey(abstract::kUnknownIdentity);
    }
  }

  void MarkCall(FunctionId caller, const Instruction& call) {
    const std::span<const Operand> operands = call.operands;
    const CalleeSetId id = CalleeSetOf(call);
    if (call.opcode == Opcode::kCall) {
      const Summary& callee = functions_[call.target];
      Pass(caller, operands.subspan(callee.capture_count), parameters_[id]);
      if (callee.closure_kind != ssa::kNone) Pass(caller, operands, captures_[callee.closure_kind]);
      return Reach(call.target);
    }
    PrefetchAround(module_.callee_sets, id);
    Pass(caller, operands.subspan(module_.FirstArgument(call)), parameters_[id]);
    // The signatures of a function and of what a transform will make of it must stay in step.
    const ssa::PendingTransform* pending = module_.callee_sets[call.target].pending.get();
    if (pending != nullptr) {
      MarkSignature(call.target);
      MarkSignature(id);
    }
    if (call.opcode == Opcode::kTransform) {
      MarkSignature(functions_[pending->subject].callee_set);
      return Reach(pending->subject);
    }
    Mark(caller, operands[0]);
    if (is_dispatched_[id]) return;
    is_dispatched_[id] = true;
    for (const FunctionId member : module_.callee_sets[id].members) {
      const ssa::ClosureKindId kind = functions_[member].closure_kind;
      kind == ssa::kNone || is_made_[kind].is_open ? Reach(member) : Wait(is_made_[kind], {member});
    }
  }

  const ssa::Module& module_;
  ssa::Rows<Gate> parameters_;  // By callee set.
  ssa::Rows<Gate> results_;     // By callee set.
  ssa::Rows<Gate> captures_;    // By kind of closure.
  std::vector<Gate> is_made_;   // By kind of closure. Each holds the methods that are invoked.
  abstract::StableVector<Gate> keys_;
  abstract::StableVector<Link> links_;
  std::vector<bool> is_dispatched_;  // By callee set.
  std::vector<bool> is_reached_;     // By function.
  std::vector<bool> has_root_;       // By function, if any has one.
  std::vector<Summary> functions_;
  abstract::StableVector<Definition> definitions_;
  bool has_any_root_ = false;
  bool has_transform_ = false;
  ssa::Rows<char> is_live_;  // By function and instruction.
  std::vector<FunctionId> new_functions_;
  std::vector<Item> new_variables_;
  bool every_key_is_read_ = false;
};

}  // namespace

Liveness FindLiveness(const ssa::Module& module) { return Marker(module).Run(); }

}  // namespace hypha::pipeline
