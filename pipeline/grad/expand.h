// Replaces uses of J by the routines that compute them.

#ifndef HYPHA_PIPELINE_GRAD_EXPAND_H_
#define HYPHA_PIPELINE_GRAD_EXPAND_H_

#include "absl/status/status.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline {

// Expands each gradient whose function needs no other one expanded first. Requires that the
// program has a gradient and no dead code. Fails when a function reaches J of itself.
absl::Status ExpandInnermostGradients(flat::Program& program);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_GRAD_EXPAND_H_
