// Makes a model that was exported for one batch size take another, or any.

#ifndef HYPHA_PIPELINE_REBATCH_REBATCH_H_
#define HYPHA_PIPELINE_REBATCH_REBATCH_H_

#include <vector>

#include "absl/status/statusor.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::pipeline {

struct Rebatched {
  ir::Module module;
  // Each constant that was changed, and then each that may still hold the old size.
  std::vector<ir::Diagnostic> warnings;
};

// Makes `size`, a positive number or a name, the first size of every tensor parameter of `entry`,
// and rewrites the shapes, slices and fills that hold the old one. Fails with the reason when it
// cannot tell where the batch went. `module` must pass ir::Verify.
absl::StatusOr<Rebatched> Rebatch(const ir::Module& module, ir::GraphId entry, const ir::Dim& size,
                                  const ops::Registry& registry);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_REBATCH_H_
