// Why analysis always ends. Cells have finite height (constant, then unknown; size, then `?`, then
// `[*]`; bounded tuples; finite sets of functions), and the limits here keep contexts finite.

#ifndef HYPHA_PIPELINE_ANALYSIS_CONTEXT_POLICY_H_
#define HYPHA_PIPELINE_ANALYSIS_CONTEXT_POLICY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/analysis/callables.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// Under known conditions a recursion is unrolled this deep, plus the length of the longest tuple
// that it indexes.
inline constexpr int kMaxTrips = 34;
// The contexts that one recursion may make, however it branches.
inline constexpr int kMaxContextsPerRecursion = 128;
// The trips unrolled by one recursion together with all those inside it.
inline constexpr int kMaxNestedTrips = 1200;
// The contexts of one graph, before its calls are widened against each other.
inline constexpr int kMaxContextsPerGraph = 4096;
// Each item of an indexed tuple adds this many contexts to the two budgets of contexts.
inline constexpr int kContextsPerTupleItem = 64;

// An argument that grows past either of these as a graph re-enters itself grows without end.
inline constexpr int kMaxGrowingDepth = 100;
inline constexpr int kMaxGrowingLeaves = 1 << 16;
// The same for the arguments that a chain of partial applications adds.
inline constexpr int kMaxGrowingArguments = 1024;

// Inside a recursion, a statement makes closures without end if one descends from this many of its
// own, or from too many to count, or if it has made this many of some depth.
inline constexpr int kMaxClosureNesting = 8;
inline constexpr size_t kMaxClosureAncestors = 2048;
inline constexpr int kMaxDeepClosures = 256;
inline constexpr int kDeepClosureAncestors = 4;
// Analysis then starts again, merging the closures of the statements involved. After this many
// times it merges all that could be.
inline constexpr int kMaxRestarts = 4;
// Backpropagators cannot be merged, so one that descends from this many of its site is an error.
inline constexpr int kMaxBackpropNesting = 24;
// A skeleton tells apart this many layers of Partial, J and Grad, and shapes up to this rank.
inline constexpr int kMaxSkeletonWrapping = 4;
inline constexpr size_t kMaxSkeletonShape = 8;

// Last resorts, each an error.
// It grows with the source, so that a small program that explodes is refused in seconds.
constexpr size_t MaxContexts(size_t nodes) { return 1'000'000 + 8 * nodes; }
inline constexpr size_t kMaxFunctionsPerCall = 16'384;
inline constexpr int64_t kMaxLeaves = int64_t{1} << 22;

// The error for a value that is too deep to recurse into, or too large to walk.
std::optional<ops::Failure> ExcessOf(Value value);

// Keeps the stack of calls in progress, and chooses the context for each new one.
class ContextPolicy {
 public:
  struct Call {
    ContextId context = kNoContext;
    int32_t unknown_conditions = 0;  // Crossed on the way here.
    int32_t trips = 0;               // Enclosing calls of the same body and skeleton.
    ContextId root = kNoContext;     // The outermost of those, or this call.
    // The innermost recursion that has re-entered, by one root for all the graphs on its cycle,
    // and the position on the stack of its latest re-entry.
    ContextId loop = kNoContext;
    int32_t latest_trip = -1;
    // The root of the outermost recursion being unrolled. Contexts below it belong to it alone,
    // so that what they know does not depend on which budget was spent first.
    ContextId scope = kNoContext;
    // The outermost recursion that is past unrolling, and could make closures for ever.
    ContextId cycle = kNoContext;
    int32_t skeleton = 0;
    int32_t outer_of_skeleton = -1;  // Positions on the stack.
    int32_t outer_of_body = -1;
  };

  ContextPolicy(Solution& solution, Callables& callables)
      : solution_(solution), callables_(callables) {}

  // The input, if any, that has grown without end since `body` was last entered.
  std::optional<int> GrowingInput(const Body& body, const std::vector<Value>& inputs) const;
  // Finds or makes the context for a call from the top of the stack, widening where it must.
  Call Prepare(const Body& body, std::vector<Value> inputs, bool under_unknown_condition);

  void Push(Call call);
  void Pop();
  const Call& top() const { return calls_.back(); }
  // Notes that the top call is being evaluated again.
  void Repeat();
  // Notes that the top call indexed a tuple by a value that could be a loop's counter.
  void NoteIndexed(size_t tuple_length);

 private:
  struct Budget {
    int contexts = 0;
    int nested_trips = 0;
    int longest_tuple = 0;
  };
  struct BodyState {
    int contexts = 0;
    int32_t innermost = -1;
  };
  using ContextKey = std::tuple<const Body*, ContextId, std::vector<Value>>;

  bool MayUnroll(const Call& call);
  void Widen(std::vector<Value>& inputs, std::span<const Value> earlier, WideningReason reason,
             std::optional<Widening>& record);
  void Accumulate(std::vector<Value>& inputs, int32_t skeleton, ContextId owner,
                  std::optional<Widening>& record);
  void Reenter(Call& call, const Body& body, std::vector<Value>& inputs,
               std::optional<Widening>& record);

  Solution& solution_;
  Callables& callables_;
  std::vector<Call> calls_;
  absl::flat_hash_map<ContextKey, ContextId> contexts_;
  absl::flat_hash_map<std::pair<const Body*, std::vector<Value>>, int32_t> skeletons_;
  std::vector<int32_t> innermost_of_skeleton_;
  absl::flat_hash_map<const Body*, BodyState> bodies_;
  absl::flat_hash_map<ContextId, Budget> budgets_;
  absl::flat_hash_map<std::pair<int32_t, ContextId>, std::vector<Value>> accumulated_;
  int longest_tuple_ = 0;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_CONTEXT_POLICY_H_
