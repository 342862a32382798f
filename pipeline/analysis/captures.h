// What each graph is a closure over.
//
// In a module that takes gradients, a graph also captures the weights that it reaches, so that
// their sensitivities flow like those of any captured value. In a chain of graphs that each name a
// weight, these lists would grow with the square of its length. When they would be too long, a
// graph that reaches more than a few weights captures one value in their place, the weight bundle,
// and takes each weight that it needs out of that. The bundle holds nothing at run time, since
// weights are global. It exists for its sensitivity, which is an env with an entry for each weight.

#ifndef HYPHA_PIPELINE_ANALYSIS_CAPTURES_H_
#define HYPHA_PIPELINE_ANALYSIS_CAPTURES_H_

#include <vector>

#include "ir/module.h"

namespace hypha::pipeline {

inline constexpr ir::Operand kWeightBundle = {ir::OperandKind::kWeight, -1};

// For each graph, the outer values that it uses, and then its weights or kWeightBundle.
std::vector<std::vector<ir::Operand>> Captures(const ir::Module& module);

// The weights that some graphs name, directly or through other graphs, in ascending order.
std::vector<ir::WeightId> WeightsReachedBy(const ir::Module& module,
                                           std::vector<ir::GraphId> graphs);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_CAPTURES_H_
