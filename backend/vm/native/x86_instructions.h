// Writes x86-64 code for single instructions of the virtual machine.

#ifndef HYPHA_BACKEND_VM_NATIVE_X86_INSTRUCTIONS_H_
#define HYPHA_BACKEND_VM_NATIVE_X86_INSTRUCTIONS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "backend/vm/code.h"
#include "backend/vm/native/x86_assembler.h"
#include "ir/dtype.h"

namespace hypha::backend::vm::x86 {

// Calls preserve these. No other register holds anything from one instruction to the next.
inline constexpr Register kFrame = kRbx;
inline constexpr Register kConstants = kR14;

class InstructionWriter {
 public:
  using Label = Assembler::Label;
  // Gives a label at which the machine runs the instruction instead. Nothing may have been changed
  // when it is jumped to.
  using Fallback = absl::FunctionRef<Label()>;

  InstructionWriter(Assembler& out, const Code& code, Slot frame_offset)
      : out_(out), code_(code), frame_offset_(frame_offset) {}

  // For an instruction that is no jump, call or return. False if it has written nothing.
  bool Write(const Instruction& at, Fallback fallback);
  void JumpUnless(const Instruction& branch, Label target);
  // Moves or copies a value to a register. False if it has written nothing.
  bool Take(Slot to, Slot from);

 private:
  Memory Tag(Slot slot) const;
  Memory Payload(Slot slot) const;
  void SetTag(Slot slot, uint16_t tag);
  void SetResult(const Instruction& at, Register number);
  void SetResultIf(const Instruction& at, Condition condition);
  void LoadInteger(Register to, Slot slot, ir::DType dtype);

  void Arithmetic(const Instruction& at, Form on_integers, FloatOpcode on_floats, int kind);
  bool ScalarWork(const Instruction& at, Fallback fallback);
  bool Conversion(const Instruction& at, ir::DType from, ir::DType to);
  bool OnIntegers(const Instruction& at, const ScalarLoop& loop, Fallback fallback);
  bool OnDoubles(const Instruction& at, const ScalarLoop& loop);
  void FloorDivision(const Instruction& at, bool wants_remainder, Fallback fallback);
  void CallLoop(const Instruction& at, const ScalarLoop& loop, Fallback fallback);

  Memory FindElement(Slot tensor, std::span<const Slot> indices, int width, Label fallback);
  bool GetElement(const Instruction& at, Fallback fallback);
  bool SetElement(const Instruction& at, Fallback fallback);

  Assembler& out_;
  const Code& code_;
  const Slot frame_offset_;
};

}  // namespace hypha::backend::vm::x86

#endif  // HYPHA_BACKEND_VM_NATIVE_X86_INSTRUCTIONS_H_
