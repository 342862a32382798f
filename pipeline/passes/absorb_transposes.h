// Lets a product of matrices read an operand as it lay before a Transpose of its last two axes,
// which saves a copy. Exporters write a linear layer so, and its weight may be most of the model.

#ifndef HYPHA_PIPELINE_PASSES_ABSORB_TRANSPOSES_H_
#define HYPHA_PIPELINE_PASSES_ABSORB_TRANSPOSES_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Returns whether it changed anything. A Transpose that is left unused is for dead code removal.
bool AbsorbTransposes(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_ABSORB_TRANSPOSES_H_
