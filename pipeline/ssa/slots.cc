#include "pipeline/ssa/slots.h"

#include <algorithm>
#include <vector>

#include "pipeline/ssa/partition.h"

namespace hypha::ssa {

Slots AssignSlots(const Module& module) {
  Slots slots{.of_kind = std::vector<std::vector<FunctionId>>(module.closure_kinds.size()),
              .of_callee_set = std::vector<int>(module.callee_sets.size(), kNone)};
  const auto kind_of = [&](FunctionId method) { return module.functions[method].closure_kind; };
  Partition meeting(module.closure_kinds.size());
  std::vector<CalleeSetId> invoked;
  for (const Function& function : module.functions) {
    for (const Instruction& instruction : function.block.instructions) {
      if (instruction.opcode != Opcode::kInvoke || slots.of_callee_set[instruction.target] != kNone)
        continue;
      const std::span<const FunctionId> methods = module.callee_sets[instruction.target].members;
      if (methods.empty()) continue;
      module.functions.PrefetchBefore(methods.front());  // A gradient invokes them last to first.
      size_t slot = 0;
      const auto is_taken = [&](FunctionId method) {
        const std::vector<FunctionId>& table = slots.of_kind[kind_of(method)];
        return slot < table.size() && table[slot] != kNone;
      };
      while (std::ranges::any_of(methods, is_taken)) ++slot;
      for (const FunctionId method : methods) {
        std::vector<FunctionId>& table = slots.of_kind[kind_of(method)];
        table.resize(std::max(table.size(), slot + 1), kNone);
        table[slot] = method;
        meeting.Unite(kind_of(method), kind_of(methods.front()));
      }
      slots.of_callee_set[instruction.target] = static_cast<int>(slot);
      invoked.push_back(instruction.target);
    }
  }

  std::vector<size_t> widths(slots.of_kind.size(), 1);
  for (ClosureKindId kind = 0; kind < std::ssize(widths); ++kind) {
    size_t& width = widths[meeting.Find(kind)];
    width = std::max(width, slots.of_kind[kind].size());
  }
  for (ClosureKindId kind = 0; kind < std::ssize(widths); ++kind) {
    slots.of_kind[kind].resize(widths[meeting.Find(kind)], kNone);
  }
  for (const CalleeSetId callee_set : invoked) {
    const ClosureKindId kind = kind_of(module.callee_sets[callee_set].members.front());
    if (slots.of_kind[kind].size() == 1) slots.of_callee_set[callee_set] = kNone;
  }
  return slots;
}

}  // namespace hypha::ssa
