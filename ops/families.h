// The families of primitives that make up the standard registry, one to a file.

#ifndef HYPHA_OPS_FAMILIES_H_
#define HYPHA_OPS_FAMILIES_H_

#include "ops/definition/registry.h"

namespace hypha::ops {

void AddControl(Registry& registry);
void AddWeights(Registry& registry);
void AddSensitivities(Registry& registry);
void AddTransforms(Registry& registry);
void AddAssertion(Registry& registry);
void AddMatMul(Registry& registry);
void AddFactorizations(Registry& registry);
void AddConvolution(Registry& registry);
void AddWindowsOfAnyRank(Registry& registry);
void AddNormalization(Registry& registry);
void AddActivations(Registry& registry);
void AddSoftmax(Registry& registry);
void AddCrossEntropy(Registry& registry);
void AddOptimizers(Registry& registry);
void AddRecurrent(Registry& registry);
void AddElementwise(Registry& registry);
void AddConversions(Registry& registry);
void AddShape(Registry& registry);
void AddLayout(Registry& registry);
void AddSlicing(Registry& registry);
void AddIndexing(Registry& registry);
void AddScatters(Registry& registry);
void AddReductions(Registry& registry);
void AddCumulative(Registry& registry);
void AddSorting(Registry& registry);
void AddRandom(Registry& registry);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_FAMILIES_H_
