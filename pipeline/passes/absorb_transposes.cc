#include "pipeline/passes/absorb_transposes.h"

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/literal.h"
#include "pipeline/passes/editing.h"

namespace hypha::pipeline {
namespace {

bool SwapsLastAxes(const ssa::Instruction& transpose) {
  const ssa::Type x = transpose.operands[0].type;
  if (!x.Is(ssa::Kind::kTensor) || x.parts().holds_reference || x.shape().dims().size() < 2) {
    return false;
  }
  std::vector<int64_t> swap(x.shape().dims().size());
  std::iota(swap.begin(), swap.end(), 0);
  std::swap(swap.end()[-1], swap.end()[-2]);
  return transpose.operands[1].type.constant() == ir::Literal::Ints(swap);
}

bool AbsorbIn(ssa::Block& block, ssa::Module& module) {
  constexpr int kFirstFlag = 2;
  bool has_changed = false;
  absl::flat_hash_map<int32_t, ssa::Operand> untransposed;  // By the variable of each Transpose.
  for (ssa::Instruction& instruction : block.instructions) {
    // A call that may fail stays as it was written, so that its error speaks of the same shapes.
    if (instruction.may_fail) continue;
    if (instruction.Calls("Transpose") && SwapsLastAxes(instruction)) {
      untransposed.emplace(instruction.results[0].variable, instruction.operands[0]);
    }
    if (!IsMatrixProduct(instruction)) continue;
    for (const int side : {0, 1}) {
      const auto source = untransposed.find(instruction.operands[side].variable);
      ssa::Operand& flag = instruction.operands[kFirstFlag + side];
      if (source == untransposed.end() || !flag.type.Is(ssa::Kind::kScalar) ||
          !flag.type.constant()) {
        continue;
      }
      instruction.operands[side] = source->second;
      flag = {module.lattice.Constant(ir::Literal::Bool(!flag.type.constant()->AsBool()))};
      has_changed = true;
    }
  }
  return has_changed;
}

}  // namespace

bool AbsorbTransposes(ssa::Module& module) {
  bool has_changed = false;
  for (ssa::Function& function : module.functions) {
    has_changed |= AbsorbIn(function.block, module);
  }
  return has_changed;
}

}  // namespace hypha::pipeline
