#include "backend/vm/scalars.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/function_emitter.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {
namespace {

using ir::DType;
using Slots = absl::InlinedVector<Slot, 4>;

// Returns the opcode that does for `dtype` what `for_i64` does for i64, if there is one.
std::optional<Opcode> Typed(Opcode for_i64, DType dtype) {
  const int offset = dtype == DType::kI64 ? 0 : dtype == DType::kF32 ? 1 : 2;
  if (offset == 2 && dtype != DType::kF64) return std::nullopt;
  return static_cast<Opcode>(static_cast<int>(for_i64) + offset);
}

std::optional<Opcode> ArithmeticOpcode(Operation operation, DType dtype) {
  if (operation == Operation::kAdd) return Typed(Opcode::kAddI64, dtype);
  if (operation == Operation::kSub) return Typed(Opcode::kSubI64, dtype);
  if (operation == Operation::kMul) return Typed(Opcode::kMulI64, dtype);
  if (operation != Operation::kDiv) return std::nullopt;
  return dtype == DType::kF32 ? Opcode::kDivF32 : Opcode::kDivF64;
}

const Elementwise& PrimitiveOf(FunctionEmitter& emitter, const ssa::Instruction& instruction) {
  return *emitter.CalleeOf(*instruction.primitive).elementwise;
}

// Leaves out the options, such as the dtype of a cast.
std::span<const ssa::Operand> NumbersOf(FunctionEmitter& emitter,
                                        const ssa::Instruction& instruction) {
  return std::span(instruction.operands).first(PrimitiveOf(emitter, instruction).operand_count);
}

Conversions ConversionsOf(FunctionEmitter& emitter, const ssa::Instruction& instruction) {
  absl::InlinedVector<ir::Type, kMaxOperands> types;
  for (const ssa::Operand& operand : NumbersOf(emitter, instruction)) {
    types.push_back(operand.type.type());
  }
  return ConversionsFor(PrimitiveOf(emitter, instruction), types,
                        instruction.results[0].type.dtype());
}

Slot AddLoop(FunctionEmitter& emitter, const ScalarLoop& loop, Slots inputs, uint16_t tag) {
  return emitter.Add({Opcode::kLoop, std::move(inputs), loop.origin->position,
                      AddTo(emitter.code().loops, loop), tag});
}

Slot AddCast(FunctionEmitter& emitter, const ssa::Instruction& origin, Slot slot, DType from,
             DType to, Kind kind) {
  return AddLoop(emitter, {CastLoop(from, to), &origin, "Cast", from}, {slot}, TagOf(kind, to));
}

Slot Convert(FunctionEmitter& emitter, const ssa::Instruction& origin, Slot slot, DType from,
             DType to) {
  if (from == to) return slot;
  if (IsRegister(slot)) return AddCast(emitter, origin, slot, from, to, Kind::kScalar);
  Value converted = Value::Zero(Kind::kScalar, to);
  CastLoop(from, to)(converted.mutable_data(), 1, emitter.code().constants[IndexOf(slot)].data(),
                     nullptr, nullptr);
  return emitter.Constant(std::move(converted));
}

// Goes on from the operands that `slots` has already.
Slots WorkingOperands(FunctionEmitter& emitter, const ssa::Instruction& instruction,
                      const Conversions& conversions, Slots slots = {}) {
  for (const ssa::Operand& operand : NumbersOf(emitter, instruction).subspan(slots.size())) {
    const DType promoted = conversions.promoted[slots.size()];
    const Slot given = emitter.SlotOf(operand, instruction.position);
    slots.push_back(Convert(emitter, instruction,
                            Convert(emitter, instruction, given, operand.type.dtype(), promoted),
                            promoted, conversions.working[slots.size()]));
  }
  return slots;
}

// Turns the last action into a kMulAdd when it is a product that only this sum uses.
bool AddToProduct(FunctionEmitter& emitter, const ssa::Instruction& sum, const Slots& inputs,
                  DType dtype) {
  Action* product = emitter.last_action();
  if (product == nullptr || product->opcode != Typed(Opcode::kMulI64, dtype)) return false;
  for (const int side : {0, 1}) {
    const ssa::Operand& operand = sum.operands[side];
    if (inputs[side] != product->output || operand.variable != product->table ||
        emitter.UseCount(operand) != 1) {
      continue;
    }
    product->opcode = *Typed(Opcode::kMulAddI64, dtype);
    product->inputs.push_back(inputs[1 - side]);
    return true;
  }
  return false;
}

}  // namespace

bool IsScalarWork(FunctionEmitter& emitter, const ssa::Instruction& instruction) {
  return instruction.opcode == ssa::Opcode::kPrimitive &&
         emitter.CalleeOf(*instruction.primitive).elementwise != nullptr &&
         ssa::IsNumber(instruction.results[0].type) &&
         std::ranges::all_of(NumbersOf(emitter, instruction), ssa::IsNumber, &ssa::Operand::type);
}

Slot SelectScalarWork(FunctionEmitter& emitter, const ssa::Instruction& instruction,
                      const ssa::Instruction* comparison) {
  const ssa::Operand& result = instruction.results[0];
  const Conversions conversions = ConversionsOf(emitter, instruction);
  const Operation operation = PrimitiveOf(emitter, instruction).operation;
  const DType dtype = result.type.dtype();
  const Kind kind = result.type.Is(ssa::Kind::kScalar) ? Kind::kScalar : Kind::kRankZero;
  if (operation == Operation::kCast) {
    const ssa::Operand& operand = instruction.operands[0];
    return AddCast(emitter, instruction, emitter.SlotOf(operand, instruction.position),
                   operand.type.dtype(), dtype, kind);
  }
  const Slots inputs =
      WorkingOperands(emitter, instruction, conversions, Slots(comparison != nullptr ? 1 : 0));
  const DType computed = conversions.computed;
  const uint16_t tag = TagOf(kind, computed);
  Slot slot;
  if (comparison != nullptr) {
    const auto [opcode, compared, is_negated] = SelectComparison(emitter, *comparison);
    slot = emitter.Add(
        {Opcode::kSelect,
         {compared[0], compared[1], inputs[is_negated ? 2 : 1], inputs[is_negated ? 1 : 2]},
         instruction.position,
         AddTo(emitter.code().sites, {.comparison = opcode}),
         tag});
  } else if (operation == Operation::kAdd && AddToProduct(emitter, instruction, inputs, computed)) {
    emitter.last_action()->tag = tag;
    slot = emitter.last_action()->output;
  } else if (const std::optional<Opcode> opcode = ArithmeticOpcode(operation, computed)) {
    slot = emitter.Add({*opcode, inputs, instruction.position, /*table=*/result.variable, tag});
  } else {
    slot = AddLoop(emitter,
                   {conversions.loop, &instruction, PrimitiveOf(emitter, instruction).name,
                    conversions.working[inputs.size() - 1], static_cast<uint8_t>(inputs.size())},
                   inputs, tag);
  }
  if (computed == dtype) return slot;
  return AddCast(emitter, instruction, slot, computed, dtype, kind);
}

bool IsBranchComparison(FunctionEmitter& emitter, const ssa::Instruction& instruction) {
  return IsScalarWork(emitter, instruction) &&
         IsComparison(PrimitiveOf(emitter, instruction).operation) &&
         Typed(Opcode::kIfLessI64, ConversionsOf(emitter, instruction).working[0]).has_value();
}

Branch SelectComparison(FunctionEmitter& emitter, const ssa::Instruction& comparison) {
  using enum Operation;
  const Conversions conversions = ConversionsOf(emitter, comparison);
  const Operation operation = PrimitiveOf(emitter, comparison).operation;
  Slots inputs = WorkingOperands(emitter, comparison, conversions);
  if (operation == kGreater || operation == kGreaterEqual) std::swap(inputs[0], inputs[1]);
  const Opcode opcode = operation == kLess || operation == kGreater     ? Opcode::kIfLessI64
                        : operation == kEqual || operation == kNotEqual ? Opcode::kIfEqualI64
                                                                        : Opcode::kIfLessEqualI64;
  return {*Typed(opcode, conversions.working[0]), {inputs[0], inputs[1]}, operation == kNotEqual};
}

Slot SelectConversion(FunctionEmitter& emitter, const ssa::Instruction& user,
                      const ssa::Operand& number, DType dtype) {
  return Convert(emitter, user, emitter.SlotOf(number, user.position), number.type.dtype(), dtype);
}

Slot SelectTruth(FunctionEmitter& emitter, const ssa::Instruction& branch) {
  return SelectConversion(emitter, branch, branch.operands[0], DType::kBool);
}

}  // namespace hypha::backend::vm
