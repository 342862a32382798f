// Encodes the few x86-64 instructions that native loops are made of.

#ifndef HYPHA_BACKEND_VM_NATIVE_X86_ASSEMBLER_H_
#define HYPHA_BACKEND_VM_NATIVE_X86_ASSEMBLER_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <variant>
#include <vector>

namespace hypha::backend::vm::x86 {

// In an instruction on floats, the number is that of an xmm register instead.
enum Register : uint8_t {
  kRax,
  kRcx,
  kRdx,
  kRbx,
  kRsp,
  kRbp,
  kRsi,
  kRdi,
  kR8,
  kR12 = 12,
  kR13,
  kR14,
  kR15
};
inline constexpr Register kXmm0 = kRax;
inline constexpr Register kXmm1 = kRcx;
inline constexpr Register kXmm15 = kR15;

// Flipping the lowest bit negates one.
enum Condition : uint8_t {
  kBelow = 2,
  kAboveOrEqual,
  kEqual,
  kNotEqual,
  kBelowOrEqual,
  kAbove,
  kNegative,
  kNotNegative,
  kUnordered,
  kOrdered,
  kLess,
  kGreaterOrEqual,
  kLessOrEqual,
  kGreater,
};

constexpr Condition Negated(Condition condition) { return static_cast<Condition>(condition ^ 1); }

// The address `base + offset + index * scale`.
struct Memory {
  Register base;
  int32_t offset = 0;
  std::optional<Register> index;
  int scale = 1;
};

using Operand = std::variant<Register, Memory>;

// An opcode that takes a register, and then a register or memory.
struct Form {
  uint16_t opcode = 0;  // Above 0xFF, its first byte is the escape 0x0F.
  bool is_wide = true;  // Whether it works on 64 bits.
  uint8_t prefix = 0;
  // Some opcodes take no register, and hold three more bits in its place.
  uint8_t extension = 0;
};

inline constexpr Form kLoad = {0x8B};
inline constexpr Form kStore = {0x89};
inline constexpr Form kAddress = {0x8D};
inline constexpr Form kAdd = {0x03};
inline constexpr Form kOr = {0x0B};
inline constexpr Form kAnd = {0x23};
inline constexpr Form kSubtract = {0x2B};
inline constexpr Form kXor = {0x33};
inline constexpr Form kCompare = {0x3B};
inline constexpr Form kTest = {0x85};
inline constexpr Form kMultiply = {0x0FAF};
inline constexpr Form kLoadSigned32 = {0x63};
inline constexpr Form kLoadUnsigned8 = {0x0FB6, false};
inline constexpr Form kLoadUnsigned16 = {0x0FB7, false};
inline constexpr Form kLoadUnsigned32 = {0x8B, false};
inline constexpr Form kStore8 = {0x88, false};
inline constexpr Form kStore16 = {0x89, false, 0x66};
inline constexpr Form kStore32 = {0x89, false};
constexpr Form MoveIf(Condition condition) { return {static_cast<uint16_t>(0x0F40 | condition)}; }

constexpr Form LoadOfWidth(int width) {
  return width == 8   ? kLoad
         : width == 4 ? kLoadUnsigned32
         : width == 2 ? kLoadUnsigned16
                      : kLoadUnsigned8;
}
constexpr Form StoreOfWidth(int width) {
  return width == 8 ? kStore : width == 4 ? kStore32 : width == 2 ? kStore16 : kStore8;
}

// These take no register.
inline constexpr Form kNegate = {.opcode = 0xF7, .extension = 3};
inline constexpr Form kWideMultiply = {.opcode = 0xF7, .extension = 4};  // rdx:rax = rax * operand
inline constexpr Form kDivide = {.opcode = 0xF7, .extension = 7};        // rax, rdx = rdx:rax / it
inline constexpr Form kDecrement = {.opcode = 0xFF, .extension = 1};
inline constexpr Form kIncrement32 = {0xFF, false};
inline constexpr Form kAtomicIncrement32 = {0xFF, false, 0xF0};
inline constexpr Form kDecrement32 = {0xFF, false, 0, 1};
inline constexpr Form kAtomicDecrement32 = {0xFF, false, 0xF0, 1};
inline constexpr Form kCall = {.opcode = 0xFF, .is_wide = false, .extension = 2};
constexpr Form SetIf(Condition condition) {
  return {static_cast<uint16_t>(0x0F90 | condition), false};
}

// These take a number in place of a register: of 32 bits for the first two, and otherwise of 8.
inline constexpr Form kStoreNumber = {0xC7};
inline constexpr Form kCompareLongNumber = {.opcode = 0x81, .extension = 7};
inline constexpr Form kAddNumber = {.opcode = 0x83};
inline constexpr Form kAndNumber = {.opcode = 0x83, .extension = 4};
inline constexpr Form kXorNumber = {.opcode = 0x83, .extension = 6};
inline constexpr Form kCompareNumber = {.opcode = 0x83, .extension = 7};
inline constexpr Form kCompareNumber32 = {.opcode = 0x83, .is_wide = false, .extension = 7};
inline constexpr Form kCompareNumber8 = {.opcode = 0x80, .is_wide = false, .extension = 7};
inline constexpr Form kShiftRight = {.opcode = 0xC1, .extension = 5};
inline constexpr Form kShiftRightSigned = {.opcode = 0xC1, .extension = 7};

// Opcodes on one float, which OnFloats makes forms of.
enum FloatOpcode : uint8_t {
  kFloatLoad = 0x10,
  kFloatStore = 0x11,
  kFloatInterleave = 0x14,  // Only on packets: their lower halves.
  kFloatRoot = 0x51,
  kFloatAdd = 0x58,
  kFloatMultiply = 0x59,
  kFloatSubtract = 0x5C,
  kFloatMinimum = 0x5D,
  kFloatDivide = 0x5E,
  kFloatMaximum = 0x5F,
};

constexpr Form OnFloats(FloatOpcode opcode, bool is_double) {
  return {static_cast<uint16_t>(0x0F00 | opcode), false,
          static_cast<uint8_t>(is_double ? 0xF2 : 0xF3)};
}
// The same on all the floats of an xmm register. An operand in memory must be aligned, unless it is
// only loaded or stored.
constexpr Form OnPackets(FloatOpcode opcode, bool is_double) {
  return {static_cast<uint16_t>(0x0F00 | opcode), false,
          static_cast<uint8_t>(is_double ? 0x66 : 0)};
}
// It sets the flags as for unsigned integers, and NaN makes them unordered, equal and below.
constexpr Form CompareFloats(bool is_double) {
  return {0x0F2E, false, static_cast<uint8_t>(is_double ? 0x66 : 0)};
}
// It compares xmm0 with the operand, in the way that a number says.
inline constexpr Form kDoublesToMask = {0x0FC2, false, 0xF2};
// These work on whole xmm registers.
inline constexpr Form kFloatCopy = {0x0F28, false};
inline constexpr Form kLoad128 = {0x0F10, false};
inline constexpr Form kStore128 = {0x0F11, false};
inline constexpr Form kFloatAnd = {0x0F54, false};
inline constexpr Form kFloatAndNot = {0x0F55, false};  // It inverts its first operand.
inline constexpr Form kFloatOr = {0x0F56, false};
inline constexpr Form kFloatXor = {0x0F57, false};
// The register of these three is the xmm one.
inline constexpr Form kBitsToFloat = {0x0F6E, true, 0x66};
inline constexpr Form kFloatToBits = {0x0F7E, true, 0x66};
inline constexpr Form kIntegerToDouble = {0x0F2A, true, 0xF2};

class Assembler {
 public:
  enum class Label : int32_t {};

  void Emit(Form form, Register reg, const Operand& operand);
  void Emit(Form form, const Operand& operand) {
    Emit(form, static_cast<Register>(form.extension), operand);
  }
  void EmitWithNumber(Form form, const Operand& operand, int32_t number) {
    Emit(form, operand);
    const bool is_long =
        form.opcode == kStoreNumber.opcode || form.opcode == kCompareLongNumber.opcode;
    Append(number, is_long ? 4 : 1);
  }
  void LoadNumber(Register reg, uint64_t number);
  void Push(Register reg) { EmitShort(0x50, reg); }
  void Pop(Register reg) { EmitShort(0x58, reg); }
  void Return() { Append(0xC3, 1); }

  Label NewLabel();
  void Bind(Label label) { places_[static_cast<int>(label)] = std::ssize(bytes_); }
  void Jump(Label label);
  void JumpIf(Condition condition, Label label);
  // Gives the label of code that WriteDeferred will write, and that so lies out of the way.
  Label Defer(std::function<void()> write);
  void WriteDeferred();

  // Requires that every label that is jumped to has been bound.
  std::span<const uint8_t> Finish();

 private:
  void Append(uint64_t bits, int count);
  void EmitOpcode(Form form, int reg, int index, int base);
  void EmitShort(uint8_t opcode, Register reg);
  void AppendTarget(Label label);

  std::vector<uint8_t> bytes_;
  std::vector<int64_t> places_;                   // By label.
  std::vector<std::pair<int64_t, Label>> jumps_;  // Where each ends, and its target.
  std::vector<std::pair<Label, std::function<void()>>> deferred_;
};

}  // namespace hypha::backend::vm::x86

#endif  // HYPHA_BACKEND_VM_NATIVE_X86_ASSEMBLER_H_
