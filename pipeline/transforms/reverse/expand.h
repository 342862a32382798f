// Replaces uses of J by the functions that compute them.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_EXPAND_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_EXPAND_H_

#include "absl/status/status.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Expands each gradient whose function needs no other one expanded first. Requires that the
// program has a gradient and no dead code. Fails when a function reaches J of itself.
absl::Status ExpandInnermostGradients(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_EXPAND_H_
