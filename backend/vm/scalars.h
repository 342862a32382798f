// Chooses typed instructions for element-wise primitives on scalars and rank-0 tensors.

#ifndef HYPHA_BACKEND_VM_SCALARS_H_
#define HYPHA_BACKEND_VM_SCALARS_H_

#include <array>
#include <cstdint>
#include <span>

#include "backend/vm/code.h"
#include "backend/vm/function_emitter.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::backend::vm {

bool IsUnboxed(const ir::Type& type);

// Whether a statement is element-wise, with a result and operands that are all unboxed.
bool IsScalarWork(const ir::Module& module, const Code& code, const ir::Node& node);

// Adds the actions of such a statement, and gives its result.
Slot SelectScalarWork(FunctionEmitter& operands, ir::NodeId id,
                      std::span<const int32_t> use_counts);

struct Branch {
  Opcode opcode;
  std::array<Slot, 2> compared;
  bool is_negated = false;
};

// Whether a statement is scalar work that a branch can do for itself.
bool IsBranchComparison(const ir::Module& module, const Code& code, const ir::Node& node);

// Adds whatever actions convert the operands of such a statement.
Branch SelectComparison(FunctionEmitter& operands, ir::NodeId id);

// Adds whatever action makes a bool of an unboxed value.
Slot SelectTruth(FunctionEmitter& operands, ir::NodeId user, const Argument& condition);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_SCALARS_H_
