// Finds what the result and the effects of a whole program depend on.

#ifndef HYPHA_PIPELINE_PASSES_LIVENESS_H_
#define HYPHA_PIPELINE_PASSES_LIVENESS_H_

#include <vector>

#include "absl/container/inlined_vector.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline {

struct Liveness {
  // Most lists are short, and a large program has millions of them.
  using Flags = absl::InlinedVector<bool, 16>;

  struct OfRoutine {
    bool is_reached = false;
    Flags statements;
  };
  struct OfFamily {
    Flags parameters;
    Flags results;
  };

  std::vector<OfRoutine> routines;
  std::vector<OfFamily> families;
  std::vector<Flags> captures;  // By kind of closure.
};

// An EnvSetItem whose key nothing reads is not live, though its result may be: that is then the env
// it was given.
Liveness FindLiveness(const flat::Program& program);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_LIVENESS_H_
