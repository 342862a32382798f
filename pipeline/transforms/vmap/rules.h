// Turns a call of a primitive on one sample into calls on the whole batch.

#ifndef HYPHA_PIPELINE_TRANSFORMS_VMAP_RULES_H_
#define HYPHA_PIPELINE_TRANSFORMS_VMAP_RULES_H_

#include <span>

#include "pipeline/ssa/module.h"
#include "pipeline/transforms/vmap/batch.h"

namespace hypha::pipeline {

// Returns the batched result, or null when no rule fits these operands. The result of a question
// about sizes is shared instead. Requires that the result's type can be batched.
ssa::Operand ApplyBatchingRule(const Batch& batch, const ssa::Instruction& instruction,
                               std::span<const MaybeBatched> operands);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_VMAP_RULES_H_
