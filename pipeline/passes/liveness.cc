#include "pipeline/passes/liveness.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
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

// Marks backwards from what is needed. Only variables and functions wait in a list; everything else
// is marked at once, and leads to those in a step or two.
class Marker {
 public:
  explicit Marker(const ssa::Module& module)
      : module_(module),
        has_root_(module.FunctionsThatReach(IsRoot)),
        live_(module),
        functions_(module.functions,
                   [](const ssa::Function& function) { return function.block.names.size(); }),
        callee_sets_(module.callee_sets.size()),
        kinds_(module.closure_kinds.size()) {}

  Liveness Run() {
    const CalleeSetId entry = module_.functions[ssa::kEntry].callee_set;
    // A gradient that is still to be expanded will read entries that nothing reads yet.
    every_key_is_read_ = std::ranges::any_of(module_.callee_sets[entry].results, HoldsEnv) ||
                         module_.HasPendingTransform();
    MarkSignature(entry);
    Reach(ssa::kEntry);
    while (!new_functions_.empty() || !new_variables_.empty()) {
      if (!new_functions_.empty()) {
        const FunctionId id = new_functions_.back();
        new_functions_.pop_back();
        MarkRoots(id);
      } else {
        const auto [id, variable] = new_variables_.back();
        new_variables_.pop_back();
        MarkDefinition(id, variable);
      }
    }
    return std::move(live_);
  }

 private:
  struct Site {
    FunctionId function;
    int32_t instruction = ssa::kNone;
  };
  // There are several short lists for each function, so they share one store.
  struct List {
    int32_t first = ssa::kNone;
  };
  struct Link {
    Site site;
    int32_t next;
  };
  struct Definition {
    int32_t instruction = ssa::kNone;  // None for a parameter.
    int32_t position : 31 = 0;
    bool is_live : 1 = false;
  };
  struct CalleeSetState {
    List calls;
    bool is_dispatched = false;
  };
  struct KindState {
    List makers;  // Closures, and direct calls of its methods.
    List invoked_methods;
    bool is_made = false;
  };

  void Add(List& list, Site site) {
    links_.push_back({site, list.first});
    list.first = static_cast<int32_t>(links_.size()) - 1;
  }

  template <typename Visit>
  void ForEach(List list, Visit visit) const {
    for (int32_t link = list.first; link != ssa::kNone; link = links_[link].next) {
      visit(links_[link].site);
    }
  }

  const Instruction& At(Site site) const {
    return module_.functions[site.function].block.instructions[site.instruction];
  }

  void Reach(FunctionId id) {
    if (live_.functions[id]) return;
    live_.functions[id] = true;
    PrefetchAround(module_.functions, id);
    const ssa::Block& block = module_.functions[id].block;
    const std::span<Definition> definitions = functions_[id];
    for (int32_t i = 0; i < std::ssize(block.parameters); ++i) {
      definitions[block.parameters[i].variable].position = i;
    }
    for (int32_t i = 0; i < std::ssize(block.instructions); ++i) {
      if (i + kLead < std::ssize(block.instructions))
        abstract::Prefetch(block.instructions[i + kLead].results.data());
      int32_t position = 0;
      for (const Operand& result : block.instructions[i].results)
        definitions[result.variable] = {i, position++};
    }
    new_functions_.push_back(id);
  }

  void MarkRoots(FunctionId id) {
    const ssa::Function& function = module_.functions[id];
    for (int32_t i = 0; has_root_[id] && i < std::ssize(function.block.instructions); ++i) {
      const Instruction& instruction = function.block.instructions[i];
      bool is_root = IsRoot(instruction);
      module_.ForEachCallee(instruction, [&](FunctionId callee) { is_root |= has_root_[callee]; });
      if (is_root) MarkInstruction({id, i});
    }
    for (size_t i = 0; i < function.block.results.size(); ++i) {
      if (live_.results[function.callee_set][i]) Mark(id, function.block.results[i]);
    }
  }

  void Mark(FunctionId id, const Operand& value) {
    if (value.is_constant()) return;
    Definition& definition = functions_[id][value.variable];
    if (definition.is_live) return;
    definition.is_live = true;
    new_variables_.emplace_back(id, value.variable);
  }

  void MarkDefinition(FunctionId id, int32_t variable) {
    const Definition definition = functions_[id][variable];
    if (definition.instruction == ssa::kNone) {
      const ssa::Function& function = module_.functions[id];
      const int captures = module_.CaptureCount(id);
      return definition.position < captures
                 ? MarkCapture(function.closure_kind, definition.position)
                 : MarkParameter(function.callee_set, definition.position - captures);
    }
    const Site site = {id, definition.instruction};
    const Instruction& instruction = At(site);
    if (site.instruction >= 2 * kLead) {
      abstract::Prefetch(&instruction - 2 * kLead);
      abstract::Prefetch((&instruction - kLead)->operands.data());
    }
    if (instruction.Calls(ops::PrimitiveId::kEnvSetItem) && !IsRead(instruction.operands[1])) {
      Mark(id, instruction.operands[0]);
      return unread_entries_[instruction.operands[1].type.identity()].push_back(site);
    }
    MarkInstruction(site);
    if (instruction.is_call() && instruction.opcode != Opcode::kTransform) {
      MarkResult(module_.CalleeSetOf(instruction), definition.position);
    }
  }

  void MarkCapture(ssa::ClosureKindId kind, int position) {
    if (live_.captures[kind][position]) return;
    live_.captures[kind][position] = true;
    ForEach(kinds_[kind].makers,
            [&](Site site) { Mark(site.function, At(site).operands[position]); });
  }

  void MarkParameter(CalleeSetId callee_set, int position) {
    if (live_.parameters[callee_set][position]) return;
    live_.parameters[callee_set][position] = true;
    ForEach(callee_sets_[callee_set].calls, [&](Site site) {
      Mark(site.function, At(site).operands[module_.FirstArgument(At(site)) + position]);
    });
  }

  void MarkResult(CalleeSetId callee_set, int position) {
    if (live_.results[callee_set][position]) return;
    live_.results[callee_set][position] = true;
    for (const FunctionId member : module_.callee_sets[callee_set].members) {
      if (!live_.functions[member]) continue;
      Mark(member, module_.functions[member].block.results[position]);
    }
  }

  void MarkSignature(CalleeSetId id) {
    const ssa::CalleeSet& callee_set = module_.callee_sets[id];
    for (int i = 0; i < std::ssize(callee_set.parameters); ++i) MarkParameter(id, i);
    for (int i = 0; i < std::ssize(callee_set.results); ++i) MarkResult(id, i);
  }

  bool IsRead(const Operand& key) const {
    return every_key_is_read_ || read_keys_.contains(key.type.identity());
  }

  void ReadKey(int32_t identity) {
    if (every_key_is_read_ || !read_keys_.insert(identity).second) return;
    every_key_is_read_ = identity == abstract::kUnknownIdentity;
    std::vector<Site> sites = std::move(unread_entries_[identity]);
    if (every_key_is_read_) {
      for (const auto& [key, more] : unread_entries_)
        sites.insert(sites.end(), more.begin(), more.end());
    }
    for (const Site site : sites) MarkInstruction(site);
  }

  void MarkInstruction(Site site) {
    if (live_.instructions[site.function][site.instruction]) return;
    live_.instructions[site.function][site.instruction] = true;
    const Instruction& instruction = At(site);
    if (instruction.opcode == Opcode::kClosure) return MarkClosure(site);
    if (instruction.is_call()) return MarkCall(site);
    for (const Operand& operand : instruction.operands) Mark(site.function, operand);
    if (instruction.Calls(ops::PrimitiveId::kEnvGetItem) ||
        instruction.Calls(ops::PrimitiveId::kEnvHas)) {
      ReadKey(instruction.operands[1].type.identity());
    } else if (instruction.opcode == Opcode::kExternal) {
      ReadKey(abstract::kUnknownIdentity);
    }
  }

  void AddMaker(ssa::ClosureKindId kind, Site site) {
    Add(kinds_[kind].makers, site);
    for (size_t i = 0; i < live_.captures[kind].size(); ++i) {
      if (live_.captures[kind][i]) Mark(site.function, At(site).operands[i]);
    }
  }

  void MarkClosure(Site site) {
    const ssa::ClosureKindId kind = At(site).target;
    PrefetchAround(module_.closure_kinds, kind);
    AddMaker(kind, site);
    if (std::exchange(kinds_[kind].is_made, true)) return;
    ForEach(kinds_[kind].invoked_methods, [&](Site method) { Reach(method.function); });
  }

  void MarkCall(Site site) {
    const Instruction& instruction = At(site);
    const CalleeSetId id = module_.CalleeSetOf(instruction);
    PrefetchAround(module_.callee_sets, id);
    Add(callee_sets_[id].calls, site);
    const int first = module_.FirstArgument(instruction);
    for (size_t i = 0; i < live_.parameters[id].size(); ++i) {
      if (live_.parameters[id][i]) Mark(site.function, instruction.operands[first + i]);
    }
    if (instruction.opcode == Opcode::kCall) {
      const ssa::ClosureKindId kind = module_.functions[instruction.target].closure_kind;
      if (kind != ssa::kNone) AddMaker(kind, site);
      return Reach(instruction.target);
    }
    // The signatures of a function and of what a transform will make of it must stay in step.
    if (module_.callee_sets[instruction.target].pending != nullptr) {
      MarkSignature(instruction.target);
      MarkSignature(id);
    }
    if (instruction.opcode == Opcode::kTransform) {
      const FunctionId subject = module_.callee_sets[instruction.target].pending->subject;
      MarkSignature(module_.functions[subject].callee_set);
      return Reach(subject);
    }
    Mark(site.function, instruction.operands[0]);
    if (std::exchange(callee_sets_[id].is_dispatched, true)) return;
    for (const FunctionId member : module_.callee_sets[id].members) {
      const ssa::ClosureKindId kind = module_.functions[member].closure_kind;
      if (kind == ssa::kNone || kinds_[kind].is_made) {
        Reach(member);
      } else {
        Add(kinds_[kind].invoked_methods, {member});
      }
    }
  }

  const ssa::Module& module_;
  const std::vector<bool> has_root_;
  Liveness live_;
  ssa::Rows<Definition> functions_;  // By function and variable.
  std::vector<CalleeSetState> callee_sets_;
  std::vector<KindState> kinds_;
  abstract::StableVector<Link> links_;
  std::vector<FunctionId> new_functions_;
  std::vector<std::pair<FunctionId, int32_t>> new_variables_;
  bool every_key_is_read_ = false;
  absl::flat_hash_set<int32_t> read_keys_;
  absl::flat_hash_map<int32_t, std::vector<Site>> unread_entries_;
};

}  // namespace

Liveness::Liveness(const ssa::Module& module)
    : functions(module.functions.size()),
      instructions(
          module.functions,
          [](const ssa::Function& function) { return function.block.instructions.size(); }),
      parameters(module.callee_sets,
                 [](const ssa::CalleeSet& callee_set) { return callee_set.parameters.size(); }),
      results(module.callee_sets,
              [](const ssa::CalleeSet& callee_set) { return callee_set.results.size(); }),
      captures(module.closure_kinds,
               [](const ssa::ClosureKind& kind) { return kind.captures.size(); }) {}

Liveness FindLiveness(const ssa::Module& module) { return Marker(module).Run(); }

}  // namespace hypha::pipeline
