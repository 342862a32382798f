// What each graph is a closure over.

#ifndef HYPHA_PIPELINE_ANALYSIS_CAPTURES_H_
#define HYPHA_PIPELINE_ANALYSIS_CAPTURES_H_

#include <vector>

#include "ir/module.h"

namespace hypha::pipeline {

// For each graph, the outer values that it uses. In a module that takes gradients these include
// the weights that it names, so that their sensitivities flow like those of any captured value.
std::vector<std::vector<ir::Operand>> Captures(const ir::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_CAPTURES_H_
