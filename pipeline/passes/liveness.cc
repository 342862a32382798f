#include "pipeline/passes/liveness.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "abstract/stable_vector.h"
#include "pipeline/passes/data_flow.h"

namespace hypha::pipeline {
namespace {

using ssa::CalleeSetId;
using ssa::FunctionId;
using ssa::Kind;
using ssa::Opcode;
using EnvAccess = DataFlow::EnvAccess;
using InstructionId = DataFlow::InstructionId;
using VariableId = DataFlow::VariableId;

bool HoldsEnv(ssa::Type type) {
  return type.Is(Kind::kEnv) || std::ranges::any_of(type.items(), HoldsEnv);
}

// Marks backwards from what is needed.
class Marker {
 public:
  explicit Marker(const ssa::Module& module)
      : module_(module),
        flow_(module),
        captures_(module.closure_kinds, [](const auto& kind) { return kind.captures.size(); }),
        is_made_(module.closure_kinds.size()),
        is_dispatched_(module.callee_sets.size()),
        is_reached_(module.functions.size()),
        is_used_(flow_.variables.size()),
        is_live_(flow_.functions, [](const auto& function) {
          return function.end_instruction - function.first_instruction;
        }) {
    const auto closed = [](ssa::Type) { return Gate(); };
    for (const ssa::CalleeSet& callee_set : module.callee_sets) {
      parameters_.AddRow(callee_set.parameters, closed);
      results_.AddRow(callee_set.results, closed);
      members_.AddRow(callee_set.members, std::identity());
      is_pending_.push_back(callee_set.pending != nullptr);
    }
    if (flow_.has_root) has_root_ = module.FunctionsThatReach(IsRoot);
  }

  Liveness Run() && {
    const CalleeSetId entry = flow_.functions[ssa::kEntry].callee_set;
    // A gradient that is still to be expanded will read entries that nothing reads yet.
    every_key_is_read_ =
        flow_.has_transform || std::ranges::any_of(module_.callee_sets[entry].results, HoldsEnv);
    MarkSignature(entry);
    Reach(ssa::kEntry);
    while (!new_functions_.empty() || !new_variables_.empty()) {
      if (!new_functions_.empty()) {
        const FunctionId id = new_functions_.back();
        new_functions_.pop_back();
        MarkRoots(id);
      } else {
        const VariableId variable = new_variables_.back();
        new_variables_.pop_back();
        MarkDefinition(variable);
      }
    }
    std::vector<bool> is_whole = FindWholeFunctions();
    const auto flags = [](ssa::Rows<Gate>& gates) {
      return ssa::Rows<char>::Converted(std::move(gates), [](Gate gate) { return gate.is_open; });
    };
    return {std::move(is_reached_), std::move(is_live_), flags(parameters_),
            flags(results_),        flags(captures_),    std::move(is_whole)};
  }

 private:
  // Something that may turn out to be needed, such as a parameter, with the list of the variables,
  // instructions or functions that will then be needed too. The lists are many and short, so they
  // share one store.
  struct Gate {
    int32_t first_waiting : 31 = ssa::kNone;
    uint32_t is_open : 1 = 0;
  };
  struct Link {
    int32_t item;
    int32_t next;
  };

  // As Module::CalleeSetOf.
  CalleeSetId CalleeSetOf(const DataFlow::Instruction& call) const {
    if (call.opcode == Opcode::kCall) return flow_.functions[call.target].callee_set;
    if (call.opcode != Opcode::kTransform) return call.target;
    const ssa::PendingTransform& pending = *module_.callee_sets[call.target].pending;
    return pending.calls_subject() ? flow_.functions[pending.subject].callee_set : call.target;
  }

  std::span<Gate> CapturesOf(FunctionId id) {
    const ssa::ClosureKindId kind = flow_.functions[id].closure_kind;
    return kind == ssa::kNone ? std::span<Gate>() : captures_[kind];
  }

  void Wait(Gate& gate, int32_t item) {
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
    Open(gate, [&](VariableId variable) { Mark(variable); });
  }

  // Each of the uses that start at `first` is needed if and when its position is.
  void Pass(const abstract::StableVector<VariableId>& uses, size_t first,
            std::span<Gate> positions) {
    for (Gate& position : positions) {
      const VariableId variable = uses[first++];
      if (variable == ssa::kNone) continue;
      position.is_open ? Mark(variable) : Wait(position, variable);
    }
  }

  void Reach(FunctionId id) {
    if (is_reached_[id]) return;
    is_reached_[id] = true;
    new_functions_.push_back(id);
  }

  void MarkRoots(FunctionId id) {
    const DataFlow::Function& function = flow_.functions[id];
    if (flow_.has_root && has_root_[id]) {
      InstructionId next = function.first_instruction;
      for (const ssa::Instruction& instruction : module_.functions[id].block.instructions) {
        bool is_root = IsRoot(instruction);
        module_.ForEachCallee(instruction,
                              [&](FunctionId callee) { is_root |= has_root_[callee]; });
        if (is_root) MarkInstruction(next);
        ++next;
      }
    }
    Pass(flow_.results, function.first_result, results_[function.callee_set]);
  }

  void Mark(VariableId variable) {
    if (variable == ssa::kNone || is_used_[variable]) return;
    is_used_[variable] = true;
    new_variables_.push_back(variable);
  }

  void MarkDefinition(VariableId id) {
    flow_.variables.PrefetchAround(id);
    const DataFlow::Variable variable = flow_.variables[id];
    if (variable.is_parameter) {
      const std::span<Gate> captures = CapturesOf(variable.definer);
      const ptrdiff_t parameter = variable.position - std::ssize(captures);
      return MarkPosition(
          parameter < 0 ? captures[variable.position]
                        : parameters_[flow_.functions[variable.definer].callee_set][parameter]);
    }
    flow_.instructions.PrefetchAround(variable.definer);
    const DataFlow::Instruction& instruction = flow_.instructions[variable.definer];
    if (instruction.env_access == EnvAccess::kSets && !every_key_is_read_) {
      if (Gate& key = GateOfKey(instruction.target); !key.is_open) {
        Mark(flow_.operands[instruction.first_operand]);
        return Wait(key, variable.definer);
      }
    }
    MarkInstruction(variable.definer);
    if (instruction.is_call && instruction.opcode != Opcode::kTransform) {
      MarkPosition(results_[CalleeSetOf(instruction)][variable.position]);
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
    const auto mark = [&](InstructionId id) { MarkInstruction(id); };
    if (identity != abstract::kUnknownIdentity) return Open(GateOfKey(identity), mark);
    every_key_is_read_ = true;
    for (Gate& key : keys_) Open(key, mark);
  }

  void MarkInstruction(InstructionId id) {
    if (std::exchange(is_live_.cells()[id], true)) return;
    const DataFlow::Instruction& instruction = flow_.instructions[id];
    flow_.operands.PrefetchAround(instruction.first_operand);
    if (instruction.opcode == Opcode::kClosure) {
      Pass(flow_.operands, instruction.first_operand, captures_[instruction.target]);
      return Open(is_made_[instruction.target], [&](FunctionId method) { Reach(method); });
    }
    if (instruction.is_call) return MarkCall(instruction);
    for (DataFlow::UseId use = instruction.first_operand, end = flow_.EndOfOperands(id); use < end;
         ++use) {
      Mark(flow_.operands[use]);
    }
    if (instruction.env_access == EnvAccess::kReads) ReadKey(instruction.target);
  }

  void MarkCall(const DataFlow::Instruction& call) {
    const CalleeSetId id = CalleeSetOf(call);
    if (call.opcode == Opcode::kCall) {
      const std::span<Gate> captures = CapturesOf(call.target);
      Pass(flow_.operands, call.first_operand + captures.size(), parameters_[id]);
      Pass(flow_.operands, call.first_operand, captures);
      return Reach(call.target);
    }
    Pass(flow_.operands, call.first_operand + (call.opcode == Opcode::kTransform ? 0 : 1),
         parameters_[id]);
    // The signatures of a function and of what a transform will make of it must stay in step.
    if (is_pending_[call.target]) {
      MarkSignature(call.target);
      MarkSignature(id);
    }
    if (call.opcode == Opcode::kTransform) {
      const FunctionId subject = module_.callee_sets[call.target].pending->subject;
      MarkSignature(flow_.functions[subject].callee_set);
      return Reach(subject);
    }
    Mark(flow_.operands[call.first_operand]);
    if (is_dispatched_[id]) return;
    is_dispatched_[id] = true;
    for (const FunctionId member : members_[id]) {
      const ssa::ClosureKindId kind = flow_.functions[member].closure_kind;
      kind == ssa::kNone || is_made_[kind].is_open ? Reach(member) : Wait(is_made_[kind], member);
    }
  }

  static bool AreOpen(std::span<const Gate> gates) {
    return std::ranges::all_of(gates, [](Gate gate) { return gate.is_open != 0; });
  }

  std::vector<bool> FindWholeFunctions() {
    std::vector<bool> is_whole_set(is_pending_.size());
    for (size_t id = 0; id < is_whole_set.size(); ++id) {
      is_whole_set[id] = AreOpen(parameters_[id]) && AreOpen(results_[id]);
    }
    std::vector<bool> is_whole_kind(is_made_.size());
    for (size_t id = 0; id < is_whole_kind.size(); ++id) is_whole_kind[id] = AreOpen(captures_[id]);
    const auto has_whole_signature = [&](const DataFlow::Function& function) {
      return is_whole_set[function.callee_set] &&
             (function.closure_kind == ssa::kNone || is_whole_kind[function.closure_kind]);
    };
    const auto is_whole_step = [&](InstructionId id) -> bool {
      const DataFlow::Instruction& step = flow_.instructions[id];
      if (!is_live_.cells()[id]) return false;
      if (step.opcode == Opcode::kClosure) return is_whole_kind[step.target];
      if (step.opcode == Opcode::kCall) return has_whole_signature(flow_.functions[step.target]);
      return !step.is_call || is_whole_set[CalleeSetOf(step)];
    };
    std::vector<bool> is_whole(flow_.functions.size());
    for (size_t id = 0; id < is_whole.size(); ++id) {
      const DataFlow::Function& function = flow_.functions[id];
      is_whole[id] = is_reached_[id] && has_whole_signature(function) &&
                     std::ranges::all_of(
                         std::views::iota(function.first_instruction, function.end_instruction),
                         is_whole_step);
    }
    return is_whole;
  }

  const ssa::Module& module_;
  const DataFlow flow_;
  ssa::Rows<Gate> parameters_;     // By callee set.
  ssa::Rows<Gate> results_;        // By callee set.
  ssa::Rows<FunctionId> members_;  // By callee set.
  ssa::Rows<Gate> captures_;       // By kind of closure.
  std::vector<Gate> is_made_;      // By kind of closure. Each holds the methods that are invoked.
  abstract::StableVector<Gate> keys_;
  abstract::StableVector<Link> links_;
  std::vector<bool> is_pending_;     // By callee set.
  std::vector<bool> is_dispatched_;  // By callee set.
  std::vector<bool> is_reached_;     // By function.
  std::vector<bool> has_root_;       // By function, if any has one.
  std::vector<bool> is_used_;        // By variable.
  ssa::Rows<char> is_live_;          // By function and instruction.
  std::vector<FunctionId> new_functions_;
  std::vector<VariableId> new_variables_;
  bool every_key_is_read_ = false;
};

}  // namespace

Liveness FindLiveness(const ssa::Module& module) { return Marker(module).Run(); }

}  // namespace hypha::pipeline
