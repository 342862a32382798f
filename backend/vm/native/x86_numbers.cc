// Writes x86-64 code for arithmetic, comparisons and conversions.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/numeric/int128.h"
#include "backend/vm/code.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_frame.h"
#include "backend/vm/native/x86_instructions.h"
#include "ir/dtype.h"

namespace hypha::backend::vm::x86 {
namespace {

using ir::DType;

// A typed opcode is this far after the one for i64.
enum NumberKind : uint8_t { kI64, kF32, kF64 };

int KindAfter(Opcode for_i64, Opcode opcode) {
  return static_cast<int>(opcode) - static_cast<int>(for_i64);
}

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

// The number that kDoublesToMask takes. The operands of a test for "greater" are swapped.
int PredicateOf(Condition relation) {
  if (relation == kEqual || relation == kNotEqual) return relation == kEqual ? 0 : 4;
  return relation == kLess || relation == kGreater ? 1 : 2;
}

}  // namespace

void InstructionWriter::SetResultIf(Condition condition) {
  out_.Emit(SetIf(condition), kRax);
  out_.Emit(kLoadUnsigned8, kRax, kRax);
  SetResult(kRax);
}

// Extends an integer or a bool to 64 bits. It cannot extend the sign of i8 or i16.
void InstructionWriter::LoadWidened(Register to, Slot slot, DType dtype) {
  out_.Emit(dtype == DType::kI32 ? kLoadSigned32 : LoadOfWidth(ir::ByteSize(dtype)), to,
            Integer(slot, to));
}

// It uses rcx, rdx, rdi, xmm0 and xmm1.
InstructionWriter::Conditions InstructionWriter::Compare(Opcode branch, Slot x, Slot y) {
  const int position = KindAfter(Opcode::kIfLessI64, branch);
  const int relation = position / 3;
  if (position % 3 == kI64) {
    constexpr Condition kRelations[] = {kLess, kLessOrEqual, kEqual};
    const Register first = InRegister(x, Holding::kInteger, kRcx);
    out_.Emit(kCompare, first, Integer(y, kRdi));
    return {Negated(kRelations[relation])};
  }
  // The operands are swapped, since NaN is never above anything.
  constexpr Condition kSwapped[] = {kAbove, kAboveOrEqual, kEqual};
  const Register second = InRegister(y, Holding::kFloat, kXmm0);
  out_.Emit(CompareFloats(position % 3 == kF64), second, Float(x, kXmm1));
  if (kSwapped[relation] == kEqual) return {kNotEqual, kUnordered};
  return {Negated(kSwapped[relation])};
}

Register InstructionWriter::InRegister(Slot slot, Holding holding, Register spare) {
  if (frame_.Holds(InRegion(slot), holding))
    return std::get<Register>(frame_.Read(InRegion(slot), holding, spare));
  frame_.Load(InRegion(slot), holding, spare);
  return spare;
}

std::optional<int32_t> InstructionWriter::SmallConstant(Slot slot) const {
  if (IsRegister(slot)) return std::nullopt;
  const int64_t number = code_.constants[IndexOf(slot)].AsWrappedInt();
  if (number <= INT32_MIN || number > INT32_MAX) return std::nullopt;
  return static_cast<int32_t>(number);
}

void InstructionWriter::JumpUnlessTaken(Label target) {
  if (at_.opcode == Opcode::kIf) {
    out_.EmitWithNumber(kCompareNumber8, Integer(at_.a, kRax), 0);
    return out_.JumpIf(kEqual, target);
  }
  for (const Condition fails : Compare(at_.opcode, at_.a, at_.b)) out_.JumpIf(fails, target);
}

void InstructionWriter::CompareAndSelect() {
  const Site& site = code_.sites[at_.table];
  const auto input = [&](int i) { return code_.InputsOf(site)[i] & ~kLastUse; };
  const Slot x = input(0);
  const Slot y = input(1);
  const int position = KindAfter(Opcode::kIfLessI64, site.comparison);
  const bool is_less =
      site.comparison == Opcode::kIfLessF32 || site.comparison == Opcode::kIfLessF64;
  if (is_less && ((input(2) == x && input(3) == y) || (input(2) == y && input(3) == x))) {
    // Each of these gives its second operand unless the first is strictly beyond it.
    const Register result = StartFrom(input(2), Holding::kFloat);
    out_.Emit(OnFloats(input(2) == x ? kFloatMinimum : kFloatMaximum, position == kF64), result,
              Float(input(3), kXmm1));
    return SetResult(result, Holding::kFloat);
  }
  if (position % 3 == kF64 && ir::IsFloat(result_dtype())) {
    constexpr Condition kRelations[] = {kLess, kLessOrEqual, kEqual};
    LoadFloat(kXmm0, x);
    out_.EmitWithNumber(kDoublesToMask, Float(y, kXmm1), PredicateOf(kRelations[position / 3]));
    return Blend(input(2), input(3));
  }
  const Register result = StartFrom(input(2), Holding::kInteger);
  const Operand otherwise = Integer(input(3), kRsi);
  for (const Condition fails : Compare(site.comparison, x, y))
    out_.Emit(MoveIf(fails), result, otherwise);
  SetResult(result);
}

// Chooses by the mask in xmm0.
void InstructionWriter::Blend(Slot if_true, Slot if_false) {
  LoadFloat(kXmm1, if_true);
  out_.Emit(kFloatAnd, kXmm1, kXmm0);
  LoadFloat(kXmm15, if_false);
  out_.Emit(kFloatAndNot, kXmm0, kXmm15);
  out_.Emit(kFloatOr, kXmm0, kXmm1);
  SetResult(kXmm0, Holding::kFloat);
}

// An address calculation adds a constant, or multiplies by some small ones, into any register.
bool InstructionWriter::ComputeByAddress(Opcode opcode, Slot x, Slot constant) {
  const std::optional<int32_t> number = SmallConstant(constant);
  const std::optional<int32_t> addend = opcode == Opcode::kMulAddI64 ? SmallConstant(at_.c) : 0;
  const bool multiplies = opcode == Opcode::kMulI64 || opcode == Opcode::kMulAddI64;
  if (!number || !addend ||
      (multiplies && number != 2 && number != 3 && number != 5 && number != 9)) {
    return false;
  }
  const Register from = InRegister(x, Holding::kInteger, kRax);
  const Register result =
      from != kRax && IsDoneWith(x) ? from : frame_.FreeOr(Holding::kInteger, kRax);
  out_.Emit(kAddress, result,
            multiplies ? Memory{from, *addend, from, *number - 1}
                       : Memory{from, opcode == Opcode::kSubI64 ? -*number : *number});
  SetResult(result);
  return true;
}

void InstructionWriter::Arithmetic() {
  constexpr std::pair<Form, FloatOpcode> kOperations[] = {{kAdd, kFloatAdd},
                                                          {kSubtract, kFloatSubtract},
                                                          {kMultiply, kFloatMultiply},
                                                          {kMultiply, kFloatMultiply},
                                                          {{}, kFloatDivide}};
  // Only floats are divided.
  const int position =
      KindAfter(Opcode::kAddI64, at_.opcode) + (at_.opcode >= Opcode::kDivF32 ? 1 : 0);
  const auto [on_integers, on_floats] = kOperations[position / 3];
  const bool also_adds = at_.opcode >= Opcode::kMulAddI64 && at_.opcode <= Opcode::kMulAddF64;
  const bool commutes = on_floats == kFloatAdd || on_floats == kFloatMultiply;
  const bool is_integer = position % 3 == kI64;
  if (is_integer && (ComputeByAddress(at_.opcode, at_.a, at_.b) ||
                     (commutes && ComputeByAddress(at_.opcode, at_.b, at_.a)))) {
    return;
  }
  const Holding holding = is_integer ? Holding::kInteger : Holding::kFloat;
  const auto may_overwrite = [&](Slot slot) {
    return IsDoneWith(slot) && frame_.Holds(InRegion(slot), holding) &&
           !(also_adds && slot == at_.c);
  };
  const bool is_swapped = commutes && !may_overwrite(at_.a) && may_overwrite(at_.b);
  const Slot first = is_swapped ? at_.b : at_.a;
  const Register result = frame_.Claim(InRegion(first), holding, may_overwrite(first));
  const auto apply = [&](Form on_integer, FloatOpcode on_float, Slot operand) {
    out_.Emit(is_integer ? on_integer : OnFloats(on_float, position % 3 == kF64), result,
              is_integer ? Integer(operand, kRcx) : Float(operand, kXmm1));
  };
  apply(on_integers, on_floats, is_swapped ? at_.a : at_.b);
  if (also_adds) apply(kAdd, kFloatAdd, at_.c);
  SetResult(result, holding);
}

bool InstructionWriter::Conversion(DType from, DType to) {
  if (from == to) {
    const Holding holding = frame_.Holds(InRegion(at_.a), Holding::kMask) ? Holding::kMask
                            : ir::IsFloat(from)                           ? Holding::kFloat
                                                                          : Holding::kInteger;
    frame_.Load(InRegion(at_.a), holding, kRax);
    SetResult(kRax, holding);
    return true;
  }
  const bool is_loadable = from == DType::kI64 || from == DType::kI32 || from == DType::kBool ||
                           (ir::KindOf(from) == ir::DTypeKind::kUnsigned && from != DType::kU64);
  if (!is_loadable || (ir::IsFloat(to) && to != DType::kF64)) return false;
  LoadWidened(kRax, at_.a, from);
  if (to == DType::kBool) {
    out_.Emit(kTest, kRax, kRax);
    SetResultIf(kNotEqual);
  } else if (to == DType::kF64) {
    out_.Emit(kFloatXor, kXmm0, kXmm0);
    out_.Emit(kIntegerToDouble, kXmm0, kRax);
    SetResult(kXmm0, Holding::kFloat);
  } else {
    out_.Emit(LoadOfWidth(ir::ByteSize(to)), kRax, kRax);
    SetResult(kRax);
  }
  return true;
}

// A negative dividend is divided as its complement, which rounds the quotient down.
void InstructionWriter::FloorDivision(bool wants_remainder, Fallback fallback) {
  const int64_t divisor = IsRegister(at_.b) ? 0 : code_.constants[IndexOf(at_.b)].AsWrappedInt();
  const int bits = std::bit_width(static_cast<uint64_t>(divisor) - 1);
  if (divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor))) {
    const Register result = StartFrom(at_.a, Holding::kInteger);
    if (!wants_remainder) {
      out_.EmitWithNumber(kShiftRightSigned, result, bits);
    } else if (divisor - 1 <= INT8_MAX) {
      out_.EmitWithNumber(kAndNumber, result, static_cast<int32_t>(divisor - 1));
    } else {
      out_.LoadNumber(kRcx, divisor - 1);
      out_.Emit(kAnd, result, kRcx);
    }
    return SetResult(result);
  }
  LoadInteger(kRax, at_.a);
  if (divisor <= 0) {
    out_.EmitWithNumber(kCompareNumber, Integer(at_.b, kRsi), 0);
    out_.JumpIf(kLessOrEqual, fallback());
  }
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
    out_.Emit(kDivide, Integer(at_.b, kRsi));
    out_.Emit(kXor, kRcx, kRax);
  }
  if (!wants_remainder) return SetResult(kRcx);
  out_.Emit(kMultiply, kRcx, Integer(at_.b, kRsi));
  LoadInteger(kRax, at_.a);
  out_.Emit(kSubtract, kRax, kRcx);
  SetResult(kRax);
}

bool InstructionWriter::OnIntegers(const ScalarLoop& loop, Fallback fallback) {
  const std::string_view name = loop.primitive;
  if ((name == "FloorDiv" || name == "Mod") && loop.dtype == DType::kI64) {
    FloorDivision(name == "Mod", fallback);
    return true;
  }
  const std::optional<Condition> comparison = Lookup(kComparisons, name);
  const std::optional<Form> operation = Lookup(kIntegerOperations, name);
  const bool is_extreme = name == "Maximum" || name == "Minimum";
  const bool is_binary = comparison || operation || is_extreme;
  if (!is_binary && name != "Neg" && name != "Abs" && name != "LogicalNot") return false;
  LoadWidened(kRax, at_.a, loop.dtype);
  if (is_binary) LoadWidened(kRcx, at_.b, loop.dtype);
  if (comparison || is_extreme) out_.Emit(kCompare, kRax, kRcx);
  if (comparison) {
    SetResultIf(*comparison);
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
  SetResult(kRax);
  return true;
}

bool InstructionWriter::OnDoubles(const ScalarLoop& loop) {
  constexpr uint64_t kSignBit = uint64_t{1} << 63;
  const std::string_view name = loop.primitive;
  if (name == "Neg" || name == "Abs") {
    const Register result = StartFrom(at_.a, Holding::kFloat);
    out_.LoadNumber(kRax, name == "Neg" ? kSignBit : ~kSignBit);
    out_.Emit(kBitsToFloat, kXmm1, kRax);
    out_.Emit(name == "Neg" ? kFloatXor : kFloatAnd, result, kXmm1);
    SetResult(result, Holding::kFloat);
  } else if (name == "Square" || name == "Sqrt") {
    const Register result = StartFrom(at_.a, Holding::kFloat);
    out_.Emit(OnFloats(name == "Sqrt" ? kFloatRoot : kFloatMultiply, true), result, result);
    SetResult(result, Holding::kFloat);
  } else if (name == "IsInf" || name == "IsFinite") {
    constexpr uint64_t kInfinityDoubled = uint64_t{0x7FF} << 53;
    LoadInteger(kRax, at_.a);
    out_.Emit(kAdd, kRax, kRax);  // This drops the sign.
    out_.LoadNumber(kRcx, kInfinityDoubled);
    out_.Emit(kCompare, kRax, kRcx);
    SetResultIf(name == "IsInf" ? kEqual : kBelow);
  } else if (const std::optional<Condition> relation = Lookup(kComparisons, name)) {
    const bool is_swapped = relation == kGreater || relation == kGreaterOrEqual;
    LoadFloat(kXmm0, is_swapped ? at_.b : at_.a);
    out_.EmitWithNumber(kDoublesToMask, Float(is_swapped ? at_.a : at_.b, kXmm1),
                        PredicateOf(*relation));
    SetResult(kXmm0, Holding::kMask);
  } else {
    return false;
  }
  return true;
}

void InstructionWriter::Select() {
  if (!ir::IsFloat(result_dtype())) {
    LoadInteger(kRax, at_.b);
    const Operand otherwise = Integer(at_.c, kRsi);
    out_.EmitWithNumber(kCompareNumber8, Integer(at_.a, kRcx), 0);
    out_.Emit(MoveIf(kEqual), kRax, otherwise);
    return SetResult(kRax);
  }
  frame_.Load(InRegion(at_.a), Holding::kMask, kXmm0);
  Blend(at_.b, at_.c);
}

// The result goes to the spare word on the stack, since `out` may be the register of an operand.
void InstructionWriter::CallLoop(const ScalarLoop& loop, Fallback fallback) {
  frame_.Flush();
  frame_.ForgetRegisters();
  out_.EmitWithNumber(kStoreNumber, Memory{kRsp}, 0);
  out_.Emit(kLoad, kRdi, kRsp);
  out_.LoadNumber(kRsi, 1);
  out_.Emit(kAddress, kRdx, Frame::Payload(InRegion(at_.a)));
  out_.Emit(kAddress, kRcx, Frame::Payload(InRegion(at_.b)));
  out_.Emit(kAddress, kR8, Frame::Payload(InRegion(at_.c)));
  CallFunction(out_, loop.loop);
  out_.EmitWithNumber(kCompareNumber8, kRax, 0);
  out_.JumpIf(kEqual, fallback());
  out_.Emit(LoadOfWidth(ir::ByteSize(result_dtype())), kRax, Memory{kRsp});
  SetResult(kRax);
}

void InstructionWriter::ScalarWork(Fallback fallback) {
  const ScalarLoop& loop = code_.loops[at_.table];
  if (loop.primitive == "Select") return Select();
  bool is_written = false;
  if (loop.primitive == "Cast") {
    is_written = Conversion(loop.dtype, result_dtype());
  } else if (loop.dtype == DType::kF64) {
    is_written = OnDoubles(loop);
  } else if (loop.dtype == DType::kI64 || loop.dtype == DType::kI32 || loop.dtype == DType::kBool) {
    is_written = OnIntegers(loop, fallback);
  }
  if (!is_written) CallLoop(loop, fallback);
}

}  // namespace hypha::backend::vm::x86
