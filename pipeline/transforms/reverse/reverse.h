// The entry point of reverse-mode differentiation. transform.h explains the method.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_REVERSE_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_REVERSE_H_

#include <map>

#include "ir/diagnostic.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// `pullbacks` has the callee set of each pullback, with the place of its `J`. This adds a method to
// each set, and returns for each the function that does the work of its kTransform instructions.
std::map<ssa::CalleeSetId, ssa::FunctionId> WriteReverseMode(
    ssa::Module& module, const std::map<ssa::CalleeSetId, ir::Location>& pullbacks);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_REVERSE_H_
