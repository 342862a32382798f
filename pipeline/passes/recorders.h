// Finds the forward functions whose pullbacks could lie on a tape instead of in closures.
//
// Reverse mode ends each forward function by making a closure over what its backward function
// needs. A *recorder* is a callee set whose members all still have that form, and save no tensor
// that is known to be large. Beside the work on such a tensor, a closure costs nothing.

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

// A call of a recorder whose pullback a closure captures, and its method invokes once.
struct NestedCall {
  int32_t call;    // Its position in the forward function.
  int32_t invoke;  // That of the invocation in the backward function.
  ssa::CalleeSetId callee_set;
};

// A forward function, whose last instruction makes the closure, and that closure's one method.
struct Pullback {
  ssa::FunctionId forward;
  ssa::FunctionId backward;
  std::vector<NestedCall> nested;  // In the order of the calls, and so last invoked first.
  // The other variables that the closure captures. The method reads only the sizes of `sized`.
  std::vector<ssa::Operand> saved;
  std::vector<ssa::Operand> sized;
};

struct Recorder {
  ssa::CalleeSetId methods = ssa::kNone;  // That of the backward functions.
  std::vector<Pullback> members;
};

struct Recorders {
  // The roots, and every recorder that they reach through nested calls.
  std::map<ssa::CalleeSetId, Recorder> all;
  // The recorders that lead to a loop or a recursion through nested calls, and that have a call
  // that is not nested. A tape starts at each such call.
  std::set<ssa::CalleeSetId> roots;
};

// Requires that no transform is pending.
Recorders FindRecorders(const ssa::Module& module);

// The nodes of a graph from which a cycle can be reached. Edges lead from `first` to `second`.
std::set<int32_t> LeadingToCycles(std::span<const std::pair<int32_t, int32_t>> edges);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_RECORDERS_H_
