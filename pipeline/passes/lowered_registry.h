// The primitives that lowering may write, beside those of the language.

#ifndef HYPHA_PIPELINE_PASSES_LOWERED_REGISTRY_H_
#define HYPHA_PIPELINE_PASSES_LOWERED_REGISTRY_H_

#include <utility>

#include "ops/definition/registry.h"
#include "ops/linalg/signatures.h"
#include "ops/nn/channels_last.h"
#include "ops/reduce/signatures.h"
#include "pipeline/ssa/tape.h"

namespace hypha::pipeline {

inline ops::Registry WithLoweredPrimitives(ops::Registry registry) {
  for (const auto add :
       {ops::WithChannelsLast, ops::WithPackedProducts, ops::WithSumTo, ssa::WithTapes}) {
    registry = add(std::move(registry));
  }
  return registry;
}

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_LOWERED_REGISTRY_H_
