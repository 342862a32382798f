// Writes x86-64 code for one instruction of the virtual machine.

#ifndef HYPHA_BACKEND_VM_NATIVE_X86_INSTRUCTIONS_H_
#define HYPHA_BACKEND_VM_NATIVE_X86_INSTRUCTIONS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "backend/vm/code.h"
#include "backend/vm/native/region.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_frame.h"
#include "ir/dtype.h"

namespace hypha::backend::vm::x86 {

// x86_numbers.cc defines the work on numbers, and x86_instructions.cc the rest.
class InstructionWriter {
 public:
  using Label = Assembler::Label;
  // Gives a label at which the machine runs the instruction instead. Nothing but spare registers
  // may change between asking for it and jumping to it.
  using Fallback = absl::FunctionRef<Label()>;

  // With `may_keep_row`, an access to an element leaves its row known for later ones.
  InstructionWriter(Assembler& out, const Code& code, const RegionNode& node, Frame& frame,
                    bool may_keep_row)
      : out_(out),
        code_(code),
        node_(node),
        at_(*node.at),
        frame_(frame),
        may_keep_row_(may_keep_row) {}

  // For an instruction that is no jump, call or return. False if it has written nothing.
  bool Write(Fallback fallback);
  void JumpUnlessTaken(Label target);
  void Return() { Take(0, at_.a); }

 private:
  // The slots that all of these take are the instruction's own.
  Slot InRegion(Slot slot) const { return IsRegister(slot) ? node_.frame_offset + slot : slot; }
  Operand Integer(Slot slot, Register spare) {
    return frame_.Read(InRegion(slot), Holding::kInteger, spare);
  }
  Operand Float(Slot slot, Register spare) {
    return frame_.Read(InRegion(slot), Holding::kFloat, spare);
  }
  void LoadInteger(Register to, Slot slot) { frame_.Load(InRegion(slot), Holding::kInteger, to); }
  void LoadFloat(Register to, Slot slot) { frame_.Load(InRegion(slot), Holding::kFloat, to); }
  void SetResult(Register number, Holding holding = Holding::kInteger) {
    frame_.Define(InRegion(at_.out), at_.tag, holding, number, node_.live_after);
  }
  ir::DType result_dtype() const { return static_cast<ir::DType>(at_.tag >> 8); }

  // Where the payload is held, or else `spare`. It must not be changed.
  Register InRegister(Slot slot, Holding holding, Register spare);
  // Whether the result may be computed in the register that holds this operand.
  bool IsDoneWith(Slot slot) const {
    return IsRegister(slot) &&
           ((slot & ~kLastUse) == at_.out || !node_.live_after.Has(InRegion(slot)));
  }
  // The register for the result, which starts as this operand. Ask for it before any other operand.
  Register StartFrom(Slot slot, Holding holding) {
    return frame_.Claim(InRegion(slot), holding, IsDoneWith(slot));
  }
  std::optional<int32_t> SmallConstant(Slot slot) const;

  // Sets the flags for a branch, and gives the conditions under which it is not taken.
  using Conditions = absl::InlinedVector<Condition, 2>;
  Conditions Compare(Opcode branch, Slot x, Slot y);
  void CompareAndSelect();
  void Blend(Slot if_true, Slot if_false);
  bool ComputeByAddress(Opcode opcode, Slot x, Slot constant);
  void SetResultIf(Condition condition);
  void LoadWidened(Register to, Slot slot, ir::DType dtype);
  void Arithmetic();
  void ScalarWork(Fallback fallback);
  void Select();
  bool Conversion(ir::DType from, ir::DType to);
  bool OnIntegers(const ScalarLoop& loop, Fallback fallback);
  bool OnDoubles(const ScalarLoop& loop);
  void FloorDivision(bool wants_remainder, Fallback fallback);
  void CallLoop(const ScalarLoop& loop, Fallback fallback);

  // Moves or copies a value to a register. False if it has written nothing.
  bool Take(Slot to, Slot from);
  void TakeInto(Memory to, Slot from);
  void Drop(Slot slot, Fallback fallback);
  void JumpIfLarge(Slot slot, int64_t count, Label target);
  bool Pack(Fallback fallback);
  Memory Element(Slot tensor, std::span<const Slot> indices, Fallback fallback);
  bool GetElement(Fallback fallback);
  bool UpdateElement(Fallback fallback);
  bool Record(Fallback fallback);
  bool Recorded(Fallback fallback);
  void LoadResult(Memory from, int width, Slot tensor, Fallback fallback);

  Assembler& out_;
  const Code& code_;
  const RegionNode& node_;
  const Instruction& at_;
  Frame& frame_;
  const bool may_keep_row_;
};

}  // namespace hypha::backend::vm::x86

#endif  // HYPHA_BACKEND_VM_NATIVE_X86_INSTRUCTIONS_H_
