// Undoes a broadcast with one call. Where sizes are known only at run time, a gradient rule takes
// five: it finds the axes that were stretched, sums along them and reshapes. Usually no axis was
// stretched.

#ifndef HYPHA_PIPELINE_PASSES_SUM_TO_SIZES_H_
#define HYPHA_PIPELINE_PASSES_SUM_TO_SIZES_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Requires a registry from ops::WithSumTo. Gives whether it changed anything.
bool SumToSizes(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_SUM_TO_SIZES_H_
