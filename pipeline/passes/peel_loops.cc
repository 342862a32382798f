#include "pipeline/passes/peel_loops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ops/indexing/signatures.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"
#include "pipeline/ssa/tape.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::Instruction;
using ssa::Operand;
using ssa::PrimitiveId;

constexpr size_t kLongestLoop = 256;

// An integer as a sum of multiples of variables, with its constant under kNone. It wraps around, as
// the arithmetic that it describes does.
using Linear = std::map<int32_t, uint64_t>;

void AddMultiple(Linear& sum, const Linear& terms, uint64_t factor) {
  for (const auto& [variable, multiple] : terms) {
    if ((sum[variable] += multiple * factor) == 0) sum.erase(variable);
  }
}

// Whether the function ends by branching back to itself, and before that only works on single
// elements.
bool IsElementLoop(const ssa::Module& module, const ssa::Function& function) {
  const Block& block = function.block;
  if (block.instructions.empty() || block.instructions.size() > kLongestLoop) return false;
  const Instruction& last = block.instructions.back();
  const auto is_small = [](const Instruction& step) {
    if (step.opcode != ssa::Opcode::kPrimitive) return false;
    const ssa::Type worked_on =
        step.Calls(PrimitiveId::kUpdateSlice)        ? step.operands[ops::kUpdateSlice.updates].type
        : step.Calls(PrimitiveId::kStridedSliceGrad) ? step.operands[ops::kStridedSliceGrad.dy].type
                                                     : step.results[0].type;
    return step.is_sum || step.Calls(ssa::kRecordName) || IsNumber(worked_on) ||
           !worked_on.Is(ssa::Kind::kTensor);
  };
  return last.opcode == ssa::Opcode::kBranch && last.target == function.callee_set &&
         module.callee_sets[last.target].selection == ssa::Selection::kSwitch &&
         std::ranges::equal(last.results, block.results) &&
         std::all_of(block.instructions.begin(), block.instructions.end() - 1, is_small);
}

// Says what one trip of a loop already knows of the next.
class Trip {
 public:
  explicit Trip(const Block& block)
      : block_(block),
        definitions_(block.variable_count()),
        passed_(block.variable_count()),
        is_invariant_(block.variable_count()),
        sums_(block.variable_count()) {
    for (size_t i = 0; i < block.parameters.size(); ++i) {
      const int32_t variable = block.parameters[i].variable;
      passed_[variable] = block.instructions.back().operands[i + 1];
      is_invariant_[variable] = passed_[variable] == block.parameters[i];
      sums_[variable] = {{variable, 1}};
    }
    for (const Instruction& step : steps()) {
      const int32_t variable = step.results[0].variable;
      definitions_[variable] = &step;
      is_invariant_[variable] =
          step.primitive->effect == ops::Effect::kNone &&
          std::ranges::all_of(step.operands, [&](const Operand& x) { return IsInvariant(x); });
      if (!IsIndexSum(step)) {
        sums_[variable] = {{variable, 1}};
        continue;
      }
      sums_[variable] = SumOf(step.operands[0]);
      AddMultiple(sums_[variable], SumOf(step.operands[1]), step.Calls(PrimitiveId::kAdd) ? 1 : -1);
    }
  }

  std::span<const Instruction> steps() const {
    return std::span(block_.instructions).first(block_.instructions.size() - 1);
  }
  bool IsInvariant(const Operand& value) const {
    return value.is_constant() || is_invariant_[value.variable];
  }

  // The value in this trip that the step will give in the next, or null.
  Operand NextResultOf(const Instruction& step) const {
    const Operand& result = step.results[0];
    if (!IsNumber(result.type)) return {};
    if (IsInvariant(result)) return result;
    if (!step.Calls(PrimitiveId::kStridedSlice) || step.operands[0].is_constant()) return {};
    const Instruction* write = DefinitionOf(passed_[step.operands[0].variable]);
    if (write == nullptr || !write->Calls(PrimitiveId::kUpdateSlice)) return {};
    const Operand& written = write->operands[ops::kUpdateSlice.updates];
    const auto read_at = std::span(step.operands).subspan(ops::kStridedSlice.options.begin);
    const auto written_at = std::span(write->operands).subspan(ops::kUpdateSlice.options.begin);
    const bool has_same_options = std::ranges::all_of(read_at.subspan(1), &Operand::is_constant) &&
                                  std::ranges::equal(read_at.subspan(1), written_at.subspan(1));
    return written.type == result.type && has_same_options && WillEqual(read_at[0], written_at[0])
               ? written
               : Operand();
  }

 private:
  const Instruction* DefinitionOf(const Operand& value) const {
    return value.is_constant() ? nullptr : definitions_[value.variable];
  }

  Linear SumOf(const Operand& value) const {
    if (!value.is_constant()) return sums_[value.variable];
    Linear sum;
    AddMultiple(sum, {{ssa::kNone, 1}}, value.type.constant()->AsInt());
    return sum;
  }

  std::optional<Linear> NextSumOf(const Operand& value) const {
    Linear next;
    for (const auto& [variable, multiple] : SumOf(value)) {
      const bool stays = variable == ssa::kNone || is_invariant_[variable];
      if (!stays && !passed_[variable]) return std::nullopt;
      AddMultiple(next, stays ? Linear{{variable, 1}} : SumOf(passed_[variable]), multiple);
    }
    return next;
  }

  // Whether one tuple of indices will be in the next trip what the other is in this one.
  bool WillEqual(const Operand& later, const Operand& now) const {
    if (later == now && IsInvariant(later)) return true;
    const auto is_tuple = [](const Instruction* x) {
      return x != nullptr && x->Calls(PrimitiveId::kMakeTuple) &&
             std::ranges::all_of(x->operands, IsIndex, &Operand::type);
    };
    return is_tuple(DefinitionOf(later)) && is_tuple(DefinitionOf(now)) &&
           std::ranges::equal(
               DefinitionOf(later)->operands, DefinitionOf(now)->operands,
               [&](const Operand& x, const Operand& y) { return NextSumOf(x) == SumOf(y); });
  }

  const Block& block_;
  // These are by variable.
  std::vector<const Instruction*> definitions_;
  std::vector<Operand> passed_;  // What a parameter will be in the next trip.
  std::vector<bool> is_invariant_;
  std::vector<Linear> sums_;
};

// Adds a member of `arms` that goes on to `exit`, which does not take the extra parameters.
void AddExit(ssa::Module& module, ssa::CalleeSetId arms, ssa::FunctionId exit) {
  const ssa::Function& target = module.functions[exit];
  ssa::Builder builder(module);
  builder.MoveTo({target.location});
  const std::vector<Operand> parameters = builder.NewVariables(module.callee_sets[arms].parameters);
  const std::vector<Operand> results =
      builder.CallFunction(exit, std::span(parameters).first(target.block.parameters.size()));
  module.functions[module.AddFunction(target.name, target.location, arms)].block =
      builder.Finish(parameters, results);
}

bool Peel(ssa::Module& module, ssa::FunctionId id) {
  ssa::Function& first = module.functions[id];
  const Trip trip(first.block);
  Block later = first.block;
  later.instructions.clear();
  Instruction branch = first.block.instructions.back();
  ssa::Types parameters = module.callee_sets[first.callee_set].parameters;
  for (const Instruction& step : trip.steps()) {
    if (const Operand handed = trip.NextResultOf(step)) {
      later.parameters.push_back(step.results[0]);
      parameters.push_back(handed.type);
      branch.operands.push_back(handed);
    } else {
      later.instructions.push_back(step);
      later.instructions.back().may_fail &= !trip.IsInvariant(step.results[0]);
    }
  }
  if (later.parameters.size() == first.block.parameters.size()) return false;

  const ssa::CalleeSet& arms = module.callee_sets[first.callee_set];
  branch.target = module.AddCalleeSet(ssa::Selection::kSwitch, parameters, arms.results);
  later.instructions.push_back(branch);
  first.block.instructions.back() = branch;
  for (const ssa::FunctionId arm : arms.members) {
    if (arm == id) {
      module.functions[module.AddFunction(first.name, first.location, branch.target)].block = later;
    } else {
      AddExit(module, branch.target, arm);
    }
  }
  return true;
}

}  // namespace

bool PeelLoops(ssa::Module& module) {
  bool has_changed = false;
  for (ssa::FunctionId id = 0, count = std::ssize(module.functions); id < count; ++id) {
    module.functions.PrefetchAfter(id);
    if (IsElementLoop(module, module.functions[id])) has_changed |= Peel(module, id);
  }
  return has_changed;
}

}  // namespace hypha::pipeline
