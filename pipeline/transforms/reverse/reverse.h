// The entry point of reverse-mode differentiation. transform.h explains the method.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_REVERSE_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_REVERSE_H_

#include <map>

#include "ir/diagnostic.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Writes the member of each of these pullbacks, which come with the place of their `J`. For each,
// returns the function that does the work of its kTransform instructions.
std::map<ssa::CalleeSetId, ssa::FunctionId> WriteReverseMode(
    ssa::Module& module, const std::map<ssa::CalleeSetId, ir::Location>& pullbacks);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_REVERSE_H_
