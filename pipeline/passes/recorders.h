// Finds the forward functions whose pullbacks could lie on a tape instead of in closures.
//
// Reverse mode ends each forward function by making a closure over what its backward function
// needs. A *recorder* is a callee set in whose members that is only numbers, the sizes of tensors,
// and the pullbacks of other recorders, which the backward function invokes once each, last first.

#ifndef HYPHA_PIPELINE_PASSES_RECORDERS_H_
#define HYPHA_PIPELINE_PASSES_RECORDERS_H_

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// A call whose pullback a closure captures. The fields are positions of instructions.
struct NestedCall {
  int32_t call;    // In the forward function.
  int32_t invoke;  // In the backward function.
  ssa::CalleeSetId callee_set;
};

// A forward function, whose last instruction makes the closure, and that closure's one method.
struct Pullback {
  ssa::FunctionId forward;
  ssa::FunctionId backward;
  std::vector<NestedCall> nested;  // In the order of the calls.
};

struct Recorder {
  ssa::CalleeSetId methods = ssa::kNone;  // That of the backward functions.
  std::vector<Pullback> members;
};

struct Recorders {
  // Those that a loop or a recursion lies in or under, and all that are nested in them.
  std::map<ssa::CalleeSetId, Recorder> all;
  // Those of them that lead to the loop, and that are also called by a call that is not nested.
  std::set<ssa::CalleeSetId> roots;
};

// Requires that no transform is pending.
Recorders FindRecorders(const ssa::Module& module);

// Whether a tape can store a value of this type.
bool IsRecordable(ssa::Type type);

// The nodes of a graph from which a cycle can be reached. Edges lead from `first` to `second`.
std::set<int32_t> LeadingToCycles(std::span<const std::pair<int32_t, int32_t>> edges);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_RECORDERS_H_
