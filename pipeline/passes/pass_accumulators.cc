#include "pipeline/passes/pass_accumulators.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "pipeline/passes/block_editor.h"
#include "pipeline/passes/editing.h"
#include "pipeline/passes/recorders.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::CalleeSetId;
using ssa::Instruction;
using ssa::Opcode;
using ssa::Operand;
using ssa::PrimitiveId;

// A callee set of methods, and the position of one of its results.
using Result = std::pair<CalleeSetId, int32_t>;

// The sums of sensitivities in one block. Reverse mode adds each new term on the right.
class Sums {
 public:
  Sums(ssa::Module& module, Block& block) : code_(module, block) {}

  const Instruction* DefinitionOf(const Operand& value) const { return code_.DefinitionOf(value); }

  // The sum that adds `term` to a value that is there before the instruction that gives `term`.
  const Instruction* SumOnto(const Operand& term) const {
    const Instruction* sum = nullptr;
    for (const Instruction* user : code_.UsersOf(term)) {
      if (IsSum(*user) && user->operands[1] == term) sum = user;
    }
    if (sum == nullptr || !HasOneUse(term) || sum->operands[0].type != term.type) return nullptr;
    const Instruction* before = DefinitionOf(sum->operands[0]);
    return before == nullptr || before < DefinitionOf(term) ? sum : nullptr;
  }

  // The first term of a sum, or the last partial sum before one that has another use.
  Operand FirstTermOf(Operand total) const {
    while (HasOneUse(total) && DefinitionOf(total) != nullptr && IsSum(*DefinitionOf(total)) &&
           HasOneUse(DefinitionOf(total)->operands[0])) {
      total = DefinitionOf(total)->operands[0];
    }
    return total;
  }

  // Reading a value's shape does not count, since all the terms of a sum have the same one.
  bool HasOneUse(const Operand& value) const {
    const auto is_shape = [](const Instruction* user) { return user->Calls(PrimitiveId::kShape); };
    return !value.is_constant() &&
           code_.UseCount(value) - std::ranges::count_if(code_.UsersOf(value), is_shape) == 1;
  }

 private:
  static bool IsSum(const Instruction& step) {
    return step.is_sum && !step.may_fail && step.operands[1].type == step.results[0].type;
  }

  const BlockEditor code_;
};

// The results to which every caller has a sum so far to hand. A method that is itself handed one
// can hand it on to the call that gives its first term.
std::set<Result> FindAccumulated(ssa::Module& module) {
  std::set<Result> results;
  const Recorders recorders = FindRecorders(module);
  for (const auto& [id, recorder] : recorders.all) {
    const ssa::Types& types = module.callee_sets[recorder.methods].results;
    for (int32_t i = 0; i < std::ssize(types); ++i) {
      if (types[i].Is(ssa::Kind::kTensor) && !IsNumber(types[i]) && !types[i].constant())
        results.emplace(recorder.methods, i);
    }
  }
  if (results.empty()) return results;

  std::vector<Result> dropped;
  std::multimap<Result, Result> handed_to;
  for (ssa::Function& function : module.functions) {
    std::optional<Sums> sums;
    std::map<int32_t, Result> first_terms;  // By variable.
    for (const Instruction& call : function.block.instructions) {
      for (int32_t i = 0; call.is_call() && i < std::ssize(call.results); ++i) {
        const Result result = {module.CalleeSetOf(call), i};
        if (!results.contains(result)) continue;
        if (!sums) {
          sums.emplace(module, function.block);
          for (int32_t own = 0; own < std::ssize(function.block.results); ++own) {
            const Operand first = sums->FirstTermOf(function.block.results[own]);
            if (results.contains({function.callee_set, own}) && sums->HasOneUse(first))
              first_terms[first.variable] = {function.callee_set, own};
          }
        }
        const auto first = first_terms.find(call.results[i].variable);
        if (call.opcode == Opcode::kInvoke && first != first_terms.end()) {
          handed_to.emplace(first->second, result);
        } else if (call.opcode != Opcode::kInvoke || sums->SumOnto(call.results[i]) == nullptr) {
          dropped.push_back(result);
        }
      }
    }
  }
  while (!dropped.empty()) {
    const Result result = dropped.back();
    dropped.pop_back();
    if (results.erase(result) == 0) continue;
    for (auto [next, end] = handed_to.equal_range(result); next != end; ++next) {
      dropped.push_back(next->second);
    }
  }
  return results;
}

class Rewriter {
 public:
  Rewriter(ssa::Module& module, const std::set<Result>& results, ssa::Function& function)
      : module_(module), results_(results), function_(function), block_(function.block) {}

  void Run() {
    Decide();
    std::vector<Instruction> old = std::exchange(block_.instructions, {});
    for (const Operand& parameter : block_.parameters) AddAfter(parameter, {function_.location});
    for (Instruction& step : old) {
      for (int32_t i = 0; step.is_call() && i < std::ssize(step.results); ++i) {
        if (results_.contains({module_.CalleeSetOf(step), i}))
          step.operands.push_back(handed_.at(step.results[i].variable));
      }
      for (Operand& operand : step.operands) operand = Replaced(operand);
      block_.instructions.push_back(step);
      for (const Operand& result : step.results) AddAfter(result, step.position);
    }
    for (Operand& result : block_.results) result = Replaced(result);
    for (const auto& [position, accumulator] : added_last_) {
      Operand& result = block_.results[position];
      result = ssa::IsFilledWith(result, 0) ? accumulator
                                            : AddSum(accumulator, result, {function_.location});
    }
    block_.is_simplified = false;
  }

 private:
  void Decide() {
    std::vector<std::pair<int32_t, Operand>> accumulators;
    const ssa::Types& types = module_.callee_sets[function_.callee_set].results;
    for (int32_t i = 0; i < std::ssize(types); ++i) {
      if (!results_.contains({function_.callee_set, i})) continue;
      accumulators.emplace_back(i, AddVariable(block_, types[i]));
      block_.parameters.push_back(accumulators.back().second);
    }
    const Sums sums(module_, block_);
    for (const Instruction& call : block_.instructions) {
      for (int32_t i = 0; call.is_call() && i < std::ssize(call.results); ++i) {
        if (!results_.contains({module_.CalleeSetOf(call), i})) continue;
        const Instruction* sum = sums.SumOnto(call.results[i]);
        handed_[call.results[i].variable] = sum != nullptr ? sum->operands[0] : Operand();
        if (sum != nullptr) replaced_[sum->results[0].variable] = call.results[i];
      }
    }
    for (const auto& [position, accumulator] : accumulators) {
      const Operand first = sums.FirstTermOf(block_.results[position]);
      const Instruction* definition = sums.DefinitionOf(first);
      if (!sums.HasOneUse(first)) {
        added_last_.emplace_back(position, accumulator);
      } else if (handed_.contains(first.variable)) {
        handed_[first.variable] = accumulator;
      } else if (definition != nullptr && definition->Calls(PrimitiveId::kZerosLike)) {
        replaced_[first.variable] = accumulator;
      } else {
        added_first_[first.variable] = accumulator;
      }
    }
  }

  Operand Replaced(const Operand& value) const {
    const auto found = replaced_.find(value.variable);
    return found == replaced_.end() ? value : found->second;
  }

  Operand AddSum(const Operand& accumulator, const Operand& term, ssa::Position position) {
    const Operand sum = AddVariable(block_, accumulator.type);
    block_.instructions.push_back({.is_sum = true,
                                   .position = position,
                                   .primitive = module_.registry.Find(PrimitiveId::kAdd),
                                   .operands = {accumulator, term},
                                   .results = {sum}});
    return sum;
  }

  void AddAfter(const Operand& term, ssa::Position position) {
    const auto found = added_first_.find(term.variable);
    if (found == added_first_.end()) return;
    replaced_[term.variable] = AddSum(found->second, Replaced(term), position);
  }

  ssa::Module& module_;
  const std::set<Result>& results_;
  ssa::Function& function_;
  Block& block_;
  // These are by variable.
  std::map<int32_t, Operand> handed_;  // To the call that gives it.
  std::map<int32_t, Operand> added_first_;
  std::map<int32_t, Operand> replaced_;
  std::vector<std::pair<int32_t, Operand>> added_last_;  // To the result at that position.
};

}  // namespace

bool PassAccumulators(ssa::Module& module) {
  const std::set<Result> results = FindAccumulated(module);
  const auto accumulates = [&](CalleeSetId id) {
    const auto found = results.lower_bound({id, 0});
    return found != results.end() && found->first == id;
  };
  const auto is_handed = [&](const Instruction& step) {
    return step.is_call() && accumulates(module.CalleeSetOf(step));
  };
  if (results.empty()) return false;
  for (ssa::Function& function : module.functions) {
    if (accumulates(function.callee_set) ||
        std::ranges::any_of(function.block.instructions, is_handed)) {
      Rewriter(module, results, function).Run();
    }
  }
  for (const auto& [id, position] : results) {
    ssa::CalleeSet& methods = module.callee_sets[id];
    methods.parameters.push_back(methods.results[position]);
  }
  return true;
}

}  // namespace hypha::pipeline
