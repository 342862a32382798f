#include "backend/vm/elements.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "backend/runtime/context.h"
#include "backend/runtime/value.h"
#include "backend/vm/scalars.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ops/indexing/signatures.h"

namespace hypha::backend::vm {
namespace {

using ops::kStridedSlice;
using ops::kStridedSliceGrad;
using ops::kUpdateSlice;
using ops::PrimitiveId;
using ssa::IsIndex;

// The tuple of indices, if this is a subscript with an index for each axis of its tensor.
const ssa::Operand* IndicesOf(const ssa::Instruction& access) {
  const bool is_gradient = access.Calls(PrimitiveId::kStridedSliceGrad);
  if (!is_gradient && !access.Calls(PrimitiveId::kStridedSlice) &&
      !access.Calls(PrimitiveId::kUpdateSlice)) {
    return nullptr;
  }
  static_assert(kUpdateSlice.options.begin == kStridedSliceGrad.options.begin);
  const ops::SubscriptOptions& options =
      access.Calls(PrimitiveId::kStridedSlice) ? kStridedSlice.options : kUpdateSlice.options;
  const ssa::Type tensor = is_gradient ? access.results[0].type : access.operands[0].type;
  const ssa::Operand& begin = access.operands[options.begin];
  if (!tensor.Is(ssa::Kind::kTensor) || !tensor.shape().has_rank() || tensor.shape().rank() == 0 ||
      tensor.shape().rank() > 62 || !begin.type.Is(ssa::Kind::kTuple) ||
      std::ssize(begin.type.items()) != tensor.shape().rank() ||
      !std::ranges::all_of(begin.type.items(), IsIndex)) {
    return nullptr;
  }
  const auto has = [&](int option, int64_t value) {
    return access.operands[option].type.AsDim() == value;
  };
  // Analysis has checked the ends and the strides if they are constants.
  const bool is_element =
      has(options.shrink_axis_mask, (int64_t{1} << tensor.shape().rank()) - 1) &&
      has(options.ellipsis_mask, 0) && has(options.new_axis_mask, 0) &&
      access.operands[options.end].is_constant() && access.operands[options.strides].is_constant();
  const bool has_one_value =
      is_gradient ? ssa::IsNumber(access.operands[kStridedSliceGrad.dy].type) && !access.may_fail &&
                        ir::IsFloat(tensor.dtype()) && !ir::IsNarrowFloat(tensor.dtype())
                  : !access.Calls(PrimitiveId::kUpdateSlice) ||
                        ssa::IsNumber(access.operands[kUpdateSlice.updates].type);
  return is_element && has_one_value ? &begin : nullptr;
}

bool IsElementGradient(const ssa::Instruction* instruction) {
  return instruction != nullptr && instruction->Calls(PrimitiveId::kStridedSliceGrad) &&
         IndicesOf(*instruction) != nullptr;
}

bool IsShapeOfTensor(const ssa::Instruction* instruction) {
  return instruction != nullptr && instruction->Calls(PrimitiveId::kShape) &&
         instruction->operands[0].type.Is(ssa::Kind::kTensor);
}

bool IsTupleOfIndices(const ssa::Instruction* instruction) {
  return instruction != nullptr && instruction->Calls(PrimitiveId::kMakeTuple) &&
         std::ranges::all_of(instruction->operands, IsIndex, &ssa::Operand::type);
}

}  // namespace

std::optional<int32_t> KnownItem(const ssa::Instruction& instruction) {
  if (!instruction.Calls(PrimitiveId::kTupleGetItem)) return std::nullopt;
  const ssa::Type tuple = instruction.operands[0].type;
  const ir::Dim index = instruction.operands[1].type.AsDim();
  if (!tuple.Is(ssa::Kind::kTuple) || !index.is_constant() || index.value() < 0 ||
      index.value() >= std::ssize(tuple.items())) {
    return std::nullopt;
  }
  return static_cast<int32_t>(index.value());
}

const ssa::Instruction* ElementSelector::DefinitionOf(const ssa::Operand& operand) const {
  return operand.is_constant() ? nullptr : definitions_[operand.variable];
}

bool ElementSelector::IsSkipped(const ssa::Operand& operand) const {
  return !operand.is_constant() && uses_of_parts_[operand.variable] > 0 &&
         uses_of_parts_[operand.variable] == emitter_.UseCount(operand);
}

void ElementSelector::Survey(const ssa::Block& block) {
  definitions_.assign(block.variable_count(), nullptr);
  uses_of_parts_.assign(block.variable_count(), 0);
  sizes_taken_.clear();
  bool is_in_group = false;
  for (const ssa::Instruction& instruction : block.instructions) {
    const bool continues_group = instruction.fusion != ssa::Fusion::kNone;
    if (std::exchange(is_in_group, continues_group) || continues_group ||
        instruction.opcode != ssa::Opcode::kPrimitive) {
      continue;
    }
    definitions_[instruction.results[0].variable] = &instruction;
    if (const ssa::Operand* indices = IndicesOf(instruction)) {
      const ssa::Instruction* tuple = DefinitionOf(*indices);
      if (tuple != nullptr && tuple->Calls(PrimitiveId::kMakeTuple))
        ++uses_of_parts_[indices->variable];
    } else if (KnownItem(instruction) && IsShapeOfTensor(DefinitionOf(instruction.operands[0]))) {
      ++uses_of_parts_[instruction.operands[0].variable];
      sizes_taken_[instruction.operands[0].variable].push_back(&instruction);
    } else if (instruction.is_sum && !instruction.may_fail) {
      for (const int side : {1, 0}) {
        const ssa::Operand& term = instruction.operands[side];
        const ssa::Instruction* gradient = DefinitionOf(term);
        if (!IsElementGradient(gradient) || emitter_.UseCount(term) != 1) continue;
        ++uses_of_parts_[term.variable];
        const ssa::Operand& shape = gradient->operands[kStridedSliceGrad.shape];
        if (IsShapeOfTensor(DefinitionOf(shape)) || IsTupleOfIndices(DefinitionOf(shape)))
          ++uses_of_parts_[shape.variable];
        break;
      }
    }
  }
}

// The sizes are read where the shape would be, since the tensor may be overwritten after that.
void ElementSelector::SelectSizes(const ssa::Instruction& shape) {
  for (const ssa::Instruction* item : sizes_taken_[shape.results[0].variable]) {
    const Slot tensor = emitter_.SizesOf(shape.operands[0], shape.position);
    emitter_.Define(item->results[0], emitter_.Add({Opcode::kSize,
                                                    {tensor},
                                                    shape.position,
                                                    *KnownItem(*item),
                                                    TagOf(Kind::kScalar, ir::DType::kI64)}));
  }
}

// `action` has the inputs that come before the indices.
Slot ElementSelector::SelectAccess(Opcode opcode, const ssa::Instruction& access, Action action) {
  const ssa::Operand& indices = *IndicesOf(access);
  const ssa::Instruction* tuple = DefinitionOf(indices);
  for (int32_t axis = 0; axis < std::ssize(indices.type.items()); ++axis) {
    if (tuple != nullptr && tuple->Calls(PrimitiveId::kMakeTuple)) {
      action.inputs.push_back(emitter_.SlotOf(tuple->operands[axis], access.position));
    } else if (const ir::Dim index = indices.type.items()[axis].AsDim(); index.is_constant()) {
      action.inputs.push_back(emitter_.Constant(Value::Scalar(index.value())));
    } else {
      const Slot whole = emitter_.SlotOf(indices, access.position);
      action.inputs.push_back(emitter_.Add({Opcode::kItem, {whole}, access.position, axis}));
    }
  }
  action.opcode = opcode;
  action.position = access.position;
  action.tag = TagOf(opcode == Opcode::kGetElement ? Kind::kRankZero : Kind::kTensor,
                     access.results[0].type.dtype());
  action.table = AddTo(emitter_.code().sites, {&emitter_.CalleeOf(*access.primitive)});
  return emitter_.Add(std::move(action));
}

Slot ElementSelector::ZerosFor(const ssa::Instruction& gradient) {
  const Slot shape = emitter_.SlotOf(gradient.operands[kStridedSliceGrad.shape], gradient.position);
  return emitter_.Add({Opcode::kZerosOf,
                       {shape},
                       gradient.position,
                       0,
                       TagOf(Kind::kTensor, gradient.results[0].type.dtype())});
}

Slot ElementSelector::SelectElementSum(const ssa::Instruction& gradient, Slot base) {
  const Slot amount = emitter_.SlotOf(gradient.operands[kStridedSliceGrad.dy], gradient.position);
  return SelectAccess(Opcode::kAddElement, gradient, {.inputs = {base, amount}});
}

bool ElementSelector::Select(const ssa::Instruction& instruction) {
  if (instruction.opcode != ssa::Opcode::kPrimitive) return false;
  const ssa::Operand& result = instruction.results[0];
  const auto& operands = instruction.operands;
  const ssa::Position position = instruction.position;
  if (IsSkipped(result)) {
    if (instruction.Calls(PrimitiveId::kShape)) SelectSizes(instruction);
    return true;
  }
  if (KnownItem(instruction)) return IsSkipped(operands[0]);
  if (instruction.is_sum && (IsSkipped(operands[0]) || IsSkipped(operands[1]))) {
    const int side = IsSkipped(operands[1]) ? 1 : 0;
    const Slot base = emitter_.DeferrableSlotOf(operands[1 - side], position);
    emitter_.Define(result, SelectElementSum(*DefinitionOf(operands[side]), base));
    emitter_.code().sites.back().is_sum = true;
  } else if (instruction.Calls(PrimitiveId::kAssert) && ssa::IsNumber(operands[0].type) &&
             operands[1].is_constant()) {
    const absl::Status failure = absl::InvalidArgumentError(operands[1].type.constant()->text());
    const int32_t table = AddTo(emitter_.code().failures, Attributed(failure, "Assert"));
    emitter_.Add({Opcode::kAssert, {SelectTruth(emitter_, instruction)}, position, table}, 0);
    emitter_.Define(result, emitter_.Constant(Value()));
  } else if (IndicesOf(instruction) == nullptr) {
    return false;
  } else if (instruction.Calls(PrimitiveId::kStridedSliceGrad)) {
    emitter_.Define(result, SelectElementSum(instruction, ZerosFor(instruction)));
  } else {
    Action action = {.inputs = {emitter_.SlotOf(operands[0], position)}};
    const bool is_read = instruction.Calls(PrimitiveId::kStridedSlice);
    if (!is_read) {
      action.inputs.push_back(SelectConversion(
          emitter_, instruction, operands[kUpdateSlice.updates], result.type.dtype()));
    }
    const Opcode opcode = is_read ? Opcode::kGetElement : Opcode::kSetElement;
    emitter_.Define(result, SelectAccess(opcode, instruction, std::move(action)));
  }
  return true;
}

}  // namespace hypha::backend::vm
