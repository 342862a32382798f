// Words the errors for values whose types should agree but do not.

#ifndef HYPHA_PIPELINE_ANALYSIS_MISMATCHES_H_
#define HYPHA_PIPELINE_ANALYSIS_MISMATCHES_H_

#include "abstract/lattice.h"
#include "ops/definition/call.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// For a value that does not fit the annotation of the kRefine step that `context` has come to.
ops::Failure BrokenAnnotation(const Solution& solution, const Context& context, Value value);

// For two results of one call that cannot be joined.
ops::Failure BranchesDiffer(abstract::Lattice& lattice, Value left, Value right);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_MISMATCHES_H_
