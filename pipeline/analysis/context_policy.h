// Chooses the context for each call, and holds the limits that make analysis end.
//
// A value can rise only a finite number of times: a constant becomes unknown, a size becomes `?`
// and then the shape `[*]`, and a set of functions grows. So analysis ends if it makes only a
// finite number of contexts. A call normally gets the context for exactly its inputs, with two
// exceptions:
//
//  1. A call of a body that is already on the stack is a trip of a recursion. Trips are unrolled
//     within a budget, and then widened: inputs that changed are joined with those of the last
//     trip.
//  2. Calls of a graph whose contexts multiply share one context, as sharing.h describes.
//
// A skeleton is what is left of the inputs without their constants and sizes. Only calls that have
// the same skeleton count as trips of one recursion, so a graph may call itself at another dtype.

#ifndef HYPHA_PIPELINE_ANALYSIS_CONTEXT_POLICY_H_
#define HYPHA_PIPELINE_ANALYSIS_CONTEXT_POLICY_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/analysis/callables.h"
#include "pipeline/analysis/context_table.h"
#include "pipeline/analysis/sharing.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// A recursion whose conditions are known is unrolled this deep, plus the length of the longest
// tuple that it indexes.
inline constexpr int kMaxTrips = 34;
// One recursion may make this many contexts, however it branches.
inline constexpr int kMaxContextsPerRecursion = 128;
// One recursion and all those inside it may unroll this many trips together.
inline constexpr int kMaxNestedTrips = 1200;
// When a graph has this many contexts, its calls are widened against each other.
inline constexpr int kMaxContextsPerGraph = 4096;
// A large program has more calls of one graph than that, so all graphs together may exceed it by
// this many contexts for each node of the source.
inline constexpr int kSpareContextsPerNode = 4;
// Each item of an indexed tuple adds this many contexts to the two budgets of contexts.
inline constexpr int kContextsPerTupleItem = 64;

// Sharing (see sharing.h) is considered each time that a graph gains this many contexts which look
// like an explosion: those that the paths through one function lead to, those in a deep nest of
// loops, and those past the graph's budget.
inline constexpr int kContextsBeforeSharing = 32;
inline constexpr int kDeepLoopNest = 4;
// Analysis starts again at once for this many changes of the marks, and once more for all others.
inline constexpr int kMaxSharingRestarts = 3;
// If sharing leaves a size unknown, a try without sharing is given this many contexts.
constexpr size_t MaxContextsToKeepSizes(size_t nodes) { return 50'000 + 8 * nodes; }

// An argument that grows past either of these as a graph re-enters itself grows without end.
inline constexpr int kMaxGrowingDepth = 100;
inline constexpr int kMaxGrowingLeaves = 1 << 16;
// So does a chain of partial applications that binds more arguments than this.
inline constexpr int kMaxGrowingArguments = 1024;

// The ancestors of a closure are the closures that were passed to the context that made it, and
// their ancestors. Inside a recursion, a statement is taken to make closures without end when a new
// one has kMaxClosureNesting ancestors from that same statement, or kMaxClosureAncestors in all, or
// when it has made kMaxDeepClosures that each have at least kDeepClosureAncestors.
inline constexpr int kMaxClosureNesting = 8;
inline constexpr size_t kMaxClosureAncestors = 2048;
inline constexpr int kMaxDeepClosures = 256;
inline constexpr int kDeepClosureAncestors = 4;
// Analysis then starts again, merging the closures of the statements involved. After this many
// restarts it merges every closure that has an ancestor.
inline constexpr int kMaxRestarts = 4;
// Backpropagators cannot be merged, so one that descends from this many of its site is an error.
inline constexpr int kMaxBackpropNesting = 24;
// A skeleton tells apart this many layers of Partial, J and Grad, and shapes up to this rank.
inline constexpr int kMaxSkeletonWrapping = 4;
inline constexpr size_t kMaxSkeletonShape = 8;

// Passing one of these is an error. The first two grow with the source, so that a large program is
// accepted and a small one that explodes is not.
constexpr size_t MaxContexts(size_t nodes) { return 1'000'000 + 8 * nodes; }
constexpr size_t MaxFunctionsPerCall(size_t graphs) { return 16'384 + graphs; }
inline constexpr int64_t kMaxLeaves = int64_t{1} << 22;
// Reaching MaxContexts takes seconds and gigabytes, so the total is forecast once there are this
// many (see forecast.h). The trial that makes the forecast may have as many again.
constexpr size_t ContextsBeforeForecast(size_t nodes) { return 25'000 + 8 * nodes; }

// The error for a value that is too deep to recurse into, or too large to walk.
std::optional<ops::Failure> ExcessOf(Value value);

// Keeps the stack of calls in progress, and chooses the context for each new one.
class ContextPolicy {
 public:
  struct Call {
    ContextId context = kNoContext;
    int32_t unknown_conditions = 0;  // The number that the calls on the stack have passed.
    int32_t trips = 0;               // Enclosing calls of the same body and skeleton.
    ContextId root = kNoContext;     // The outermost of those, or this call.
    // The root of the innermost recursion that has begun a second trip. One root stands for all the
    // graphs on a cycle. `latest_trip` is the position on the stack of its latest re-entry.
    ContextId loop = kNoContext;
    int32_t latest_trip = -1;
    // The root of the outermost recursion being unrolled. Contexts below it belong to it alone,
    // so that what they know does not depend on which budget was spent first.
    ContextId scope = kNoContext;
    // The outermost recursion that is past unrolling, and could make closures for ever.
    ContextId cycle = kNoContext;
    // The number for the body and the Callables::Skeletons of the inputs. Only a recursion needs
    // it, so a call is given one when its body is entered again while it is on the stack.
    int32_t skeleton = -1;
    // The positions on the stack of the nearest calls that have this skeleton, and this body.
    int32_t outer_of_skeleton = -1;
    int32_t outer_of_body = -1;
    int32_t loop_depth = 0;  // The recursions that have re-entered, one inside another.
    // The position of the innermost call that is not a tail call. What follows it are the blocks
    // of one function, in the terms of a language that has statements.
    int32_t activation = 0;
    // The least Callables::Height of the inputs of this call and of those that it re-enters.
    int64_t least_height = 0;
    // The activation, if any, whose calls share contexts whatever functions they pass.
    ContextId closure_owner = kNoContext;
    // Whether this activation has gone round again for the shared contexts that it raised.
    bool has_taken_raised = false;
  };

  // How a call is made from the top of the stack.
  struct Edge {
    bool is_conditional = false;  // Only a run can tell whether it is made.
    bool is_tail = false;
  };

  // Without `marks`, no contexts are shared.
  ContextPolicy(Solution& solution, Callables& callables, SharingMarks* marks);

  // The input, if any, that has grown without end since `body` was last entered.
  std::optional<int> GrowingInput(const Body& body, const std::vector<Value>& inputs) const;
  // Finds or makes the context for a call from the top of the stack, widening where it must. A
  // shared context whose inputs this raises is left unstable, or else kept for TakeRaised.
  Call Prepare(const Body& body, std::vector<Value> inputs, Edge edge);

  void Push(Call call);
  void Pop();
  const Call& top() const { return calls_.back(); }
  // Gives the next shared context that the top call's pass has raised and left stable, or none.
  // Before the pass ends, the solver must make each of them unstable, along with its readers.
  ContextId TakeRaised();
  // Notes that the top call is being evaluated again.
  void Repeat();
  // Notes that the top call indexed a tuple by a value that could be a loop's counter.
  void NoteIndexed(size_t tuple_length);
  bool IsFirstOfBody(ContextId id) const { return older_of_body_[id] == kNoContext; }

 private:
  struct Budget {
    int contexts = 0;
    int nested_trips = 0;
    int longest_tuple = 0;
  };
  struct BodyState {
    int contexts = 0;
    int32_t innermost = -1;
    ContextId newest = kNoContext;
  };
  // Why a call that finds its body and skeleton on the stack is given the inputs that it has.
  enum class Reentry : uint8_t { kNone, kDescent, kUnrolled, kWidened };
  // Says which calls of a body share a context: where it is called from, and Sharing::Key. Tail
  // calls share within an activation (no body, and its context), and other calls within a statement
  // (the caller's body, and the step). All activations of one generated body count as one.
  using SharedKey = std::tuple<const Body*, int32_t, std::vector<Value>>;
  // Each body has small tables of its own, which stay in the cache where one large table would not.
  struct SharingState {
    absl::flat_hash_map<SharedKey, ContextId> shared;
    // Counts the contexts that look like an explosion. Those of paths count by their activation.
    absl::flat_hash_map<ContextId, int> suspects;
  };

  int32_t NumberSkeleton(const Body& body, std::span<const Value> inputs);
  Call Follow(const Body& body, std::span<const Value> inputs, Edge edge);
  bool MayUnroll(const Call& call);
  void Widen(std::vector<Value>& inputs, std::span<const Value> earlier, WideningReason reason,
             std::optional<Widening>& record);
  void Accumulate(std::vector<Value>& inputs, int32_t skeleton, ContextId owner,
                  std::optional<Widening>& record);
  Reentry Reenter(Call& call, const Body& body, std::vector<Value>& inputs,
                  std::optional<Widening>& record);
  int BudgetOfGraph() const;
  SharingState& SharingStateOf(const Body& body);
  ContextId& SharedContext(const Call& call, const Body& body, std::span<const Value> inputs,
                           Ignored ignored, Edge edge);
  void Raise(ContextId shared, std::span<const Value> inputs, Edge edge);
  void WatchForExplosion(const Call& call, const Body& body, Reentry reentry);
  void MarkCallers(const Body& body, int32_t first_call);

  Solution& solution_;
  Callables& callables_;
  SharingMarks* const marks_;
  std::optional<Sharing> sharing_;
  std::vector<Call> calls_;
  ContextTable contexts_{solution_};  // Those that are not shared.
  absl::flat_hash_map<std::pair<const Body*, std::vector<Value>>, int32_t> skeletons_;
  std::vector<int32_t> innermost_of_skeleton_;
  std::vector<BodyState> bodies_;
  absl::flat_hash_map<ContextId, Budget> budgets_;
  absl::flat_hash_map<std::pair<int32_t, ContextId>, std::vector<Value>> accumulated_;
  abstract::StableVector<SharingState> sharing_states_;  // By body, as far as any has needed one.
  std::vector<std::pair<int32_t, ContextId>> raised_;  // Each with the position of its activation.
  std::vector<ContextId> older_of_body_;  // By context: the one made before it for its body.
  int64_t spare_contexts_;
  int longest_tuple_ = 0;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_CONTEXT_POLICY_H_
