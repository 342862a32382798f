#include "pipeline/passes/recorders.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::CalleeSetId;
using ssa::FunctionId;
using ssa::Instruction;
using ssa::Kind;
using ssa::Opcode;
using ssa::Operand;

bool IsPlainCall(const Instruction& step) {
  return step.opcode == Opcode::kCall || step.opcode == Opcode::kBranch;
}

bool EndsInClosure(const Block& block) {
  return !block.instructions.empty() && block.instructions.back().opcode == Opcode::kClosure &&
         !block.results.empty() && block.results.back() == block.instructions.back().results[0];
}

// Whether a forward function calls its own callee set or an earlier one. Every cycle of calls has
// such a call, so a program that has none needs no search for recorders.
bool CallsEarlierSet(const ssa::Module& module, const ssa::Function& function) {
  return EndsInClosure(function.block) &&
         std::ranges::any_of(function.block.instructions, [&](const Instruction& step) {
           return IsPlainCall(step) && module.CalleeSetOf(step) <= function.callee_set;
         });
}

enum class Use : uint8_t { kSizes, kElements, kCaptured };

// By variable: the most that the block does with it.
std::vector<Use> FindUses(const Block& block) {
  std::vector<Use> uses(block.variable_count());
  const auto note = [&](std::span<const Operand> values, Use use) {
    for (const auto& [type, variable] : values) {
      if (variable != ssa::kNone) uses[variable] = std::max(uses[variable], use);
    }
  };
  for (const Instruction& step : block.instructions) {
    const bool reads_sizes =
        step.Calls("Shape") || step.Calls("Size") || step.Calls("Rank") || step.Calls("ZerosLike");
    note(step.operands, reads_sizes                       ? Use::kSizes
                        : step.opcode == Opcode::kClosure ? Use::kCaptured
                                                          : Use::kElements);
  }
  note(block.results, Use::kElements);
  return uses;
}

bool IsLarge(ssa::Type tensor) {
  constexpr int64_t kLeastElements = 512;
  const ir::Dim count = tensor.shape().ElementCount();
  return count.is_constant() && count.value() >= kLeastElements;
}

class Finder {
 public:
  explicit Finder(const ssa::Module& module)
      : module_(module), kinds_(module.closure_kinds.size()) {
    for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
      CountKindUses(module, id, kinds_);
    }
  }

  Recorders Run() {
    for (CalleeSetId id = 0; id < std::ssize(module_.callee_sets); ++id) {
      if (std::optional<Recorder> recorder = Describe(id)) found_[id] = *std::move(recorder);
    }
    SaveOtherPullbacks();
    std::vector<std::pair<int32_t, int32_t>> edges;
    ForEachNested([&](CalleeSetId outer, const Pullback&, const NestedCall& nested) {
      edges.emplace_back(outer, nested.callee_set);
    });
    Recorders recorders = {.roots = FindRoots(LeadingToCycles(edges))};
    std::vector<CalleeSetId> pending(recorders.roots.begin(), recorders.roots.end());
    while (!pending.empty()) {
      const auto [entry, is_new] = recorders.all.try_emplace(pending.back());
      pending.pop_back();
      if (!is_new) continue;
      entry->second = std::move(found_[entry->first]);
      for (const Pullback& member : entry->second.members) {
        for (const NestedCall& nested : member.nested) pending.push_back(nested.callee_set);
      }
    }
    return recorders;
  }

 private:
  template <typename Visit>
  void ForEachNested(Visit visit) const {
    for (const auto& [id, recorder] : found_) {
      for (const Pullback& member : recorder.members) {
        for (const NestedCall& nested : member.nested) visit(id, member, nested);
      }
    }
  }

  // It assumes that the nested calls are of recorders. SaveOtherPullbacks corrects that.
  std::optional<Recorder> Describe(CalleeSetId id) const {
    Recorder recorder;
    for (const FunctionId member : module_.callee_sets[id].members) {
      std::optional<Pullback> pullback = DescribeMember(member);
      if (!pullback) return std::nullopt;
      const CalleeSetId methods = module_.functions[pullback->backward].callee_set;
      if (!recorder.members.empty() && methods != recorder.methods) return std::nullopt;
      recorder.methods = methods;
      recorder.members.push_back(*std::move(pullback));
    }
    return recorder.members.empty() ? std::nullopt : std::optional(std::move(recorder));
  }

  std::optional<Pullback> DescribeMember(FunctionId id) const {
    const Block& block = module_.functions[id].block;
    if (id == ssa::kEntry || module_.functions[id].closure_kind != ssa::kNone ||
        !EndsInClosure(block)) {
      return std::nullopt;
    }
    const Instruction& closure = block.instructions.back();
    const KindUses& kind = kinds_[closure.target];
    const std::vector<int32_t> uses = block.CountUses();
    if (!kind.has_one_maker_and_method() || uses[closure.results[0].variable] != 1)
      return std::nullopt;

    const Block& method = module_.functions[kind.method].block;
    const std::vector<int32_t> method_uses = method.CountUses();
    const std::vector<Use> uses_in_method = FindUses(method);
    absl::flat_hash_map<int32_t, int32_t> calls;    // By their last result.
    absl::flat_hash_map<int32_t, int32_t> invokes;  // By their closure.
    for (int32_t i = 0; i < std::ssize(block.instructions); ++i) {
      const Instruction& step = block.instructions[i];
      if (IsPlainCall(step) && !step.results.empty()) calls[step.results.back().variable] = i;
    }
    for (int32_t i = 0; i < std::ssize(method.instructions); ++i) {
      const Instruction& step = method.instructions[i];
      if (step.opcode == Opcode::kInvoke) invokes[step.operands[0].variable] = i;
    }

    Pullback pullback = {id, kind.method};
    for (size_t i = 0; i < closure.operands.size(); ++i) {
      const Operand& value = closure.operands[i];
      const auto [type, variable] = value;
      const int32_t capture = method.parameters[i].variable;
      if (variable == ssa::kNone) continue;
      const bool is_tensor = type.Is(Kind::kTensor) && !IsNumber(type);
      const Use use = uses_in_method[capture];
      if (type.parts().holds_reference) return std::nullopt;
      if (is_tensor && use == Use::kSizes && type.shape().has_rank() && ir::IsFloat(type.dtype())) {
        pullback.sized.push_back(value);
      } else if (is_tensor &&
                 (use == Use::kCaptured || !type.shape().has_rank() || IsLarge(type))) {
        // The backend can tell when closures need only the sizes of these, and a tape could not.
        return std::nullopt;
      } else if (calls.contains(variable) && invokes.contains(capture) && uses[variable] == 1 &&
                 method_uses[capture] == 1) {
        pullback.nested.push_back({calls[variable], invokes[capture],
                                   module_.CalleeSetOf(block.instructions[calls[variable]])});
      } else {
        pullback.saved.push_back(value);
      }
    }
    std::ranges::sort(pullback.nested, {}, &NestedCall::call);
    if (!std::ranges::is_sorted(pullback.nested, std::ranges::greater(), &NestedCall::invoke))
      return std::nullopt;
    return pullback;
  }

  // The pullback of a call that turns out to be of no recorder is saved like any other value.
  void SaveOtherPullbacks() {
    for (auto& [id, recorder] : found_) {
      for (Pullback& member : recorder.members) {
        std::erase_if(member.nested, [&](const NestedCall& nested) {
          const auto inner = found_.find(nested.callee_set);
          const Block& method = module_.functions[member.backward].block;
          if (inner != found_.end() &&
              inner->second.methods == method.instructions[nested.invoke].target) {
            return false;
          }
          const Block& block = module_.functions[member.forward].block;
          member.saved.push_back(block.instructions[nested.call].results.back());
          return true;
        });
      }
    }
  }

  std::set<CalleeSetId> FindRoots(const std::set<CalleeSetId>& leading_to_loops) const {
    absl::flat_hash_set<const Instruction*> nested_calls;
    ForEachNested([&](CalleeSetId, const Pullback& member, const NestedCall& nested) {
      nested_calls.insert(&module_.functions[member.forward].block.instructions[nested.call]);
    });
    std::set<CalleeSetId> roots;
    for (const ssa::Function& function : module_.functions) {
      for (const Instruction& step : function.block.instructions) {
        if (IsPlainCall(step) && leading_to_loops.contains(module_.CalleeSetOf(step)) &&
            !nested_calls.contains(&step)) {
          roots.insert(module_.CalleeSetOf(step));
        }
      }
    }
    return roots;
  }

  const ssa::Module& module_;
  std::vector<KindUses> kinds_;
  std::map<CalleeSetId, Recorder> found_;
};

}  // namespace

Recorders FindRecorders(const ssa::Module& module) {
  const bool may_have_loop =
      !module.closure_kinds.empty() &&
      std::ranges::any_of(module.functions, [&](const ssa::Function& function) {
        return CallsEarlierSet(module, function);
      });
  return may_have_loop ? Finder(module).Run() : Recorders();
}

// Removes the nodes that have no edge out, again and again. Those that remain lead to a cycle.
std::set<int32_t> LeadingToCycles(std::span<const std::pair<int32_t, int32_t>> edges) {
  absl::flat_hash_map<int32_t, int32_t> ways_out;
  absl::flat_hash_map<int32_t, std::vector<int32_t>> sources;
  for (const auto& [from, to] : edges) {
    ++ways_out[from];
    sources[to].push_back(from);
  }
  std::vector<int32_t> dead_ends;
  for (const auto& [node, unused] : sources) {
    if (!ways_out.contains(node)) dead_ends.push_back(node);
  }
  while (!dead_ends.empty()) {
    const int32_t node = dead_ends.back();
    dead_ends.pop_back();
    for (const int32_t source : sources[node]) {
      if (--ways_out[source] == 0) dead_ends.push_back(source);
    }
  }
  std::set<int32_t> left;
  for (const auto& [node, count] : ways_out) {
    if (count > 0) left.insert(node);
  }
  return left;
}

}  // namespace hypha::pipeline
