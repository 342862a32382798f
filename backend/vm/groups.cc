#include "backend/vm/groups.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "backend/kernels/fused_group.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/scalars.h"
#include "ir/dtype.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {

static_assert(ssa::kMaxFusedElementwise <= kMaxFusedSteps);

int GroupSelector::AddKernel(std::span<const ssa::Instruction> instructions) {
  const ssa::Instruction& head = instructions.front();
  const Callee& callee = emitter_.CalleeOf(*head.primitive);
  group_.kernel = callee.kernel;
  group_.is_attention = head.fusion == ssa::Fusion::kAttends;
  FusedGroup::Step& step = group_.steps.emplace_back();
  step.primitive = callee.primitive;
  step.elementwise = callee.elementwise;
  for (const ssa::Operand& operand : head.operands) {
    step.arguments.push_back(static_cast<int>(inputs_.size()));
    const bool is_base = callee.kernel->sparse && callee.kernel->starts_from == inputs_.size();
    inputs_.push_back({callee.kernel->tensor_use == TensorUse::kSizes
                           ? emitter_.SizesOf(operand, head.position)
                       : is_base ? emitter_.DeferrableSlotOf(operand, head.position)
                                 : emitter_.SlotOf(operand, head.position),
                       operand.type});
  }
  int length = 1;
  if (head.fusion == ssa::Fusion::kAccumulates) {
    absl::InlinedVector<const ssa::Instruction*, 2> following;
    for (const ssa::Instruction& next : instructions.subspan(1)) following.push_back(&next);
    const ssa::Accumulation sum = ssa::MatchAccumulation(head, following).value();
    group_.accumulation = {InputFor(sum.addend, head.position), sum.multiple};
    length += sum.length;
  }
  emitter_.code().steps.push_back(&head);
  results_.push_back(instructions[length - 1].results[0]);
  return length;
}

int GroupSelector::InputFor(const ssa::Operand& operand, ssa::Position position) {
  // The only reference that gets here is a weight that the group updates.
  const bool is_weight = operand.type.Is(ssa::Kind::kRef);
  if (is_weight) emitter_.UseWeight(operand.type.identity());
  const Slot slot =
      is_weight ? SlotAt(operand.type.identity(), kInWeights) : emitter_.SlotOf(operand, position);
  // If the group has a kernel, each use of an input is listed apart, so that nothing is overwritten
  // while it is still to be read.
  const auto found = std::ranges::find(inputs_, slot, &Input::slot);
  if (found != inputs_.end() && group_.kernel == nullptr) return found - inputs_.begin();
  return AddTo(inputs_, {slot, is_weight ? operand.type.inner() : operand.type});
}

// A number beside a tensor of floats takes its dtype, which is done here to save doing it in a
// loop.
std::optional<Slot> GroupSelector::ConvertedConstant(const ssa::Instruction& step, size_t operand) {
  const ssa::Type result = step.results[0].type;
  if (step.may_fail || step.operands.size() != 2 || !ssa::LiesInMemory(result) ||
      !ir::IsFloat(result.dtype()) || result.dtype() == step.operands[operand].type.dtype() ||
      !step.operands[1 - operand].type.Is(ssa::Kind::kTensor) ||
      step.operands[1 - operand].type.dtype() != result.dtype()) {
    return std::nullopt;
  }
  return SelectConversion(emitter_, step, step.operands[operand], result.dtype());
}

void GroupSelector::AddStep(const ssa::Instruction& instruction) {
  using enum ops::PrimitiveId;
  const ops::Registry& registry = emitter_.code().module->registry;
  const Callee& callee =
      emitter_.CalleeOf(instruction.Calls(kAssignAdd)   ? *registry.Find(kAdd)
                        : instruction.Calls(kAssignSub) ? *registry.Find(kSub)
                                                        : *instruction.primitive);
  FusedGroup::Step step = {callee.primitive, callee.elementwise};
  for (const ssa::Operand& operand : instruction.operands) {
    if (callee.elementwise != nullptr && operand.is_constant() &&
        operand.type.Is(ssa::Kind::kScalar)) {
      if (const std::optional<Slot> slot = ConvertedConstant(instruction, step.arguments.size())) {
        step.arguments.push_back(AddTo(inputs_, {*slot, operand.type}));
        continue;
      }
    }
    if (instruction.Calls(kStridedSlice) && !step.arguments.empty()) {
      step.slice_options.push_back(*operand.type.constant());
      key_.push_back(operand.type.id());
      continue;
    }
    const auto made = std::ranges::find(results_, operand);
    step.arguments.push_back(made != results_.end() ? ~static_cast<int>(made - results_.begin())
                                                    : InputFor(operand, instruction.position));
  }
  group_.steps.push_back(std::move(step));
  emitter_.code().steps.push_back(&instruction);
  results_.push_back(instruction.results[0]);
}

const FusedGroup* GroupSelector::Intern() {
  for (const FusedGroup::Step& step : group_.steps) {
    key_.insert(key_.end(),
                {reinterpret_cast<intptr_t>(step.primitive), std::ssize(step.arguments)});
    key_.insert(key_.end(), step.arguments.begin(), step.arguments.end());
  }
  if (group_.accumulation.has_value()) {
    key_.insert(key_.end(), {group_.accumulation->input,
                             std::bit_cast<int64_t>(group_.accumulation->multiple)});
  }
  const FusedGroup*& group = interned_[key_];
  if (group == nullptr) group = &emitter_.code().groups.emplace_back(group_);
  return group;
}

Slot GroupSelector::Select(std::span<const ssa::Instruction> instructions) {
  const ssa::Instruction& last = instructions.back();
  Site site = {.first_step = static_cast<int32_t>(emitter_.code().steps.size()),
               .is_fixed = true,
               .is_sum = instructions.size() == 1 && last.is_sum};
  group_.steps.clear();
  group_ = {.steps = std::move(group_.steps)};
  key_.clear();
  inputs_.clear();
  results_.clear();
  const bool starts_with_slice =
      instructions.size() > 1 && instructions.front().Calls(ops::PrimitiveId::kStridedSlice);
  if (emitter_.CalleeOf(*instructions.front().primitive).kernel != nullptr && !starts_with_slice) {
    instructions = instructions.subspan(AddKernel(instructions));
  }
  for (const ssa::Instruction& instruction : instructions) AddStep(instruction);

  const Action* before = emitter_.last_action();
  if (site.is_sum && before != nullptr && before->opcode == Opcode::kGroup &&
      before->output == inputs_.back().slot && !last.operands[1].is_constant() &&
      emitter_.UseCount(last.operands[1]) == 1) {
    emitter_.code().sites[before->table].is_term = true;
  }

  site.group = Intern();
  Action action = {.opcode = Opcode::kGroup, .position = last.position};
  for (size_t i = 0; i < inputs_.size(); ++i) {
    action.inputs.push_back(inputs_[i].slot);
    site.is_fixed &=
        (inputs_[i].slot & kInConstants) != 0 || !site.group->MayVary(i, inputs_[i].type.type());
  }
  action.table = AddTo(emitter_.code().sites, site);
  if (emitter_.CalleeOf(*last.primitive).builtin == nullptr) return emitter_.Add(std::move(action));
  action.output = SlotAt(last.operands[0].type.identity(), kInWeights);
  const Slot weight = emitter_.Add(std::move(action), /*output_count=*/0);
  return emitter_.Add({Opcode::kCopy, {weight}, last.position});
}

}  // namespace hypha::backend::vm
