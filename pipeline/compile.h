// The passes, in order.

#ifndef HYPHA_PIPELINE_COMPILE_H_
#define HYPHA_PIPELINE_COMPILE_H_

#include "absl/status/status.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

struct CompileOptions {
  // Without it, transforms are still expanded, but of the other passes only dead code is removed.
  bool simplify = true;
  // Runs the verifier after each pass.
  bool verify = false;
  // What the backend can fuse. Without it, nothing is fused.
  ssa::FusionTarget fusion;
};

// Expands the transforms of a module that has just been specialized, and optimizes it.
absl::Status RunPasses(ssa::Module& module, const CompileOptions& options);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_COMPILE_H_
