// Turns a call of what a transform such as J or Vmap made into a kTransform instruction.
// ssa::TransformKind describes the instruction.

#ifndef HYPHA_PIPELINE_SPECIALIZE_TRANSFORMS_H_
#define HYPHA_PIPELINE_SPECIALIZE_TRANSFORMS_H_

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "pipeline/analysis/body.h"
#include "pipeline/specialize/backprop.h"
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

// For a kTransform step, which pipeline/analysis/transformed_calls.h describes.
Tree SpecializeTransform(const TransformSite& site);
// For a kDifferentiate step whose call returns. It gives the result and a backpropagator.
Tree SpecializeDifferentiation(const TransformSite& site, Backprops& backprops);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_TRANSFORMS_H_
