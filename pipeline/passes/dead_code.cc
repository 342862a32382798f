#include "pipeline/passes/dead_code.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/passes/liveness.h"

namespace hypha::pipeline {
namespace {

using ssa::Opcode;
using ssa::Operand;

// Removes the dead items among those that start at `first`.
template <typename Items>
void KeepLive(Items& items, std::span<const char> is_live, size_t first = 0) {
  size_t kept = first;
  for (size_t i = first; i < items.size(); ++i) {
    if (i - first < is_live.size() && !is_live[i - first]) continue;
    if (kept != i) items[kept] = std::move(items[i]);
    ++kept;
  }
  items.erase(items.begin() + kept, items.end());
}

void PruneOperands(const ssa::Module& module, const Liveness& live, ssa::Instruction& instruction) {
  if (instruction.opcode == Opcode::kClosure)
    KeepLive(instruction.operands, live.captures[instruction.target]);
  if (!instruction.is_call()) return;
  const ssa::CalleeSetId callee_set = module.CalleeSetOf(instruction);
  KeepLive(instruction.operands, live.parameters[callee_set], module.FirstArgument(instruction));
  KeepLive(instruction.results, live.results[callee_set]);
  if (instruction.opcode == Opcode::kCall && module.CaptureCount(instruction.target) > 0) {
    KeepLive(instruction.operands,
             live.captures[module.functions[instruction.target].closure_kind]);
  }
}

// Lets the users of an EnvSetItem that is removed see the env that it was given.
void BypassUnreadEntries(const ssa::Module& module, std::span<const char> is_live,
                         ssa::Block& block) {
  absl::flat_hash_map<int32_t, Operand> bypassed;
  const auto bypass = [&](Operand& value) {
    if (bypassed.empty()) return;
    if (const auto found = bypassed.find(value.variable); found != bypassed.end())
      value = found->second;
  };
  for (size_t i = 0; i < block.instructions.size(); ++i) {
    ssa::Instruction& instruction = block.instructions[i];
    for (Operand& operand : instruction.operands) bypass(operand);
    if (!is_live[i] && instruction.Calls(ops::PrimitiveId::kEnvSetItem)) {
      bypassed[instruction.results[0].variable] = instruction.operands[0];
    }
  }
  for (Operand& result : block.results) bypass(result);
}

void PruneFunction(ssa::Module& module, const Liveness& live, ssa::FunctionId id) {
  ssa::Function& function = module.functions[id];
  ssa::Block& block = function.block;
  BypassUnreadEntries(module, live.instructions[id], block);
  KeepLive(block.instructions, live.instructions[id]);
  for (ssa::Instruction& instruction : block.instructions) PruneOperands(module, live, instruction);
  KeepLive(block.parameters, live.parameters[function.callee_set], module.CaptureCount(id));
  if (function.closure_kind != ssa::kNone) {
    KeepLive(block.parameters, live.captures[function.closure_kind]);
  }
  KeepLive(block.results, live.results[function.callee_set]);
}

// They stay among the members of their callee sets, for RemoveDeadCode to take out. This walk
// covers the whole module, so it keeps a bit for each function where ReachableFrom has a hash set.
void RemoveUncalledFunctions(ssa::Module& module) {
  std::vector<bool> is_called(module.functions.size());
  std::vector<ssa::FunctionId> called;
  const auto call = [&](ssa::FunctionId id) {
    if (!is_called[id]) called.push_back(id);
    is_called[id] = true;
  };
  call(ssa::kEntry);
  for (size_t next = 0; next < called.size(); ++next) {
    module.functions.PrefetchAround(called[next]);
    for (const ssa::Instruction& instruction : module.functions[called[next]].block.instructions) {
      module.ForEachCallee(instruction, call);
    }
  }
  for (size_t id = 0; id < is_called.size(); ++id) {
    if (is_called[id]) continue;
    module.PrefetchOperandsAfter(static_cast<ssa::FunctionId>(id));
    module.functions[id] = {};
  }
}

}  // namespace

void RemoveUncalledAndDeadCode(ssa::Module& module) {
  RemoveUncalledFunctions(module);
  RemoveDeadCode(module);
}

void RemoveDeadCode(ssa::Module& module) {
  const Liveness live = FindLiveness(module);
  for (ssa::FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    if (live.is_whole[id]) continue;
    module.PrefetchOperandsAfter(id);
    if (live.functions[id]) {
      PruneFunction(module, live, id);
    } else {
      module.functions[id] = {};
    }
  }
  for (size_t id = 0; id < module.callee_sets.size(); ++id) {
    module.callee_sets.PrefetchAfter(id);
    ssa::CalleeSet& callee_set = module.callee_sets[id];
    KeepLive(callee_set.parameters, live.parameters[id]);
    KeepLive(callee_set.results, live.results[id]);
    const auto dead = std::ranges::remove_if(
        callee_set.members, [&](ssa::FunctionId member) { return !live.functions[member]; });
    callee_set.members.erase(dead.begin(), dead.end());
  }
  for (size_t id = 0; id < module.closure_kinds.size(); ++id) {
    KeepLive(module.closure_kinds[id].captures, live.captures[id]);
  }
}

}  // namespace hypha::pipeline
