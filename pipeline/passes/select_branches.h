// Turns a loop's small branches on integers into selections, which cannot be mispredicted.

#ifndef HYPHA_PIPELINE_PASSES_SELECT_BRANCHES_H_
#define HYPHA_PIPELINE_PASSES_SELECT_BRANCHES_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Both arms then run, so they may hold only a few cheap steps that cannot fail. Requires that no
// transform is pending. Gives whether it changed anything.
bool SelectBranches(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_SELECT_BRANCHES_H_
