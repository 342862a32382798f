// Checks an embedder's module and options, and puts them in the driver's terms.

#ifndef HYPHA_PIPELINE_OPTIONS_H_
#define HYPHA_PIPELINE_OPTIONS_H_

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "ops/definition/registry.h"
#include "pipeline/driver.h"
#include "pipeline/pipeline.h"

namespace hypha::pipeline {

struct ResolvedOptions {
  AnalysisOptions analysis;
  ops::Registry registry;
};

absl::StatusOr<ResolvedOptions> ResolveOptions(const ir::Module& module, const Options& options);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_OPTIONS_H_
