#include "backend/vm/native/x86_assembler.h"

#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <span>
#include <utility>
#include <variant>

namespace hypha::backend::vm::x86 {
namespace {

// The prefix that holds the fourth bit of each register's number, and the bit for 64-bit operands.
constexpr int kRex = 0x40;
constexpr int kRexWide = 8;

// Two fields of three bits under one of two, as in the ModRM and SIB bytes.
int Fields(int top, int middle, int bottom) { return top << 6 | (middle & 7) << 3 | (bottom & 7); }

}  // namespace

void Assembler::Append(uint64_t bits, int count) {
  for (int i = 0; i < count; ++i) bytes_.push_back(static_cast<uint8_t>(bits >> (8 * i)));
}

void Assembler::EmitOpcode(Form form, int reg, int index, int base) {
  if (form.prefix != 0) Append(form.prefix, 1);
  const int rex = (form.is_wide ? kRexWide : 0) | reg >> 3 << 2 | index >> 3 << 1 | base >> 3;
  if (rex != 0) Append(kRex | rex, 1);
  if (form.opcode > 0xFF) Append(form.opcode >> 8, 1);
  Append(form.opcode, 1);
}

void Assembler::Emit(Form form, Register reg, const Operand& either) {
  if (const Register* other = std::get_if<Register>(&either)) {
    EmitOpcode(form, reg, 0, *other);
    return Append(Fields(3, reg, *other), 1);
  }
  const auto& operand = std::get<Memory>(either);
  // The number of rsp stands for "a SIB byte follows" as a base, and for "none" as an index.
  const Register index = operand.index.value_or(kRsp);
  const bool has_sib = operand.index.has_value() || (operand.base & 7) == kRsp;
  const bool is_near = operand.offset == static_cast<int8_t>(operand.offset);
  EmitOpcode(form, reg, index, operand.base);
  Append(Fields(is_near ? 1 : 2, reg, has_sib ? kRsp : operand.base), 1);
  if (has_sib) Append(Fields(std::countr_zero<unsigned>(operand.scale), index, operand.base), 1);
  Append(operand.offset, is_near ? 1 : 4);
}

void Assembler::EmitShort(uint8_t opcode, Register reg) {
  EmitOpcode({static_cast<uint16_t>(opcode | (reg & 7)), false}, 0, 0, reg);
}

void Assembler::LoadNumber(Register reg, uint64_t number) {
  const bool is_wide = number > UINT32_MAX;
  EmitOpcode({static_cast<uint16_t>(0xB8 | (reg & 7)), is_wide}, 0, 0, reg);
  Append(number, is_wide ? 8 : 4);
}

Assembler::Label Assembler::NewLabel() {
  places_.push_back(0);
  return static_cast<Label>(places_.size() - 1);
}

void Assembler::AppendTarget(Label label) {
  Append(0, 4);
  jumps_.emplace_back(std::ssize(bytes_), label);
}

void Assembler::Jump(Label label) {
  Append(0xE9, 1);
  AppendTarget(label);
}

void Assembler::JumpIf(Condition condition, Label label) {
  EmitOpcode({static_cast<uint16_t>(0x0F80 | condition), false}, 0, 0, 0);
  AppendTarget(label);
}

Assembler::Label Assembler::Defer(std::function<void()> write) {
  return deferred_.emplace_back(NewLabel(), std::move(write)).first;
}

void Assembler::WriteDeferred() {
  while (!deferred_.empty()) {
    const auto [label, write] = std::move(deferred_.back());
    deferred_.pop_back();
    Bind(label);
    write();
  }
}

std::span<const uint8_t> Assembler::Finish() {
  for (const auto& [end, label] : jumps_) {
    const auto distance = static_cast<int32_t>(places_[static_cast<int>(label)] - end);
    std::memcpy(&bytes_[end - sizeof distance], &distance, sizeof distance);
  }
  return bytes_;
}

}  // namespace hypha::backend::vm::x86
