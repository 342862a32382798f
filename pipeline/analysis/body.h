// The form in which the solver reads a graph: closed over its captures, with values numbered
// densely and the arguments of primitives bound. Functions that have no graph in the source, such
// as a partial application, get a generated body, so the solver and the specializer see one form.

#ifndef HYPHA_PIPELINE_ANALYSIS_BODY_H_
#define HYPHA_PIPELINE_ANALYSIS_BODY_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "abstract/lattice.h"
#include "abstract/stable_vector.h"
#include "abstract/value.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::pipeline {

using abstract::Kind;
using abstract::Value;

inline constexpr ir::NodeId kNoNode = -1;

// An operand of a step. It names a slot of the body, or else it is a literal, a weight or a
// function that captures nothing.
struct Use {
  int32_t slot = -1;
  Value constant;
};

enum class StepKind : uint8_t {
  kPrimitive,
  kClosure,    // Uses: what `graph` captures.
  kCallGraph,  // Uses: what `graph` captures, then the arguments.
  kCall,       // Uses: a function, then the arguments.
  // `Switch(condition, @a, @b)(arguments)`. That is how nearly every branch is written, and making
  // no closures for it saves a third of the analysis of such code. Uses: see Solution::ArmOf.
  kBranch,
  kDifferentiate,  // As kCall, giving (result, backpropagator).
  // As kCall, under the transform that `primitive` names. See transformed_calls.h.
  kTransform,
  kRefine,     // Applies `annotation` to its one use.
  kWeight,     // Takes a weight out of the bundle: see captures.h. Uses: those two.
  kBodiless,   // Stands for the body of `graph`. Uses: its parameters.
  kComposite,  // Uses: the arguments as written. It calls a body made for their values.
  kUnknownPrimitive,
  kMisbound,  // A call of `primitive` whose arguments do not fit its parameters.
};

struct Step {
  StepKind kind = StepKind::kPrimitive;
  ir::GraphId graph = ir::kNoGraph;
  ir::GraphId other_graph = ir::kNoGraph;  // The second arm of a kBranch. `graph` is the first.
  ir::NodeId node = kNoNode;  // The named value that this step gives, or helps to give.
  ir::Location location;
  int32_t first_use = 0;
  int32_t use_count = 0;
  const ops::Primitive* primitive = nullptr;
  const ir::Type* annotation = nullptr;
  const std::string* unknown_name = nullptr;  // Of a composite, or an unknown primitive.
  std::span<const std::string> keywords;      // The names of the last uses.
};

// Each value of a body has a numbered slot. The captures come first, then the parameters, and then
// the result of each step.
struct Body {
  int32_t id = 0;  // Its position in Solution::bodies.
  std::string name;
  ir::GraphId graph = ir::kNoGraph;  // None when generated.
  ir::Location location;
  int32_t capture_count = 0;
  std::vector<ir::NodeId> inputs;
  std::vector<Step> steps;
  std::vector<Use> uses;
  Use result;
  ir::Location result_location;

  int32_t input_count() const { return static_cast<int32_t>(inputs.size()); }
  int32_t SlotOf(int32_t step) const { return input_count() + step; }
  std::span<const Use> UsesOf(const Step& step) const {
    return std::span(uses).subspan(step.first_use, step.use_count);
  }
  ir::NodeId NodeAt(int32_t slot) const {
    return slot < input_count() ? inputs[slot] : steps[slot - input_count()].node;
  }
  void PrefetchParts() const {
    abstract::Prefetch(inputs.data(), inputs.size());
    abstract::Prefetch(steps.data(), steps.size());
    abstract::Prefetch(uses.data(), uses.size());
  }
  // Whether the body returns what this step gives, and does nothing more.
  bool IsTail(int32_t step) const;

  Use Append(Step step, std::span<const Use> step_uses);
  // Appends a call of `step.primitive`, with its arguments in the order of its parameters.
  Use AppendPrimitive(Step step, std::span<const Use> arguments, abstract::Lattice& lattice);
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_BODY_H_
