// Small helpers that several passes share. A pass that uses AddVariable edits a block in place, and
// leaves it to the clean-up to simplify the result.

#ifndef HYPHA_PIPELINE_PASSES_EDITING_H_
#define HYPHA_PIPELINE_PASSES_EDITING_H_

#include <cstdint>
#include <vector>

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

inline ssa::Operand AddVariable(ssa::Block& block, ssa::Type type) {
  block.names.push_back(ssa::kNone);
  block.is_simplified = false;
  return {type, block.variable_count() - 1};
}

// The kind of closure whose captures are the instruction's first operands, or none. Such an
// instruction makes a closure, or calls one of its methods directly.
inline ssa::ClosureKindId KindGivenCaptures(const ssa::Module& module,
                                            const ssa::Instruction& instruction) {
  if (instruction.opcode == ssa::Opcode::kClosure) return instruction.target;
  if (instruction.opcode != ssa::Opcode::kCall) return ssa::kNone;
  return module.functions[instruction.target].closure_kind;
}

// How a module uses one kind of closure.
struct KindUses {
  int32_t makers = 0;  // The direct calls of its methods count too.
  int32_t methods = 0;
  ssa::FunctionId method = ssa::kNone;  // The last that was counted.

  bool has_one_maker_and_method() const { return makers == 1 && methods == 1; }
};

// Adds what one function does to `kinds`, which has an item for each kind of closure.
inline void CountKindUses(const ssa::Module& module, ssa::FunctionId id,
                          std::vector<KindUses>& kinds) {
  const ssa::Function& function = module.functions[id];
  if (function.closure_kind != ssa::kNone) {
    ++kinds[function.closure_kind].methods;
    kinds[function.closure_kind].method = id;
  }
  for (const ssa::Instruction& instruction : function.block.instructions) {
    const ssa::ClosureKindId kind = KindGivenCaptures(module, instruction);
    if (kind != ssa::kNone) ++kinds[kind].makers;
  }
}

inline bool IsMatrixProduct(const ssa::Instruction& step) {
  return step.Calls("MatMul") || step.Calls("BatchMatMul");
}

// Whether it loads a known weight that the program never writes. `is_written` is by weight.
inline bool LoadsUnwrittenWeight(const ssa::Instruction& step,
                                 const std::vector<bool>& is_written) {
  if (!step.Calls(ssa::PrimitiveId::kLoad)) return false;
  const ssa::Operand& weight = step.operands[0];
  return weight.is_constant() && weight.type.Is(ssa::Kind::kRef) &&
         !is_written[weight.type.identity()];
}

using ssa::IsIndex;
using ssa::IsNumber;

// Whether it adds or subtracts two indices.
inline bool IsIndexSum(const ssa::Instruction& step) {
  return (step.Calls(ssa::PrimitiveId::kAdd) || step.Calls(ssa::PrimitiveId::kSub)) &&
         IsIndex(step.operands[0].type) && IsIndex(step.operands[1].type);
}

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_EDITING_H_
