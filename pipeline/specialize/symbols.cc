#include "pipeline/specialize/symbols.h"

#include <cstdint>

#include "ir/binding.h"
#include "ir/module.h"
#include "pipeline/analysis/body.h"

namespace hypha::pipeline {

Symbols::Symbols(const ir::Module& source, ssa::Module& module)
    : source_(source),
      module_(module),
      nodes_(source.nodes.size(), ssa::kNone),
      graphs_(source.graphs.size(), ssa::kNone) {
  // One walk over the nodes in order is far quicker than a visit to each when it is needed.
  for (size_t id = 0; id < nodes_.size(); ++id) {
    if (!source.nodes[id].name.empty()) nodes_[id] = module.AddName(source.nodes[id].name);
  }
}

ssa::NameId Symbols::OfNode(ir::NodeId node) const {
  return node == kNoNode ? ssa::kNone : nodes_[node];
}

ssa::NameId Symbols::OfGraph(ir::GraphId graph) {
  if (graphs_[graph] == ssa::kNone) graphs_[graph] = module_.AddName(source_.graphs[graph].name);
  return graphs_[graph];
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
