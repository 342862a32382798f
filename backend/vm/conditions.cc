#include "backend/vm/conditions.h"

#include <ranges>

#include "backend/kernels/math/elementwise.h"
#include "backend/vm/scalars.h"
#include "ir/dtype.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {
namespace {

bool IsScalar(FunctionEmitter& emitter, const ssa::Instruction& instruction, Operation operation) {
  return IsScalarWork(emitter, instruction) &&
         emitter.CalleeOf(*instruction.primitive).elementwise->operation == operation;
}

}  // namespace

bool Conditions::HasCondition(const ssa::Instruction& instruction) const {
  if (instruction.opcode != ssa::Opcode::kBranch)
    return IsScalar(emitter_, instruction, Operation::kSelect);
  return emitter_.code().module->callee_sets[instruction.target].selection ==
         ssa::Selection::kSwitch;
}

// Whether this is a cast to bool whose result is only a condition, such as the TensorToScalar that
// follows a comparison of two elements.
bool Conditions::PassesOnBool(const ssa::Instruction& instruction) const {
  return IsScalar(emitter_, instruction, Operation::kCast) &&
         instruction.results[0].type.dtype() == ir::DType::kBool &&
         IsOnlyCondition(instruction.results[0]);
}

bool Conditions::IsOnlyCondition(const ssa::Operand& value) const {
  return condition_uses_[value.variable] > 0 &&
         condition_uses_[value.variable] == emitter_.UseCount(value);
}

void Conditions::Survey(const ssa::Block& block) {
  condition_uses_.assign(block.variable_count(), 0);
  deferred_.assign(block.variable_count(), nullptr);
  for (const ssa::Instruction& instruction : std::views::reverse(block.instructions)) {
    if ((HasCondition(instruction) || PassesOnBool(instruction)) &&
        !instruction.operands[0].is_constant()) {
      ++condition_uses_[instruction.operands[0].variable];
    }
  }
  for (const ssa::Instruction& instruction : block.instructions) {
    if (instruction.opcode != ssa::Opcode::kPrimitive || !IsOnlyCondition(instruction.results[0]))
      continue;
    deferred_[instruction.results[0].variable] =
        IsBranchComparison(emitter_, instruction) ? &instruction
        : PassesOnBool(instruction)               ? DeferredComparison(instruction.operands[0])
                                                  : nullptr;
  }
}

}  // namespace hypha::backend::vm
