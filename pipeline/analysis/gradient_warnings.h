// Warns of gradients that follow the rules of the language but are seldom what was meant.

#ifndef HYPHA_PIPELINE_ANALYSIS_GRADIENT_WARNINGS_H_
#define HYPHA_PIPELINE_ANALYSIS_GRADIENT_WARNINGS_H_

#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// Adds warnings to the reached contexts, which must be listed already:
// - Grad of a float result with respect to an integer, whose slope is truncated.
// - A differentiated function that writes a computed value to a weight and then uses the weight.
//   A write passes no sensitivity, so that path is missing from the gradient.
void WarnAboutGradients(Solution& solution);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_GRADIENT_WARNINGS_H_
