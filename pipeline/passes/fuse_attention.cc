#include "pipeline/passes/fuse_attention.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {
namespace {

using ssa::Instruction;
using ssa::Operand;
using ssa::Type;

// The first product is looked for this far before the second.
constexpr int kFurthestStart = 64;

bool IsSoftmaxOfRows(const Instruction& instruction) {
  if (!instruction.Calls("Softmax")) return false;
  const auto axis = instruction.operands[1].type.constant();
  const int64_t last = instruction.results[0].type.shape().rank() - 1;
  return axis == ir::Literal::Int(-1) || axis == ir::Literal::Int(last);
}

// Whether each row of the left operand gives one row of the result.
bool CanEndAttention(const Instruction& product) {
  if (!IsMatrixProduct(product) || product.operands[0].is_constant()) return false;
  const Type weights = product.operands[0].type;
  const Type result = product.results[0].type;
  if (!ssa::LiesInMemory(weights) || !ssa::LiesInMemory(result) || !ssa::HasFixedSizes(weights) ||
      (weights.dtype() != ir::DType::kF32 && weights.dtype() != ir::DType::kF64)) {
    return false;
  }
  const auto& from = weights.shape().dims();
  const auto& to = result.shape().dims();
  return product.operands[2].type.constant() == ir::Literal::Bool(false) &&
         from.size() == to.size() && std::equal(from.begin(), from.end() - 1, to.begin());
}

// The positions of the group that would end at `last`, in their order there, or none.
std::vector<int> GroupEndingAt(const std::vector<Instruction>& instructions, int last,
                               const std::vector<int32_t>& use_counts,
                               const ssa::FusionTarget& target) {
  const Operand weights = instructions[last].operands[0];
  // The steps after the Softmax are stage 0, and those before it stage 1. Each works in place, so
  // no value may be used by both.
  std::array<std::vector<int>, 2> steps;
  std::array<absl::flat_hash_map<int32_t, int>, 2> uses = {{{{weights.variable, 1}}}};
  int softmax = ssa::kNone;
  for (int at = last - 1; at >= std::max(0, last - kFurthestStart); --at) {
    const Instruction& instruction = instructions[at];
    // A run that fails must not have made the writes that come after the failure.
    if (instruction.is_call() || instruction.is_observable() || ssa::IsFused(instructions, at))
      break;
    if (instruction.opcode != ssa::Opcode::kPrimitive) continue;
    const auto [type, variable] = instruction.results[0];
    const int stage = uses[1].contains(variable) ? 1 : 0;
    const auto found = uses[stage].find(variable);
    if (found == uses[stage].end() || found->second != use_counts[variable] ||
        !ssa::LiesInMemory(type) || type.shape() != weights.type.shape()) {
      continue;
    }
    const bool has_dtype = type.dtype() == weights.type.dtype();
    if (stage == 1 && has_dtype && IsMatrixProduct(instruction)) {
      std::vector<int> group = {at};
      group.insert(group.end(), steps[1].rbegin(), steps[1].rend());
      group.push_back(softmax);
      group.insert(group.end(), steps[0].rbegin(), steps[0].rend());
      group.push_back(last);
      return group;
    }
    if (softmax == ssa::kNone && has_dtype && IsSoftmaxOfRows(instruction)) {
      softmax = at;
      ++uses[1][instruction.operands[0].variable];
    } else if (target(*instruction.primitive).is_elementwise &&
               (ir::IsFloat(type.dtype()) || type.dtype() == ir::DType::kBool) &&
               steps[stage].size() < ssa::kMaxFusedElementwise) {
      steps[stage].push_back(at);
      for (const Operand& operand : instruction.operands) ++uses[stage][operand.variable];
    }
  }
  return {};
}

// Moves the members down to the last of them, past what lies between.
void Gather(std::vector<Instruction>& instructions, const std::vector<int>& group) {
  std::vector<Instruction> members;
  for (const int position : group) {
    members.emplace_back(std::move(instructions[position])).fusion = ssa::Fusion::kWithNext;
  }
  members.front().fusion = ssa::Fusion::kAttends;
  members.back().fusion = ssa::Fusion::kNone;
  int free = std::ranges::min(group);
  for (int position = free; position < group.back(); ++position) {
    if (std::ranges::count(group, position) == 0)
      instructions[free++] = std::move(instructions[position]);
  }
  std::ranges::move(members, instructions.begin() + free);
}

}  // namespace

bool FuseAttention(ssa::Module& module, const ssa::FusionTarget& target) {
  bool has_fused = false;
  for (ssa::Function& function : module.functions) {
    std::vector<Instruction>& instructions = function.block.instructions;
    if (std::ranges::none_of(instructions, [](const Instruction& x) { return x.Calls("Softmax"); }))
      continue;
    const std::vector<int32_t> use_counts = function.block.CountUses();
    for (int last = 0; last < std::ssize(instructions); ++last) {
      if (!CanEndAttention(instructions[last])) continue;
      const std::vector<int> group = GroupEndingAt(instructions, last, use_counts, target);
      if (group.empty()) continue;
      Gather(instructions, group);
      has_fused = true;
    }
  }
  return has_fused;
}

}  // namespace hypha::pipeline
