// Gathers attention into one fused group, so that a backend need not store its scores.

#ifndef HYPHA_PIPELINE_PASSES_FUSE_ATTENTION_H_
#define HYPHA_PIPELINE_PASSES_FUSE_ATTENTION_H_

#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// The group is a product, element-wise steps, a Softmax along the last axis, more such steps, and
// a product with that on the left. The steps are whatever an exporter wrote for its scale and its
// mask, or none. Gives whether it made a group.
bool FuseAttention(ssa::Module& module, const ssa::FusionTarget& target);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_FUSE_ATTENTION_H_
