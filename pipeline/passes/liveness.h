// Finds what the result and the effects of a whole program depend on.

#ifndef HYPHA_PIPELINE_PASSES_LIVENESS_H_
#define HYPHA_PIPELINE_PASSES_LIVENESS_H_

#include <vector>

#include "pipeline/flat/program.h"

namespace hypha::pipeline {

struct Liveness {
  struct OfRoutine {
    bool is_reached = false;
    std::vector<bool> statements;
  };
  struct OfFamily {
    std::vector<bool> parameters;
    std::vector<bool> results;
  };

  std::vector<OfRoutine> routines;
  std::vector<OfFamily> families;
  std::vector<std::vector<bool>> captures;  // By kind of closure.
};

// An EnvSetItem whose key nothing reads is not live, though its result may be: that is then the env
// it was given.
Liveness FindLiveness(const flat::Program& program);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_LIVENESS_H_
