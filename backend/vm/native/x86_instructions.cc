#include "backend/vm/native/x86_instructions.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/numeric/int128.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/registers.h"
#include "ir/dtype.h"

namespace hypha::backend::vm::x86 {
namespace {

using ir::DType;

// A typed opcode is this far after the one for i64.
enum NumberKind : uint8_t { kI64, kF32, kF64 };

int KindAfter(Opcode for_i64, Opcode opcode) {
  return static_cast<int>(opcode) - static_cast<int>(for_i64);
}

// A field of the tensor whose address is in rsi.
template <typename Field>
Memory TensorField(Field field) {
  const TensorObject tensor;
  const auto* first = reinterpret_cast<const std::byte*>(&tensor);
  return {kRsi, static_cast<int32_t>(reinterpret_cast<const std::byte*>(&(tensor.*field)) - first)};
}

Memory TensorSize(size_t axis) {
  return {kRsi, static_cast<int32_t>(sizeof(TensorObject) + axis * sizeof(int64_t))};
}

Form LoadOfWidth(int width) {
  return width == 8   ? kLoad
         : width == 4 ? kLoadUnsigned32
         : width == 2 ? kLoadUnsigned16
                      : kLoadUnsigned8;
}

Form StoreOfWidth(int width) {
  return width == 8 ? kStore : width == 4 ? kStore32 : width == 2 ? kStore16 : kStore8;
}

DType DTypeOfTag(uint16_t tag) { return static_cast<DType>(tag >> 8); }

template <typename T, size_t kCount>
std::optional<T> Lookup(const std::pair<std::string_view, T> (&table)[kCount],
                        std::string_view name) {
  for (const auto& [known, entry] : table) {
    if (known == name) return entry;
  }
  return std::nullopt;
}

constexpr std::pair<std::string_view, Condition> kComparisons[] = {
    {"Less", kLess},       {"LessEqual", kLessOrEqual},
    {"Greater", kGreater}, {"GreaterEqual", kGreaterOrEqual},
    {"Equal", kEqual},     {"NotEqual", kNotEqual}};

constexpr std::pair<std::string_view, Form> kIntegerOperations[] = {
    {"Add", kAdd},      {"Sub", kSubtract},   {"Mul", kMultiply},   {"BitwiseAnd", kAnd},
    {"BitwiseOr", kOr}, {"BitwiseXor", kXor}, {"LogicalAnd", kAnd}, {"LogicalOr", kOr}};

}  // namespace

Memory InstructionWriter::Tag(Slot slot) const {
  const Slot offset = slot & -kSlotBytes;
  return IsRegister(slot) ? Memory{kFrame, frame_offset_ + offset} : Memory{kConstants, offset};
}

Memory InstructionWriter::Payload(Slot slot) const {
  Memory place = Tag(slot);
  place.offset += Registers::kPayloadOffset;
  return place;
}

void InstructionWriter::SetTag(Slot slot, uint16_t tag) {
  out_.EmitWithNumber(kStoreNumber, Tag(slot), tag);
}

void InstructionWriter::SetResult(const Instruction& at, Register number) {
  out_.Emit(kStore, number, Payload(at.out));
  SetTag(at.out, at.tag);
}

void InstructionWriter::SetResultIf(const Instruction& at, Condition condition) {
  out_.Emit(SetIf(condition), kRax);
  out_.Emit(kLoadUnsigned8, kRax, kRax);
  SetResult(at, kRax);
}

// The dtype is i32, or one of 64 bits or with no sign.
void InstructionWriter::LoadInteger(Register to, Slot slot, DType dtype) {
  out_.Emit(dtype == DType::kI32 ? kLoadSigned32 : LoadOfWidth(ir::ByteSize(dtype)), to,
            Payload(slot));
}

void InstructionWriter::JumpUnless(const Instruction& branch, Label target) {
  if (branch.opcode == Opcode::kIf) {
    out_.EmitWithNumber(kCompareNumber8, Payload(branch.a), 0);
    return out_.JumpIf(kEqual, target);
  }
  const int position = KindAfter(Opcode::kIfLessI64, branch.opcode);
  const int relation = position / 3;
  if (position % 3 == kI64) {
    constexpr Condition kRelations[] = {kLess, kLessOrEqual, kEqual};
    out_.Emit(kLoad, kRax, Payload(branch.a));
    out_.Emit(kCompare, kRax, Payload(branch.b));
    return out_.JumpIf(Negated(kRelations[relation]), target);
  }
  // The operands are swapped, since NaN is never above anything.
  constexpr Condition kSwapped[] = {kAbove, kAboveOrEqual, kEqual};
  const bool is_double = position % 3 == kF64;
  out_.Emit(OnFloats(kFloatLoad, is_double), kXmm0, Payload(branch.b));
  out_.Emit(CompareFloats(is_double), kXmm0, Payload(branch.a));
  out_.JumpIf(Negated(kSwapped[relation]), target);
  if (kSwapped[relation] == kEqual) out_.JumpIf(kUnordered, target);
}

bool InstructionWriter::Take(Slot to, Slot from) {
  if ((from & kInWeights) != 0) return false;
  const bool moves = (from & kLastUse) != 0;
  if (moves && from - kLastUse == to) return true;
  out_.Emit(kLoad, kRax, Tag(from));
  out_.Emit(kLoad, kRsi, Payload(from));
  if (moves) {
    SetTag(from, 0);
  } else if (IsRegister(from) || code_.constants[IndexOf(from)].is_shared()) {
    const Label held_in_place = out_.NewLabel();
    out_.EmitWithNumber(kCompareNumber8, kRax, static_cast<int>(Kind::kTensor));
    out_.JumpIf(kBelow, held_in_place);
    out_.Emit(kAtomicIncrement32, TensorField(&Object::shares));
    out_.Bind(held_in_place);
  }
  out_.Emit(kStore, kRax, Tag(to));
  out_.Emit(kStore, kRsi, Payload(to));
  return true;
}

void InstructionWriter::Arithmetic(const Instruction& at, Form on_integers, FloatOpcode on_floats,
                                   int kind) {
  const bool also_adds = at.opcode >= Opcode::kMulAddI64 && at.opcode <= Opcode::kMulAddF64;
  if (kind == kI64) {
    out_.Emit(kLoad, kRax, Payload(at.a));
    out_.Emit(on_integers, kRax, Payload(at.b));
    if (also_adds) out_.Emit(kAdd, kRax, Payload(at.c));
    return SetResult(at, kRax);
  }
  const bool is_double = kind == kF64;
  out_.Emit(OnFloats(kFloatLoad, is_double), kXmm0, Payload(at.a));
  out_.Emit(OnFloats(on_floats, is_double), kXmm0, Payload(at.b));
  if (also_adds) out_.Emit(OnFloats(kFloatAdd, is_double), kXmm0, Payload(at.c));
  // The load has cleared what lies above a float, so all eight bytes can be stored.
  out_.Emit(OnFloats(kFloatStore, /*is_double=*/true), kXmm0, Payload(at.out));
  SetTag(at.out, at.tag);
}

bool InstructionWriter::Conversion(const Instruction& at, DType from, DType to) {
  const bool is_loadable = from == DType::kI64 || from == DType::kI32 || from == DType::kBool ||
                           (ir::KindOf(from) == ir::DTypeKind::kUnsigned && from != DType::kU64);
  if (from == to) {
    out_.Emit(kLoad, kRax, Payload(at.a));
    SetResult(at, kRax);
    return true;
  }
  if (!is_loadable || (ir::IsFloat(to) && to != DType::kF64)) return false;
  LoadInteger(kRax, at.a, from);
  if (to == DType::kBool) {
    out_.Emit(kTest, kRax, kRax);
    SetResultIf(at, kNotEqual);
  } else if (to == DType::kF64) {
    out_.Emit(kFloatXor, kXmm0, kXmm0);
    out_.Emit(kIntegerToDouble, kXmm0, kRax);
    out_.Emit(OnFloats(kFloatStore, true), kXmm0, Payload(at.out));
    SetTag(at.out, at.tag);
  } else {
    out_.Emit(LoadOfWidth(ir::ByteSize(to)), kRax, kRax);
    SetResult(at, kRax);
  }
  return true;
}

// A negative dividend is divided as its complement, which rounds the quotient down.
void InstructionWriter::FloorDivision(const Instruction& at, bool wants_remainder,
                                      Fallback fallback) {
  const int64_t divisor = IsRegister(at.b) ? 0 : code_.constants[IndexOf(at.b)].AsInt();
  const int bits = std::bit_width(static_cast<uint64_t>(divisor) - 1);
  if (divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor))) {
    out_.Emit(kLoad, kRax, Payload(at.a));
    if (wants_remainder) {
      out_.LoadNumber(kRcx, divisor - 1);
      out_.Emit(kAnd, kRax, kRcx);
    } else {
      out_.EmitWithNumber(kShiftRightSigned, kRax, bits);
    }
    return SetResult(at, kRax);
  }
  if (divisor <= 0) {
    out_.EmitWithNumber(kCompareNumber, Payload(at.b), 0);
    out_.JumpIf(kLessOrEqual, fallback());
  }
  out_.Emit(kLoad, kRax, Payload(at.a));
  out_.Emit(kLoad, kRcx, kRax);
  out_.EmitWithNumber(kShiftRightSigned, kRcx, 63);
  out_.Emit(kXor, kRax, kRcx);
  if (divisor > 0) {
    // Granlund and Montgomery's reciprocal, which is exact for dividends of 63 bits.
    const absl::uint128 reciprocal = (absl::uint128{1} << (63 + bits)) / divisor + 1;
    out_.LoadNumber(kRdx, absl::Uint128Low64(reciprocal));
    out_.Emit(kWideMultiply, kRdx);
    out_.EmitWithNumber(kShiftRight, kRdx, bits - 1);
    out_.Emit(kXor, kRcx, kRdx);
  } else {
    out_.Emit(kXor, kRdx, kRdx);
    out_.Emit(kDivide, Payload(at.b));
    out_.Emit(kXor, kRcx, kRax);
  }
  if (!wants_remainder) return SetResult(at, kRcx);
  out_.Emit(kMultiply, kRcx, Payload(at.b));
  out_.Emit(kLoad, kRax, Payload(at.a));
  out_.Emit(kSubtract, kRax, kRcx);
  SetResult(at, kRax);
}

bool InstructionWriter::OnIntegers(const Instruction& at, const ScalarLoop& loop,
                                   Fallback fallback) {
  const std::string_view name = loop.primitive;
  if ((name == "FloorDiv" || name == "Mod") && loop.dtype == DType::kI64) {
    FloorDivision(at, name == "Mod", fallback);
    return true;
  }
  const std::optional<Condition> comparison = Lookup(kComparisons, name);
  const std::optional<Form> operation = Lookup(kIntegerOperations, name);
  const bool is_extreme = name == "Maximum" || name == "Minimum";
  const bool is_binary = comparison || operation || is_extreme;
  if (!is_binary && name != "Neg" && name != "Abs" && name != "LogicalNot") return false;
  LoadInteger(kRax, at.a, loop.dtype);
  if (is_binary) LoadInteger(kRcx, at.b, loop.dtype);
  if (comparison || is_extreme) out_.Emit(kCompare, kRax, kRcx);
  if (comparison) {
    SetResultIf(at, *comparison);
    return true;
  }
  if (operation) {
    out_.Emit(*operation, kRax, kRcx);
  } else if (is_extreme) {
    out_.Emit(MoveIf(name == "Maximum" ? kLess : kGreater), kRax, kRcx);
  } else if (name == "LogicalNot") {
    out_.EmitWithNumber(kXorNumber, kRax, 1);
  } else {
    out_.Emit(kLoad, kRcx, kRax);
    out_.Emit(kNegate, kRax);
    if (name == "Abs") out_.Emit(MoveIf(kNegative), kRax, kRcx);
  }
  if (loop.dtype == DType::kI32) out_.Emit(kLoadUnsigned32, kRax, kRax);
  SetResult(at, kRax);
  return true;
}

bool InstructionWriter::OnDoubles(const Instruction& at, const ScalarLoop& loop) {
  constexpr uint64_t kSignBit = uint64_t{1} << 63;
  const std::string_view name = loop.primitive;
  if (name == "Neg" || name == "Abs") {
    out_.LoadNumber(kRax, name == "Neg" ? kSignBit : ~kSignBit);
    out_.Emit(name == "Neg" ? kXor : kAnd, kRax, Payload(at.a));
    SetResult(at, kRax);
  } else if (name == "Square" || name == "Sqrt") {
    out_.Emit(OnFloats(kFloatLoad, true), kXmm0, Payload(at.a));
    out_.Emit(OnFloats(name == "Sqrt" ? kFloatRoot : kFloatMultiply, true), kXmm0, kXmm0);
    out_.Emit(OnFloats(kFloatStore, true), kXmm0, Payload(at.out));
    SetTag(at.out, at.tag);
  } else if (name == "IsInf" || name == "IsFinite") {
    constexpr uint64_t kInfinityDoubled = uint64_t{0x7FF} << 53;
    out_.Emit(kLoad, kRax, Payload(at.a));
    out_.Emit(kAdd, kRax, kRax);  // This drops the sign.
    out_.LoadNumber(kRcx, kInfinityDoubled);
    out_.Emit(kCompare, kRax, kRcx);
    SetResultIf(at, name == "IsInf" ? kEqual : kBelow);
  } else if (const std::optional<Condition> relation = Lookup(kComparisons, name)) {
    const bool is_swapped = relation == kLess || relation == kLessOrEqual;
    out_.Emit(OnFloats(kFloatLoad, true), kXmm0, Payload(is_swapped ? at.b : at.a));
    out_.Emit(CompareFloats(true), kXmm0, Payload(is_swapped ? at.a : at.b));
    if (relation != kEqual && relation != kNotEqual) {
      SetResultIf(at, relation == kLess || relation == kGreater ? kAbove : kAboveOrEqual);
      return true;
    }
    out_.Emit(SetIf(*relation), kRax);
    out_.Emit(SetIf(relation == kEqual ? kOrdered : kUnordered), kRcx);
    out_.Emit(relation == kEqual ? kAnd : kOr, kRax, kRcx);
    out_.Emit(kLoadUnsigned8, kRax, kRax);
    SetResult(at, kRax);
  } else {
    return false;
  }
  return true;
}

// The result goes to the spare word on the stack, since `out` may be the register of an operand.
void InstructionWriter::CallLoop(const Instruction& at, const ScalarLoop& loop, Fallback fallback) {
  out_.EmitWithNumber(kStoreNumber, Memory{kRsp}, 0);
  out_.Emit(kLoad, kRdi, kRsp);
  out_.LoadNumber(kRsi, 1);
  out_.Emit(kAddress, kRdx, Payload(at.a));
  out_.Emit(kAddress, kRcx, Payload(at.b));
  out_.Emit(kAddress, kR8, Payload(at.c));
  out_.LoadNumber(kRax, reinterpret_cast<uintptr_t>(loop.loop));
  out_.Emit(kCall, kRax);
  out_.EmitWithNumber(kCompareNumber8, kRax, 0);
  out_.JumpIf(kEqual, fallback());
  out_.Emit(LoadOfWidth(ir::ByteSize(DTypeOfTag(at.tag))), kRax, Memory{kRsp});
  SetResult(at, kRax);
}

bool InstructionWriter::ScalarWork(const Instruction& at, Fallback fallback) {
  const ScalarLoop& loop = code_.loops[at.table];
  bool is_written = false;
  if (loop.primitive == "Select") {
    out_.Emit(kLoad, kRax, Payload(at.b));
    out_.EmitWithNumber(kCompareNumber8, Payload(at.a), 0);
    out_.Emit(MoveIf(kEqual), kRax, Payload(at.c));
    SetResult(at, kRax);
    is_written = true;
  } else if (loop.primitive == "Cast") {
    is_written = Conversion(at, loop.dtype, DTypeOfTag(at.tag));
  } else if (loop.dtype == DType::kF64) {
    is_written = OnDoubles(at, loop);
  } else if (loop.dtype == DType::kI64 || loop.dtype == DType::kI32 || loop.dtype == DType::kBool) {
    is_written = OnIntegers(at, loop, fallback);
  }
  if (!is_written) CallLoop(at, loop, fallback);
  return true;
}

// Leaves the address of the tensor in rsi. What it gives does not use rcx.
Memory InstructionWriter::FindElement(Slot tensor, std::span<const Slot> indices, int width,
                                      Label fallback) {
  out_.Emit(kLoad, kRsi, Payload(tensor));
  out_.Emit(kLoad, kRdi, TensorField(&TensorObject::data));
  out_.Emit(kTest, kRdi, kRdi);
  out_.JumpIf(kEqual, fallback);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Register place = axis == 0 ? kRax : kRcx;
    const Label in_range = out_.NewLabel();
    out_.Emit(kLoad, place, Payload(indices[axis]));
    out_.Emit(kCompare, place, TensorSize(axis));
    out_.JumpIf(kBelow, in_range);
    // The sum carries just when the index is negative and no further back than the size.
    out_.Emit(kAdd, place, TensorSize(axis));
    out_.JumpIf(kAboveOrEqual, fallback);
    out_.Bind(in_range);
    if (axis == 0) continue;
    out_.Emit(kMultiply, kRax, TensorSize(axis));
    out_.Emit(kAdd, kRax, kRcx);
  }
  return {.base = kRdi, .index = kRax, .scale = width};
}

bool InstructionWriter::GetElement(const Instruction& at, Fallback fallback) {
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at.table]);
  if ((inputs[0] & kLastUse) != 0) return false;
  const int width = ir::ByteSize(DTypeOfTag(at.tag));
  const Memory element = FindElement(inputs[0], inputs.subspan(1), width, fallback());
  out_.Emit(LoadOfWidth(width), kRax, element);
  SetResult(at, kRax);
  return true;
}

bool InstructionWriter::SetElement(const Instruction& at, Fallback fallback) {
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at.table]);
  if ((inputs[0] & kLastUse) == 0) return false;
  const int width = ir::ByteSize(DTypeOfTag(at.tag));
  const Label otherwise = fallback();
  const Memory element = FindElement(inputs[0], inputs.subspan(2), width, otherwise);
  // These are the tests of Value::is_unique, which for a view are left to the machine.
  out_.EmitWithNumber(kCompareNumber32, TensorField(&Object::shares), 1);
  out_.JumpIf(kNotEqual, otherwise);
  out_.EmitWithNumber(kCompareNumber8, TensorField(&TensorObject::is_borrowed), 0);
  out_.JumpIf(kNotEqual, otherwise);
  out_.EmitWithNumber(kCompareNumber, TensorField(&TensorObject::viewed), 0);
  out_.JumpIf(kNotEqual, otherwise);
  out_.Emit(kLoad, kRcx, Payload(inputs[1]));
  out_.Emit(StoreOfWidth(width), kRcx, element);
  return Take(at.out, inputs[0]);
}

bool InstructionWriter::Write(const Instruction& at, Fallback fallback) {
  if (at.opcode <= Opcode::kDivF64) {
    constexpr std::pair<Form, FloatOpcode> kOperations[] = {{kAdd, kFloatAdd},
                                                            {kSubtract, kFloatSubtract},
                                                            {kMultiply, kFloatMultiply},
                                                            {kMultiply, kFloatMultiply},
                                                            {{}, kFloatDivide}};
    // Only floats are divided.
    const int position =
        KindAfter(Opcode::kAddI64, at.opcode) + (at.opcode >= Opcode::kDivF32 ? 1 : 0);
    Arithmetic(at, kOperations[position / 3].first, kOperations[position / 3].second, position % 3);
    return true;
  }
  switch (at.opcode) {
    case Opcode::kLoop:
      return ScalarWork(at, fallback);
    case Opcode::kAssert:
      out_.EmitWithNumber(kCompareNumber8, Payload(at.a), 0);
      out_.JumpIf(kEqual, fallback());
      return true;
    case Opcode::kMove:
      return Take(at.out, at.a | kLastUse);
    case Opcode::kCopy:
      return Take(at.out, at.a & ~kLastUse);
    case Opcode::kDrop:
      out_.EmitWithNumber(kCompareNumber8, Tag(at.a), static_cast<int>(Kind::kTensor));
      out_.JumpIf(kAboveOrEqual, fallback());
      return true;
    case Opcode::kSize:
      if ((at.a & kLastUse) != 0) return false;
      out_.Emit(kLoad, kRsi, Payload(at.a));
      out_.Emit(kLoad, kRax, TensorSize(at.table));
      SetResult(at, kRax);
      return true;
    case Opcode::kGetElement:
      return GetElement(at, fallback);
    case Opcode::kSetElement:
      return SetElement(at, fallback);
    default:
      return false;
  }
}

}  // namespace hypha::backend::vm::x86
