#include "pipeline/flat/slots.h"

#include <algorithm>
#include <vector>

#include "pipeline/flat/partition.h"

namespace hypha::pipeline::flat {

Slots AssignSlots(const Program& program) {
  Slots slots{.of_kind = std::vector<std::vector<RoutineId>>(program.closure_kinds.size()),
              .of_family = std::vector<int>(program.families.size(), kNone)};
  const auto kind_of = [&](RoutineId method) { return program.routines[method].closure_kind; };
  Partition meeting(program.closure_kinds.size());
  std::vector<FamilyId> invoked;
  for (const Routine& routine : program.routines) {
    for (const Statement& statement : routine.code.statements) {
      if (statement.op != Op::kInvoke || slots.of_family[statement.target] != kNone) continue;
      const std::vector<RoutineId>& methods = program.families[statement.target].members;
      if (methods.empty()) continue;
      size_t slot = 0;
      const auto is_taken = [&](RoutineId method) {
        const std::vector<RoutineId>& table = slots.of_kind[kind_of(method)];
        return slot < table.size() && table[slot] != kNone;
      };
      while (std::ranges::any_of(methods, is_taken)) ++slot;
      for (const RoutineId method : methods) {
        std::vector<RoutineId>& table = slots.of_kind[kind_of(method)];
        table.resize(std::max(table.size(), slot + 1), kNone);
        table[slot] = method;
        meeting.Unite(kind_of(method), kind_of(methods.front()));
      }
      slots.of_family[statement.target] = static_cast<int>(slot);
      invoked.push_back(statement.target);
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
  for (const FamilyId family : invoked) {
    const ClosureKindId kind = kind_of(program.families[family].members.front());
    if (slots.of_kind[kind].size() == 1) slots.of_family[family] = kNone;
  }
  return slots;
}

}  // namespace hypha::pipeline::flat
