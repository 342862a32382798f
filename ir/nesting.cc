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
    parents_.push_back(module.graphs[id].parent);
    children_[parents_.back() + 1].push_back(id);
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

std::vector<int> ReadyPoints(const GraphTree& tree, const OuterUses& uses) {
  std::vector<int> points(tree.size());
  if (tree.children(kNoGraph).size() == tree.size()) return points;

  std::vector<std::vector<GraphId>> named_by(tree.size());
  // For each graph that encloses the current one, this holds its child on the path to the current
  // one.
  std::vector<GraphId> way_in(tree.size(), kNoGraph);
  const auto enter = [&](GraphId id) {
    if (tree.parent(id) == kNoGraph) return;
    way_in[tree.parent(id)] = id;
    for (const Use& use : uses.Of(id)) {
      const auto [kind, index] = use.operand;
      const GraphId owner =
          kind == OperandKind::kNode ? uses.DefinitionOf(index).graph : tree.parent(index);
      if (owner == kNoGraph || owner == id) continue;
      const GraphId closure = way_in[owner];
      if (kind == OperandKind::kGraph) {
        named_by[index].push_back(closure);
      } else {
        points[closure] = std::max(points[closure], uses.DefinitionOf(index).point);
      }
    }
  };
  tree.Walk(enter, [](GraphId) {});
  SpreadPoints(named_by, points);
  return points;
}

}  // namespace hypha::ir
