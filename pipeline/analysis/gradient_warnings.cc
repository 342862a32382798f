#include "pipeline/analysis/gradient_warnings.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "abstract/value.h"
#include "ir/dtype.h"
#include "ops/definition/registry.h"
#include "pipeline/analysis/body.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {
namespace {

// A loop must be walked twice for its exit to see what its body wrote. The bound keeps the cost in
// proportion to the program, and can only lose a warning.
constexpr int kMaxVisits = 4;

// Whether `test` holds of the value or of a value in the tuples that it is made of.
template <typename Test>
bool AnyLeaf(Value value, const Test& test) {
  if (!value.Is(Kind::kTuple)) return test(value);
  return std::ranges::any_of(value.items(), [&](Value item) { return AnyLeaf(item, test); });
}

bool IsFloat(Value value) {
  return (value.is_numeric() || value.Is(Kind::kRef)) && ir::IsFloat(value.dtype());
}

bool IsInteger(Value value) { return value.is_numeric() && ir::IsInteger(value.dtype()); }

void WarnOfTruncation(Context& context, int32_t step) {
  const Body& body = *context.body;
  const Value pair = context.values[body.SlotOf(step)];
  if (body.name == "J" || !pair.Is(Kind::kTuple)) return;
  const bool has_value = body.name == "ValueAndGrad" && context.result.Is(Kind::kTuple);
  const Value slope = has_value ? context.result.items()[1] : context.result;
  if (!AnyLeaf(slope, IsInteger) || !AnyLeaf(pair.items()[0], IsFloat)) return;
  context.diagnostics.push_back(
      {.step = step,
       .failure = {.message = absl::StrCat(
                       body.name, ": the slope for an integer is truncated, since it has the type ",
                       slope.Brief(), " of its argument"),
                   .hint = "pass a float, such as 3.0 for 3"},
       .is_warning = true});
}

bool IsWrite(const Step& step) {
  return step.kind == StepKind::kPrimitive && step.primitive->effect == ops::Effect::kWrites;
}

// Returns the operands that can flow into a step's result. The others only order effects, or are
// written to.
std::span<const Use> DataUses(const Body& body, const Step& step) {
  const std::span<const Use> uses = body.UsesOf(step);
  if (step.kind != StepKind::kPrimitive) return uses;
  if (IsWrite(step) || step.primitive->flow == ops::Flow::kZero) return {};
  return step.primitive->name == "Depend" ? uses.first(1) : uses;
}

// By slot, whether a sensitivity of the body's result can reach it.
std::vector<bool> FindActiveSlots(const Body& body) {
  std::vector<bool> is_active(body.input_count() + body.steps.size());
  if (body.result.slot >= 0) is_active[body.result.slot] = true;
  for (auto step = static_cast<int32_t>(body.steps.size()); step-- > 0;) {
    if (!is_active[body.SlotOf(step)]) continue;
    for (const Use& use : DataUses(body, body.steps[step])) {
      if (use.slot >= 0) is_active[use.slot] = true;
    }
  }
  return is_active;
}

// Walks what a differentiated call does, in order, looking for a read of what it has written.
class WriteFinder {
 public:
  explicit WriteFinder(Solution& solution)
      : solution_(solution), visits_(solution.contexts.size()) {}

  void Walk(ContextId root) {
    writes_.clear();
    ++epoch_;
    Enter(root);
    while (!stack_.empty()) {
      Frame& frame = stack_.back();
      const Context& context = solution_.contexts[frame.context];
      if (frame.target < std::ssize(context.targets) &&
          context.targets[frame.target].step < frame.step) {
        Enter(context.targets[frame.target++].context);
      } else if (frame.step < context.steps_reached()) {
        Visit(frame, frame.step++);
      } else {
        if (stack_.size() == 1 && context.steps_reached() == std::ssize(context.body->steps)) {
          NoteRead(context.ValueOf(context.body->result));
        }
        stack_.pop_back();
      }
    }
  }

 private:
  struct Frame {
    ContextId context;
    std::vector<bool> is_active;
    int32_t step = 0;
    int32_t target = 0;
  };
  struct Visits {
    int count = 0;
    int epoch = 0;
  };

  void Enter(ContextId id) {
    if (id == kNoContext || visits_[id].count == kMaxVisits || visits_[id].epoch == epoch_) return;
    visits_[id] = {visits_[id].count + 1, epoch_};
    stack_.push_back({id, FindActiveSlots(*solution_.contexts[id].body)});
  }

  void Visit(const Frame& frame, int32_t index) {
    const Context& context = solution_.contexts[frame.context];
    const Body& body = *context.body;
    const Step& step = body.steps[index];
    if (step.kind != StepKind::kPrimitive) return;
    const std::span<const Use> uses = body.UsesOf(step);
    const auto is_computed = [&](const Use& use) {
      return use.slot >= 0 && context.ValueOf(use).is_numeric() && IsFloat(context.ValueOf(use));
    };
    if (IsWrite(step) && step.primitive->KeepsReference(0) &&
        std::ranges::any_of(uses, is_computed)) {
      const Value weight = context.ValueOf(uses[0]);
      if (weight.Is(Kind::kRef) && weight.identity() != abstract::kUnknownIdentity &&
          writes_.try_emplace(weight.identity(), frame.context, index).second) {
        ++epoch_;
      }
    }
    if (!frame.is_active[body.SlotOf(index)]) return;
    for (int i = 0; i < std::ssize(DataUses(body, step)); ++i) {
      if (step.primitive->KeepsReference(i) && step.primitive->effect != ops::Effect::kReads)
        continue;
      NoteRead(context.ValueOf(uses[i]));
    }
  }

  void NoteRead(Value value) {
    if (!value.parts().holds_reference) return;
    AnyLeaf(value, [&](Value leaf) {
      const auto write = leaf.Is(Kind::kRef) ? writes_.find(leaf.identity()) : writes_.end();
      if (write == writes_.end()) return false;
      solution_.contexts[write->second.first].diagnostics.push_back(
          {.step = write->second.second,
           .failure = {.message =
                           absl::StrCat("the gradient leaves out what is written to %",
                                        solution_.weights[write->first].name,
                                        " here, though the differentiated function reads it later"),
                       .hint = "update a value instead, with Scatter or UpdateSlice"},
           .is_warning = true});
      return false;
    });
  }

  Solution& solution_;
  std::vector<Visits> visits_;  // By context.
  // This count rises with each new walk and each new write. A context is visited again only if it
  // has risen since the last visit.
  int epoch_ = 0;
  std::vector<Frame> stack_;
  // The context and the step of the first write to each weight.
  absl::flat_hash_map<int32_t, std::pair<ContextId, int32_t>> writes_;
};

}  // namespace

void WarnAboutGradients(Solution& solution) {
  std::vector<ContextId> differentiated;
  bool has_write = false;
  for (const ContextId id : solution.reached) {
    Context& context = solution.contexts[id];
    for (int32_t step = 0; step < context.steps_reached(); ++step) {
      const Step& call = context.body->steps[step];
      const bool is_reverse = call.kind == StepKind::kDifferentiate;
      const bool is_forward =
          call.kind == StepKind::kTransform && call.primitive->id == ops::PrimitiveId::kJvp;
      if (is_reverse) WarnOfTruncation(context, step);
      has_write |= IsWrite(call);
      if (!is_reverse && !is_forward) continue;
      for (const Target& target : context.TargetsOf(step)) differentiated.push_back(target.context);
    }
  }
  if (!has_write || solution.weights.empty()) return;
  WriteFinder finder(solution);
  for (const ContextId id : differentiated) finder.Walk(id);
}

}  // namespace hypha::pipeline
