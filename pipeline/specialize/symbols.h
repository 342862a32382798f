// Gives names to the functions and variables of an SSA module. It copies what it needs of the
// source into the module, which can therefore outlive the source.

#ifndef HYPHA_PIPELINE_SPECIALIZE_SYMBOLS_H_
#define HYPHA_PIPELINE_SPECIALIZE_SYMBOLS_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/module.h"
#include "pipeline/analysis/solution.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

class Symbols {
 public:
  Symbols(const Solution& solution, ssa::Module& module);

  // None for `kNoNode`, and for a node that has no name.
  ssa::NameId OfNode(ir::NodeId node) const;
  ssa::NameId OfGraph(ir::GraphId graph);
  // What an error calls the value to which a kRefine step applies its annotation, or none.
  ssa::NameId OfAnnotated(const Body& body, const Step& annotation);
  // The name of a function that runs a context, which may be `kNoContext`.
  std::string OfFunction(ContextId id) const;
  // What an error calls the functions that a step calls: "@f", or "@f or @g".
  std::string DescribeCallees(std::span<const Target> targets) const;
  // The index in Module::externals of a graph that has no body.
  int32_t ExternalOf(ir::GraphId graph);

 private:
  std::vector<ir::GraphId> GraphsBehind(std::span<const Target> targets) const;

  const Solution& solution_;
  const ir::Module& source_;
  ssa::Module& module_;
  std::vector<ssa::NameId> nodes_;
  std::vector<ssa::NameId> graphs_;
  absl::flat_hash_map<const Step*, ssa::NameId> annotated_;
  std::map<ir::GraphId, int32_t> externals_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_SYMBOLS_H_
