// How graphs nest: a walk that needs no native stack, and what each closure waits for.

#ifndef HYPHA_IR_NESTING_H_
#define HYPHA_IR_NESTING_H_

#include <cstddef>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/module.h"
#include "ir/uses.h"

namespace hypha::ir {

class GraphTree {
 public:
  // Requires that each graph's parent comes before it.
  explicit GraphTree(const Module& module);

  // In ascending order. Those of kNoGraph are the top-level graphs.
  const std::vector<GraphId>& children(GraphId graph) const { return children_[graph + 1]; }

  GraphId parent(GraphId graph) const { return parents_[graph]; }
  size_t size() const { return parents_.size(); }

  // Depth first: the graphs that a graph holds are visited between its `enter` and its `leave`.
  void Walk(absl::FunctionRef<void(GraphId)> enter, absl::FunctionRef<void(GraphId)> leave) const;

 private:
  std::vector<std::vector<GraphId>> children_;
  std::vector<GraphId> parents_;
};

// For each graph, how many statements of its parent must run before it can be used: up to the last
// one that is captured by it, by a graph inside it, or by a graph beside it that these name.
// Requires that everything is visible where it is used. Takes near-linear time.
std::vector<int> ReadyPoints(const GraphTree& tree, const OuterUses& uses);

}  // namespace hypha::ir

#endif  // HYPHA_IR_NESTING_H_
