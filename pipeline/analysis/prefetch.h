// Prefetches the parts of a source module that a walk will soon read.

#ifndef HYPHA_PIPELINE_ANALYSIS_PREFETCH_H_
#define HYPHA_PIPELINE_ANALYSIS_PREFETCH_H_

#include <cstddef>
#include <iterator>
#include <vector>

#include "abstract/stable_vector.h"
#include "ir/module.h"

namespace hypha::pipeline {

template <typename T>
void PrefetchItems(const std::vector<T>& items) {
  abstract::Prefetch(items.data(), items.size());
}

// Graphs are mostly reached in the order of their ids. Each step here follows a pointer that an
// earlier call has prefetched.
inline void PrefetchGraphsAfter(const ir::Module& module, ir::GraphId id) {
  constexpr ir::GraphId kLead = 8;
  if (id + 4 * kLead >= std::ssize(module.graphs)) return;
  const auto statements_ahead = [&](int leads) -> const std::vector<ir::NodeId>& {
    return module.graphs[id + leads * kLead].statements;
  };
  abstract::Prefetch(&module.graphs[id + 4 * kLead]);
  PrefetchItems(statements_ahead(3));
  if (const std::vector<ir::NodeId>& far = statements_ahead(2); !far.empty()) {
    abstract::Prefetch(&module.nodes[far.front()], far.size());
  }
  if (const std::vector<ir::NodeId>& near = statements_ahead(1); !near.empty()) {
    PrefetchItems(module.nodes[near.front()].arguments);
  }
}

inline void PrefetchStatementsAfter(const ir::Module& module, const ir::Graph& graph,
                                    size_t position) {
  if (position + 12 >= graph.statements.size()) return;
  abstract::Prefetch(&module.nodes[graph.statements[position + 12]]);
  PrefetchItems(module.nodes[graph.statements[position + 6]].arguments);
}

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_PREFETCH_H_
