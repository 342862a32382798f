#include "pipeline/passes/recompute_captures.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ops/indexing/signatures.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::Instruction;
using ssa::Operand;
using ssa::PrimitiveId;

// By variable: the position of the instruction that defines it, or none for a parameter.
std::vector<int32_t> FindDefinitions(const Block& block) {
  std::vector<int32_t> positions(block.variable_count(), ssa::kNone);
  for (int32_t i = 0; i < std::ssize(block.instructions); ++i) {
    for (const Operand& result : block.instructions[i].results) positions[result.variable] = i;
  }
  return positions;
}

bool IsSliceGradient(const Instruction& instruction) {
  return instruction.Calls(PrimitiveId::kStridedSliceGrad) && !instruction.may_fail &&
         !instruction.operands[ops::kStridedSliceGrad.shape].is_constant();
}

// The terms of a sum of sensitivities have one shape, so the gradient of a slice can read its shape
// from the tensor that it is added to.
bool TakeShapesFromSums(const ssa::Module& module, Block& block) {
  if (std::ranges::none_of(block.instructions, IsSliceGradient)) return false;
  const std::vector<int32_t> definitions = FindDefinitions(block);
  std::vector<Operand> bases(block.instructions.size());  // By the position of a gradient.
  bool has_any = false;
  for (const Instruction& sum : block.instructions) {
    if (!sum.is_sum || std::ranges::any_of(sum.operands, &Operand::is_constant) ||
        sum.operands[0].type != sum.operands[1].type) {
      continue;
    }
    const int32_t term = definitions[sum.operands[1].variable];
    if (term > definitions[sum.operands[0].variable] && IsSliceGradient(block.instructions[term]) &&
        block.instructions[term].operands[ops::kStridedSliceGrad.shape].type.Is(
            ssa::Kind::kTuple)) {
      bases[term] = sum.operands[0];
      has_any = true;
    }
  }
  if (!has_any) return false;
  for (size_t i = 0; Instruction& instruction : std::exchange(block.instructions, {})) {
    if (const Operand base = bases[i++]) {
      Operand& shape = instruction.operands[ops::kStridedSliceGrad.shape];
      shape = AddVariable(block, shape.type);
      block.instructions.push_back({.position = instruction.position,
                                    .primitive = module.registry.Find(PrimitiveId::kShape),
                                    .operands = {base},
                                    .results = {shape}});
    }
    block.instructions.push_back(std::move(instruction));
  }
  return true;
}

void ReplaceUses(Block& block, const absl::flat_hash_map<int32_t, Operand>& replacements) {
  const auto replace = [&](Operand& value) {
    const auto found = replacements.find(value.variable);
    if (found != replacements.end()) value = found->second;
  };
  for (Instruction& instruction : block.instructions)
    std::ranges::for_each(instruction.operands, replace);
  std::ranges::for_each(block.results, replace);
  block.is_simplified = false;
}

// `closure` is in `maker`, and is the only way in which `method` is ever given its captures.
bool Recompute(const Instruction& closure, const Block& maker,
               const std::vector<int32_t>& definitions, Block& method) {
  absl::flat_hash_map<int32_t, Operand> held;  // By the maker's variable: the first capture of it.
  for (size_t i = 0; i < closure.operands.size(); ++i) {
    const Operand& operand = closure.operands[i];
    if (!operand.is_constant() && operand.type == method.parameters[i].type)
      held.try_emplace(operand.variable, method.parameters[i]);
  }
  absl::flat_hash_map<int32_t, Operand> replacements;
  std::vector<Instruction> prologue;
  for (size_t i = 0; i < closure.operands.size(); ++i) {
    const Operand capture = method.parameters[i];
    const auto first = held.find(closure.operands[i].variable);
    if (first == held.end() || first->second.type != capture.type) continue;
    if (first->second != capture) {
      const auto earlier = replacements.find(first->second.variable);
      const Operand same = earlier != replacements.end() ? earlier->second : first->second;
      replacements[capture.variable] = same;
    } else if (const int32_t position = definitions[first->first]; position != ssa::kNone) {
      Instruction sum = maker.instructions[position];
      if (!IsIndexSum(sum)) continue;
      Operand& base = sum.operands[sum.operands[0].is_constant() ? 1 : 0];
      if (!held.contains(base.variable) ||
          std::ranges::none_of(sum.operands, &Operand::is_constant)) {
        continue;
      }
      base = held.at(base.variable);
      replacements[capture.variable] = sum.results[0] = AddVariable(method, capture.type);
      prologue.push_back(std::move(sum));
    }
  }
  if (replacements.empty()) return false;
  ReplaceUses(method, replacements);
  method.instructions.insert(method.instructions.begin(), prologue.begin(), prologue.end());
  return true;
}

// A closure with fewer captures is too small to be worth the search.
constexpr size_t kFewestCaptures = 3;

}  // namespace

bool RecomputeCaptures(ssa::Module& module) {
  if (module.closure_kinds.empty()) return false;
  std::vector<KindUses> kinds(module.closure_kinds.size());
  bool has_changed = false;
  for (ssa::FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    module.functions.PrefetchAfter(id);
    ssa::Function& function = module.functions[id];
    if (function.closure_kind != ssa::kNone) {
      has_changed |= TakeShapesFromSums(module, function.block);
    }
    CountKindUses(module, id, kinds);
  }
  bool has_candidates = false;
  for (size_t kind = 0; kind < kinds.size() && !has_candidates; ++kind) {
    has_candidates = kinds[kind].has_one_maker_and_method() &&
                     module.closure_kinds[kind].captures.size() >= kFewestCaptures;
  }
  if (!has_candidates) return has_changed;
  for (const ssa::Function& maker : module.functions) {
    std::vector<int32_t> definitions;
    for (const Instruction& closure : maker.block.instructions) {
      if (closure.opcode != ssa::Opcode::kClosure || closure.operands.size() < kFewestCaptures)
        continue;
      const KindUses& uses = kinds[closure.target];
      if (!uses.has_one_maker_and_method() || &module.functions[uses.method] == &maker) continue;
      if (definitions.empty()) definitions = FindDefinitions(maker.block);
      has_changed |=
          Recompute(closure, maker.block, definitions, module.functions[uses.method].block);
    }
  }
  return has_changed;
}

}  // namespace hypha::pipeline
