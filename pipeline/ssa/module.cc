#include "pipeline/ssa/module.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace hypha::ssa {

std::vector<int32_t> Block::CountUses() const {
  std::vector<int32_t> counts(variable_count());
  const auto count = [&](const Operand& value) {
    if (!value.is_constant()) ++counts[value.variable];
  };
  for (const Instruction& instruction : instructions) {
    std::ranges::for_each(instruction.operands, count);
  }
  std::ranges::for_each(results, count);
  return counts;
}

std::shared_ptr<Module> Module::Copy(std::shared_ptr<const Module> original,
                                     ops::Registry registry) {
  auto copy =
      std::make_shared<Module>(original->source, std::move(registry), original->shared_lattice);
  copy->weights = original->weights;
  copy->inputs = original->inputs;
  copy->output_names = original->output_names;
  copy->requirements = original->requirements;
  copy->key_count = original->key_count;
  for (const Function& function : original->functions) copy->functions.push_back(function);
  for (const CalleeSet& set : original->callee_sets) {
    copy->callee_sets.push_back({set.selection, set.parameters, set.results, set.members});
  }
  for (const ClosureKind& kind : original->closure_kinds) copy->closure_kinds.push_back(kind);
  copy->externals = original->externals;
  copy->names = original->names;
  copy->call_stacks = original->call_stacks;
  copy->original = std::move(original);
  return copy;
}

CalleeSetId Module::AddCalleeSet(Selection selection, absl::Span<const Type> parameters,
                                 absl::Span<const Type> results) {
  CalleeSet& callee_set = callee_sets.emplace_back();
  callee_set.selection = selection;
  callee_set.parameters.assign(parameters.begin(), parameters.end());
  callee_set.results.assign(results.begin(), results.end());
  return static_cast<CalleeSetId>(callee_sets.size()) - 1;
}

CalleeSetId Module::AddTransform(PendingTransform transform, absl::Span<const Type> parameters,
                                 absl::Span<const Type> results) {
  const CalleeSetId id = AddCalleeSet(Selection::kDirect, parameters, results);
  callee_sets[id].pending = std::make_unique<PendingTransform>(std::move(transform));
  return id;
}

FunctionId Module::AddFunction(std::string name, ir::Location location, Block block) {
  const FunctionId id = AddFunction(
      std::move(name), location,
      AddCalleeSet(Selection::kDirect, TypesOf(block.parameters), TypesOf(block.results)));
  functions[id].block = std::move(block);
  return id;
}

FunctionId Module::AddFunction(std::string name, ir::Location location, CalleeSetId callee_set,
                               ClosureKindId closure_kind) {
  const auto id = static_cast<FunctionId>(functions.size());
  functions.push_back({std::move(name), location, callee_set, closure_kind});
  callee_sets[callee_set].members.push_back(id);
  return id;
}

ClosureKindId Module::AddClosureKind(std::span<const Type> captures) {
  ClosureKind& kind = closure_kinds.emplace_back();
  kind.captures.reserve(captures.size());
  for (const Type type : captures) kind.captures.push_back({type, key_count++});
  return static_cast<ClosureKindId>(closure_kinds.size()) - 1;
}

NameId Module::AddName(std::string name) {
  names.push_back(std::move(name));
  return static_cast<NameId>(names.size()) - 1;
}

const ops::Primitive* Module::AddUnknownPrimitive(std::string name,
                                                  std::span<const std::string> keywords) {
  std::vector<ir::Parameter> params;
  for (const std::string& keyword : keywords) params.emplace_back(keyword, std::nullopt);
  return &unknown_primitives.emplace_back(ops::Primitive{.name = std::move(name),
                                                         .params = std::move(params),
                                                         .effect = ops::Effect::kWrites,
                                                         .keeps_references = ops::kEveryArgument});
}

Type Module::ReferenceTo(ir::WeightId weight) const {
  const Type tensor = lattice.FromType(weights[weight].type);
  return lattice.Ref(weight, tensor, tensor, weights[weight].sparse_grad);
}

int Module::CaptureCount(FunctionId function) const {
  const ClosureKindId kind = functions[function].closure_kind;
  return kind == kNone ? 0 : static_cast<int>(closure_kinds[kind].captures.size());
}

CalleeSetId Module::CalleeSetOf(const Instruction& call) const {
  if (call.opcode == Opcode::kCall) return functions[call.target].callee_set;
  if (call.opcode != Opcode::kTransform) return call.target;
  const PendingTransform& pending = *callee_sets[call.target].pending;
  return pending.calls_subject() ? functions[pending.subject].callee_set : call.target;
}

const PendingTransform* Module::TransformOf(const Instruction& instruction,
                                            TransformKind kind) const {
  if (instruction.opcode != Opcode::kTransform) return nullptr;
  const PendingTransform* pending = callee_sets[instruction.target].pending.get();
  return pending->kind == kind ? pending : nullptr;
}

int Module::FirstArgument(const Instruction& call) const {
  if (call.opcode == Opcode::kCall) return CaptureCount(call.target);
  return call.opcode == Opcode::kTransform ? 0 : 1;
}

Rows<FunctionId> Module::Callers() const {
  std::vector<std::pair<FunctionId, FunctionId>> calls;
  std::vector<int32_t> counts(functions.size());
  for (FunctionId caller = 0; caller < std::ssize(functions); ++caller) {
    functions.PrefetchAfter(caller);
    for (const Instruction& instruction : functions[caller].block.instructions) {
      ForEachCallee(instruction, [&](FunctionId callee) {
        calls.emplace_back(caller, callee);
        ++counts[callee];
      });
    }
  }
  Rows<FunctionId> callers(counts, std::identity());
  for (const auto& [caller, callee] : calls) *(callers[callee].end() - counts[callee]--) = caller;
  return callers;
}

std::vector<FunctionId> Module::ReachableFrom(std::span<const FunctionId> roots) const {
  std::vector<FunctionId> reached;
  absl::flat_hash_set<FunctionId> seen;
  const auto reach = [&](FunctionId id) {
    if (seen.insert(id).second) reached.push_back(id);
  };
  std::ranges::for_each(roots, reach);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (const Instruction& instruction : functions[reached[next]].block.instructions) {
      ForEachCallee(instruction, reach);
    }
  }
  return reached;
}

std::vector<bool> Module::FunctionsThatReach(
    absl::FunctionRef<bool(const Instruction&)> test) const {
  std::vector<bool> reaches(functions.size());
  std::vector<FunctionId> pending;
  for (FunctionId id = 0; id < std::ssize(functions); ++id) {
    functions.PrefetchAfter(id);
    if (std::ranges::any_of(functions[id].block.instructions, test)) pending.push_back(id);
  }
  if (pending.empty()) return reaches;
  const Rows<FunctionId> callers = Callers();
  while (!pending.empty()) {
    const FunctionId id = pending.back();
    pending.pop_back();
    if (reaches[id]) continue;
    reaches[id] = true;
    pending.insert(pending.end(), callers[id].begin(), callers[id].end());
  }
  return reaches;
}

std::vector<bool> Module::WrittenWeights() const {
  std::vector<bool> is_written(weights.size());
  if (is_written.empty()) return is_written;
  for (const Function& function : functions) {
    for (const Instruction& step : function.block.instructions) {
      if (!step.is_observable()) continue;
      for (const auto& [type, variable] : step.operands) {
        const bool is_name = type.Is(Kind::kRef) || type.Is(Kind::kRefKey) || type.Is(Kind::kKey);
        if (is_name && type.identity() != abstract::kUnknownIdentity) {
          if (type.identity() < std::ssize(is_written)) is_written[type.identity()] = true;
        } else if (is_name || type.parts().holds_reference || type.parts().holds_undetermined) {
          return std::vector(is_written.size(), true);
        }
      }
    }
  }
  return is_written;
}

bool Module::HasPendingTransform() const {
  // The callee sets are much quicker to search, and mostly show that there is none.
  const auto has_subject = [&](const CalleeSet& callee_set) {
    const PendingTransform* pending = callee_set.pending.get();
    return pending != nullptr && pending->subject != kNone &&
           !functions[pending->subject].is_removed();
  };
  if (std::ranges::none_of(callee_sets, has_subject)) return false;
  return std::ranges::any_of(functions, [](const Function& function) {
    return std::ranges::count(function.block.instructions, Opcode::kTransform,
                              &Instruction::opcode) > 0;
  });
}

size_t Module::InstructionCount() const {
  size_t count = 0;
  // An iterator would prefetch the instructions themselves.
  for (size_t id = 0; id < functions.size(); ++id) count += functions[id].block.instructions.size();
  return count;
}

void Module::PrefetchOperandsAfter(FunctionId function) const {
  functions.PrefetchAfter(function);
  // Earlier steps of the walk have prefetched the function this far ahead, and its first few
  // instructions.
  constexpr FunctionId kLead = 10;
  constexpr size_t kFirstFew = 4;
  if (function + kLead >= std::ssize(functions)) return;
  const Block& block = functions[function + kLead].block;
  const auto prefetch = [](std::span<const Operand> values) {
    abstract::Prefetch(values.data(), values.size());
  };
  prefetch(block.parameters);
  prefetch(block.results);
  for (size_t i = 0; i < std::min(kFirstFew, block.instructions.size()); ++i) {
    prefetch(block.instructions[i].operands);
    prefetch(block.instructions[i].results);
  }
}

Types TypesOf(std::span<const Operand> values) {
  Types types;
  types.reserve(values.size());
  for (const Operand& value : values) types.push_back(value.type);
  return types;
}

}  // namespace hypha::ssa
