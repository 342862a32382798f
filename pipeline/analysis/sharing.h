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
#include "pipeline/analysis/callables.h"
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

// Records which graphs share contexts. The marks outlive each attempt at analysis, so that the next
// attempt can share from its start.
struct SharingMarks {
  std::vector<Ignored> graphs;  // By graph. It is empty until one is marked.
  int changes = 0;
};

class Sharing {
 public:
  Sharing(Solution& solution, Callables& callables, SharingMarks& marks)
      : solution_(solution), callables_(callables), marks_(marks) {}

  Ignored MarkOf(const Body& body) const;
  void Mark(ir::GraphId graph, Ignored ignored);
  // Returns the inputs with the ignored parts removed. Two calls share a context if their keys are
  // equal.
  std::vector<Value> Key(std::span<const Value> inputs, Ignored ignored);
  // Returns the least that must be ignored to halve the number of these contexts of one graph, or
  // kNothing when it cannot be halved.
  Ignored LeastToHalve(std::span<const ContextId> contexts);

 private:
  Value KeyOf(Value value, Ignored ignored);

  Solution& solution_;
  Callables& callables_;
  SharingMarks& marks_;
  absl::flat_hash_map<std::pair<Value, Ignored>, Value> keys_;  // Of containers.
};

// Counts what a solution failed to find out, so that one that shares contexts can be compared with
// one that does not.
struct Shortcomings {
  bool has_errors = false;
  int64_t unknown_sizes = 0;  // The values of the source whose type has one in some context.
};

Shortcomings ShortcomingsOf(const Solution& solution);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_SHARING_H_
