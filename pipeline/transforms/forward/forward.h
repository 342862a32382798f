// Forward-mode differentiation. Each function gets a copy that also takes a tangent for each
// parameter that can have one, and gives one for each such result. A tail call stays a tail call,
// so a loop still runs in constant memory. The tangent of a closure is an env with an entry for
// each capture, which the copies of its methods take as one more argument.

#ifndef HYPHA_PIPELINE_TRANSFORMS_FORWARD_FORWARD_H_
#define HYPHA_PIPELINE_TRANSFORMS_FORWARD_FORWARD_H_

#include "ir/diagnostic.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Returns a function that does the work of the kTransform instructions whose target is `request`.
ssa::FunctionId WriteForwardMode(ssa::Module& module, ssa::CalleeSetId request,
                                 ir::Location location);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_FORWARD_FORWARD_H_
