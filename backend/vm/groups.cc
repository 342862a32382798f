#include "backend/vm/groups.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/fusion.h"
#include "ir/module.h"
#include "ir/status_macros.h"

namespace hypha::backend::vm {

absl::Status GroupSelector::AddHead(const Group& group) {
  const ir::Node& node = operands_.module().nodes[*group.head];
  const Callee& callee = operands_.code().callees[node.callee.index];
  HYPHA_ASSIGN_OR_RETURN(inputs_, operands_.Bind(node));
  group_.kernel = callee.kernel;
  group_.steps.push_back({callee.primitive, callee.elementwise, std::vector<int>(inputs_.size())});
  std::iota(group_.steps[0].arguments.begin(), group_.steps[0].arguments.end(), 0);
  operands_.code().step_nodes.push_back(*group.head);
  results_.push_back(group.accumulation.has_value() ? group.accumulation->sum : *group.head);
  return absl::OkStatus();
}

int GroupSelector::InputFor(ir::Operand operand, ir::Location location) {
  const Slot slot = operand.kind == ir::OperandKind::kWeight ? SlotAt(operand.index, kInWeights)
                                                             : operands_.SlotOf(operand, location);
  // With a kernel, each use is listed, so that nothing is overwritten that is still to be read.
  const auto found = std::ranges::find(inputs_, slot, &Argument::slot);
  if (found != inputs_.end() && group_.kernel == nullptr) return found - inputs_.begin();
  inputs_.push_back({slot, TypeOf(operands_.module(), operand)});
  return static_cast<int>(inputs_.size()) - 1;
}

void GroupSelector::AddLink(ir::NodeId id) {
  const ir::Node& node = operands_.module().nodes[id];
  const Callee& callee = operands_.code().callees[node.callee.index];
  FusedGroup::Step step = {callee.primitive, callee.elementwise};
  if (callee.elementwise == nullptr) {
    const std::string_view name = callee.primitive->name == "AssignAdd" ? "Add" : "Sub";
    step = {primitives_.Find(name), FindElementwise(name)};
  }
  for (const ir::Operand operand : node.arguments) {
    const auto made = operand.kind == ir::OperandKind::kNode
                          ? std::ranges::find(results_, operand.index)
                          : results_.end();
    step.arguments.push_back(made != results_.end() ? ~static_cast<int>(made - results_.begin())
                                                    : InputFor(operand, node.location));
  }
  group_.steps.push_back(std::move(step));
  operands_.code().step_nodes.push_back(id);
  results_.push_back(id);
}

const FusedGroup* GroupSelector::Intern() {
  std::vector<int64_t> key;
  for (const FusedGroup::Step& step : group_.steps) {
    key.insert(key.end(), {reinterpret_cast<intptr_t>(step.primitive), std::ssize(step.arguments)});
    key.insert(key.end(), step.arguments.begin(), step.arguments.end());
  }
  if (group_.accumulation.has_value()) {
    key.insert(key.end(),
               {group_.accumulation->input, std::bit_cast<int64_t>(group_.accumulation->multiple)});
  }
  const FusedGroup*& group = interned_[std::move(key)];
  if (group == nullptr) group = &operands_.code().groups.emplace_back(std::move(group_));
  return group;
}

absl::StatusOr<Slot> GroupSelector::Select(ir::NodeId root, const Group& group) {
  const ir::Node& node = operands_.module().nodes[root];
  Site site = {.first_step = static_cast<int32_t>(operands_.code().step_nodes.size()),
               .is_fixed = true};
  group_ = {};
  inputs_.clear();
  results_.clear();
  if (group.head.has_value()) HYPHA_RETURN_IF_ERROR(AddHead(group));
  if (group.accumulation.has_value()) {
    group_.accumulation = {InputFor(group.accumulation->addend, node.location),
                           group.accumulation->multiple};
  }
  for (const ir::NodeId id : group.chain) AddLink(id);

  site.group = Intern();
  Action action = {.opcode = Opcode::kGroup, .location = node.location};
  for (size_t i = 0; i < inputs_.size(); ++i) {
    action.inputs.push_back(inputs_[i].slot);
    site.is_fixed &=
        (inputs_[i].slot & kInConstants) != 0 || !site.group->MayVary(i, inputs_[i].type);
  }
  action.table = operands_.AddSite(site);
  if (operands_.code().callees[node.callee.index].builtin == nullptr) {
    return operands_.Add(std::move(action));
  }
  action.output = SlotAt(node.arguments[0].index, kInWeights);
  const Slot weight = operands_.Add(std::move(action), /*output_count=*/0);
  return operands_.Add({Opcode::kCopy, {weight}, node.location});
}

}  // namespace hypha::backend::vm
