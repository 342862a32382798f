// Follows a value back towards where it came from, for errors and explanations.

#ifndef HYPHA_PIPELINE_ANALYSIS_PROVENANCE_H_
#define HYPHA_PIPELINE_ANALYSIS_PROVENANCE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

// Names one value of one context that the program reaches.
struct Point {
  ContextId context = kNoContext;
  int32_t slot = 0;

  friend auto operator<=>(const Point&, const Point&) = default;
};

// A walk gives up after this many values, since it may be going round a loop.
inline constexpr int kMaxWalk = 10'000;

class Provenance {
 public:
  explicit Provenance(const Solution& solution) : solution_(solution) {}

  Value ValueAt(Point point) const { return solution_.contexts[point.context].values[point.slot]; }
  // Returns null when the point is an input of its context.
  const Step* StepAt(Point point) const;
  ir::Location LocationOf(Point point) const;
  // What gives the value: a primitive's name, `@graph`, `a call` and so on.
  std::string MakerOf(Point point) const;

  // The functions that the step calls. A composite has none, since users see it as one operation.
  std::span<const Target> TargetsAt(Point point) const;

  // What the first caller passed for an input. Nothing for a constant, or an input of the entry.
  std::optional<Point> ArgumentFor(Point input) const;
  // What a context returns, unless that is a constant.
  std::optional<Point> ResultOf(ContextId context) const;
  // The earliest value from which this one has kept its shape, or for a non-tensor its type.
  Point OriginOfType(Point point) const;

 private:
  std::optional<Point> Predecessor(Point point) const;

  const Solution& solution_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_PROVENANCE_H_
