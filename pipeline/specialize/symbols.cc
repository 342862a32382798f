#include "pipeline/specialize/symbols.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/binding.h"
#include "ir/module.h"
#include "pipeline/analysis/body.h"

namespace hypha::pipeline {

Symbols::Symbols(const Solution& solution, ssa::Module& module)
    : solution_(solution),
      source_(*solution.module),
      module_(module),
      nodes_(source_.nodes.size(), ssa::kNone),
      graphs_(source_.graphs.size(), ssa::kNone) {
  // One walk over the nodes in order is far quicker than a visit to each when it is needed.
  for (size_t id = 0; id < nodes_.size(); ++id) {
    if (!source_.nodes[id].name.empty()) nodes_[id] = module.AddName(source_.nodes[id].name);
  }
}

ssa::NameId Symbols::OfNode(ir::NodeId node) const {
  return node == kNoNode ? ssa::kNone : nodes_[node];
}

ssa::NameId Symbols::OfGraph(ir::GraphId graph) {
  if (graphs_[graph] == ssa::kNone) graphs_[graph] = module_.AddName(source_.graphs[graph].name);
  return graphs_[graph];
}

ssa::NameId Symbols::OfAnnotated(const Body& body, const Step& annotation) {
  const auto [entry, is_new] = annotated_.try_emplace(&annotation, ssa::kNone);
  if (!is_new) return entry->second;
  if (body.graph != ir::kNoGraph &&
      annotation.annotation == &source_.graphs[body.graph].result_annotation.type) {
    entry->second = module_.AddName(absl::StrCat("the result of @", body.name));
  } else if (annotation.node != kNoNode && !source_.nodes[annotation.node].name.empty()) {
    entry->second = module_.AddName(absl::StrCat("%", source_.nodes[annotation.node].name));
  }
  return entry->second;
}

// The first few graphs of the source that these calls reach through generated bodies alone.
std::vector<ir::GraphId> Symbols::GraphsBehind(std::span<const Target> targets) const {
  constexpr size_t kMaxSearched = 32;
  std::vector<ir::GraphId> graphs;
  std::vector<ContextId> seen;
  std::vector<std::span<const Target>> pending = {targets};
  while (!pending.empty() && seen.size() < kMaxSearched) {
    const std::span<const Target> rest = pending.back();
    pending.pop_back();
    if (rest.empty()) continue;
    pending.push_back(rest.subspan(1));
    const ContextId id = rest.front().context;
    if (id == kNoContext || std::ranges::count(seen, id) > 0) continue;
    seen.push_back(id);
    const Context& context = solution_.contexts[id];
    if (context.body->graph == ir::kNoGraph) {
      pending.emplace_back(context.targets);
    } else if (std::ranges::count(graphs, context.body->graph) == 0) {
      graphs.push_back(context.body->graph);
    }
  }
  return graphs;
}

std::string Symbols::OfFunction(ContextId id) const {
  if (id == kNoContext) return "call";
  const Body& body = *solution_.contexts[id].body;
  ir::GraphId named = body.graph;
  if (named == ir::kNoGraph) {
    const std::vector<ir::GraphId> behind = GraphsBehind({{Target{.context = id}}});
    if (behind.empty()) return body.name;
    named = behind.front();
  }
  const std::vector<ir::Graph>& graphs = source_.graphs;
  abstract::Prefetch(&graphs[std::min<size_t>(named + 8, graphs.size() - 1)]);
  const ir::Graph& graph = graphs[named];
  if (graph.parent == ir::kNoGraph) return graph.name;
  return absl::StrCat(graphs[graph.parent].name, ".", graph.name);
}

std::string Symbols::DescribeCallees(std::span<const Target> targets) const {
  return absl::StrJoin(GraphsBehind(targets), " or ", [&](std::string* out, ir::GraphId graph) {
    absl::StrAppend(out, "@", source_.graphs[graph].name);
  });
}

int32_t Symbols::ExternalOf(ir::GraphId id) {
  const auto [entry, is_new] = externals_.try_emplace(id, module_.externals.size());
  if (is_new) {
    const ir::Graph& graph = source_.graphs[id];
    module_.externals.push_back({graph.name, graph.location, {}, graph.result_annotation});
    for (const ir::Parameter& parameter : graph.signature) {
      module_.externals.back().parameters.push_back(parameter.name);
    }
  }
  return entry->second;
}

}  // namespace hypha::pipeline
