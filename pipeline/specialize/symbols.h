// Copies into an SSA module what it needs of the source, so that it can outlive the source.

#ifndef HYPHA_PIPELINE_SPECIALIZE_SYMBOLS_H_
#define HYPHA_PIPELINE_SPECIALIZE_SYMBOLS_H_

#include <cstdint>
#include <map>
#include <vector>

#include "ir/module.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Each thing is copied when it is first asked for.
class Symbols {
 public:
  Symbols(const ir::Module& source, ssa::Module& module);

  // None for `kNoNode`, and for a node that has no name.
  ssa::NameId OfNode(ir::NodeId node) const;
  ssa::NameId OfGraph(ir::GraphId graph);
  // The index in Module::externals of a graph that has no body.
  int32_t ExternalOf(ir::GraphId graph);

 private:
  const ir::Module& source_;
  ssa::Module& module_;
  std::vector<ssa::NameId> nodes_;
  std::vector<ssa::NameId> graphs_;
  std::map<ir::GraphId, int32_t> externals_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_SYMBOLS_H_
