// Batching. Each function gets a copy that takes the number of samples too, and in which the values
// that differ between samples are batched. An instruction is batched in the first way that fits:
//
//   1. by a rule, which turns a primitive into one call on the whole batch (rules.h);
//   2. for a call that every sample makes alike, by calling the copies of its callees;
//   3. by a loop over the samples (sample_loop.h), as for a branch that the samples take
//      differently.
//
// The whole function is run by such a loop when it writes or prints, or when samples differ in
// something that a tensor cannot hold: a shape, a function, a weight or an env.

#ifndef HYPHA_PIPELINE_TRANSFORMS_VMAP_VMAP_H_
#define HYPHA_PIPELINE_TRANSFORMS_VMAP_VMAP_H_

#include "ir/diagnostic.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Returns a function that does the work of the kTransform instructions whose target is `request`.
ssa::FunctionId WriteVmap(ssa::Module& module, ssa::CalleeSetId request, ir::Location location);
// The same by a loop alone. It does not look into the subject, so that may still hold transforms.
ssa::FunctionId WriteVmapAsLoop(ssa::Module& module, ssa::CalleeSetId request,
                                ir::Location location);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_VMAP_VMAP_H_
