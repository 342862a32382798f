#include "pipeline/analysis/report.h"

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/limits.h"
#include "pipeline/analysis/gradient_warnings.h"
#include "pipeline/analysis/provenance.h"

namespace hypha::pipeline {
namespace {

constexpr int kMaxCallersShown = 6;

void FindReached(Solution& solution) {
  solution.reached.assign(1, 0);
  for (size_t next = 0; next < solution.reached.size(); ++next) {
    const ContextId caller = solution.reached[next];
    solution.contexts.PrefetchAfter(caller);
    const std::vector<Target>& targets = solution.contexts[caller].targets;
    for (int32_t i = 0; i < std::ssize(targets); ++i) {
      if (targets[i].context <= 0) continue;
      Context& callee = solution.contexts[targets[i].context];
      if (callee.caller != kNoContext) continue;
      callee.caller = caller;
      callee.caller_target = i;
      solution.reached.push_back(targets[i].context);
    }
  }
}

// The contexts that every run enters, unless it fails or never ends.
std::vector<ContextId> AlwaysEntered(const Solution& solution) {
  std::vector<ContextId> entered = {0};
  std::vector<bool> is_listed(solution.contexts.size());
  is_listed[0] = true;
  for (size_t next = 0; next < entered.size(); ++next) {
    const Context& context = solution.contexts[entered[next]];
    for (const Target& target : context.targets) {
      if (target.context == kNoContext || is_listed[target.context]) continue;
      if (context.TargetsOf(target.step).size() > 1) continue;
      is_listed[target.context] = true;
      entered.push_back(target.context);
    }
  }
  return entered;
}

// Suggests a cure for a call that never returns. If its result goes into a Switch, the author
// probably expected Switch to evaluate only one side, as `if` does.
std::string HintForEndless(const Body& body, int32_t call) {
  std::set<int32_t> dependents = {body.SlotOf(call)};
  for (int32_t index = call + 1; index < std::ssize(body.steps); ++index) {
    const Step& step = body.steps[index];
    const std::span<const Use> uses = body.UsesOf(step);
    const auto first =
        std::ranges::find_if(uses, [&](const Use& use) { return dependents.contains(use.slot); });
    if (first == uses.end()) continue;
    if (step.kind == StepKind::kPrimitive && step.primitive->name == "Switch" &&
        first != uses.begin()) {
      return "both values of a Switch are computed before it chooses; write each branch as a graph "
             "and call the chosen one: Switch(%condition, @on_true, @on_false)()";
    }
    dependents.insert(body.SlotOf(index));
  }
  return "add a branch that ends the recursion";
}

class Reporter {
 public:
  explicit Reporter(Solution& solution) : solution_(solution), provenance_(solution) {}

  void ReportDiagnostics() {
    for (const ContextId id : solution_.reached) {
      for (const PendingDiagnostic& pending : solution_.contexts[id].diagnostics) Hold(id, pending);
    }
  }

  // A context has no result either because it fails on purpose, or because every path through it
  // recurses. Only the second is an error.
  void ReportEndlessRecursion() {
    const std::vector<bool> is_endless = FindEndless();
    std::vector<int> walk_of(solution_.contexts.size(), -1);
    const auto next = [&](ContextId id) { return StoppingCalls(id).front().context; };
    for (const ContextId start : solution_.reached) {
      if (!is_endless[start]) continue;
      ContextId id = start;
      for (; walk_of[id] < 0; id = next(id)) walk_of[id] = start;
      if (walk_of[id] != start) continue;
      ContextId head = id;
      for (ContextId member = next(id); member != id; member = next(member)) {
        if (Prominence(member) < Prominence(head)) head = member;
      }
      const Context& context = solution_.contexts[head];
      Hold(head, {.step = context.steps_reached() - 1,
                  .failure = {.message = absl::StrCat(solution_.Describe(context),
                                                      " never returns: every path calls it again"),
                              .hint = HintForEndless(*context.body, context.steps_reached() - 1)}});
    }
  }

  void CollectConditions() {
    std::set<std::string> listed;
    std::vector<std::pair<ContextId, int32_t>> places;
    ir::SizeBindings fixed;
    for (const ContextId id : AlwaysEntered(solution_)) {
      for (const auto& [step, condition] : solution_.contexts[id].conditions) {
        if (!listed.insert(condition.ToString()).second) continue;
        solution_.conditions.push_back(condition);
        places.emplace_back(id, step);
        if (condition.relation == ir::SizeCondition::Relation::kEqual && condition.left.name() &&
            condition.right.is_constant()) {
          fixed.emplace(*condition.left.name(), condition.right.value());
        }
      }
    }
    for (size_t i = 0; i < places.size(); ++i) {
      CheckAgainst(fixed, solution_.conditions[i], places[i].first, places[i].second);
    }
  }

  absl::Status Finish() {
    std::ranges::stable_sort(held_, {}, &Held::location);
    std::vector<ir::Diagnostic> errors;
    size_t error_count = 0;
    for (const Held& held : held_) {
      std::vector<ir::Diagnostic>& list = held.pending.is_warning ? solution_.warnings : errors;
      error_count += held.pending.is_warning ? 0 : 1;
      if (list.size() < ir::kMaxErrorsShown) list.push_back(Describe(held));
    }
    if (errors.empty()) return absl::OkStatus();
    if (error_count > errors.size()) {
      errors.back().notes.push_back(
          {.place = errors.back().place,
           .message = absl::StrCat(error_count - errors.size(), " more errors are not shown")});
    }
    return ir::ErrorStatus(errors);
  }

 private:
  struct Held {
    uint32_t location;
    ContextId context;
    PendingDiagnostic pending;
  };

  ir::Place PlaceOf(ir::Location location) const {
    return solution_.module->source->Resolve(location);
  }

  static ir::Location LocationOf(const Context& context, int32_t step) {
    const Body& body = *context.body;
    return step < std::ssize(body.steps) ? body.steps[step].location : body.result_location;
  }

  // A statement that fails in many contexts is reported in the first.
  void Hold(ContextId id, const PendingDiagnostic& pending) {
    const Context& context = solution_.contexts[id];
    if (!reported_.insert({context.body, pending.step * 2 + (pending.is_warning ? 1 : 0)}).second) {
      return;
    }
    held_.push_back({LocationOf(context, pending.step).index, id, pending});
  }

  std::span<const Target> StoppingCalls(ContextId id) const {
    const Context& context = solution_.contexts[id];
    return context.TargetsOf(context.steps_reached() - 1);
  }

  // Prefers a graph of the source to a generated one, and then the first to be entered.
  std::pair<bool, ContextId> Prominence(ContextId id) const {
    return {solution_.contexts[id].body->graph == ir::kNoGraph, id};
  }

  std::vector<bool> FindEndless() const {
    std::vector<bool> is_endless(solution_.contexts.size());
    std::vector<std::vector<ContextId>> stopped_by(solution_.contexts.size());
    std::vector<ContextId> failing;
    for (const ContextId id : solution_.reached) {
      if (!solution_.contexts[id].result.Is(Kind::kBottom)) continue;
      is_endless[id] = true;
      if (StoppingCalls(id).empty()) failing.push_back(id);
      for (const Target& target : StoppingCalls(id)) stopped_by[target.context].push_back(id);
    }
    while (!failing.empty()) {
      const ContextId id = failing.back();
      failing.pop_back();
      if (!is_endless[id]) continue;
      is_endless[id] = false;
      failing.insert(failing.end(), stopped_by[id].begin(), stopped_by[id].end());
    }
    return is_endless;
  }

  void CheckAgainst(const ir::SizeBindings& fixed, const ir::SizeCondition& condition, ContextId id,
                    int32_t step) {
    const ir::SizeCondition bound = {condition.left.Substitute(fixed), condition.relation,
                                     condition.right.Substitute(fixed)};
    if (bound.Decide().value_or(true)) return;
    std::string others;
    for (const ir::Dim& side : {condition.left, condition.right}) {
      for (const std::string& name : side.Names()) {
        if (fixed.contains(name)) absl::StrAppend(&others, " ", name, " == ", fixed.at(name));
      }
    }
    Hold(id, {.step = step,
              .failure = {.message = absl::StrCat("this needs ", condition.ToString(),
                                                  ", but other statements need", others)}});
  }

  void NoteOrigin(Point operand, ir::Diagnostic& diagnostic) const {
    const Point origin = provenance_.OriginOfType(operand);
    diagnostic.notes.push_back({PlaceOf(provenance_.LocationOf(origin)),
                                absl::StrCat(provenance_.ValueAt(operand).Brief(), " comes from ",
                                             provenance_.MakerOf(origin), ", here")});
  }

  void NoteBranch(const Target& target, ir::Diagnostic& diagnostic) const {
    if (target.context == kNoContext) return;
    const Body& body = *solution_.contexts[target.context].body;
    const std::optional<Point> result = provenance_.ResultOf(target.context);
    const bool is_made_there = result && provenance_.StepAt(*result) != nullptr;
    diagnostic.notes.push_back(
        {PlaceOf(is_made_there ? provenance_.LocationOf(*result) : body.result_location),
         absl::StrCat(target.result.Brief(), " comes from here, in ",
                      body.graph == ir::kNoGraph ? "" : "@", body.name)});
  }

  void NoteCallers(ContextId id, ir::Diagnostic& diagnostic) const {
    std::set<const Body*> shown;
    for (const Context* callee = &solution_.contexts[id];
         callee->caller != kNoContext && shown.size() < kMaxCallersShown;
         callee = &solution_.contexts[callee->caller]) {
      if (callee->body->graph == ir::kNoGraph || !shown.insert(callee->body).second) continue;
      const Context& caller = solution_.contexts[callee->caller];
      diagnostic.notes.push_back(
          {PlaceOf(LocationOf(caller, caller.targets[callee->caller_target].step)),
           absl::StrCat("in ", solution_.Describe(*callee), ", called here")});
    }
  }

  // The first size that the entry declares for an input that has been given another.
  std::optional<int64_t> ReplacedBatchSize() const {
    const Context& entry = solution_.contexts.front();
    for (int32_t slot = entry.body->capture_count; slot < entry.body->input_count(); ++slot) {
      const ir::Type& declared = solution_.module->nodes[entry.body->inputs[slot]].annotation.type;
      const ir::Shape& given = entry.values[slot].shape();
      if (declared.kind() != ir::TypeKind::kTensor || declared.shape().rank() == 0) continue;
      const ir::Dim& first = declared.shape()[0];
      if (first.is_constant() && given.rank() > 0 && given[0] != first) return first.value();
    }
    return std::nullopt;
  }

  // Looks among the values that led to a failure for a Reshape that holds the old batch size.
  void NoteBakedSize(ContextId id, const Step& failed, ir::Diagnostic& diagnostic) const {
    const std::optional<int64_t> batch = ReplacedBatchSize();
    if (!batch) return;
    const Body& body = *solution_.contexts[id].body;
    std::vector<Point> points = {
        {id, body.SlotOf(static_cast<int32_t>(&failed - body.steps.data()))}};
    std::set<Point> seen;
    for (size_t next = 0; next < points.size() && next < kMaxWalk; ++next) {
      const Point point = points[next];
      if (!seen.insert(point).second) continue;
      const Step* step = provenance_.StepAt(point);
      if (step == nullptr) {
        if (const auto argument = provenance_.ArgumentFor(point)) points.push_back(*argument);
        continue;
      }
      const Context& context = solution_.contexts[point.context];
      const std::span<const Use> uses = context.body->UsesOf(*step);
      if (step->kind == StepKind::kPrimitive && step->primitive->name == "Reshape" &&
          uses[1].constant && !uses[1].constant.items().empty() &&
          uses[1].constant.items().front().AsDim() == *batch) {
        diagnostic.notes.push_back(
            {PlaceOf(step->location),
             absl::StrCat("this Reshape has the declared batch size, ", *batch, ", baked in")});
        diagnostic.hint = "rebatching rewrites such constants for another batch size";
        return;
      }
      for (const Use& use : uses) {
        if (use.slot >= 0) points.push_back({point.context, use.slot});
      }
      for (const Target& target : context.TargetsOf(point.slot - context.body->input_count())) {
        if (const auto result = provenance_.ResultOf(target.context)) points.push_back(*result);
      }
    }
  }

  ir::Diagnostic Describe(const Held& held) const {
    const PendingDiagnostic& pending = held.pending;
    const Context& context = solution_.contexts[held.context];
    ir::Diagnostic diagnostic{.place = PlaceOf({held.location}),
                              .message = pending.failure.message,
                              .hint = pending.failure.hint};
    if (pending.is_warning) {
      diagnostic.severity = ir::Diagnostic::Severity::kWarning;
      return diagnostic;
    }
    if (pending.step < std::ssize(context.body->steps)) {
      const Step& step = context.body->steps[pending.step];
      const std::span<const Use> uses = context.body->UsesOf(step);
      std::set<int32_t> noted;
      for (const int blamed : pending.failure.blamed) {
        if (blamed >= 0 && blamed < std::ssize(uses) && uses[blamed].slot >= 0 &&
            noted.insert(uses[blamed].slot).second) {
          NoteOrigin({held.context, uses[blamed].slot}, diagnostic);
        }
      }
      if (step.kind == StepKind::kPrimitive || step.kind == StepKind::kComposite) {
        NoteBakedSize(held.context, step, diagnostic);
      }
    }
    for (const int32_t target : pending.blamed_targets) {
      NoteBranch(context.targets[target], diagnostic);
    }
    NoteCallers(held.context, diagnostic);
    return diagnostic;
  }

  Solution& solution_;
  const Provenance provenance_;
  std::set<std::pair<const Body*, int32_t>> reported_;
  std::vector<Held> held_;
};

}  // namespace

absl::Status Conclude(Solution& solution, bool is_complete) {
  FindReached(solution);
  if (is_complete) WarnAboutGradients(solution);
  Reporter reporter(solution);
  reporter.ReportDiagnostics();
  if (is_complete) {
    reporter.ReportEndlessRecursion();
    reporter.CollectConditions();
  }
  return reporter.Finish();
}

}  // namespace hypha::pipeline
