// An exporter turns each size that it knows into constants: the count that a mean divides by, the
// bounds of a slice, the last index of an unrolled loop. A model that is run at another size may
// then give a wrong result and no error, so each constant that may hold the old size is reported.

#ifndef HYPHA_PIPELINE_REBATCH_STALE_CONSTANTS_H_
#define HYPHA_PIPELINE_REBATCH_STALE_CONSTANTS_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/diagnostic.h"
#include "ir/module.h"
#include "ir/type.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"

namespace hypha::pipeline {

// `analysis` is of `exported`, or of a copy of it in which arguments were replaced and nodes added.
// `exported_type` gives the type that a node had in the export.
std::vector<ir::Diagnostic> FindStaleConstants(
    const ir::Module& exported, absl::FunctionRef<ir::Type(ir::NodeId)> exported_type,
    const Analysis& analysis, const ops::Registry& registry);

// The same for a saved model, by the types that it stores. A program in text form has none.
std::vector<ir::Diagnostic> FindStaleConstants(const Analysis& analysis,
                                               const ops::Registry& registry);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_STALE_CONSTANTS_H_
