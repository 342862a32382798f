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

std::optional<int> ContextPolicy::GrowingInput(const Body& body,
                                               const std::vector<Value>& inputs) const {
  const auto state = bodies_.find(&body);
  if (state == bodies_.end() || state->second.innermost < 0) return std::nullopt;
  const Context& enclosing = solution_.contexts[calls_[state->second.innermost].context];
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
  // The first trips show which tuples it indexes, and walking one to its end is always allowed.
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

// Widens against every call since a budget ran out, which leaves one rising chain of contexts.
void ContextPolicy::Accumulate(std::vector<Value>& inputs, int32_t skeleton, ContextId owner,
                               std::optional<Widening>& record) {
  std::vector<Value>& earlier = accumulated_.try_emplace({skeleton, owner}, inputs).first->second;
  Widen(inputs, earlier, WideningReason::kContextBudget, record);
  earlier = inputs;
}

void ContextPolicy::Reenter(Call& call, const Body& body, std::vector<Value>& inputs,
                            std::optional<Widening>& record) {
  const Call& enclosing = calls_[call.outer_of_skeleton];
  const std::span<const Value> earlier = solution_.contexts[enclosing.context].inputs();
  call.trips = enclosing.trips + 1;
  call.root = enclosing.root;
  if (call.outer_of_skeleton > call.latest_trip) call.loop = call.root;
  call.latest_trip = static_cast<int32_t>(calls_.size());
  const int allowed =
      kMaxContextsPerRecursion + kContextsPerTupleItem * budgets_[call.loop].longest_tuple;
  const bool is_spent = budgets_[call.root].contexts >= allowed;
  const bool is_known = call.unknown_conditions == enclosing.unknown_conditions;
  if (is_known && !std::ranges::equal(inputs, earlier)) {
    if (call.scope == kNoContext) call.scope = call.root;
    if (contexts_.contains(ContextKey{&body, call.scope, inputs})) return;
    if (!is_spent && MayUnroll(call)) {
      // A trip re-enters every graph on its cycle, and counts once.
      if (call.loop == call.root) ++budgets_[call.scope].nested_trips;
      return;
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
}

ContextPolicy::Call ContextPolicy::Prepare(const Body& body, std::vector<Value> inputs,
                                           bool under_unknown_condition) {
  const Call caller = calls_.empty() ? Call() : top();
  Call call{.unknown_conditions = caller.unknown_conditions + (under_unknown_condition ? 1 : 0),
            .loop = caller.loop,
            .latest_trip = caller.latest_trip,
            .scope = caller.scope,
            .cycle = caller.cycle};
  call.skeleton = skeletons_.try_emplace({&body, callables_.Skeletons(inputs)}, skeletons_.size())
                      .first->second;
  innermost_of_skeleton_.resize(skeletons_.size(), -1);
  call.outer_of_skeleton = innermost_of_skeleton_[call.skeleton];

  std::optional<Widening> widening;
  if (call.outer_of_skeleton >= 0) Reenter(call, body, inputs, widening);
  if (call.context != kNoContext) return call;
  auto& [context_count, innermost] = bodies_[&body];
  if (call.cycle == kNoContext && innermost >= 0 &&
      calls_[innermost].unknown_conditions < call.unknown_conditions) {
    call.cycle = calls_[innermost].context;
  }
  if (context_count >= kMaxContextsPerGraph + kContextsPerTupleItem * longest_tuple_ &&
      !contexts_.contains(ContextKey{&body, call.scope, inputs})) {
    Accumulate(inputs, call.skeleton, kNoContext, widening);
  }

  const auto [entry, is_new] =
      contexts_.try_emplace(ContextKey{&body, call.scope, inputs}, solution_.contexts.size());
  call.context = entry->second;
  if (is_new) {
    ++context_count;
    if (call.root != kNoContext) ++budgets_[call.root].contexts;
    solution_.contexts.push_back(
        {.body = &body,
         .values = std::move(inputs),
         .result = solution_.lattice.Of(Kind::kBottom),
         .widening = widening ? std::make_unique<Widening>(*std::move(widening)) : nullptr});
  }
  if (call.root == kNoContext) call.root = call.context;
  return call;
}

void ContextPolicy::Push(Call call) {
  const auto position = static_cast<int32_t>(calls_.size());
  innermost_of_skeleton_[call.skeleton] = position;
  call.outer_of_body =
      std::exchange(bodies_[solution_.contexts[call.context].body].innermost, position);
  calls_.push_back(call);
}

void ContextPolicy::Pop() {
  innermost_of_skeleton_[top().skeleton] = top().outer_of_skeleton;
  bodies_[solution_.contexts[top().context].body].innermost = top().outer_of_body;
  calls_.pop_back();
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
