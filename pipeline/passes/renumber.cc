#include "pipeline/passes/renumber.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "abstract/stable_vector.h"

namespace hypha::pipeline {
namespace {

// Moves the items that are kept to the front, and returns the new id of each, by its old one.
template <typename T>
std::vector<int32_t> Compact(abstract::StableVector<T>& items, const std::vector<bool>& is_kept) {
  std::vector<int32_t> ids(items.size(), ssa::kNone);
  int32_t count = 0;
  for (int32_t id = 0; id < std::ssize(ids); ++id) {
    if (!is_kept[id]) continue;
    if (count != id) items[count] = std::move(items[id]);
    ids[id] = count++;
  }
  items.Truncate(count);
  return ids;
}

}  // namespace

void Renumber(ssa::Module& module) {
  if (std::ranges::none_of(module.functions, &ssa::Function::is_removed)) return;
  std::vector<bool> keeps_function(module.functions.size());
  std::vector<bool> keeps_callee_set(module.callee_sets.size());
  for (size_t id = 0; id < module.functions.size(); ++id) {
    module.functions.PrefetchAfter(id);
    const ssa::Function& function = module.functions[id];
    if (function.is_removed()) continue;
    keeps_function[id] = true;
    keeps_callee_set[function.callee_set] = true;
    for (const ssa::Instruction& instruction : function.block.instructions) {
      if (instruction.targets_callee_set()) keeps_callee_set[instruction.target] = true;
    }
  }
  const std::vector<int32_t> functions = Compact(module.functions, keeps_function);
  const std::vector<int32_t> callee_sets = Compact(module.callee_sets, keeps_callee_set);

  for (ssa::Function& function : module.functions) {
    function.callee_set = callee_sets[function.callee_set];
    for (ssa::Instruction& instruction : function.block.instructions) {
      if (!instruction.is_call()) continue;
      instruction.target =
          (instruction.targets_callee_set() ? callee_sets : functions)[instruction.target];
    }
  }
  for (ssa::CalleeSet& callee_set : module.callee_sets) {
    for (ssa::FunctionId& member : callee_set.members) member = functions[member];
    if (callee_set.pending != nullptr && callee_set.pending->subject != ssa::kNone) {
      callee_set.pending->subject = functions[callee_set.pending->subject];
    }
  }
}

}  // namespace hypha::pipeline
