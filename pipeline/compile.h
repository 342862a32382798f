// The passes, in order.

#ifndef HYPHA_PIPELINE_COMPILE_H_
#define HYPHA_PIPELINE_COMPILE_H_

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "pipeline/analysis/solution.h"
#include "pipeline/driver.h"

namespace hypha::pipeline {

absl::StatusOr<ir::Module> CompileSolution(Solution& solution, const CompileOptions& options);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_COMPILE_H_
