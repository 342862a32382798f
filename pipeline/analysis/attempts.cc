#include "pipeline/analysis/attempts.h"

#include <algorithm>
#include <span>

#include "glog/logging.h"
#include "pipeline/analysis/context_policy.h"
#include "pipeline/analysis/sharing.h"

namespace hypha::pipeline {
namespace {

// Runs the solver again for as long as it finds closures to merge or contexts to share.
bool SolveWithRestarts(Solution& solution, Attempt attempt) {
  const SharingMarks none;
  const SharingMarks& marks = attempt.marks == nullptr ? none : *attempt.marks;
  while (true) {
    const int restarts = attempt.merging.restarts;
    const int changes = marks.changes;
    const bool is_complete = RunSolver(solution, attempt);
    const bool has_new_marks = marks.changes != changes && changes <= kMaxSharingRestarts;
    if (attempt.merging.restarts == restarts && !has_new_marks) return is_complete;
    VLOG(1) << "starting again, with the closures of " << attempt.merging.sources.size()
            << " places merged and the contexts of "
            << std::ranges::count_if(marks.graphs,
                                     [](Ignored mark) { return mark != Ignored::kNothing; })
            << " graphs shared";
    Record().SwapWith(solution);
  }
}

}  // namespace

bool Solve(Solution& solution, std::span<const EntryInput> inputs, int64_t max_call_depth) {
  const size_t nodes = solution.module->nodes.size();
  SharingMarks marks;
  Attempt attempt = {.inputs = inputs,
                     .max_call_depth = max_call_depth,
                     .max_contexts = MaxContexts(nodes),
                     .max_contexts_after_error = MaxContexts(nodes),
                     .marks = &marks};
  const bool is_complete = SolveWithRestarts(solution, attempt);
  if (marks.changes == 0) return is_complete;
  const Shortcomings shared = ShortcomingsOf(solution);
  if (!shared.has_errors && shared.unknown_sizes == 0) return is_complete;

  // Sharing may have lost a constant that a rule needs or that gives a size, so try without it.
  Record with_sharing;
  with_sharing.SwapWith(solution);
  attempt.marks = nullptr;
  attempt.max_contexts_after_error = MaxContextsToKeepSizes(nodes);
  if (!shared.has_errors) attempt.max_contexts = attempt.max_contexts_after_error;
  if (SolveWithRestarts(solution, attempt)) {
    const Shortcomings apart = ShortcomingsOf(solution);
    if (shared.has_errors || (!apart.has_errors && apart.unknown_sizes < shared.unknown_sizes)) {
      return true;
    }
  }
  with_sharing.SwapWith(solution);
  return is_complete;
}

}  // namespace hypha::pipeline
