// Visits what a graph's own statements and result refer to.

#ifndef HYPHA_IR_USES_H_
#define HYPHA_IR_USES_H_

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

}  // namespace hypha::ir

#endif  // HYPHA_IR_USES_H_
