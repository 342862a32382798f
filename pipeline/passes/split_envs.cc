#include "pipeline/passes/split_envs.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "pipeline/passes/env_flow.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {
namespace {

using ssa::FunctionId;
using ssa::Instruction;
using ssa::Opcode;
using ssa::Operand;
using ssa::Type;
using Entries = EnvFlow::Entries;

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
  bool has_split_env = false;
  for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    if (!flow.HasSplitEnv(id)) continue;
    has_split_env = true;
    module.PrefetchOperandsAfter(id);
    FunctionSplitter(module, flow, id).Run();
  }
  if (!has_split_env) return false;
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
