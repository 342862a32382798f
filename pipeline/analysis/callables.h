// Gives each function value its identity.

#ifndef HYPHA_PIPELINE_ANALYSIS_CALLABLES_H_
#define HYPHA_PIPELINE_ANALYSIS_CALLABLES_H_

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// The statements whose closures are merged inside a recursion. It outlives each try at analysis.
// Sites do not, since bodies are made anew, so it names a graph or the location of a wrapper. That
// is too coarse to be a site: one call can make wrappers of several kinds, and locations are
// optional.
struct Merging {
  std::set<std::pair<ir::GraphId, uint32_t>> sources;
  int restarts = 0;
};

class Callables {
 public:
  Callables(Solution& solution, Merging& merging) : solution_(solution), merging_(merging) {}

  Value OfPrimitive(const ops::Primitive& primitive);
  // Requires that the graph captures nothing.
  Value OfGraph(ir::GraphId graph);
  // Lattice::FromType, with each function in the type known by its signature.
  Value Instantiate(const ir::Type& type);

  // The closure that a step makes. Its cells are left for the caller to raise. `cycle` is the
  // outermost recursion around the step that could go on making closures for ever. Gives
  // none when it is seen to: analysis must then start again or, for a backpropagator, give up.
  CallableId Closure(CallableKind kind, ContextId creator, int32_t step,
                     std::span<const Value> captures, ContextId cycle);

  // What two calls must share to be widened together: dtypes, scalar or tensor, the layout of
  // tuples, and where functions were made.
  Value Skeleton(Value value);
  std::vector<Value> Skeletons(std::span<const Value> values);

 private:
  CallableId Add(Callable callable);
  int32_t SiteOf(const Body& body, int32_t step);
  Value ComputeSkeleton(Value value);
  Value Outline(Value skeleton);
  std::pair<ir::GraphId, uint32_t> SourceOf(const Callable& callable) const;
  std::vector<const Callable*> AncestorsOf(const Callable& callable) const;
  bool IsMerged(const Callable& callable) const;
  bool GoesOnForEver(const Callable& callable);

  Solution& solution_;
  Merging& merging_;
  int32_t next_label_ = 0;  // For sites and skeletons alike.
  absl::flat_hash_map<const ops::Primitive*, CallableId> primitives_;
  absl::flat_hash_map<std::string, CallableId> signatures_;
  absl::flat_hash_map<ir::GraphId, CallableId> closed_graphs_;
  absl::flat_hash_map<std::pair<const Body*, int32_t>, int32_t> sites_;
  absl::flat_hash_map<std::pair<int32_t, Value>, int32_t> wrapper_skeletons_;
  absl::flat_hash_map<std::pair<ContextId, int32_t>, CallableId> closures_;
  absl::flat_hash_map<std::tuple<int32_t, ContextId, std::vector<Value>>, CallableId> summaries_;
  absl::flat_hash_map<Value, Value> skeletons_;
  absl::flat_hash_map<int32_t, int> deep_closures_;  // By site.
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_CALLABLES_H_
