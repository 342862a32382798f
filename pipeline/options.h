// Checks an embedder's module and options, and puts them in the driver's terms.

#ifndef HYPHA_PIPELINE_OPTIONS_H_
#define HYPHA_PIPELINE_OPTIONS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "pipeline/pipeline.h"

namespace hypha::pipeline {

// The primitives of the language, and these.
absl::StatusOr<ops::Registry> RegistryWith(const std::vector<Primitive>& primitives);

// Verifies `module`, and gives its weights the values that `options` has for them.
absl::StatusOr<AnalysisOptions> ApplyOptions(const Options& options, ir::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_OPTIONS_H_
