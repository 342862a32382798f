// Chooses typed instructions for what loops over elements do: reading and writing one element,
// adding to one element of a sensitivity, asking for a size, and asserting a condition. The tuples
// of indices and sizes that SSA passes to these are not made unless something else needs them.

#ifndef HYPHA_BACKEND_VM_ELEMENTS_H_
#define HYPHA_BACKEND_VM_ELEMENTS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/function_emitter.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {

// The index that an instruction takes from a tuple, when it is known to be in range.
std::optional<int32_t> KnownItem(const ssa::Instruction& instruction);

class ElementSelector {
 public:
  explicit ElementSelector(FunctionEmitter& emitter) : emitter_(emitter) {}

  // Call it at the start of each function.
  void Survey(const ssa::Block& block);
  // Emits an instruction that is in no fused group and defines its result, if it is one of these.
  bool Select(const ssa::Instruction& instruction);

 private:
  const ssa::Instruction* DefinitionOf(const ssa::Operand& operand) const;
  // Whether the variable is never made, because each use takes its parts instead.
  bool IsSkipped(const ssa::Operand& operand) const;
  void SelectSizes(const ssa::Instruction& shape);
  Slot SelectAccess(Opcode opcode, const ssa::Instruction& access, Action action);
  Slot SelectElementSum(const ssa::Instruction& gradient, Slot base);
  Slot ZerosFor(const ssa::Instruction& gradient);

  FunctionEmitter& emitter_;
  std::vector<const ssa::Instruction*> definitions_;  // By variable.
  std::vector<int32_t> uses_of_parts_;                // By variable.
  // For each Shape that is skipped: the items that are taken from it.
  absl::flat_hash_map<int32_t, std::vector<const ssa::Instruction*>> sizes_taken_;
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_ELEMENTS_H_
