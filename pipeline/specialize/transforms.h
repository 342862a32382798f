// Turns a call of what Jvp, Vmap, Checkpoint or CustomGradient made into a kTransform instruction.
// pipeline/analysis/transformed_calls.h describes the step, and ssa::TransformKind the instruction.

#ifndef HYPHA_PIPELINE_SPECIALIZE_TRANSFORMS_H_
#define HYPHA_PIPELINE_SPECIALIZE_TRANSFORMS_H_

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "pipeline/analysis/body.h"
#include "pipeline/specialize/emitter.h"

namespace hypha::pipeline {

struct TransformSite {
  Emitter& emitter;
  const Step& step;
  std::span<const Tree> captures;  // The arguments of the transform.
  std::span<const Tree> operands;
  Value type;
  // Writes the inner call, given its function and its arguments.
  absl::FunctionRef<Tree(Emitter&, std::span<const Tree>)> call;
  std::string function_name;
  std::string subject_name;  // See ssa::PendingTransform.
};

Tree SpecializeTransform(const TransformSite& site);

// Cuts the second item of a pair off from the gradient. A seed of zero would not do that, since
// zero times an infinite derivative is NaN.
Tree StopAuxGradient(Emitter& emitter, const Tree& pair);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_TRANSFORMS_H_
