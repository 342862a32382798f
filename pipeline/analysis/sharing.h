// Lets calls share a context when a context for each would cost too much.
//
// Analysis gives a graph a context for each distinct list of inputs. After twenty `if`s that each
// may scale a number, the graph that follows them has been called with a million numbers. When the
// context policy sees contexts multiply like this, it marks the graphs that are being called. Calls
// of a marked graph that differ only in what the mark ignores then share one context, whose inputs
// are the join of theirs, as at a phi node in sparse conditional constant propagation. A constant
// that all of these calls agree on stays known.

#ifndef HYPHA_PIPELINE_ANALYSIS_SHARING_H_
#define HYPHA_PIPELINE_ANALYSIS_SHARING_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// What calls that share a context may differ in. Each includes those before it, and the first ones
// are the least likely to decide a type.
enum class Ignored : uint8_t {
  kNothing,
  kFloatsAndBools,
  kIntegers,
  kFunctions,
  kIdentities,  // Which string, or which of several weights of one type.
  kSizes,
};

// The marks on graphs. They outlive each try at analysis, so that the next can share from its
// start.
struct SharingMarks {
  absl::flat_hash_map<ir::GraphId, Ignored> graphs;
  int changes = 0;
};

class Sharing {
 public:
  Sharing(Solution& solution, SharingMarks& marks) : solution_(solution), marks_(marks) {}

  Ignored MarkOf(const Body& body) const;
  void Mark(ir::GraphId graph, Ignored ignored);
  // What is left of these inputs when some things are ignored. Calls share if this is equal.
  std::vector<Value> Key(std::span<const Value> inputs, Ignored ignored);
  // The least that must be ignored to halve these contexts of one graph. It is kNothing when they
  // cannot be halved.
  Ignored LeastToHalve(std::span<const ContextId> contexts);

 private:
  Value KeyOf(Value value, Ignored ignored);

  Solution& solution_;
  SharingMarks& marks_;
  absl::flat_hash_map<std::pair<Value, Ignored>, Value> keys_;  // Of containers.
};

// What a solution lacks. One that shares contexts is compared by this with one that does not.
struct Shortcomings {
  bool has_errors = false;
  int64_t unknown_sizes = 0;  // The values of the source whose type has one in some context.
};

Shortcomings ShortcomingsOf(const Solution& solution);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_SHARING_H_
