// Reverse-mode differentiation of flat routines. For a routine f:
//
//     forward(f)(x)      = (f(x), closure of backward(f) over the values it needs)
//     backward(f)(dy)    = dx, by running f's statements in reverse:
//       y = p(x)           dx += the rule of p, written inline
//       y = g(x)           (y, b) = forward(g)(x), and later dx += b(dy); a branch alike
//       y = c.m(x)         (y, b) = c.forward(m)(x), and later (dc, dx) += b(dy)
//       c = closure(x)     dx += the entries of dc, which is an env with one for each capture
//
// So a loop leaves a chain of closures, one for each trip, and calling the first runs the trips
// backwards. Each routine is transformed once, so the result is linear in size. It is ordinary
// flat code, which can be differentiated again.

#ifndef HYPHA_PIPELINE_GRAD_TRANSFORM_H_
#define HYPHA_PIPELINE_GRAD_TRANSFORM_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline {

class Transform {
 public:
  struct Families {
    flat::FamilyId forward;   // Also gives a closure, last.
    flat::FamilyId backward;  // That closure's method. For a method it first gives the env `dc`.
  };

  explicit Transform(flat::Program& program) : program_(program) {}

  // These only promise the routines; WritePending writes them, and all that they call.
  Families Of(flat::FamilyId family);
  flat::RoutineId ForwardOf(flat::RoutineId routine);
  void WritePending();

 private:
  flat::Program& program_;
  absl::flat_hash_map<flat::FamilyId, Families> families_;
  absl::flat_hash_map<flat::RoutineId, flat::RoutineId> forwards_;
  std::vector<flat::RoutineId> pending_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_GRAD_TRANSFORM_H_
