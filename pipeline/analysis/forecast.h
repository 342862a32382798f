// Estimates how many contexts an analysis needs, from a quick trial that makes only a few of them.
//
// The trial evaluates the first few calls of each body at each depth of the stack, and measures how
// many contexts each one leads to. It skips the later calls, and counts each as the cheapest of
// those that it measured. Only calls that could never share a context are counted, so the estimate
// mostly errs low. It errs high when calls that differ lead back to the same contexts far below. So
// the trial is believed only if it agrees with the part of the analysis that has already been done.

#ifndef HYPHA_PIPELINE_ANALYSIS_FORECAST_H_
#define HYPHA_PIPELINE_ANALYSIS_FORECAST_H_

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/analysis/callables.h"
#include "pipeline/analysis/sharing.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// A point that both the analysis and its trial pass: the end of a graph's first context.
struct Milestone {
  ir::GraphId graph = ir::kNoGraph;
  size_t contexts = 0;  // How many the analysis had made by then.
};

class Forecast {
 public:
  Forecast(Solution& solution, Callables& callables, Milestone milestone)
      : callables_(callables), sharing_(solution, callables, no_marks_), milestone_(milestone) {}

  // Counts a call. If it is to be skipped, returns the result of a call like it, and otherwise
  // null.
  Value Count(const Body& body, std::span<const Value> inputs);
  // The solver has entered the call that was last counted, or has left its innermost call.
  void Enter() { stack_.push_back(std::exchange(counted_, {})); }
  void Leave(Value result);

  size_t contexts() const { return contexts_; }
  // Whether the trial has reached the milestone without counting more than the analysis made.
  bool agrees() const { return milestone_.graph == ir::kNoGraph; }

 private:
  struct Samples {
    int count = 0;
    size_t least_contexts = 0;
    Value result;
  };
  struct Call {
    const Body* body = nullptr;  // Null when the call is not a sample, because it was made before.
    size_t contexts_before = 0;
  };

  Callables& callables_;
  SharingMarks no_marks_;
  Sharing sharing_;
  Milestone milestone_;  // It is cleared when the trial agrees with it.
  // Each call so far and, if it was skipped, the result that it was given.
  absl::flat_hash_map<std::pair<const Body*, std::vector<Value>>, Value> seen_;
  absl::flat_hash_map<std::pair<const Body*, size_t>, Samples> samples_;  // By body and depth.
  std::vector<Call> stack_;
  Call counted_;
  size_t contexts_ = 1;  // The entry has one.
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_FORECAST_H_
