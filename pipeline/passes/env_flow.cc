#include "pipeline/passes/env_flow.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace hypha::pipeline {
namespace {

using ssa::FunctionId;
using ssa::Instruction;
using ssa::Kind;
using ssa::Opcode;
using ssa::Operand;
using ssa::Type;

// Each place that holds a split env gets two variables for each key. Envs with at most this many
// keys are always split, and the others while their keys times their places fit in one budget.
constexpr int64_t kFewKeys = 8;
constexpr int64_t BudgetOfEntries(size_t instructions) {
  return 40'000 + 4 * static_cast<int64_t>(instructions);
}

bool IsStatic(Type type) {
  if (type.Is(Kind::kTuple)) return std::ranges::all_of(type.items(), IsStatic);
  return type.is_numeric() && type.shape().is_static();
}

}  // namespace

EnvFlow::EnvFlow(const ssa::Module& module) : module_(module), groups_(NumberPlaces()) {
  for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    module.PrefetchOperandsAfter(id);
    if (!module.functions[id].is_removed()) Connect(id);
    first_links_.push_back(places_.size());
  }
  const ssa::CalleeSetId entry = module.functions[ssa::kEntry].callee_set;
  for (int32_t place = ParameterPlace(entry); place <= ResultPlace(entry); ++place) {
    groups_.Unite(place, kKept);
  }
  CollectEntries();
}

int32_t EnvFlow::OperandPlace(const Instruction& instruction, int position) const {
  if (instruction.opcode == Opcode::kClosure) return CapturePlace(instruction.target) + position;
  const int first = module_.FirstArgument(instruction);
  if (position >= first) return ParameterPlace(module_.CalleeSetOf(instruction)) + position - first;
  if (instruction.opcode != Opcode::kCall) return kKept;
  return CapturePlace(module_.functions[instruction.target].closure_kind) + position;
}

const EnvFlow::Entries* EnvFlow::EntriesAt(int32_t place, Type type) {
  if (!type.Is(Kind::kEnv) || groups_.Find(place) == groups_.Find(kKept)) return nullptr;
  return &entries_[groups_.Find(place)];
}

bool EnvFlow::HasSplitEnv(FunctionId id) {
  return std::any_of(places_.begin() + first_links_[id], places_.begin() + first_links_[id + 1],
                     [&](int32_t place) { return groups_.Find(place) != groups_.Find(kKept); });
}

size_t EnvFlow::NumberPlaces() {
  int32_t next = kKept + 1;
  const auto take = [&](size_t count) { return std::exchange(next, next + count); };
  for (const ssa::Function& function : module_.functions) {
    functions_.push_back(take(function.block.variable_count()));
  }
  for (const ssa::CalleeSet& callee_set : module_.callee_sets) {
    parameter_counts_.push_back(static_cast<int32_t>(callee_set.parameters.size()));
    callee_sets_.push_back(take(callee_set.parameters.size() + callee_set.results.size()));
  }
  for (const ssa::ClosureKind& kind : module_.closure_kinds)
    kinds_.push_back(take(kind.captures.size()));
  return next;
}

void EnvFlow::Link(FunctionId id, const Operand& value, int32_t place) {
  if (!IsEnv(value)) return;
  places_.push_back(place);
  if (!value.is_constant()) groups_.Unite(VariablePlace(id, value), place);
}

void EnvFlow::LinkAll(FunctionId id, std::span<const Operand> values, int32_t first_place) {
  for (const Operand& value : values) Link(id, value, first_place++);
}

void EnvFlow::Connect(FunctionId id) {
  const ssa::Function& function = module_.functions[id];
  const std::span<const Operand> parameters = function.block.parameters;
  const int captures = module_.CaptureCount(id);
  if (captures > 0) LinkAll(id, parameters.first(captures), CapturePlace(function.closure_kind));
  LinkAll(id, parameters.subspan(captures), ParameterPlace(function.callee_set));
  LinkAll(id, function.block.results, ResultPlace(function.callee_set));
  for (const Instruction& instruction : function.block.instructions) {
    if (instruction.opcode != Opcode::kClosure && !instruction.is_call()) {
      ConnectPrimitive(id, instruction);
      continue;
    }
    if (instruction.is_call()) {
      LinkAll(id, instruction.results, ResultPlace(module_.CalleeSetOf(instruction)));
    }
    for (int i = 0; i < std::ssize(instruction.operands); ++i) {
      if (IsEnv(instruction.operands[i]))
        Link(id, instruction.operands[i], OperandPlace(instruction, i));
    }
  }
}

void EnvFlow::ConnectPrimitive(FunctionId id, const Instruction& instruction) {
  const ssa::Operands& operands = instruction.operands;
  const Operand& result = instruction.results[0];
  if (IsEnv(result) && (instruction.Calls(ops::PrimitiveId::kEnvAdd) ||
                        instruction.Calls(ops::PrimitiveId::kSwitch))) {
    for (const Operand& operand : operands) Link(id, operand, VariablePlace(id, result));
    return;
  }
  const bool is_set = instruction.Calls(ops::PrimitiveId::kEnvSetItem);
  const bool is_read = (instruction.Calls(ops::PrimitiveId::kEnvGetItem) ||
                        instruction.Calls(ops::PrimitiveId::kEnvHas)) &&
                       !operands[0].is_constant();
  if (is_set) Link(id, operands[0], VariablePlace(id, result));
  if (is_set || is_read) {
    accesses_.push_back({VariablePlace(id, is_set ? result : operands[0]), operands[1].type,
                         operands.size() > 2 ? operands[2].type : Type(), is_read});
  }
  if (!is_set) Link(id, result, kKept);
  for (const Operand& operand : std::span(operands).subspan(is_set || is_read ? 1 : 0)) {
    Link(id, operand, kKept);
  }
}

void EnvFlow::CollectEntries() {
  std::vector<int32_t> kept;
  std::ranges::stable_partition(accesses_, &Access::is_read);
  for (const Access& access : accesses_) {
    Entries& entries = entries_[groups_.Find(access.place)];
    const int32_t key = access.key.identity();
    if (access.is_read) entries.emplace(key, access.key.inner());
    const auto entry = entries.find(key);
    if (entry == entries.end()) continue;
    const bool fits = key != abstract::kUnknownIdentity && !access.key.is_sparse() &&
                      IsStatic(entry->second) && entry->second == access.key.inner() &&
                      (!access.value || module_.lattice.LiesWithin(access.value, entry->second));
    if (!fits) kept.push_back(access.place);
  }
  std::map<int32_t, int64_t> sizes;  // By group.
  for (const int32_t place : places_) ++sizes[groups_.Find(place)];
  int64_t budget = BudgetOfEntries(module_.InstructionCount());
  for (const auto& [group, entries] : entries_) {
    const int64_t keys = std::ssize(entries);
    const int64_t cost = keys <= kFewKeys ? 0 : keys * std::max(keys, sizes[group]);
    if (cost > budget) {
      kept.push_back(group);
    } else {
      budget -= cost;
    }
  }
  for (const int32_t place : kept) groups_.Unite(place, kKept);
}

}  // namespace hypha::pipeline
