// For a pass that edits a block in place, and leaves it to the clean-up to simplify the result.

#ifndef HYPHA_PIPELINE_PASSES_EDITING_H_
#define HYPHA_PIPELINE_PASSES_EDITING_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

inline ssa::Operand AddVariable(ssa::Block& block, ssa::Type type) {
  block.names.push_back(ssa::kNone);
  block.is_simplified = false;
  return {type, block.variable_count() - 1};
}

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_EDITING_H_
