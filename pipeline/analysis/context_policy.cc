#include "pipeline/analysis/context_policy.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/limits.h"

namespace hypha::pipeline {

std::optional<ops::Failure> ExcessOf(Value value) {
  if (value.parts().depth > ir::kMaxNesting) {
    return ops::Failure{absl::StrCat("tuples nest more than ", ir::kMaxNesting, " deep")};
  }
  if (value.parts().leaves > kMaxLeaves) {
    return ops::Failure{absl::StrCat("the tuple holds more than ", kMaxLeaves, " values")};
  }
  return std::nullopt;
}

ContextPolicy::ContextPolicy(Solution& solution, Callables& callables, SharingMarks* marks)
    : solution_(solution),
      callables_(callables),
      marks_(marks),
      spare_contexts_(kSpareContextsPerNode * std::ssize(solution.module->nodes)) {
  if (marks != nullptr) sharing_.emplace(solution, callables, *marks);
}

std::optional<int> ContextPolicy::GrowingInput(const Body& body,
                                               const std::vector<Value>& inputs) const {
  if (body.id >= std::ssize(bodies_) || bodies_[body.id].innermost < 0) return std::nullopt;
  const Context& enclosing = solution_.contexts[calls_[bodies_[body.id].innermost].context];
  for (int i = 0; i < body.input_count(); ++i) {
    const abstract::Parts& now = inputs[i].parts();
    const abstract::Parts& before = enclosing.values[i].parts();
    if (now.depth > std::max(before.depth, kMaxGrowingDepth) ||
        now.leaves > std::max<int64_t>(before.leaves, kMaxGrowingLeaves)) {
      return i;
    }
  }
  return std::nullopt;
}

bool ContextPolicy::MayUnroll(const Call& call) {
  const Budget own = budgets_[call.loop];
  // A loop may always be unrolled to the end of a tuple that it indexes. Its first two trips show
  // which tuples those are.
  if (call.trips <= own.longest_tuple + 2) return true;
  return call.trips <= kMaxTrips + own.longest_tuple &&
         budgets_[call.scope].nested_trips < kMaxNestedTrips;
}

void ContextPolicy::Widen(std::vector<Value>& inputs, std::span<const Value> earlier,
                          WideningReason reason, std::optional<Widening>& record) {
  std::vector<Value> later = inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = solution_.lattice.Widen(earlier[i], inputs[i]);
  }
  if (!record && inputs != later) {
    record = {reason, {earlier.begin(), earlier.end()}, std::move(later)};
  }
}

// Widens `inputs` against every call that was made since a budget ran out. Each new context is then
// above the last in the lattice, so only a few more can follow.
void ContextPolicy::Accumulate(std::vector<Value>& inputs, int32_t skeleton, ContextId owner,
                               std::optional<Widening>& record) {
  const auto earlier = accumulated_.try_emplace({skeleton, owner}, inputs).first;
  // Outside a recursion, joining closures would save nothing: each new one would still make a new
  // context, which would then call all those before it too.
  for (size_t i = 0; owner == kNoContext && i < inputs.size(); ++i) {
    if (inputs[i].parts().holds_function) earlier->second[i] = inputs[i];
  }
  Widen(inputs, earlier->second, WideningReason::kContextBudget, record);
  earlier->second = inputs;
}

ContextPolicy::Reentry ContextPolicy::Reenter(Call& call, const Body& body,
                                              std::vector<Value>& inputs,
                                              std::optional<Widening>& record) {
  if (call.outer_of_skeleton < 0) return Reentry::kNone;
  const Call& enclosing = calls_[call.outer_of_skeleton];
  // A closure that calls one that it holds, as in compose(compose(f, g), h), is not a recursion
  // although the two have one body. Such calls end, because each holds less than the last.
  if (call.least_height < enclosing.least_height) return Reentry::kDescent;
  call.least_height = enclosing.least_height;
  const std::span<const Value> earlier = solution_.contexts[enclosing.context].inputs();
  call.trips = enclosing.trips + 1;
  call.root = enclosing.root;
  if (call.outer_of_skeleton > call.latest_trip) {
    if (call.loop != call.root) ++call.loop_depth;
    call.loop = call.root;
  }
  call.latest_trip = static_cast<int32_t>(calls_.size());
  const int allowed =
      kMaxContextsPerRecursion + kContextsPerTupleItem * budgets_[call.loop].longest_tuple;
  const bool is_spent = budgets_[call.root].contexts >= allowed;
  const bool is_known = call.unknown_conditions == enclosing.unknown_conditions;
  if (is_known && !std::ranges::equal(inputs, earlier)) {
    if (call.scope == kNoContext) call.scope = call.root;
    if (contexts_.Find(body, call.scope, inputs) != kNoContext) return Reentry::kUnrolled;
    if (!is_spent && MayUnroll(call)) {
      // A trip re-enters every graph on its cycle, and counts once.
      if (call.loop == call.root) ++budgets_[call.scope].nested_trips;
      return Reentry::kUnrolled;
    }
  }
  if (call.cycle == kNoContext) call.cycle = call.root;
  Widen(inputs, earlier, is_known ? WideningReason::kTripBudget : WideningReason::kUnknownCondition,
        record);
  if (std::ranges::equal(inputs, earlier)) {
    call.context = enclosing.context;
  } else if (is_spent) {
    Accumulate(inputs, call.skeleton, call.root, record);
  }
  return Reentry::kWidened;
}

int32_t ContextPolicy::NumberSkeleton(const Body& body, std::span<const Value> inputs) {
  const auto [entry, is_new] =
      skeletons_.try_emplace({&body, callables_.Skeletons(inputs)}, skeletons_.size());
  if (is_new) innermost_of_skeleton_.push_back(-1);
  return entry->second;
}

// Makes the record of a new call, with the fields that it inherits from its caller.
ContextPolicy::Call ContextPolicy::Follow(const Body& body, std::span<const Value> inputs,
                                          Edge edge) {
  const Call caller = calls_.empty() ? Call() : top();
  Call call{.unknown_conditions = caller.unknown_conditions + (edge.is_conditional ? 1 : 0),
            .loop = caller.loop,
            .latest_trip = caller.latest_trip,
            .scope = caller.scope,
            .cycle = caller.cycle,
            .loop_depth = caller.loop_depth,
            .activation = edge.is_tail ? caller.activation : static_cast<int32_t>(calls_.size()),
            .least_height = callables_.Height(inputs),
            .closure_owner = caller.closure_owner};
  const BodyState& state = bodies_[body.id];
  if (state.innermost < 0) return call;
  if (calls_[state.innermost].skeleton < 0) {
    Call& first = calls_[state.innermost];
    first.skeleton = NumberSkeleton(body, solution_.contexts[first.context].inputs());
    innermost_of_skeleton_[first.skeleton] = state.innermost;
  }
  call.skeleton = NumberSkeleton(body, inputs);
  call.outer_of_skeleton = innermost_of_skeleton_[call.skeleton];
  return call;
}

int ContextPolicy::BudgetOfGraph() const {
  return kMaxContextsPerGraph + kContextsPerTupleItem * longest_tuple_;
}

ContextPolicy::SharingState& ContextPolicy::SharingStateOf(const Body& body) {
  while (std::ssize(sharing_states_) <= body.id) sharing_states_.emplace_back();
  return sharing_states_[body.id];
}

ContextId& ContextPolicy::SharedContext(const Call& call, const Body& body,
                                        std::span<const Value> inputs, Ignored ignored, Edge edge) {
  const Context& caller = solution_.contexts[top().context];
  SharedKey key = {caller.body, caller.steps_reached(), sharing_->Key(inputs, ignored)};
  if (edge.is_tail) {
    const ContextId activation = calls_[call.activation].context;
    const Body* root = solution_.contexts[activation].body;
    // The contexts of a generated body are never shared, so they must not keep their callees apart.
    const bool is_generated = root->graph == ir::kNoGraph;
    std::get<0>(key) = is_generated ? root : nullptr;
    std::get<1>(key) = is_generated ? kNoContext : activation;
  }
  return SharingStateOf(body).shared.try_emplace(std::move(key), kNoContext).first->second;
}

void ContextPolicy::Raise(ContextId shared, std::span<const Value> inputs, Edge edge) {
  Context& context = solution_.contexts[shared];
  std::vector<Value> joined(inputs.begin(), inputs.end());
  std::optional<Widening> widening;
  Widen(joined, context.inputs(), WideningReason::kContextBudget, widening);
  if (std::ranges::equal(joined, context.inputs())) return;
  if (widening) context.widening = std::make_unique<Widening>(*std::move(widening));
  std::ranges::copy(joined, context.values.begin());
  // Evaluating this block again at once would also evaluate every block after it, once for each
  // `if` that sets another variable. So it waits until the activation has seen every path.
  // It waits in one pass only. A value that changes the next block only once it has changed this
  // one, such as a flag that every `if` may set, would otherwise need a pass for each block.
  const bool waits = edge.is_tail && !calls_[top().activation].has_taken_raised;
  if (waits && context.is_stable && !context.is_active) {
    raised_.emplace_back(top().activation, shared);
  } else {
    context.is_stable = false;
  }
  // A loop that starts here is unrolled anew, and what it made before is no longer reached.
  budgets_.erase(shared);
}

// Marks `body` and the calls on the stack from `first_call` up, which all lead to its contexts.
void ContextPolicy::MarkCallers(const Body& body, int32_t first_call) {
  std::vector<ContextId> newest = {bodies_[body.id].newest};
  while (newest.size() < kContextsBeforeSharing) newest.push_back(older_of_body_[newest.back()]);
  const Ignored ignored = sharing_->LeastToHalve(newest);
  if (ignored == Ignored::kNothing) return;
  // The first call is the entry, which has one context in any case.
  std::vector<ir::GraphId> graphs = {body.graph};
  for (auto position = std::ssize(calls_) - 1; position >= std::max(first_call, 1); --position) {
    const Body& caller = *solution_.contexts[calls_[position].context].body;
    // Whatever lies below a marked call was marked along with it.
    if (sharing_->MarkOf(caller) >= ignored) break;
    if (caller.graph != ir::kNoGraph) graphs.push_back(caller.graph);
  }
  for (const ir::GraphId graph : graphs) sharing_->Mark(graph, ignored);
  ++marks_->changes;
}

// Called for each new context.
void ContextPolicy::WatchForExplosion(const Call& call, const Body& body, Reentry reentry) {
  const int count = bodies_[body.id].contexts;
  if (!sharing_ || count == 1 || body.graph == ir::kNoGraph) return;
  const auto is_due = [&](ContextId owner) {
    return ++SharingStateOf(body).suspects[owner] % kContextsBeforeSharing == 0;
  };
  const bool is_in_deep_nest = reentry == Reentry::kWidened && call.loop_depth >= kDeepLoopNest;
  if (is_in_deep_nest || (count > BudgetOfGraph() && spare_contexts_ <= 0)) {
    if (is_due(kNoContext)) MarkCallers(body, 0);
  } else if (reentry == Reentry::kNone && call.activation < std::ssize(calls_)) {
    const Call& activation = calls_[call.activation];
    if (call.unknown_conditions > activation.unknown_conditions && is_due(activation.context)) {
      MarkCallers(body, call.activation + 1);
    }
  }
}

ContextPolicy::Call ContextPolicy::Prepare(const Body& body, std::vector<Value> inputs, Edge edge) {
  bodies_.resize(solution_.bodies.size());
  Call call = Follow(body, inputs, edge);
  std::optional<Widening> widening;
  const Reentry reentry = Reenter(call, body, inputs, widening);
  if (call.context != kNoContext) return call;
  BodyState& state = bodies_[body.id];
  if (call.cycle == kNoContext && state.innermost >= 0 && reentry != Reentry::kDescent &&
      calls_[state.innermost].unknown_conditions < call.unknown_conditions) {
    call.cycle = calls_[state.innermost].context;
  }
  // Contexts past the budget first count as an explosion, to see whether sharing can help.
  if (state.contexts >= BudgetOfGraph() && spare_contexts_ <= 0 &&
      (!sharing_ || body.graph == ir::kNoGraph ||
       SharingStateOf(body).suspects[kNoContext] >= 2 * kContextsBeforeSharing) &&
      contexts_.Find(body, call.scope, inputs) == kNoContext) {
    Accumulate(inputs, NumberSkeleton(body, inputs), kNoContext, widening);
  }

  // Unrolling and descent have bounds of their own, and need the inputs that they have.
  Ignored ignored = sharing_ && !calls_.empty() ? sharing_->MarkOf(body) : Ignored::kNothing;
  if (reentry == Reentry::kUnrolled) ignored = Ignored::kNothing;
  if (reentry == Reentry::kDescent) ignored = std::min(ignored, Ignored::kIntegers);
  if (ignored >= Ignored::kFunctions && call.closure_owner == kNoContext) {
    call.closure_owner = calls_[top().activation].context;
  }
  const bool is_shared = ignored != Ignored::kNothing;
  if (!is_shared) call.context = contexts_.Find(body, call.scope, inputs);
  ContextId& id = is_shared ? SharedContext(call, body, inputs, ignored, edge) : call.context;
  if (id == kNoContext) {
    id = static_cast<ContextId>(solution_.contexts.size());
    Context& context = solution_.contexts.emplace_back();
    context.body = &body;
    context.values = std::move(inputs);
    context.result = solution_.lattice.Of(Kind::kBottom);
    if (widening) context.widening = std::make_unique<Widening>(*std::move(widening));
    if (!is_shared) contexts_.Add(id, call.scope);
    older_of_body_.push_back(std::exchange(state.newest, id));
    if (++state.contexts > BudgetOfGraph()) --spare_contexts_;
    if (call.root != kNoContext) ++budgets_[call.root].contexts;
    WatchForExplosion(call, body, reentry);
  } else if (is_shared) {
    Raise(id, inputs, edge);
  }
  call.context = id;
  if (call.root == kNoContext) call.root = call.context;
  return call;
}

void ContextPolicy::Push(Call call) {
  const auto position = static_cast<int32_t>(calls_.size());
  if (call.skeleton >= 0) innermost_of_skeleton_[call.skeleton] = position;
  call.outer_of_body =
      std::exchange(bodies_[solution_.contexts[call.context].body->id].innermost, position);
  calls_.push_back(call);
}

void ContextPolicy::Pop() {
  if (top().skeleton >= 0) innermost_of_skeleton_[top().skeleton] = top().outer_of_skeleton;
  bodies_[solution_.contexts[top().context].body->id].innermost = top().outer_of_body;
  calls_.pop_back();
}

ContextId ContextPolicy::TakeRaised() {
  if (raised_.empty() || raised_.back().first != std::ssize(calls_) - 1) return kNoContext;
  const ContextId shared = raised_.back().second;
  raised_.pop_back();
  calls_.back().has_taken_raised = true;
  return shared;
}

void ContextPolicy::Repeat() {
  if (top().cycle == kNoContext) calls_.back().cycle = top().context;
}

void ContextPolicy::NoteIndexed(size_t tuple_length) {
  if (top().loop == kNoContext) return;
  int& longest = budgets_[top().loop].longest_tuple;
  longest = std::max(longest, static_cast<int>(tuple_length));
  longest_tuple_ = std::max(longest_tuple_, longest);
}

}  // namespace hypha::pipeline
