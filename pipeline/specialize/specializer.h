// Turns the contexts that analysis reached into SSA functions.

#ifndef HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_
#define HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_

#include <memory>

#include "pipeline/analysis/solution.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// It follows the calls that analysis recorded, and keeps all data flow. Whatever analysis assumed
// becomes a check, or an instruction that is marked as one that may fail.
std::unique_ptr<ssa::Module> Specialize(Solution& solution);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_SPECIALIZER_H_
