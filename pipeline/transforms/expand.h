// Replaces kTransform instructions by calls of the functions that the transforms write. To add a
// transform, give it an ssa::TransformKind, a folder here, and a row in the table in expand.cc.

#ifndef HYPHA_PIPELINE_TRANSFORMS_EXPAND_H_
#define HYPHA_PIPELINE_TRANSFORMS_EXPAND_H_

#include "absl/status/status.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Expands transforms whose subjects need no other one expanded first. Checkpoints and custom
// gradients only tell other transforms what to do, so they are expanded when no other is left. The
// module must have no dead code. Fails when a function reaches a derivative of itself.
absl::Status ExpandInnermostTransforms(ssa::Module& module);

// The order of a derivative that the module has yet to expand, counted up to `most`. Where
// derivatives are nested in several ways, there may be a higher one.
int PendingOrder(const ssa::Module& module, int most);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_EXPAND_H_
