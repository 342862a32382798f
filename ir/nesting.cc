#include "ir/nesting.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/module.h"
#include "ir/uses.h"

namespace hypha::ir {
namespace {

// Raises each graph's point to the highest among the graphs that it names, directly or not.
void SpreadPoints(const std::vector<std::vector<GraphId>>& named_by, std::vector<int>& points) {
  std::vector<std::pair<int, GraphId>> highest_first;
  for (GraphId id = 0; id < std::ssize(points); ++id) {
    if (points[id] > 0) highest_first.emplace_back(points[id], id);
  }
  std::ranges::sort(highest_first, std::greater());
  std::vector<GraphId> pending;
  for (const auto& [point, start] : highest_first) {
    pending.push_back(start);
    while (!pending.empty()) {
      const GraphId named = pending.back();
      pending.pop_back();
      for (const GraphId user : named_by[named]) {
        if (points[user] >= point) continue;
        points[user] = point;
        pending.push_back(user);
      }
    }
  }
}

}  // namespace

GraphTree::GraphTree(const Module& module) : children_(module.graphs.size() + 1) {
  for (GraphId id = 0; id < std::ssize(module.graphs); ++id) {
    children_[module.graphs[id].parent + 1].push_back(id);
  }
}

void GraphTree::Walk(absl::FunctionRef<void(GraphId)> enter,
                     absl::FunctionRef<void(GraphId)> leave) const {
  std::vector<std::pair<GraphId, size_t>> path = {{kNoGraph, 0}};
  while (!path.empty()) {
    auto& [graph, visited] = path.back();
    if (visited < children(graph).size()) {
      const GraphId child = children(graph)[visited++];
      enter(child);
      path.emplace_back(child, 0);
    } else {
      if (graph != kNoGraph) leave(graph);
      path.pop_back();
    }
  }
}

std::vector<int> DefinitionPoints(const Module& module) {
  std::vector<int> points(module.nodes.size());
  for (const Graph& graph : module.graphs) {
    int point = 0;
    for (const NodeId id : graph.statements) points[id] = ++point;
  }
  return points;
}

std::vector<int> ReadyPoints(const Module& module, const GraphTree& tree) {
  std::vector<int> points(module.graphs.size());
  if (tree.children(kNoGraph).size() == module.graphs.size()) return points;

  const std::vector<int> defined = DefinitionPoints(module);
  std::vector<std::vector<GraphId>> named_by(module.graphs.size());
  // For each graph that encloses the current one, this holds its child on the path to the current
  // one.
  std::vector<GraphId> way_in(module.graphs.size(), kNoGraph);
  const auto enter = [&](GraphId id) {
    const GraphId parent = module.graphs[id].parent;
    if (parent == kNoGraph) return;
    way_in[parent] = id;
    ForEachUse(module, id, [&](const Use& use) {
      const auto [kind, index] = use.operand;
      GraphId owner = kNoGraph;
      if (kind == OperandKind::kNode) owner = module.nodes[index].graph;
      if (kind == OperandKind::kGraph) owner = module.graphs[index].parent;
      if (owner == kNoGraph || owner == id) return;
      const GraphId closure = way_in[owner];
      if (kind == OperandKind::kGraph) {
        named_by[index].push_back(closure);
      } else {
        points[closure] = std::max(points[closure], defined[index]);
      }
    });
  };
  tree.Walk(enter, [](GraphId) {});
  SpreadPoints(named_by, points);
  return points;
}

}  // namespace hypha::ir
