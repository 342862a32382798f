#include "backend/vm/native/x86_instructions.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_frame.h"
#include "backend/vm/native/x86_tensors.h"
#include "backend/vm/registers.h"
#include "ir/dtype.h"

namespace hypha::backend::vm::x86 {
namespace {

bool IsWideFloat(ir::DType dtype) { return dtype == ir::DType::kF32 || dtype == ir::DType::kF64; }

Object* NewAggregate(Heap* heap, int64_t count, Kind kind) {
  return Registers::GiveUp(heap->Aggregate(kind, count));
}

}  // namespace

// It uses rax and rsi.
void InstructionWriter::TakeInto(Memory to, Slot from) {
  const bool may_be_shared = IsRegister(from) || code_.constants[IndexOf(from)].is_shared();
  out_.Emit(kLoad, kRax, Frame::Tag(InRegion(from)));
  LoadInteger(kRsi, from);
  if ((from & kLastUse) != 0) {
    out_.EmitWithNumber(kStoreNumber, Frame::Tag(InRegion(from)), 0);
  } else if (may_be_shared) {
    const Label done = out_.NewLabel();
    out_.EmitWithNumber(kCompareNumber8, kRax, static_cast<int>(Kind::kTensor));
    out_.JumpIf(kAboveOrEqual, out_.Defer([&out = out_, done] {
      AddShare(out);
      out.Jump(done);
    }));
    out_.Bind(done);
  }
  out_.Emit(kStore, kRax, to);
  out_.Emit(kStore, kRsi, PayloadOf(to));
}

bool InstructionWriter::Take(Slot to, Slot from) {
  if ((from & kInWeights) != 0) return false;
  if (from == (to | kLastUse)) return true;
  if (frame_.IsNumber(InRegion(from))) {
    frame_.CopyNumber(InRegion(to), InRegion(from), node_.live_after);
  } else {
    TakeInto(Frame::Tag(InRegion(to)), from);
    frame_.NoteCopy(InRegion(to), InRegion(from));
  }
  return true;
}

Memory InstructionWriter::Element(Slot tensor, std::span<const Slot> indices, Fallback fallback) {
  Row row = {.tensor = InRegion(tensor) & ~kLastUse,
             .dtype = result_dtype(),
             .is_written = at_.opcode != Opcode::kGetElement,
             .origin = &node_};
  for (const Slot index : indices) row.indices.push_back(InRegion(index) & ~kLastUse);
  const Slot last = row.indices.back();
  row.indices.pop_back();
  const Row* known = frame_.RowLike(row, may_keep_row_);
  return known != nullptr ? FindElementInRow(out_, frame_, *known, last, fallback())
                          : FindElement(out_, frame_, row, last, fallback());
}

// Gives up the slot's share of an object, but leaves the last one to the machine. It uses rsi.
void InstructionWriter::Drop(Slot slot, Fallback fallback) {
  const Label is_last = fallback();
  LoadInteger(kRsi, slot);
  DropShare(out_, is_last);
  out_.EmitWithNumber(kStoreNumber, Frame::Tag(InRegion(slot)), 0);
}

// Reads the result from the memory of a tensor, which may be at its last use.
void InstructionWriter::LoadResult(Memory from, int width, Slot tensor, Fallback fallback) {
  const bool is_float = IsWideFloat(result_dtype());
  const Holding holding = is_float ? Holding::kFloat : Holding::kInteger;
  const Register result = frame_.FreeOr(holding, is_float ? kXmm0 : kRax);
  out_.Emit(is_float ? OnFloats(kFloatLoad, width == 8) : LoadOfWidth(width), result, from);
  if ((tensor & kLastUse) != 0) Drop(tensor, fallback);
  SetResult(result, holding);
}

bool InstructionWriter::GetElement(Fallback fallback) {
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at_.table]);
  LoadResult(Element(inputs[0], inputs.subspan(1), fallback), ir::ByteSize(result_dtype()),
             inputs[0], fallback);
  return true;
}

bool InstructionWriter::Record(Fallback fallback) {
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at_.table]);
  if ((inputs[0] & kLastUse) == 0) return false;
  const Label by_machine = fallback();
  LoadInteger(kRsi, inputs[0]);
  const Register top = InRegister(inputs[1], Holding::kInteger, kRax);
  out_.Emit(kAddress, kRcx, Memory{top, static_cast<int32_t>(inputs.size()) - 2});
  out_.Emit(kCompare, kRcx, FieldOf(&Object::count));
  out_.JumpIf(kGreater, by_machine);
  // A tape that has any room was made by the machine, so it is neither borrowed nor a view.
  out_.EmitWithNumber(kCompareNumber32, FieldOf(&Object::shares), 1);
  out_.JumpIf(kNotEqual, by_machine);
  out_.Emit(kLoad, kRdi, FieldOf(&TensorObject::data));
  Memory word = {.base = kRdi, .index = top, .scale = sizeof(uint64_t)};
  for (const Slot number : inputs.subspan(2)) {
    const bool is_float = frame_.Holds(InRegion(number), Holding::kFloat);
    out_.Emit(is_float ? OnFloats(kFloatStore, /*is_double=*/true) : kStore,
              InRegister(number, is_float ? Holding::kFloat : Holding::kInteger, kRcx), word);
    word.offset += word.scale;
  }
  return Take(at_.out, inputs[0]);
}

bool InstructionWriter::Recorded(Fallback fallback) {
  constexpr int kWidth = sizeof(uint64_t);
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at_.table]);
  const auto offset = static_cast<int32_t>(kWidth * code_.constants[IndexOf(inputs[2])].AsInt());
  LoadInteger(kRsi, inputs[0]);
  out_.Emit(kLoad, kRdi, FieldOf(&TensorObject::data));
  LoadResult({kRdi, offset, InRegister(inputs[1], Holding::kInteger, kRax), kWidth}, kWidth,
             inputs[0], fallback);
  return true;
}

bool InstructionWriter::UpdateElement(Fallback fallback) {
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at_.table]);
  const bool adds = at_.opcode == Opcode::kAddElement;
  if ((inputs[0] & kLastUse) == 0 || (adds && !IsWideFloat(result_dtype()))) return false;
  const int width = ir::ByteSize(result_dtype());
  const Memory element = Element(inputs[0], inputs.subspan(2), fallback);
  if (adds && code_.sites[at_.table].is_sum) {
    LoadFloat(kXmm0, inputs[1]);
    out_.Emit(OnFloats(kFloatAdd, width == 8), kXmm0, element);
    out_.Emit(OnFloats(kFloatStore, width == 8), kXmm0, element);
  } else if (IsWideFloat(result_dtype())) {
    out_.Emit(OnFloats(kFloatStore, width == 8), InRegister(inputs[1], Holding::kFloat, kXmm0),
              element);
  } else {
    out_.Emit(StoreOfWidth(width), InRegister(inputs[1], Holding::kInteger, kRcx), element);
  }
  return Take(at_.out, inputs[0]);
}

// Jumps if the slot holds a tensor that has at least this many elements. It uses rax and rsi.
void InstructionWriter::JumpIfLarge(Slot slot, int64_t count, Label target) {
  if (frame_.IsNumber(InRegion(slot))) return;
  const Label done = out_.NewLabel();
  out_.EmitWithNumber(kCompareNumber8, Frame::Tag(InRegion(slot)), static_cast<int>(Kind::kTensor));
  out_.JumpIf(kNotEqual, done);
  LoadInteger(kRsi, slot);
  out_.LoadNumber(kRax, count);
  out_.Emit(kCompare, kRax, FieldOf(&Object::count));
  out_.JumpIf(kLessOrEqual, target);
  out_.Bind(done);
}

bool InstructionWriter::Pack(Fallback fallback) {
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at_.table]);
  if (std::ranges::any_of(inputs, [](Slot input) { return (input & kInWeights) != 0; }))
    return false;
  if (at_.tag == TagOf(Kind::kTuple)) {
    // A tensor that is deferred must be written out first, and only a large one can be that.
    const Label by_machine = fallback();
    for (const Slot input : inputs) JumpIfLarge(input, code_.deferral.min_elements, by_machine);
  }
  frame_.Flush();
  frame_.Forget();
  out_.Emit(kLoad, kRdi, HostField(offsetof(NativeHost, heap)));
  out_.LoadNumber(kRsi, inputs.size());
  out_.LoadNumber(kRdx, at_.tag);
  CallFunction(out_, NewAggregate);
  out_.Emit(kLoad, kRcx, kRax);
  for (int item = 0; const Slot input : inputs) TakeInto(ItemOf(kRcx, item++), input);
  out_.EmitWithNumber(kStoreNumber, Frame::Tag(InRegion(at_.out)), at_.tag);
  out_.Emit(kStore, kRcx, Frame::Payload(InRegion(at_.out)));
  return true;
}

bool InstructionWriter::Write(Fallback fallback) {
  if (at_.opcode <= Opcode::kDivF64) {
    Arithmetic();
    return true;
  }
  switch (at_.opcode) {
    case Opcode::kLoop:
      ScalarWork(fallback);
      return true;
    case Opcode::kSelect:
      CompareAndSelect();
      return true;
    case Opcode::kAssert:
      out_.EmitWithNumber(kCompareNumber8, Integer(at_.a, kRax), 0);
      out_.JumpIf(kEqual, fallback());
      return true;
    case Opcode::kMove:
      return Take(at_.out, at_.a | kLastUse);
    case Opcode::kCopy:
      return Take(at_.out, at_.a & ~kLastUse);
    case Opcode::kDrop: {
      if (frame_.IsNumber(InRegion(at_.a))) return true;
      const Label done = out_.NewLabel();
      out_.EmitWithNumber(kCompareNumber8, Frame::Tag(InRegion(at_.a)),
                          static_cast<int>(Kind::kTensor));
      out_.JumpIf(kBelow, done);
      Drop(at_.a, fallback);
      out_.Bind(done);
      return true;
    }
    case Opcode::kSize:
      LoadInteger(kRsi, at_.a);
      LoadResult(TensorSize(at_.table), sizeof(int64_t), at_.a, fallback);
      return true;
    case Opcode::kRecord:
      return Record(fallback);
    case Opcode::kRecorded:
      return Recorded(fallback);
    case Opcode::kPack:
      return Pack(fallback);
    case Opcode::kStandIn:
      if ((at_.a & kInWeights) != 0) return false;
      JumpIfLarge(at_.a, code_.deferral.min_elements, fallback());
      return Take(at_.out, at_.a);
    case Opcode::kGetElement:
      return GetElement(fallback);
    case Opcode::kSetElement:
    case Opcode::kAddElement:
      return UpdateElement(fallback);
    default:
      return false;
  }
}

}  // namespace hypha::backend::vm::x86
