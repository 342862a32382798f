// For the passes on loops over elements. They edit a block in place, and leave it to the clean-up
// to simplify the result.

#ifndef HYPHA_PIPELINE_PASSES_EDITING_H_
#define HYPHA_PIPELINE_PASSES_EDITING_H_

#include "ir/dtype.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

inline ssa::Operand AddVariable(ssa::Block& block, ssa::Type type) {
  block.names.push_back(ssa::kNone);
  block.is_simplified = false;
  return {type, block.variable_count() - 1};
}

// Of an instruction that makes a closure, or that calls a method with the captures themselves.
inline ssa::ClosureKindId KindGivenCaptures(const ssa::Module& module,
                                            const ssa::Instruction& instruction) {
  if (instruction.opcode == ssa::Opcode::kClosure) return instruction.target;
  if (instruction.opcode != ssa::Opcode::kCall) return ssa::kNone;
  return module.functions[instruction.target].closure_kind;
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
