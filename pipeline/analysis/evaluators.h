// Works out what a call of each kind of function leads to: a body to evaluate with its inputs, a
// value, or a failure.

#ifndef HYPHA_PIPELINE_ANALYSIS_EVALUATORS_H_
#define HYPHA_PIPELINE_ANALYSIS_EVALUATORS_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/binding.h"
#include "pipeline/analysis/bodies.h"
#include "pipeline/analysis/callables.h"
#include "pipeline/analysis/solution.h"

namespace hypha::pipeline {

struct Outcome {
  const Body* body = nullptr;
  std::vector<Value> inputs;
  Value result;  // When there is no body to evaluate.
  std::optional<ops::Failure> failure;
};

// How `argument_count` arguments, the last of them named by `call`, bind to a graph's parameters.
absl::StatusOr<ir::Binding> BindToGraph(const ir::Graph& graph, const Step& call,
                                        int argument_count);

// Whether each argument goes to the parameter at its own position. Most calls are of this kind, and
// need no binding.
bool IsPlainCall(const ir::Graph& graph, const Step& call, size_t argument_count);

class Evaluators {
 public:
  Evaluators(Solution& solution, Callables& callables, Bodies& bodies)
      : solution_(solution), lattice_(solution.lattice), callables_(callables), bodies_(bodies) {}

  Outcome CallGraph(ir::GraphId id, std::span<const Value> captures, const Step& call,
                    std::span<const Value> arguments);
  Outcome CallFunction(const Callable& callable, const Step& call,
                       std::span<const Value> arguments);
  Outcome CallComposite(const Step& call, std::span<const Value> arguments);
  // Returns the result that a graph declares, for use when its body cannot be analyzed.
  Value DeclaredResult(ir::GraphId graph);

 private:
  Outcome CallGenerated(const Callable& callable, const Step& call,
                        std::span<const Value> arguments);
  Outcome CallBackprop(const Callable& callable, std::span<const Value> arguments);
  Outcome CallSignature(const ir::Type& signature, const Step& call,
                        std::span<const Value> arguments);
  Outcome Fail(std::string message, std::vector<int> blamed = {}, std::string hint = "");

  Solution& solution_;
  abstract::Lattice& lattice_;
  Callables& callables_;
  Bodies& bodies_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_EVALUATORS_H_
