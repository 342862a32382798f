// The solver works top-down on an explicit stack. A call waits until its callee's context is
// stable, unless that context is itself on the stack: then it reads the result so far. When a
// result or a capture rises, the contexts that read it become unstable, and so do their dependents,
// up to one on the stack, which goes round again. Code outside any cycle is evaluated once.

#include "pipeline/analysis/solver.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ops/definition/call.h"
#include "pipeline/analysis/bodies.h"
#include "pipeline/analysis/callables.h"
#include "pipeline/analysis/captures.h"
#include "pipeline/analysis/context_policy.h"
#include "pipeline/analysis/evaluators.h"
#include "pipeline/analysis/forecast.h"
#include "pipeline/analysis/mismatches.h"
#include "pipeline/analysis/missing_rule.h"
#include "pipeline/analysis/sharing.h"
#include "pipeline/analysis/transformed_calls.h"

namespace hypha::pipeline {
namespace {

class Solver final : public ops::InferenceHost {
 public:
  Solver(Solution& solution, Attempt& attempt)
      : solution_(solution),
        lattice_(solution.lattice),
        attempt_(attempt),
        max_contexts_(attempt.max_contexts),
        callables_(solution, attempt.merging) {}

  bool Run() {
    std::vector<Value> inputs;
    for (const ir::Operand weight : solution_.captured[solution_.entry]) {
      inputs.push_back(weight == kWeightBundle ? lattice_.Of(Kind::kEnv)
                                               : solution_.references[weight.index]);
    }
    for (const EntryInput& input : attempt_.inputs) {
      inputs.push_back(input.constant ? lattice_.Constant(*input.constant)
                                      : callables_.Instantiate(input.type));
    }
    Enter(policy_.Prepare(bodies_.OfGraph(solution_.entry), std::move(inputs), {}), /*depth=*/0);
    while (!frames_.empty() && !gave_up_) Advance();
    return !gave_up_;
  }

  std::span<const ir::Weight> weights() const override { return solution_.weights; }

  Value Wrap(ops::Wrapper wrapper, std::span<const Value> captures) override {
    constexpr CallableKind kKinds[] = {CallableKind::kPartial, CallableKind::kJ,
                                       CallableKind::kGrad, CallableKind::kTransformed};
    return MakeClosure(kKinds[static_cast<int>(wrapper)], captures);
  }

  std::optional<int32_t> KeyOfArgument() override {
    const Use& use = body().UsesOf(step()).front();
    if (use.slot < 0 || body().NodeAt(use.slot) == kNoNode) return std::nullopt;
    return solution_.KeyOfNode(body().NodeAt(use.slot));
  }

  int32_t NumberedKey(int64_t number) override {
    return solution_.numbered_keys.try_emplace(number, solution_.key_count()).first->second;
  }

 private:
  struct Frame {
    Context* context = nullptr;
    int64_t depth = 0;        // Of nested calls.
    size_t first_target = 0;  // Of the step in progress.
  };

  Context& context() const { return *frames_.back().context; }
  const Body& body() const { return *context().body; }
  int32_t step_index() const { return context().steps_reached(); }
  const Step& step() const { return body().steps[step_index()]; }
  Dependent AsDependent() const { return {policy_.top().context, context().pass}; }

  Value Fail(ops::Failure failure, std::vector<int32_t> blamed_targets = {}) {
    context().diagnostics.push_back({step_index(), std::move(failure), std::move(blamed_targets)});
    max_contexts_ = std::min(max_contexts_, attempt_.max_contexts_after_error);
    return lattice_.Of(Kind::kPoison);
  }

  void GiveUp(std::string message, std::string hint) {
    Fail({.message = std::move(message), .hint = std::move(hint)});
    gave_up_ = true;
  }

  void Enter(const ContextPolicy::Call& call, int64_t depth) {
    policy_.Push(call);
    if (trial_) trial_->Enter();
    frames_.push_back({.context = &solution_.contexts[call.context], .depth = depth});
    VLOG(1) << "enter " << solution_.Describe(context());
    context().is_active = true;
    BeginPass();
  }

  void BeginPass() {
    Context& current = context();
    if (++current.pass > 1) policy_.Repeat();
    current.is_stable = true;
    current.values.resize(body().input_count());
    current.values.reserve(body().input_count() + body().steps.size());
    current.targets.clear();
    current.diagnostics.clear();
    current.conditions.clear();
    frames_.back().first_target = 0;
  }

  // Goes on with the top frame until it ends a pass or waits for a callee.
  void Advance() {
    Context& current = context();
    while (step_index() < std::ssize(body().steps)) {
      Value value = Evaluate(step());
      if (!value) return;
      if (const auto excess = ExcessOf(value)) value = Fail(*excess);
      current.values.push_back(value);
      frames_.back().first_target = current.targets.size();
      if (value.Is(Kind::kBottom)) return EndPass(value);
    }
    EndPass(current.ValueOf(body().result));
  }

  void EndPass(Value result) {
    Context& current = context();
    const Value joined = lattice_.Join(current.result, result);
    if (!joined) {
      Fail({.message = absl::StrCat(solution_.Describe(current), " gives both ",
                                    current.result.Brief(), " and ", result.Brief())});
    } else if (joined != current.result) {
      current.result = joined;
      Invalidate(current.dependents);
    }
    for (ContextId id = policy_.TakeRaised(); id != kNoContext; id = policy_.TakeRaised()) {
      solution_.contexts[id].is_stable = false;
      Invalidate(solution_.contexts[id].dependents);
    }
    if (!current.is_stable) return BeginPass();
    VLOG(1) << "leave " << solution_.Describe(current) << " -> " << current.result.ToString();
    current.is_active = false;
    if (trial_) trial_->Leave(current.result);
    if (body().graph != ir::kNoGraph && policy_.IsFirstOfBody(policy_.top().context)) {
      milestone_ = {body().graph, solution_.contexts.size()};
    }
    frames_.pop_back();
    policy_.Pop();
  }

  void Invalidate(Dependents& dependents) {
    Dependents pending(dependents.begin(), dependents.end());
    dependents.clear();
    while (!pending.empty()) {
      const Dependent dependent = pending.back();
      pending.pop_back();
      Context& stale = solution_.contexts[dependent.context];
      if (stale.pass != dependent.pass || !stale.is_stable) continue;
      stale.is_stable = false;
      if (stale.is_active) continue;
      pending.insert(pending.end(), stale.dependents.begin(), stale.dependents.end());
      stale.dependents.clear();
    }
  }

  // Returns the step's value, or null if the step must first wait for a callee.
  Value Evaluate(const Step& step) {
    operands_.clear();
    for (const Use& use : body().UsesOf(step)) operands_.push_back(context().ValueOf(use));
    switch (step.kind) {
      case StepKind::kPrimitive:
        return EvaluatePrimitive(step);
      case StepKind::kClosure:
        return MakeClosure(CallableKind::kGraph, operands_);
      case StepKind::kCallGraph:
        return EvaluateGraphCall(step);
      case StepKind::kCall:
        return EvaluateCall(step);
      case StepKind::kBranch:
        return EvaluateBranch(step);
      case StepKind::kDifferentiate:
        return EvaluateDifferentiated(step);
      case StepKind::kTransform:
        return EvaluateTransformed(step);
      case StepKind::kRefine:
        return EvaluateAnnotation(*step.annotation);
      case StepKind::kWeight:
        return operands_.front();
      case StepKind::kBodiless:
        return evaluators_.DeclaredResult(step.graph);
      case StepKind::kComposite:
        return CallEach(1, [&](size_t) {
          return std::pair(kNoCallable, evaluators_.CallComposite(step, operands_));
        });
      case StepKind::kUnknownPrimitive:
        return InferWithoutRule(solution_, context(), step_index());
      case StepKind::kMisbound:
        break;
    }
    const absl::Status status = ir::BindArguments(step.primitive->name, step.primitive->params,
                                                  step.use_count, step.keywords)
                                    .status();
    return Fail({.message = std::string(status.message())});
  }

  Value EvaluatePrimitive(const Step& step) {
    const ops::Primitive& primitive = *step.primitive;
    bool is_undetermined = false;
    for (int i = 0; i < std::ssize(operands_); ++i) {
      Value& operand = operands_[i];
      if (operand.Is(Kind::kPoison)) return operand;
      if (primitive.KeepsReference(i)) {
        is_undetermined |= operand.Is(Kind::kUndetermined);
      } else {
        is_undetermined |= operand.parts().holds_undetermined;
        operand = lattice_.Read(operand);
      }
    }
    if (is_undetermined && &primitive != make_tuple_) return lattice_.Of(Kind::kUndetermined);
    NoteIndexing(step);
    ops::Call call(primitive, operands_, lattice_, this);
    const size_t diagnostics = context().diagnostics.size();
    const Value result = primitive.infer(call);
    if (call.failed()) return Fail(*call.failure());
    if ((!result || result.Is(Kind::kPoison)) && context().diagnostics.size() == diagnostics) {
      return Fail({.message = absl::StrCat(
                       primitive.name, ": its inference rule gave neither a type nor a reason")});
    }
    NoteConditions(call);
    if (&primitive != hyper_map_) return result;
    return CallEach(1, [&](size_t) {
      return std::pair(kNoCallable,
                       Outcome{.body = &bodies_.OfHyperMap(step, operands_), .inputs = operands_});
    });
  }

  void NoteConditions(const ops::Call& call) {
    for (const ir::SizeCondition& condition : call.conditions()) {
      context().conditions.emplace_back(step_index(), condition);
    }
  }

  void NoteIndexing(const Step& step) {
    if (std::ranges::find(indexers_, step.primitive) == indexers_.end()) return;
    const int tuple = operands_[0].Is(Kind::kTuple) ? 0 : 1;
    if (body().UsesOf(step)[1 - tuple].slot >= 0) {
      policy_.NoteIndexed(operands_[tuple].item_count());
    }
  }

  Value EvaluateAnnotation(const ir::Type& annotation) {
    const Value value = operands_.front();
    if (annotation.kind() == ir::TypeKind::kSignature && !value.functions().empty() &&
        value.type() != annotation) {
      return MakeClosure(CallableKind::kDeclared, operands_);
    }
    if (const Value refined = lattice_.Refine(value, annotation)) return refined;
    return Fail(BrokenAnnotation(solution_, context(), value));
  }

  Value MakeClosure(CallableKind kind, std::span<const Value> captures) {
    const CallableId id = callables_.Closure(kind, policy_.top().context, step_index(), captures,
                                             policy_.top().cycle, policy_.top().closure_owner);
    if (id == kNoCallable) {
      // Only a backpropagator gets this error. For any other closure, analysis starts again.
      GiveUp("this recursion differentiates its own backpropagators, without end", "");
      return {};
    }
    Callable& callable = solution_.callables[id];
    bool has_risen = false;
    for (size_t i = 0; i < captures.size(); ++i) {
      const Value joined = lattice_.Join(callable.captures[i], captures[i]);
      if (!joined) {
        return Fail(
            {.message = absl::StrCat("a closure made here captures both ",
                                     callable.captures[i].Brief(), " and ", captures[i].Brief())});
      }
      has_risen |= std::exchange(callable.captures[i], joined) != joined;
    }
    if (has_risen) Invalidate(callable.dependents);
    return lattice_.Function(id, callable.signature);
  }

  Value EvaluateGraphCall(const Step& step) {
    const std::span<const Value> operands = operands_;
    const size_t captures = solution_.captured[step.graph].size();
    return CallEach(1, [&](size_t) {
      return std::pair(kNoCallable, evaluators_.CallGraph(step.graph, operands.first(captures),
                                                          step, operands.subspan(captures)));
    });
  }

  Value EvaluateBranch(const Step& step) {
    const Value condition = lattice_.Read(operands_.front());
    if (condition.Is(Kind::kPoison)) return condition;
    if (condition.parts().holds_undetermined) return lattice_.Of(Kind::kUndetermined);
    if (!condition.Is(Kind::kScalar) && context().targets.size() == frames_.back().first_target) {
      const Value arguments[] = {condition, condition, condition};
      ops::Call call(*switch_, arguments, lattice_, this);
      switch_->infer(call);
      if (call.failed()) return Fail(*call.failure());
      NoteConditions(call);
    }
    const bool is_known = condition.Is(Kind::kScalar) && condition.constant();
    return CallEach(is_known ? 1 : 2, [&](size_t side) {
      const Arm arm = solution_.ArmOf(step, is_known ? !condition.constant()->AsBool() : side);
      const std::span<const Value> operands = operands_;
      return std::pair(
          kNoCallable,
          evaluators_.CallGraph(arm.graph, operands.subspan(arm.first_capture, arm.capture_count),
                                step, operands.subspan(arm.first_argument)));
    });
  }

  Value EvaluateCall(const Step& step) {
    const Value callee = operands_.front();
    if (callee.Is(Kind::kPoison) || callee.Is(Kind::kUndetermined)) return callee;
    if (!callee.Is(Kind::kFunction)) {
      return Fail(
          {.message = absl::StrCat("only a function can be called, and this is ", callee.Brief()),
           .blamed = {0}});
    }
    const abstract::CallableIds& members = callee.functions();
    if (members.empty()) return lattice_.Of(Kind::kUndetermined);
    if (const size_t most = MaxFunctionsPerCall(solution_.module->graphs.size());
        members.size() > most) {
      GiveUp(absl::StrCat("this call can reach more than ", most, " functions"), "");
      return {};
    }
    return CallEach(members.size(), [&](size_t member) {
      Callable& callable = solution_.callables[members[member]];
      if (!callable.captures.empty()) callable.dependents.push_back(AsDependent());
      return std::pair(members[member],
                       evaluators_.CallFunction(callable, step, std::span(operands_).subspan(1)));
    });
  }

  Value EvaluateDifferentiated(const Step& step) {
    const Value result = EvaluateCall(step);
    if (!result || result.Is(Kind::kBottom) || result.Is(Kind::kPoison)) return result;
    if (std::ranges::find(operands_, Kind::kPoison, &Value::kind) != operands_.end()) {
      return lattice_.Of(Kind::kPoison);
    }
    std::vector<Value> captures = {lattice_.Of(Kind::kFunction), operands_.front(), result};
    captures.insert(captures.end(), operands_.begin() + 1, operands_.end());
    const Value backpropagator = MakeClosure(CallableKind::kBackprop, captures);
    if (!backpropagator || backpropagator.Is(Kind::kPoison)) return backpropagator;
    return lattice_.Tuple({result, backpropagator});
  }

  Value EvaluateTransformed(const Step& step) {
    const std::span<const Value> captures = context().inputs().first(body().capture_count);
    if (std::ranges::find(operands_, Kind::kPoison, &Value::kind) != operands_.end()) {
      return lattice_.Of(Kind::kPoison);
    }
    TransformedCall call(lattice_, step, captures, operands_);
    operands_ = call.InnerOperands();
    if (call.failure()) return Fail(*call.failure());
    const Value inner = EvaluateCall(step);
    if (!inner || inner.Is(Kind::kPoison)) return inner;
    const Value result = call.Result(inner);
    return call.failure() ? Fail(*call.failure()) : result;
  }

  // Calls `count` functions and joins their results. It returns null when it has entered a
  // callee, and is then called again to go on from there.
  template <typename Resolve>
  Value CallEach(size_t count, Resolve resolve) {
    Context& caller = context();
    const size_t first = frames_.back().first_target;
    if (caller.targets.size() > first) ReadResult(caller.targets.back());
    while (caller.targets.size() - first < count && !gave_up_) {
      auto [callable, outcome] = resolve(caller.targets.size() - first);
      Target& target = caller.targets.emplace_back(
          Target{.step = step_index(), .callable = callable, .result = outcome.result});
      if (outcome.failure) Fail(*std::move(outcome.failure));
      if (outcome.body == nullptr) continue;
      if (!IsWithinLimits(outcome)) return {};
      if (const Value skipped = trial_ ? trial_->Count(*outcome.body, outcome.inputs) : Value()) {
        target.result = skipped;
        continue;
      }
      const int changes = ChangesOfMarks();
      const ContextPolicy::Call call =
          policy_.Prepare(*outcome.body, std::move(outcome.inputs),
                          {.is_conditional = count > 1, .is_tail = Nesting() == 0});
      target.context = call.context;
      // Analysis starts again with the new marks, so this needs no error.
      gave_up_ = ChangesOfMarks() != changes && changes < kMaxSharingRestarts;
      const Context& callee = solution_.contexts[call.context];
      if (!callee.is_stable && !callee.is_active) {
        Enter(call, frames_.back().depth + Nesting());
        return {};
      }
      ReadResult(target);
    }
    return gave_up_ ? Value() : JoinTargets(first);
  }

  int ChangesOfMarks() const { return attempt_.marks == nullptr ? 0 : attempt_.marks->changes; }

  int Nesting() const { return body().IsTail(step_index()) ? 0 : 1; }

  bool IsWithinLimits(const Outcome& outcome) {
    const Body& callee = *outcome.body;
    if (const std::optional<int> input = policy_.GrowingInput(callee, outcome.inputs)) {
      GiveUp(absl::StrCat("the type of ", solution_.NameOf(callee, *input),
                          " grows without end as @", callee.name, " calls itself"),
             "give it one structure on every trip; a tensor can grow where a tuple cannot");
    } else if (NeedsTooManyContexts()) {
      GiveUp(absl::StrCat("analysis needs more than ", max_contexts_, " contexts"),
             "call graphs with fewer combinations of types");
    }
    return !gave_up_;
  }

  bool NeedsTooManyContexts() {
    const size_t so_far = solution_.contexts.size();
    const bool is_many = so_far >= ContextsBeforeForecast(solution_.module->nodes.size());
    if (trial_) return is_many || trial_->contexts() >= max_contexts_;
    if (is_many && !forecast_) forecast_ = RunTrial();
    return std::max(so_far, forecast_.value_or(0)) >= max_contexts_;
  }

  // Returns the number of contexts that a trial forecasts, or 0 if it is not to be believed. It
  // leaves the solution as it was.
  size_t RunTrial() {
    Record set_aside;
    set_aside.SwapWith(solution_);
    Attempt attempt = attempt_;
    attempt.max_contexts_after_error = attempt.max_contexts;
    // The trial takes up new marks as it goes, and never starts again for them.
    SharingMarks marks = {.changes = kMaxSharingRestarts};
    if (attempt.marks != nullptr) marks.graphs = attempt.marks->graphs;
    attempt.marks = &marks;
    Solver solver(solution_, attempt);
    const Forecast& forecast = solver.trial_.emplace(solution_, solver.callables_, milestone_);
    solver.Run();
    set_aside.SwapWith(solution_);
    return forecast.agrees() ? forecast.contexts() : 0;
  }

  void ReadResult(Target& target) {
    Context& callee = solution_.contexts[target.context];
    callee.dependents.push_back(AsDependent());
    target.result = callee.result;
    // A cycle's depth is known only at run time, so count only the calls that a first pass sees.
    if (context().pass > 1 || callee.is_active) return;
    context().height = std::max(context().height, callee.height + Nesting());
    if (frames_.back().depth + context().height > attempt_.max_call_depth) {
      GiveUp(absl::StrCat("calls nest deeper than max_call_depth, which is ",
                          attempt_.max_call_depth, ", in ", solution_.Describe(callee)),
             "raise max_call_depth");
    }
  }

  Value JoinTargets(size_t first) {
    const std::vector<Target>& targets = context().targets;
    results_.clear();
    for (size_t i = first; i < targets.size(); ++i) results_.push_back(targets[i].result);
    if (const Value all = lattice_.JoinAll(results_)) return all;
    // The results cannot be joined. Joining them one by one finds the first that conflicts.
    Value joined = targets[first].result;
    for (size_t i = first + 1; i < targets.size(); ++i) {
      const Value next = lattice_.Join(joined, targets[i].result);
      if (!next) return FailToJoin(first, i);
      joined = next;
    }
    return joined;
  }

  Value FailToJoin(size_t first, size_t right) {
    const std::vector<Target>& targets = context().targets;
    size_t left = first;
    while (left + 1 < right && lattice_.Join(targets[left].result, targets[right].result)) ++left;
    return Fail(BranchesDiffer(lattice_, targets[left].result, targets[right].result),
                {static_cast<int32_t>(left), static_cast<int32_t>(right)});
  }

  Solution& solution_;
  abstract::Lattice& lattice_;
  const Attempt& attempt_;
  size_t max_contexts_;
  Callables callables_;
  Bodies bodies_{solution_, callables_};
  Evaluators evaluators_{solution_, callables_, bodies_};
  ContextPolicy policy_{solution_, callables_, attempt_.marks};
  const ops::Primitive* const make_tuple_ = solution_.registry.Find("MakeTuple");
  const ops::Primitive* const switch_ = solution_.registry.Find("Switch");
  const ops::Primitive* const hyper_map_ = solution_.registry.Find("HyperMap");
  const std::vector<const ops::Primitive*> indexers_ = {solution_.registry.Find("TupleGetItem"),
                                                        solution_.registry.Find("TupleSetItem"),
                                                        solution_.registry.Find("SwitchLayer")};
  std::vector<Frame> frames_;  // Parallel to `policy_`.
  std::vector<Value> operands_;
  std::vector<Value> results_;
  std::optional<Forecast> trial_;   // Only in the solver that RunTrial makes.
  std::optional<size_t> forecast_;  // What RunTrial gave.
  Milestone milestone_;             // The latest.
  bool gave_up_ = false;
};

}  // namespace

bool RunSolver(Solution& solution, Attempt& attempt) { return Solver(solution, attempt).Run(); }

}  // namespace hypha::pipeline
