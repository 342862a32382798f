// Reverse-mode differentiation of SSA functions. For a function f:
//
//     forward(f)(x)      = (f(x), closure of backward(f) over the values it needs)
//     backward(f)(dy)    = dx, by running f's instructions in reverse:
//       y = p(x)           dx += the rule of p, written inline
//       y = g(x)           (y, b) = forward(g)(x), and later dx += b(dy); a branch alike
//       y = c.m(x)         (y, b) = c.forward(m)(x), and later (dc, dx) += b(dy)
//       c = closure(x)     dx += the entries of dc, which is an env with one for each capture
//
// So a loop leaves a chain of closures, one for each trip, and calling the first runs the trips
// backwards. Each function is transformed once, so the result is linear in size. It is ordinary
// SSA code, which can be differentiated again.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_TRANSFORM_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_TRANSFORM_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

class Transform {
 public:
  struct CalleeSets {
    // Also gives a closure, last.
    ssa::CalleeSetId forward = ssa::kNone;
    // That closure's method. If the original is a method too, its first result is `dc`.
    ssa::CalleeSetId backward = ssa::kNone;
  };

  explicit Transform(ssa::Module& module) : module_(module) {}

  // These declare the transformed functions. WritePending later writes their code, and that of all
  // the functions that they call.
  CalleeSets Of(ssa::CalleeSetId callee_set);
  ssa::FunctionId ForwardOf(ssa::FunctionId function);
  ssa::FunctionId ForwardOfCheckpoint(ssa::CalleeSetId checkpoint);
  void WritePending();

 private:
  ssa::Module& module_;
  std::vector<CalleeSets> callee_sets_;    // By callee set.
  std::vector<ssa::FunctionId> forwards_;  // By function.
  absl::flat_hash_map<ssa::CalleeSetId, ssa::FunctionId> checkpoints_;
  std::vector<bool> written_weights_;  // Found when the first checkpoint is met.
  std::vector<ssa::FunctionId> pending_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_TRANSFORM_H_
