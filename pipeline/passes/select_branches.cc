#include "pipeline/passes/select_branches.h"

#include <algorithm>
#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/dtype.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::Instruction;
using ssa::Operand;

constexpr size_t kMostSteps = 3;  // In each arm.

bool IsInteger(const Operand& value) { return IsIndex(value.type); }

bool IsCheap(const Instruction& step) {
  if (step.opcode != ssa::Opcode::kPrimitive || step.may_fail || step.primitive->is_custom ||
      !std::ranges::all_of(step.operands, IsInteger) || !IsInteger(step.results[0])) {
    return false;
  }
  const std::string_view name = step.primitive->name;
  // A divisor that is not zero in its own arm may be zero in the other.
  if (name == "FloorDiv" || name == "Mod") return step.operands[1].is_constant();
  return name == "Add" || name == "Sub" || name == "Mul" || name == "Neg";
}

bool IsLoop(const ssa::Module& module, const ssa::Function& function) {
  const std::vector<Instruction>& instructions = function.block.instructions;
  return !instructions.empty() && instructions.back().is_call() &&
         module.CalleeSetOf(instructions.back()) == function.callee_set;
}

bool CanSelect(const ssa::Module& module, const Instruction& branch) {
  if (branch.opcode != ssa::Opcode::kBranch) return false;
  const ssa::CalleeSet& arms = module.callee_sets[branch.target];
  const ssa::Type condition = branch.operands[0].type;
  return arms.selection == ssa::Selection::kSwitch && arms.members.size() == 2 &&
         condition.Is(ssa::Kind::kScalar) && condition.dtype() == ir::DType::kBool &&
         std::ranges::all_of(branch.results, IsInteger) &&
         std::ranges::all_of(arms.members, [&](ssa::FunctionId id) {
           const Block& arm = module.functions[id].block;
           return arm.instructions.size() <= kMostSteps &&
                  std::ranges::all_of(arm.instructions, IsCheap) &&
                  std::ranges::all_of(arm.results, IsInteger);
         });
}

// Appends a copy of the arm, and gives its results.
ssa::Operands CopyArm(const Block& arm, const Instruction& branch, Block& block) {
  std::vector<Operand> values(arm.variable_count());
  for (size_t i = 0; i < arm.parameters.size(); ++i)
    values[arm.parameters[i].variable] = branch.operands[i + 1];
  const auto translate = [&](ssa::Operands operands) {
    for (Operand& operand : operands)
      operand = operand.is_constant() ? operand : values[operand.variable];
    return operands;
  };
  for (Instruction step : arm.instructions) {
    step.operands = translate(step.operands);
    Operand& result = step.results[0];
    result = values[result.variable] = AddVariable(block, result.type);
    block.instructions.push_back(std::move(step));
  }
  return translate(arm.results);
}

}  // namespace

bool SelectBranches(ssa::Module& module) {
  const auto can_select = [&](const Instruction& instruction) {
    return CanSelect(module, instruction);
  };
  bool has_changed = false;
  for (ssa::Function& function : module.functions) {
    Block& block = function.block;
    if (!IsLoop(module, function) || std::ranges::none_of(block.instructions, can_select)) continue;
    // The block is emptied while it is written again, so a branch to the function's own callee set
    // would seem to have a small arm. Such a branch is always kept.
    for (const Instruction& instruction : std::exchange(block.instructions, {})) {
      if (instruction.target == function.callee_set || !can_select(instruction)) {
        block.instructions.push_back(instruction);
        continue;
      }
      const auto& arms = module.callee_sets[instruction.target].members;
      const ssa::Operands if_true = CopyArm(module.functions[arms[0]].block, instruction, block);
      const ssa::Operands if_false = CopyArm(module.functions[arms[1]].block, instruction, block);
      for (size_t i = 0; i < if_true.size(); ++i) {
        block.instructions.push_back(
            {.position = instruction.position,
             .primitive = module.registry.FindStandard("Select"),
             .operands = {instruction.operands[0], if_true[i], if_false[i]},
             .results = {instruction.results[i]}});
      }
    }
    block.is_simplified = false;
    has_changed = true;
  }
  return has_changed;
}

}  // namespace hypha::pipeline
