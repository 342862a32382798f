// Gives SSA operands their slots, and gathers the actions of one function at a time.

#ifndef HYPHA_BACKEND_VM_FUNCTION_EMITTER_H_
#define HYPHA_BACKEND_VM_FUNCTION_EMITTER_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {

Callee FindCallee(const ops::Primitive& primitive, const KernelRegistry& kernels);

class FunctionEmitter {
 public:
  FunctionEmitter(const KernelRegistry& kernels, Code& code);

  Code& code() const { return code_; }
  const Callee& CalleeOf(const ops::Primitive& primitive);

  void StartFunction(ssa::FunctionId function);
  void FinishFunction();
  // How often the current function uses a variable.
  int32_t UseCount(const ssa::Operand& variable) const { return use_counts_[variable.variable]; }

  // Appends an action, and gives the first of the new variables that it sets.
  Slot Add(Action action, int output_count = 1);
  // Valid until the next is added.
  Action* last_action() { return actions_.empty() ? nullptr : &actions_.back(); }

  void Define(const ssa::Operand& variable, Slot slot) { slots_[variable.variable] = slot; }
  Slot Constant(Value value);
  // May add an action. `position` is that of the use.
  Slot SlotOf(const ssa::Operand& operand, ssa::Position position);
  // The same for a use that can take a deferred tensor, which large constant zeros then become.
  Slot DeferrableSlotOf(const ssa::Operand& operand, ssa::Position position);
  // The slot of a tensor with the operand's sizes, which holds no elements if it is large.
  Slot StandInFor(const ssa::Operand& operand, ssa::Position position);
  // The operand's stand-in if it has one already, and otherwise its own slot.
  Slot SizesOf(const ssa::Operand& operand, ssa::Position position);
  // Notes that a run must be given a value for this weight.
  void UseWeight(int32_t weight) { code_.signature.needs_weight[weight] = true; }

 private:
  // The value of a constant that is no literal: a weight, a key, a refkey or the empty env.
  Value ValueOf(ssa::Type constant);

  const KernelRegistry& kernels_;
  Code& code_;
  Heap heap_;  // For constants.
  absl::flat_hash_map<ssa::Type, Slot> constants_;

  ssa::FunctionId function_ = ssa::kNone;
  std::vector<Slot> slots_;                       // By SSA variable.
  absl::flat_hash_map<int32_t, Slot> stand_ins_;  // By SSA variable.
  std::vector<int32_t> use_counts_;
  std::vector<Action> actions_;
  int variable_count_ = 0;
};

// Appends to a table of the code, and gives the index of the new entry.
template <typename T>
int32_t AddTo(std::vector<T>& table, T entry) {
  table.push_back(std::move(entry));
  return static_cast<int32_t>(table.size()) - 1;
}

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_FUNCTION_EMITTER_H_
