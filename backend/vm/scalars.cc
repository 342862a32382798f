#include "backend/vm/scalars.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/function_emitter.h"
#include "backend/vm/fusion.h"
#include "ir/dtype.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::backend::vm {
namespace {

using ir::DType;
using Slots = absl::InlinedVector<Slot, 4>;

// The form of `for_i64` for another dtype, if there is one.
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

const Elementwise& PrimitiveOf(const Code& code, const ir::Node& node) {
  return *code.callees[node.callee.index].elementwise;
}

Conversions ConversionsOf(const ir::Module& module, const Code& code, const ir::Node& node) {
  absl::InlinedVector<ir::Type, kMaxOperands> types;
  for (int i = 0; i < PrimitiveOf(code, node).operand_count; ++i) {
    types.push_back(TypeOf(module, node.arguments[i]));
  }
  return ConversionsFor(PrimitiveOf(code, node), types, node.annotation.type.dtype());
}

Slot AddLoop(FunctionEmitter& operands, ir::NodeId id, Loop loop, Slots inputs, uint16_t tag) {
  std::vector<ScalarLoop>& loops = operands.code().loops;
  loops.push_back({loop, id});
  return operands.Add({.opcode = Opcode::kLoop,
                       .inputs = std::move(inputs),
                       .location = operands.module().nodes[id].location,
                       .table = static_cast<int32_t>(loops.size()) - 1,
                       .tag = tag});
}

Slot Convert(FunctionEmitter& operands, ir::NodeId id, Slot slot, DType from, DType to) {
  if (from == to) return slot;
  if (IsRegister(slot)) {
    return AddLoop(operands, id, CastLoop(from, to), {slot}, TagOf(Kind::kScalar, to));
  }
  Value converted = Value::Zero(Kind::kScalar, to);
  CastLoop(from, to)(converted.mutable_data(), 1, operands.code().constants[IndexOf(slot)].data(),
                     nullptr, nullptr);
  return operands.Constant(std::move(converted));
}

Slots WorkingOperands(FunctionEmitter& operands, ir::NodeId id, const Conversions& conversions) {
  const ir::Node& node = operands.module().nodes[id];
  Slots slots;
  for (int i = 0; i < PrimitiveOf(operands.code(), node).operand_count; ++i) {
    const Slot given = operands.SlotOf(node.arguments[i], node.location);
    const DType dtype = TypeOf(operands.module(), node.arguments[i]).dtype();
    const Slot promoted = Convert(operands, id, given, dtype, conversions.promoted[i]);
    slots.push_back(
        Convert(operands, id, promoted, conversions.promoted[i], conversions.working[i]));
  }
  return slots;
}

// Turns the last action into a kMulAdd when it is a product that only this sum uses.
bool AddToProduct(FunctionEmitter& operands, const ir::Node& sum, const Slots& inputs, DType dtype,
                  std::span<const int32_t> use_counts) {
  Action* product = operands.last_action();
  if (product == nullptr || product->opcode != Typed(Opcode::kMulI64, dtype)) return false;
  for (const int side : {0, 1}) {
    const ir::Operand operand = sum.arguments[side];
    if (inputs[side] != product->output || operand != ir::Operand::OfNode(product->table) ||
        use_counts[operand.index] != 1) {
      continue;
    }
    product->opcode = *Typed(Opcode::kMulAddI64, dtype);
    product->inputs.push_back(inputs[1 - side]);
    return true;
  }
  return false;
}

}  // namespace

bool IsUnboxed(const ir::Type& type) {
  return type.kind() == ir::TypeKind::kScalar ||
         (type.kind() == ir::TypeKind::kTensor && type.shape() == ir::Shape());
}

bool IsScalarWork(const ir::Module& module, const Code& code, const ir::Node& node) {
  if (node.callee.kind != ir::OperandKind::kPrimitive) return false;
  const Callee& callee = code.callees[node.callee.index];
  return callee.elementwise != nullptr && node.keywords.empty() &&
         std::ssize(node.arguments) >= callee.elementwise->operand_count &&
         node.annotation.role == ir::TypeRole::kProven && IsUnboxed(node.annotation.type) &&
         std::all_of(node.arguments.begin(),
                     node.arguments.begin() + callee.elementwise->operand_count,
                     [&](ir::Operand operand) {
                       return operand.kind != ir::OperandKind::kWeight &&
                              IsUnboxed(TypeOf(module, operand));
                     });
}

Slot SelectScalarWork(FunctionEmitter& operands, ir::NodeId id,
                      std::span<const int32_t> use_counts) {
  const ir::Node& node = operands.module().nodes[id];
  const Conversions conversions = ConversionsOf(operands.module(), operands.code(), node);
  const Operation operation = PrimitiveOf(operands.code(), node).operation;
  const DType dtype = node.annotation.type.dtype();
  const Kind kind =
      node.annotation.type.kind() == ir::TypeKind::kScalar ? Kind::kScalar : Kind::kRankZero;
  if (operation == Operation::kCast) {
    const DType from = TypeOf(operands.module(), node.arguments[0]).dtype();
    return AddLoop(operands, id, CastLoop(from, dtype),
                   {operands.SlotOf(node.arguments[0], node.location)}, TagOf(kind, dtype));
  }
  const Slots inputs = WorkingOperands(operands, id, conversions);
  const DType computed = conversions.computed;
  const uint16_t tag = TagOf(kind, computed);
  Slot result;
  if (operation == Operation::kAdd && AddToProduct(operands, node, inputs, computed, use_counts)) {
    operands.last_action()->tag = tag;
    result = operands.last_action()->output;
  } else if (const std::optional<Opcode> opcode = ArithmeticOpcode(operation, computed)) {
    result = operands.Add({*opcode, inputs, node.location, /*table=*/id, tag});
  } else {
    result = AddLoop(operands, id, conversions.loop, inputs, tag);
  }
  if (computed == dtype) return result;
  return AddLoop(operands, id, CastLoop(computed, dtype), {result}, TagOf(kind, dtype));
}

bool IsBranchComparison(const ir::Module& module, const Code& code, const ir::Node& node) {
  return IsScalarWork(module, code, node) && IsComparison(PrimitiveOf(code, node).operation) &&
         Typed(Opcode::kIfLessI64, ConversionsOf(module, code, node).working[0]).has_value();
}

Branch SelectComparison(FunctionEmitter& operands, ir::NodeId id) {
  using enum Operation;
  const ir::Node& node = operands.module().nodes[id];
  const Conversions conversions = ConversionsOf(operands.module(), operands.code(), node);
  const Operation operation = PrimitiveOf(operands.code(), node).operation;
  Slots inputs = WorkingOperands(operands, id, conversions);
  if (operation == kGreater || operation == kGreaterEqual) std::swap(inputs[0], inputs[1]);
  const Opcode opcode = operation == kLess || operation == kGreater     ? Opcode::kIfLessI64
                        : operation == kEqual || operation == kNotEqual ? Opcode::kIfEqualI64
                                                                        : Opcode::kIfLessEqualI64;
  return {*Typed(opcode, conversions.working[0]), {inputs[0], inputs[1]}, operation == kNotEqual};
}

Slot SelectTruth(FunctionEmitter& operands, ir::NodeId user, const Argument& condition) {
  return Convert(operands, user, condition.slot, condition.type.dtype(), DType::kBool);
}

}  // namespace hypha::backend::vm
