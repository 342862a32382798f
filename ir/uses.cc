#include "ir/uses.h"

#include <cstddef>
#include <numeric>
#include <utility>
#include <vector>

#include "ir/module.h"

namespace hypha::ir {

// Each store is read once and in order, which is how memory is read most quickly.
OuterUses::OuterUses(const Module& module)
    : definitions_(module.nodes.size()), starts_(module.graphs.size() + 2) {
  // Both lists reserve generously. Unused room costs nothing, while growing would copy the items.
  std::vector<std::pair<GraphId, Use>> results;
  results.reserve(module.graphs.size());
  for (GraphId id = 0; id < std::ssize(module.graphs); ++id) {
    const Graph& graph = module.graphs[id];
    int point = 0;
    for (const NodeId node : graph.parameters) definitions_[node] = {id, 0};
    for (const NodeId node : graph.statements) definitions_[node] = {id, ++point};
    if (graph.result) results.emplace_back(id, Use{*graph.result, point, graph.result_location});
  }

  std::vector<std::pair<GraphId, Use>> found;
  found.reserve(2 * module.nodes.size());
  const auto add = [&](GraphId user, const Use& use) {
    const auto [kind, index] = use.operand;
    if (kind == OperandKind::kGraph ||
        (kind == OperandKind::kNode &&
         (definitions_[index].graph != user || definitions_[index].point > use.position))) {
      found.emplace_back(user, use);
      ++starts_[user + 2];
    }
  };
  for (NodeId id = 0; id < std::ssize(module.nodes); ++id) {
    const Node& node = module.nodes[id];
    if (node.is_parameter) continue;
    const auto [user, point] = definitions_[id];
    add(user, {node.callee, point - 1, node.location});
    for (const Operand argument : node.arguments) add(user, {argument, point - 1, node.location});
  }
  for (const auto& [user, use] : results) add(user, use);

  // This is a counting sort by graph. The counts were kept two places up, so each graph's cursor is
  // one place up, and it ends where the uses of the next graph start.
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  uses_.resize(found.size());
  for (const auto& [user, use] : found) uses_[starts_[user + 1]++] = use;
}

}  // namespace hypha::ir
