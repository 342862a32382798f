// Analyzes a model with a name for its batch size. The rules for Reshape and the slices are
// replaced by ones that follow the batch into each constant argument, and record how that must
// change.

#ifndef HYPHA_PIPELINE_REBATCH_PROBE_H_
#define HYPHA_PIPELINE_REBATCH_PROBE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/type.h"
#include "ops/definition/registry.h"
#include "pipeline/rebatch/fills.h"

namespace hypha::pipeline {

// Applies `change` to the sizes of each tensor of rank 1 or more.
ir::Type WithSizes(const ir::Type& type, absl::FunctionRef<void(std::vector<ir::Dim>&)> change);

// Makes `size` the first size of every tensor parameter of `entry`.
void SetBatch(ir::Module& module, ir::GraphId entry, const ir::Dim& size);

// What one argument of a call must become. `after` equals `before` when it needs no change.
struct Edit {
  std::string parameter;
  ir::Literal before;
  ir::Literal after;

  friend bool operator==(const Edit&, const Edit&) = default;
};

struct Refusal {
  ir::NodeId node;
  std::string message;
  std::string hint;
};

struct Probed {
  // A call may need a different edit in each context.
  std::map<ir::NodeId, std::vector<Edit>> edits;
  std::set<ir::NodeId> failures;   // The calls that do not take the new batch.
  std::optional<Refusal> refusal;  // Where the batch could not be followed.
};

// `fills` are taken to follow the batch already.
Probed ProbeBatch(const ir::Module& module, ir::GraphId entry, const ops::Registry& registry,
                  int64_t old_batch, const ir::Dim& new_batch, const std::set<Fill>& fills);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_PROBE_H_
