// Chooses typed instructions for element-wise primitives on numbers, which here means scalars and
// rank-0 tensors.

#ifndef HYPHA_BACKEND_VM_SCALARS_H_
#define HYPHA_BACKEND_VM_SCALARS_H_

#include <array>

#include "backend/vm/code.h"
#include "backend/vm/function_emitter.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {

// Whether an instruction is element-wise, with a result and operands that are all numbers.
bool IsScalarWork(FunctionEmitter& emitter, const ssa::Instruction& instruction);

// Adds the actions of such an instruction, and gives its result. A Select may be given the
// comparison that is its condition, which it then makes for itself.
Slot SelectScalarWork(FunctionEmitter& emitter, const ssa::Instruction& instruction,
                      const ssa::Instruction* comparison);

struct Branch {
  Opcode opcode;
  std::array<Slot, 2> compared;
  bool is_negated = false;
};

// Whether an instruction is a comparison that a branch or a Select can make for itself.
bool IsBranchComparison(FunctionEmitter& emitter, const ssa::Instruction& instruction);

// Adds whatever actions convert the operands of such a comparison.
Branch SelectComparison(FunctionEmitter& emitter, const ssa::Instruction& comparison);

// Adds whatever action converts `number`, an operand of `user`, to this dtype.
Slot SelectConversion(FunctionEmitter& emitter, const ssa::Instruction& user,
                      const ssa::Operand& number, ir::DType dtype);

// Adds whatever action makes a bool of the condition of a branch, which is a number.
Slot SelectTruth(FunctionEmitter& emitter, const ssa::Instruction& branch);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_SCALARS_H_
