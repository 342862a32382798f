#include "backend/vm/native/x86_tensors.h"

#include <cstddef>
#include <span>
#include <variant>

#include "absl/container/inlined_vector.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_frame.h"
#include "ir/dtype.h"

namespace hypha::backend::vm::x86 {
namespace {

using Label = Assembler::Label;

// Loads an index into `place`, and counts it from the front.
void LoadPlace(Assembler& out, const Frame& frame, Slot index, Memory size, Register place,
               Label failure) {
  const Label in_range = out.NewLabel();
  frame.Load(index, Holding::kInteger, place);
  out.Emit(kCompare, place, size);
  out.JumpIf(kAboveOrEqual, out.Defer([&out, place, size, failure, in_range] {
    // The sum carries just when the index is negative and no further back than the size.
    out.Emit(kAdd, place, size);
    out.JumpIf(kAboveOrEqual, failure);
    out.Jump(in_range);
  }));
  out.Bind(in_range);
}

// For the tensor in rsi, leaves its elements in rdi and the position that the indices name in rax.
void FindPosition(Assembler& out, const Frame& frame, std::span<const Slot> indices,
                  Label failure) {
  out.Emit(kLoad, kRdi, FieldOf(&TensorObject::data));
  out.Emit(kTest, kRdi, kRdi);
  out.JumpIf(kEqual, failure);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    LoadPlace(out, frame, indices[axis], TensorSize(axis), axis == 0 ? kRax : kRcx, failure);
    if (axis == 0) continue;
    out.Emit(kMultiply, kRax, TensorSize(axis));
    out.Emit(kAdd, kRax, kRcx);
  }
}

}  // namespace

// As in Registers::Copy, what belongs to the run's heap needs no atomic step.
void AddShare(Assembler& out) {
  const Label done = out.NewLabel();
  out.EmitWithNumber(kCompareNumber, FieldOf(&Object::heap), 0);
  out.JumpIf(kEqual, out.Defer([&out, done] {
    out.Emit(kAtomicIncrement32, FieldOf(&Object::shares));
    out.Jump(done);
  }));
  out.Emit(kIncrement32, FieldOf(&Object::shares));
  out.Bind(done);
}

void DropShare(Assembler& out, Label is_last) {
  const Label done = out.NewLabel();
  out.EmitWithNumber(kCompareNumber, FieldOf(&Object::heap), 0);
  out.JumpIf(kEqual, out.Defer([&out, is_last, done] {
    // Other threads may hold a released object, so only the atomic step can tell who is last.
    out.Emit(kAtomicDecrement32, FieldOf(&Object::shares));
    out.JumpIf(kNotEqual, done);
    out.Emit(kIncrement32, FieldOf(&Object::shares));
    out.Jump(is_last);
  }));
  out.EmitWithNumber(kCompareNumber32, FieldOf(&Object::shares), 1);
  out.JumpIf(kEqual, is_last);
  out.Emit(kDecrement32, FieldOf(&Object::shares));
  out.Bind(done);
}

void RequireUnique(Assembler& out, Label failure) {
  out.EmitWithNumber(kCompareNumber32, FieldOf(&Object::shares), 1);
  out.JumpIf(kNotEqual, failure);
  out.EmitWithNumber(kCompareNumber8, FieldOf(&TensorObject::is_borrowed), 0);
  out.JumpIf(kNotEqual, failure);
  const Label is_unique = out.NewLabel();
  out.EmitWithNumber(kCompareNumber, FieldOf(&TensorObject::viewed), 0);
  out.JumpIf(kNotEqual, out.Defer([&out, failure, is_unique] {
    out.Emit(kLoad, kRsi, FieldOf(&TensorObject::viewed));
    out.EmitWithNumber(kCompareNumber32, FieldOf(&Object::shares), 1);
    out.JumpIf(kNotEqual, failure);
    out.Jump(is_unique);
  }));
  out.Bind(is_unique);
}

Memory FindElement(Assembler& out, const Frame& frame, const Row& row, Slot last_index,
                   Label failure) {
  absl::InlinedVector<Slot, 4> indices(row.indices.begin(), row.indices.end());
  indices.push_back(last_index);
  frame.Load(row.tensor, Holding::kInteger, kRsi);
  FindPosition(out, frame, indices, failure);
  if (row.is_written) RequireUnique(out, failure);
  return {.base = kRdi, .index = kRax, .scale = ir::ByteSize(row.dtype)};
}

Memory FindElementInRow(Assembler& out, const Frame& frame, const Row& row, Slot last_index,
                        Label failure) {
  const int width = ir::ByteSize(row.dtype);
  out.Emit(kLoad, kRdi, row.start());
  if (!frame.Holds(last_index, Holding::kInteger)) {
    LoadPlace(out, frame, last_index, row.count(), kRax, failure);
    return {.base = kRdi, .index = kRax, .scale = width};
  }
  // The index stays in its own register, so a negative one moves the start to the row's end.
  const auto index = std::get<Register>(frame.Read(last_index, Holding::kInteger, kRax));
  const Label in_range = out.NewLabel();
  out.Emit(kCompare, index, row.count());
  out.JumpIf(kAboveOrEqual, out.Defer([&out, index, count = row.count(), width, failure, in_range] {
    out.Emit(kLoad, kRax, count);
    out.Emit(kAddress, kRdi, Memory{.base = kRdi, .index = kRax, .scale = width});
    out.Emit(kAdd, kRax, index);
    out.JumpIf(kAboveOrEqual, failure);
    out.Jump(in_range);
  }));
  out.Bind(in_range);
  return {.base = kRdi, .index = index, .scale = width};
}

void FindRow(Assembler& out, const Frame& frame, const Row& row) {
  const Label done = out.NewLabel();
  const Memory length = TensorSize(row.indices.size());
  out.EmitWithNumber(kStoreNumber, row.count(), 0);
  // Where paths meet, a slot that is no longer needed may hold anything.
  out.LoadNumber(kRax, TagOf(Kind::kTensor, row.dtype));
  out.Emit(kCompare, kRax, Frame::Tag(row.tensor));
  out.JumpIf(kNotEqual, done);
  frame.Load(row.tensor, Holding::kInteger, kRsi);
  out.EmitWithNumber(kCompareNumber8, FieldOf(&Object::rank), std::ssize(row.indices) + 1);
  out.JumpIf(kNotEqual, done);
  FindPosition(out, frame, row.indices, done);
  if (!row.indices.empty()) {
    out.Emit(kMultiply, kRax, length);
    out.Emit(kAddress, kRdi, Memory{.base = kRdi, .index = kRax, .scale = ir::ByteSize(row.dtype)});
  }
  out.Emit(kLoad, kRcx, length);
  if (row.is_written) RequireUnique(out, done);
  out.Emit(kStore, kRdi, row.start());
  out.Emit(kStore, kRcx, row.count());
  out.Bind(done);
}

}  // namespace hypha::backend::vm::x86
