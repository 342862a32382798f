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

// Lists the statements whose closures are merged inside a recursion. It is kept when analysis
// starts again. Bodies are then made anew and their sites are numbered afresh, so a statement is
// named here by what lasts: the graph that it closes over, or the location of a Partial, J or Grad.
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

  // Finds or adds the closure that a step makes. The caller joins `captures` into its cells.
  // `cycle` is the outermost recursion around the step that is no longer unrolled. If that
  // recursion seems to make closures for ever, the result is kNoCallable: analysis must then start
  // again or, for a backpropagator, give up. Closures of one site that have an `owner`, and differ
  // only in the functions that they hold, are merged.
  CallableId Closure(CallableKind kind, ContextId creator, int32_t step,
                     std::span<const Value> captures, ContextId cycle, ContextId owner);

  // How deeply the closures in each value hold other closures, summed over the values. Closures
  // that were made in a recursion count for nothing, since they may come to hold themselves.
  int64_t Height(std::span<const Value> values);

  // What two calls must share to be widened together: dtypes, scalar or tensor, the layout of
  // tuples, and where functions were made.
  Value Skeleton(Value value);
  std::vector<Value> Skeletons(std::span<const Value> values);

  // A label for the structure of the tuples and dictionaries that the closures in a value capture,
  // directly or through other closures. Closures with different labels can share no context, so
  // joining them to save contexts would only make a call that reaches them all.
  int32_t CapturedStructure(Value value);

 private:
  CallableId Add(Callable callable, int32_t height = 0);
  int32_t SiteOf(const Body& body, int32_t step);
  Value ComputeSkeleton(Value value);
  Value Outline(Value value);
  std::vector<Value> Outlines(std::span<const Value> values);
  int32_t HeightOf(Value value);
  int32_t StructureSoFar(Value value);
  std::pair<ir::GraphId, uint32_t> SourceOf(const Callable& callable) const;
  std::vector<const Callable*> AncestorsOf(const Callable& callable) const;
  bool IsMerged(const Callable& callable) const;
  bool GoesOnForEver(const Callable& callable);

  Solution& solution_;
  Merging& merging_;
  // Labels number both sites and skeletons. The first are the ids of the graphs.
  int32_t next_label_ = static_cast<int32_t>(solution_.module->graphs.size());
  absl::flat_hash_map<const ops::Primitive*, CallableId> primitives_;
  absl::flat_hash_map<std::string, CallableId> signatures_;
  absl::flat_hash_map<ir::GraphId, CallableId> closed_graphs_;
  absl::flat_hash_map<std::pair<const Body*, int32_t>, int32_t> sites_;
  absl::flat_hash_map<std::pair<int32_t, Value>, int32_t> wrapper_skeletons_;
  absl::flat_hash_map<std::pair<ContextId, int32_t>, CallableId> closures_;
  absl::flat_hash_map<std::tuple<int32_t, ContextId, std::vector<Value>>, CallableId> summaries_;
  absl::flat_hash_map<Value, Value> skeletons_;
  absl::flat_hash_map<Value, Value> outlines_;
  std::vector<int32_t> callable_heights_;
  absl::flat_hash_map<Value, int32_t> heights_;      // Of tuples and of sets of several functions.
  absl::flat_hash_map<int32_t, int> deep_closures_;  // By site.
  std::vector<int32_t> callable_structures_;         // Filled in only when one is asked for.
  absl::flat_hash_map<Value, int32_t> structures_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_CALLABLES_H_
