// Visits what a graph's own statements and result refer to.

#ifndef HYPHA_IR_USES_H_
#define HYPHA_IR_USES_H_

#include <cstddef>
#include <span>
#include <vector>

#include "ir/diagnostic.h"
#include "ir/module.h"

namespace hypha::ir {

struct Use {
  Operand operand;
  int position = 0;  // How many of the graph's statements have run by then.
  Location location;
};

// Calls `visit(Use)` for each callee and argument in order, and then for the result.
template <typename Visit>
void ForEachUse(const Module& module, GraphId graph_id, Visit visit) {
  const Graph& graph = module.graphs[graph_id];
  int position = 0;
  for (const NodeId id : graph.statements) {
    const Node& node = module.nodes[id];
    visit(Use{node.callee, position, node.location});
    for (const Operand argument : node.arguments) visit(Use{argument, position, node.location});
    ++position;
  }
  if (graph.result) visit(Use{*graph.result, position, graph.result_location});
}

// For each graph, its uses of graphs and of the nodes that it has not defined by then. Questions
// about scopes need no more than these, which take far less time to walk than the module does.
class OuterUses {
 public:
  struct Definition {
    GraphId graph = kNoGraph;
    int point = 0;  // How many statements of that graph have run once the node is defined.
  };

  // Requires that each node is listed by one graph, and that every operand exists.
  explicit OuterUses(const Module& module);

  // Those of the statements, in the order of their ids, and then that of the result.
  std::span<const Use> Of(GraphId graph) const {
    return {uses_.data() + starts_[graph], uses_.data() + starts_[graph + 1]};
  }
  Definition DefinitionOf(NodeId node) const { return definitions_[node]; }

 private:
  std::vector<Definition> definitions_;
  std::vector<size_t> starts_;
  std::vector<Use> uses_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_USES_H_
