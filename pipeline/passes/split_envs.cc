#include "pipeline/passes/split_envs.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/partition.h"
#include "pipeline/ssa/sums.h"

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

bool IsEnv(const Operand& value) { return value.type.Is(Kind::kEnv); }

bool IsStatic(Type type) {
  if (type.Is(Kind::kTuple)) return std::ranges::all_of(type.items(), IsStatic);
  return type.is_numeric() && type.shape().is_static();
}

// The type of each entry that is read, by key.
using Entries = std::map<int32_t, Type>;

// Groups the places that an env can flow between: variables, and positions in signatures.
class EnvFlow {
 public:
  explicit EnvFlow(const ssa::Module& module) : module_(module), groups_(Number()) {
    for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
      module.functions.PrefetchAfter(id);
      if (!module.functions[id].is_removed()) Connect(id);
    }
    const ssa::CalleeSetId entry = module.functions[ssa::kEntry].callee_set;
    for (int32_t place = ParameterPlace(entry); place <= ResultPlace(entry); ++place) {
      groups_.Unite(place, kKept);
    }
    CollectEntries();
  }

  int32_t VariablePlace(FunctionId id, const Operand& value) const {
    return functions_[id] + value.variable;
  }
  int32_t ParameterPlace(ssa::CalleeSetId id) const { return callee_sets_[id]; }
  int32_t ResultPlace(ssa::CalleeSetId id) const {
    return callee_sets_[id] + parameter_counts_[id];
  }
  int32_t CapturePlace(ssa::ClosureKindId id) const { return kinds_[id]; }

  int32_t OperandPlace(const Instruction& instruction, int position) const {
    if (instruction.opcode == Opcode::kClosure) return CapturePlace(instruction.target) + position;
    const int first = module_.FirstArgument(instruction);
    if (position >= first)
      return ParameterPlace(module_.CalleeSetOf(instruction)) + position - first;
    if (instruction.opcode != Opcode::kCall) return kKept;
    return CapturePlace(module_.functions[instruction.target].closure_kind) + position;
  }

  // Returns the entries that a value of this type at this place is split into, or null if it stays
  // whole.
  const Entries* EntriesAt(int32_t place, Type type) {
    if (!type.Is(Kind::kEnv) || groups_.Find(place) == groups_.Find(kKept)) return nullptr;
    return &entries_[groups_.Find(place)];
  }

 private:
  static constexpr int32_t kKept = 0;

  struct Access {
    int32_t place;
    Type key;
    Type value;  // What is set, or the default.
    bool is_read;
  };

  size_t Number() {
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

  void Link(FunctionId id, const Operand& value, int32_t place) {
    if (!IsEnv(value)) return;
    places_.push_back(place);
    if (!value.is_constant()) groups_.Unite(VariablePlace(id, value), place);
  }

  void LinkAll(FunctionId id, std::span<const Operand> values, int32_t first_place) {
    for (const Operand& value : values) Link(id, value, first_place++);
  }

  void Connect(FunctionId id) {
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

  void ConnectPrimitive(FunctionId id, const Instruction& instruction) {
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

  void CollectEntries() {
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

  const ssa::Module& module_;
  std::vector<int32_t> functions_;  // The first place of each.
  std::vector<int32_t> callee_sets_;
  std::vector<int32_t> parameter_counts_;
  std::vector<int32_t> kinds_;
  ssa::Partition groups_;
  std::vector<int32_t> places_;  // Each place is listed once for each env that goes to it.
  std::vector<Access> accesses_;
  std::map<int32_t, Entries> entries_;  // By group.
};

std::vector<Type> SplitTypes(abstract::Lattice& lattice, const Entries* entries, Type type) {
  if (entries == nullptr) return {type};
  std::vector<Type> types;
  for (const auto& [key, value] : *entries) {
    types.insert(types.end(), {lattice.Scalar(ir::DType::kBool), value});
  }
  return types;
}

// An entry that is absent has a false flag and a value of zeros.
class FunctionSplitter {
 public:
  FunctionSplitter(ssa::Module& module, EnvFlow& flow, FunctionId id)
      : module_(module),
        flow_(flow),
        id_(id),
        function_(module.functions[id]),
        builder_(module, ssa::Folding::kEverything),
        values_(function_.block.variable_count()) {}

  void Run() {
    std::vector<Operand> parameters;
    for (const Operand& parameter : function_.block.parameters) {
      for (const Type type : TypesOf(parameter)) {
        values_[parameter.variable].push_back(parameters.emplace_back(builder_.NewVariable(type)));
        builder_.Name(parameters.back(), function_.block.names[parameter.variable]);
      }
    }
    for (const Instruction& instruction : function_.block.instructions) {
      builder_.MoveTo(instruction.position);
      if (instruction.opcode == Opcode::kPrimitive || instruction.opcode == Opcode::kCheck) {
        CopyPrimitive(instruction);
      } else {
        CopyOther(instruction);
      }
      for (const Operand& result : instruction.results) {
        if (EntriesOf(result) != nullptr) continue;
        builder_.Name(Whole(result), function_.block.names[result.variable]);
      }
    }
    std::vector<Operand> results;
    int32_t place = flow_.ResultPlace(function_.callee_set);
    for (const Operand& result : function_.block.results) {
      Append(result, flow_.EntriesAt(place++, result.type), results);
    }

    function_.block = builder_.Finish(parameters, results);
  }

 private:
  const Entries* EntriesOf(const Operand& value) {
    return value.is_constant() ? nullptr
                               : flow_.EntriesAt(flow_.VariablePlace(id_, value), value.type);
  }

  std::vector<Type> TypesOf(const Operand& value) {
    return SplitTypes(module_.lattice, EntriesOf(value), value.type);
  }

  Operand Whole(const Operand& value) const {
    return value.is_constant() ? value : values_[value.variable][0];
  }
  Operand Flag(bool value) const { return builder_.Constant(ir::Literal::Bool(value)); }

  void Append(const Operand& value, const Entries* entries, std::vector<Operand>& values) {
    if (!value.is_constant()) {
      values.insert(values.end(), values_[value.variable].begin(), values_[value.variable].end());
    } else if (entries == nullptr) {
      values.push_back(value);
    } else {
      for (const auto& [key, type] : *entries) {
        // Zeros of a static type are a constant, so this variable is never used.
        const Operand zeros = builder_.Call("ZerosLike", {builder_.NewVariable(type)});
        values.insert(values.end(), {Flag(false), zeros});
      }
    }
  }

  std::vector<Operand> Split(const Operand& env, const Entries& entries) {
    std::vector<Operand> values;
    Append(env, &entries, values);
    return values;
  }

  void CopyOther(const Instruction& instruction) {
    std::vector<Operand> operands;
    for (int i = 0; i < std::ssize(instruction.operands); ++i) {
      const Operand& operand = instruction.operands[i];
      const bool may_split = IsEnv(operand) && instruction.opcode != Opcode::kExternal;
      Append(
          operand,
          may_split ? flow_.EntriesAt(flow_.OperandPlace(instruction, i), operand.type) : nullptr,
          operands);
    }
    std::vector<Type> types;
    for (const Operand& result : instruction.results) {
      for (const Type type : TypesOf(result)) types.push_back(type);
    }
    const std::vector<Operand> results =
        builder_.EmitCall(instruction.opcode, instruction.target, operands, types);
    auto next = results.begin();
    for (const Operand& result : instruction.results) {
      const auto first = std::exchange(next, next + std::ssize(TypesOf(result)));
      values_[result.variable].assign(first, next);
    }
  }

  std::vector<Operand> MakeEnv(const Instruction& instruction, const Entries& entries) {
    const ssa::Operands& operands = instruction.operands;
    if (instruction.Calls(ops::PrimitiveId::kEnvSetItem)) {
      std::vector<Operand> values = Split(operands[0], entries);
      const auto entry = entries.find(operands[1].type.identity());
      if (entry == entries.end()) return values;
      const size_t position = 2 * std::distance(entries.begin(), entry);
      values[position] = Flag(true);
      values[position + 1] = Whole(operands[2]);
      return values;
    }
    const bool is_sum = instruction.Calls(ops::PrimitiveId::kEnvAdd);
    std::vector<Operand> values = Split(operands[is_sum ? 0 : 1], entries);
    const std::vector<Operand> others = Split(operands.back(), entries);
    for (size_t i = 0; i < values.size(); ++i) {
      if (!is_sum) {
        values[i] = builder_.Call("Switch", {Whole(operands[0]), values[i], others[i]});
      } else if (i % 2 == 0) {
        values[i] = builder_.Call("LogicalOr", {values[i], others[i]});
      } else {
        values[i] = ssa::Sum(builder_, values[i], others[i]);
      }
    }
    return values;
  }

  Operand ReadEnv(const Instruction& instruction, const Entries& entries) {
    const ssa::Operands& operands = instruction.operands;
    const size_t position =
        2 * std::distance(entries.begin(), entries.find(operands[1].type.identity()));
    const Operand flag = values_[operands[0].variable][position];
    const Operand value = values_[operands[0].variable][position + 1];
    if (instruction.Calls(ops::PrimitiveId::kEnvHas)) return flag;
    if (ssa::IsFilledWith(operands[2], 0)) return value;
    return builder_.Call("Switch", {flag, value, Whole(operands[2])});
  }

  void CopyPrimitive(const Instruction& instruction) {
    const Operand& result = instruction.results[0];
    ssa::Operands& values = values_[result.variable];
    if (const Entries* entries = EntriesOf(result)) {
      const std::vector<Operand> made = MakeEnv(instruction, *entries);
      return values.assign(made.begin(), made.end());
    }
    if (const Entries* entries =
            instruction.operands.empty() ? nullptr : EntriesOf(instruction.operands[0])) {
      return values.assign({ReadEnv(instruction, *entries)});
    }
    Instruction copy = instruction;
    for (Operand& operand : copy.operands) operand = Whole(operand);
    values = {copy.opcode == Opcode::kCheck ? builder_.AddCheck(std::move(copy), result.type)
                                            : builder_.Add(std::move(copy), result.type)};
  }

  ssa::Module& module_;
  EnvFlow& flow_;
  const FunctionId id_;
  ssa::Function& function_;
  ssa::Builder builder_;
  std::vector<ssa::Operands> values_;  // By old variable.
};

// Returns whether any was split.
bool SplitSignature(ssa::Module& module, EnvFlow& flow, int32_t place, ssa::Types& types) {
  ssa::Types split;
  for (const Type type : types) {
    for (const Type part : SplitTypes(module.lattice, flow.EntriesAt(place++, type), type)) {
      split.push_back(part);
    }
  }
  return std::exchange(types, split) != split;
}

}  // namespace

bool SplitEnvs(ssa::Module& module) {
  const auto makes_env = [](const Instruction& instruction) {
    return std::ranges::any_of(instruction.results, IsEnv);
  };
  if (std::ranges::none_of(module.functions, [&](const ssa::Function& function) {
        return std::ranges::any_of(function.block.instructions, makes_env);
      })) {
    return false;
  }
  EnvFlow flow(module);
  for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    module.functions.PrefetchAfter(id);
    if (!module.functions[id].is_removed()) FunctionSplitter(module, flow, id).Run();
  }
  bool has_changed = false;
  for (ssa::CalleeSetId id = 0; id < std::ssize(module.callee_sets); ++id) {
    ssa::CalleeSet& callee_set = module.callee_sets[id];
    has_changed |= SplitSignature(module, flow, flow.ParameterPlace(id), callee_set.parameters);
    has_changed |= SplitSignature(module, flow, flow.ResultPlace(id), callee_set.results);
  }
  for (ssa::ClosureKindId id = 0; id < std::ssize(module.closure_kinds); ++id) {
    auto& captures = module.closure_kinds[id].captures;
    ssa::Types types;
    for (const ssa::Capture& capture : captures) types.push_back(capture.type);
    if (!SplitSignature(module, flow, flow.CapturePlace(id), types)) continue;
    has_changed = true;
    captures.clear();
    for (const Type type : types) captures.push_back({type, module.key_count++});
  }
  return has_changed;
}

}  // namespace hypha::pipeline
