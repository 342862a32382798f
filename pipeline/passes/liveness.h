// Finds what the result, the effects and the checks of a whole program depend on.

#ifndef HYPHA_PIPELINE_PASSES_LIVENESS_H_
#define HYPHA_PIPELINE_PASSES_LIVENESS_H_

#include <vector>

#include "pipeline/ssa/module.h"
#include "pipeline/ssa/rows.h"

namespace hypha::pipeline {

struct Liveness {
  std::vector<bool> functions;
  ssa::Rows<char> instructions;  // By function.
  ssa::Rows<char> parameters;    // By callee set.
  ssa::Rows<char> results;       // By callee set.
  ssa::Rows<char> captures;      // By kind of closure.
  // By function: whether all of it is live, down to each operand and result of its calls.
  std::vector<bool> is_whole;
};

// An EnvSetItem whose key nothing reads is not live, though its result may be: that is then the env
// it was given.
Liveness FindLiveness(const ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_LIVENESS_H_
