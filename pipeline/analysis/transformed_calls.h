// The types of a call of what Jvp, Vmap, Checkpoint or CustomGradient made.
//
// Such a call runs a generated body, whose captures are the arguments of the transform. Its
// kTransform step makes one inner call: of `f` on the arguments or, for Vmap, on one sample of
// them. For CustomGradient an earlier step has called `f`, and the inner call is
// `backward(arguments, y, dy)`.

#ifndef HYPHA_PIPELINE_ANALYSIS_TRANSFORMED_CALLS_H_
#define HYPHA_PIPELINE_ANALYSIS_TRANSFORMED_CALLS_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "abstract/lattice.h"
#include "ir/dim.h"
#include "ops/definition/call.h"
#include "pipeline/analysis/body.h"

namespace hypha::pipeline {

class TransformedCall {
 public:
  // `operands` are those of the step: a function, and then its arguments.
  TransformedCall(abstract::Lattice& lattice, const Step& step, std::span<const Value> captures,
                  std::span<const Value> operands)
      : lattice_(lattice),
        step_(step),
        captures_(captures),
        operands_(operands.begin(), operands.end()) {}

  // The function and the arguments of the inner call. Call this first.
  std::vector<Value> InnerOperands();
  // The value of the step, given that of the inner call.
  Value Result(Value inner);
  const std::optional<ops::Failure>& failure() const { return failure_; }

  // These two describe a Vmap. An argument that is not mapped has no axis.
  std::optional<int64_t> AxisOf(size_t argument) const;
  const ir::Dim& sample_count() const { return *sample_count_; }

 private:
  void Fail(std::string_view message, std::vector<int> blamed = {}, std::string hint = "");
  bool CheckNumbers(Value result);
  void CheckTangents();
  void CheckSensitivities(Value given);
  bool Fits(Value given, Value primal, bool allows_integers);
  void TakeSamples(std::vector<Value>& operands);
  Value SampleOf(Value value, int64_t axis, int argument);
  Value Stacked(Value sample);

  abstract::Lattice& lattice_;
  const Step& step_;
  const std::span<const Value> captures_;
  const std::vector<Value> operands_;
  std::optional<ir::Dim> sample_count_;
  std::optional<ops::Failure> failure_;
};

// Whether a kDifferentiate step is that of a ValueAndGrad whose function gives auxiliary results.
bool HasAux(const Step& step, std::span<const Value> captures);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_TRANSFORMED_CALLS_H_
