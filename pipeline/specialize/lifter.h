// Lambda lifting: each variable that some trees use becomes one parameter of another function.

#ifndef HYPHA_PIPELINE_SPECIALIZE_LIFTER_H_
#define HYPHA_PIPELINE_SPECIALIZE_LIFTER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/specialize/emitter.h"

namespace hypha::pipeline {

class Lifter {
 public:
  explicit Lifter(Emitter& outer) : outer_(outer) {}

  // The lifted trees are valid in an emitter whose first variables have the types of arguments().
  std::vector<Tree> Lift(std::span<const Tree> trees);
  // The variables of the outer function that the trees lifted so far use.
  const std::vector<Operand>& arguments() const { return arguments_; }

 private:
  Tree LiftOne(const Tree& tree);

  Emitter& outer_;
  absl::flat_hash_map<int32_t, int32_t> positions_;  // In `arguments_`, by variable.
  std::vector<Operand> arguments_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_LIFTER_H_
