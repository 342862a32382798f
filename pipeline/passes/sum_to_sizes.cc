#include "pipeline/passes/sum_to_sizes.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "ops/reduce/signatures.h"
#include "pipeline/passes/block_editor.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Instruction;
using ssa::Operand;

// Whether `x` is `model`, or comes from it by element-wise steps that keep its shape. The builder
// writes `Shape(2 * y)` as `Shape(y)`, so the pattern may name either.
bool HasShapeOf(const BlockEditor& editor, Operand x, const Operand& model) {
  const auto has_axes = [](const Operand& operand) {
    return !ssa::IsNumber(operand.type) && !operand.type.Is(ssa::Kind::kDType);
  };
  while (x != model) {
    const Instruction* step = editor.DefinitionOf(x);
    if (step == nullptr || step->primitive == nullptr || !step->primitive->is_elementwise ||
        std::ranges::count_if(step->operands, has_axes) != 1) {
      return false;
    }
    x = *std::ranges::find_if(step->operands, has_axes);
  }
  return true;
}

// Matches Reshape(ReduceSum(x, BroadcastGradientArgs(Shape(x), shape)[1], true, true), shape).
Operand SumEndingIn(BlockEditor& editor, const Instruction& reshape) {
  if (!reshape.Calls("Reshape")) return {};
  const Instruction* sum = editor.SafeCallOf("ReduceSum", reshape.operands[0]);
  if (sum == nullptr || KnownNumber(sum->operands[ops::kReduceSum.keep_dims]) != 1 ||
      KnownNumber(sum->operands[ops::kReduceSum.skip_mode]) != 1) {
    return {};
  }
  const Instruction* axes = editor.SafeCallOf("TupleGetItem", sum->operands[ops::kReduceSum.axis]);
  if (axes == nullptr || KnownNumber(axes->operands[1]) != 1) return {};
  const Instruction* both = editor.SafeCallOf("BroadcastGradientArgs", axes->operands[0]);
  const Operand x = sum->operands[ops::kReduceSum.x];
  const Operand shape = reshape.operands[1];
  if (both == nullptr || both->operands[1] != shape) return {};
  const Instruction* whole = editor.SafeCallOf("Shape", both->operands[0]);
  if (whole == nullptr || !HasShapeOf(editor, x, whole->operands[0]) ||
      !x.type.Is(ssa::Kind::kTensor) || !x.type.shape().has_rank() || x.type.shape().rank() == 0 ||
      !shape.type.Is(ssa::Kind::kTuple) ||
      std::ssize(shape.type.items()) != x.type.shape().rank() ||
      !std::ranges::all_of(shape.type.items(), ssa::IsIndex)) {
    return {};
  }
  ssa::Operands operands = {x};
  for (int64_t axis = 0; axis < x.type.shape().rank(); ++axis) {
    operands.push_back(editor.Call("TupleGetItem", {shape, editor.Int(axis)}));
  }
  return editor.Call(ops::kSumToName, std::move(operands), reshape.results[0].type);
}

}  // namespace

bool SumToSizes(ssa::Module& module) {
  const auto finds_axes = [](const Instruction& step) {
    return step.Calls("BroadcastGradientArgs");
  };
  bool has_changed = false;
  for (ssa::Function& function : module.functions) {
    if (std::ranges::none_of(function.block.instructions, finds_axes)) continue;
    BlockEditor editor(module, function.block);
    has_changed |=
        editor.Rewrite([&](const Instruction& step) { return SumEndingIn(editor, step); });
  }
  return has_changed;
}

}  // namespace hypha::pipeline
