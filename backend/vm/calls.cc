#include "backend/vm/calls.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backend/runtime/value.h"
#include "backend/vm/scalars.h"

namespace hypha::backend::vm {

CallSelector::CallSelector(FunctionEmitter& emitter, const SizeUses& size_uses,
                           const Conditions& conditions)
    : emitter_(emitter),
      size_uses_(size_uses),
      conditions_(conditions),
      module_(*emitter.code().module),
      method_slots_(ssa::AssignSlots(module_)) {
  for (const std::vector<ssa::FunctionId>& methods : method_slots_.of_kind) {
    emitter_.code().method_starts.push_back(static_cast<int32_t>(emitter_.code().methods.size()));
    method_tables_.push_back(emitter_.Constant(AddMethods(methods)));
  }
}

Value CallSelector::AddMethods(const std::vector<ssa::FunctionId>& methods) {
  std::vector<ssa::FunctionId>& all = emitter_.code().methods;
  all.insert(all.end(), methods.begin(), methods.end());
  return Value::Of(Kind::kGraph, std::ssize(all) - std::ssize(methods));
}

// If the function only checks the results of this call and then returns them, a number that stands
// for those checks. Otherwise 0.
uint16_t CallSelector::TagOfChecksAfter(size_t index) {
  const std::span<const ssa::Instruction> rest = std::span(block_->instructions).subspan(index + 1);
  const auto& results = block_->instructions[index].results;
  if (results.size() != block_->results.size() ||
      !std::ranges::all_of(rest, [](const ssa::Instruction& instruction) {
        return instruction.opcode == ssa::Opcode::kCheck;
      })) {
    return 0;
  }
  absl::flat_hash_map<int32_t, size_t> positions;  // By variable: which result it is.
  for (size_t i = 0; i < results.size(); ++i) positions[results[i].variable] = i;
  std::string checks;
  for (const ssa::Instruction& check : rest) {
    const auto found = positions.find(check.operands[0].variable);
    if (found == positions.end()) return 0;
    const size_t position = found->second;
    positions[check.results[0].variable] = position;
    absl::StrAppend(&checks, position, ":", check.results[0].type.id(), ";");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const auto found = positions.find(block_->results[i].variable);
    if (found == positions.end() || found->second != i) return 0;
  }
  const size_t tag = check_tags_.try_emplace(checks, check_tags_.size() + 1).first->second;
  return tag <= UINT16_MAX ? tag : 0;
}

// Calls a builtin on the selector of a branch and some constants.
Slot CallSelector::CallBuiltin(const char* primitive, const ssa::Instruction& branch,
                               std::vector<Value> constants) {
  const Site site = {&emitter_.CalleeOf(*module_.registry.Find(primitive))};
  Action action = {Opcode::kBuiltin,
                   {emitter_.SlotOf(branch.operands[0], branch.position)},
                   branch.position,
                   AddTo(emitter_.code().sites, site)};
  for (Value& constant : constants) action.inputs.push_back(emitter_.Constant(std::move(constant)));
  return emitter_.Add(std::move(action));
}

void CallSelector::SelectSwitch(const ssa::Instruction& branch, Action& action) {
  const std::span<const ssa::FunctionId> arms = module_.callee_sets[branch.target].members;
  const ssa::Operand& condition = branch.operands[0];
  action.callees = {arms[0], arms[1]};
  if (const ssa::Instruction* comparison = conditions_.DeferredComparison(condition)) {
    const Branch selected = SelectComparison(emitter_, *comparison);
    action.opcode = selected.opcode;
    action.inputs.insert(action.inputs.end(), selected.compared.begin(), selected.compared.end());
    if (selected.is_negated) std::swap(action.callees[0], action.callees[1]);
    return;
  }
  action.opcode = Opcode::kIf;
  action.inputs.push_back(
      ssa::IsNumber(condition.type)
          ? SelectTruth(emitter_, branch)
          : CallBuiltin("Switch", branch, {Value::Scalar(true), Value::Scalar(false)}));
}

// Picks from a tuple of closures, each of which has one arm for its only method.
Slot CallSelector::SelectLayer(const ssa::Instruction& branch) {
  std::vector<Value> arms;
  for (const ssa::FunctionId arm : module_.callee_sets[branch.target].members) {
    arms.push_back(AddMethods({arm}));
  }
  return CallBuiltin("SwitchLayer", branch, {Value::Tuple(arms)});
}

bool CallSelector::SelectCall(size_t index) {
  const ssa::Instruction& call = block_->instructions[index];
  const bool is_tail =
      index + 1 == block_->instructions.size() && std::ranges::equal(call.results, block_->results);
  Action action = {.opcode = Opcode::kInvoke,
                   .position = call.position,
                   .tag = is_tail ? uint16_t{0} : TagOfChecksAfter(index),
                   .is_tail = is_tail};
  const bool is_direct = call.opcode == ssa::Opcode::kCall;
  for (const ssa::Operand& argument : std::span(call.operands).subspan(is_direct ? 0 : 1)) {
    action.inputs.push_back(emitter_.DeferrableSlotOf(argument, call.position));
  }
  if (is_direct) {
    action.opcode = Opcode::kCall;
    action.callees[0] = call.target;
  } else if (call.opcode == ssa::Opcode::kInvoke) {
    action.callee_set = call.target;
    action.table = std::max(method_slots_.of_callee_set[call.target], 0);
    action.inputs.push_back(emitter_.SlotOf(call.operands[0], call.position));
  } else if (module_.callee_sets[call.target].selection == ssa::Selection::kLayer) {
    action.inputs.push_back(SelectLayer(call));
  } else {
    SelectSwitch(call, action);
  }
  const int count = is_tail ? 0 : static_cast<int>(call.results.size());
  const Slot first = emitter_.Add(std::move(action), count);
  for (int i = 0; i < count; ++i) emitter_.Define(call.results[i], first + SlotAt(i));
  return is_tail;
}

Slot CallSelector::SelectClosure(const ssa::Instruction& closure) {
  const Slot methods = method_tables_[closure.target];
  if (closure.operands.empty()) return methods;
  Action action = {Opcode::kPack,
                   {methods},
                   closure.position,
                   AddTo(emitter_.code().sites, {}),
                   TagOf(Kind::kClosure)};
  for (size_t i = 0; i < closure.operands.size(); ++i) {
    action.inputs.push_back(size_uses_.NeedsOnlySizes(closure, i)
                                ? emitter_.StandInFor(closure.operands[i], closure.position)
                                : emitter_.SlotOf(closure.operands[i], closure.position));
  }
  return emitter_.Add(std::move(action));
}

}  // namespace hypha::backend::vm
