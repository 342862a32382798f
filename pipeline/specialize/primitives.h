// Specializes calls of primitives. Those on tuples, functions and keys mostly leave no code.

#ifndef HYPHA_PIPELINE_SPECIALIZE_PRIMITIVES_H_
#define HYPHA_PIPELINE_SPECIALIZE_PRIMITIVES_H_

#include <span>

#include "absl/container/flat_hash_map.h"
#include "pipeline/analysis/body.h"
#include "pipeline/specialize/emitter.h"

namespace hypha::pipeline {

struct PrimitiveSite {
  Emitter& emitter;
  const Body& body;
  const Step& step;
  std::span<const Tree> operands;
  Value type;  // What analysis gave the call.
};

class PrimitiveSpecializer {
 public:
  explicit PrimitiveSpecializer(const ops::Registry& registry);

  // For a step of kind kPrimitive or kUnknownPrimitive.
  Tree Specialize(const PrimitiveSite& site) const;

 private:
  absl::flat_hash_map<const ops::Primitive*, Tree (*)(const PrimitiveSite&)> special_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_PRIMITIVES_H_
