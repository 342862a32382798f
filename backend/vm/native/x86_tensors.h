// Writes x86-64 code that shares objects and finds the elements of a tensor. It uses only the spare
// registers, and reads slots that count from the frame of the region.

#ifndef HYPHA_BACKEND_VM_NATIVE_X86_TENSORS_H_
#define HYPHA_BACKEND_VM_NATIVE_X86_TENSORS_H_

#include <cstddef>
#include <cstdint>

#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_frame.h"
#include "backend/vm/registers.h"

namespace hypha::backend::vm::x86 {

// A field of the object whose address is in rsi.
template <typename Field>
Memory FieldOf(Field field) {
  const TensorObject tensor;
  const auto* first = reinterpret_cast<const std::byte*>(&tensor);
  return {kRsi, static_cast<int32_t>(reinterpret_cast<const std::byte*>(&(tensor.*field)) - first)};
}

inline Memory TensorSize(size_t axis) {
  return {kRsi, static_cast<int32_t>(sizeof(TensorObject) + axis * sizeof(int64_t))};
}

// The tag of an item of the tuple or closure whose address is in `aggregate`.
inline Memory ItemOf(Register aggregate, int item) {
  return {aggregate, static_cast<int32_t>(sizeof(Object)) + SlotAt(item)};
}

// The payload of the value whose tag is at `value`.
inline Memory PayloadOf(Memory value) {
  value.offset += Registers::kPayloadOffset;
  return value;
}

// These work on the object in rsi.
void AddShare(Assembler& out);
// It leaves the last share as it is, and jumps to `is_last`.
void DropShare(Assembler& out, Assembler::Label is_last);
// The tests of Value::is_unique on a tensor. They change rsi.
void RequireUnique(Assembler& out, Assembler::Label failure);

// Gives an element, or jumps to `failure` if the machine must find it. What it gives does not use
// rcx or rdx.
Memory FindElement(Assembler& out, const Frame& frame, const Row& row, Slot last_index,
                   Assembler::Label failure);
// The same, in a row that FindRow has found.
Memory FindElementInRow(Assembler& out, const Frame& frame, const Row& row, Slot last_index,
                        Assembler::Label failure);

void FindRow(Assembler& out, const Frame& frame, const Row& row);

}  // namespace hypha::backend::vm::x86

#endif  // HYPHA_BACKEND_VM_NATIVE_X86_TENSORS_H_
