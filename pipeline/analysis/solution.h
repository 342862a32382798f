// Everything that analysis records: functions, contexts, and the calls between them. The
// specializer follows this record, and never infers anew.

#ifndef HYPHA_PIPELINE_ANALYSIS_SOLUTION_H_
#define HYPHA_PIPELINE_ANALYSIS_SOLUTION_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "abstract/lattice.h"
#include "abstract/stable_vector.h"
#include "ir/module.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"
#include "pipeline/analysis/body.h"

namespace hypha::pipeline {

using abstract::CallableId;
using ContextId = int32_t;

inline constexpr ContextId kNoContext = -1;
inline constexpr CallableId kNoCallable = -1;

// A context that has read a result or a capture. It must be evaluated again if that value rises in
// the lattice.
struct Dependent {
  ContextId context;
  int32_t pass;
};
using Dependents = absl::InlinedVector<Dependent, 2>;

enum class CallableKind : uint8_t {
  kGraph,
  kPrimitive,
  kPartial,      // Captures: the function, then the bound arguments.
  kJ,            // Captures: the function.
  kGrad,         // Captures: the function and `wrt`.
  kTransformed,  // Captures: the arguments of `primitive`, such as Vmap, which made it.
  kDeclared,     // Captures: a function that an annotation gave a signature.
  kBackprop,     // Captures: see BackpropCaptures.
  kSignature,    // Captures: the function itself, of which nothing is known.
};

// Positions among the captures of a backpropagator. The first is opaque to analysis: it is the
// closure that the gradient transform will make.
enum BackpropCaptures : uint8_t { kPullback, kPrimalFunction, kPrimalResult, kPrimalArguments };

// A closure is known by where, and in which context, it was made. What it captures lives in cells
// that only rise, so a chain of closures of any length is a finite cycle of these.
struct Callable {
  CallableKind kind = CallableKind::kGraph;
  ir::GraphId graph = ir::kNoGraph;
  const ops::Primitive* primitive = nullptr;
  ir::Type signature;
  ContextId creator = kNoContext;  // The first, when several share it.
  int32_t step = -1;
  int32_t site = -1;      // The same for all closures made by one statement.
  int32_t skeleton = -1;  // The site and, for a wrapper, what it wraps.
  bool is_made_in_cycle = false;
  int32_t wrapping = 0;  // How many wrappers deep that skeleton looks.
  std::vector<Value> captures;
  Dependents dependents;

  bool IsMadeBy(ops::PrimitiveId transform) const {
    return kind == CallableKind::kTransformed && primitive->id == transform;
  }
  // Whether its first capture is a function that it calls.
  bool is_wrapper() const {
    return kind >= CallableKind::kPartial && kind <= CallableKind::kDeclared;
  }
};

// One of the functions that a step calls.
struct Target {
  int32_t step = 0;
  CallableId callable = kNoCallable;  // None for a graph called by name, or a generated body.
  ContextId context = kNoContext;     // None when `result` was found without a body.
  Value result;
};

// An error or warning that counts only if its context is still reached at the fixed point.
struct PendingDiagnostic {
  int32_t step = 0;  // The number of steps, for the result.
  ops::Failure failure;
  std::vector<int32_t> blamed_targets;  // Positions in Context::targets.
  bool is_warning = false;
};

enum class WideningReason : uint8_t { kUnknownCondition, kTripBudget, kContextBudget };

struct Widening {
  WideningReason reason;
  std::vector<Value> earlier;
  std::vector<Value> later;
};

// A body with abstract inputs.
struct Context {
  const Body* body = nullptr;
  std::vector<Value> values;  // By slot. Ends early, in bottom, at a step that never returns.
  Value result;
  std::vector<Target> targets;  // In order of step.
  std::vector<PendingDiagnostic> diagnostics;
  std::vector<std::pair<int32_t, ir::SizeCondition>> conditions;  // With their steps.
  std::unique_ptr<Widening> widening;

  Dependents dependents;
  int32_t pass = 0;
  int32_t height = 0;  // Of the nested calls below it.
  bool is_stable = false;
  bool is_active = false;

  // Filled in at the fixed point: the first call that reaches it.
  ContextId caller = kNoContext;
  int32_t caller_target = -1;

  std::span<const Value> inputs() const { return std::span(values).first(body->input_count()); }
  Value ValueOf(const Use& use) const { return use.slot < 0 ? use.constant : values[use.slot]; }
  int32_t steps_reached() const {
    return static_cast<int32_t>(values.size()) - body->input_count();
  }
  std::span<const Target> TargetsOf(int32_t step) const;
  void PrefetchParts() const {
    abstract::Prefetch(values.data(), values.size());
    abstract::Prefetch(targets.data(), targets.size());
  }
};

// One side of a kBranch step. The offsets are into the uses of the step, which are the condition,
// what each arm captures, and then the arguments.
struct Arm {
  ir::GraphId graph;
  size_t first_capture;
  size_t capture_count;
  size_t first_argument;
};

struct Solution {
  std::shared_ptr<const ir::Module> module;
  ops::Registry registry;
  std::vector<ir::Weight> weights;
  ir::GraphId entry = ir::kNoGraph;
  std::vector<std::vector<ir::Operand>> captured;  // By graph: see Captures.

  // The compiled module shares it, and may outlive the solution.
  const std::shared_ptr<abstract::Lattice> shared_lattice = std::make_shared<abstract::Lattice>();
  abstract::Lattice& lattice = *shared_lattice;
  std::vector<Value> references;  // By weight.
  abstract::StableVector<Body> bodies;
  abstract::StableVector<Callable> callables;
  abstract::StableVector<Context> contexts;  // The first is the entry's.
  std::map<int64_t, int32_t> numbered_keys;

  std::vector<ContextId> reached;  // Callers first.
  std::vector<ir::SizeCondition> conditions;
  std::vector<ir::Diagnostic> warnings;
  std::vector<std::vector<ir::Type>> node_types;  // Gathered when first asked for.

  // Keys are numbered: weights, then named values, then those of MakeKey.
  int32_t KeyOfNode(ir::NodeId node) const { return static_cast<int32_t>(weights.size()) + node; }
  int32_t key_count() const {
    return KeyOfNode(static_cast<int32_t>(module->nodes.size() + numbered_keys.size()));
  }

  // Values outlive the solution. Made one by one, between the bodies and contexts, these would
  // leave its memory in small pieces when it is freed.
  void MakeReferences();
  // Side 0 is the arm that is called when the condition holds.
  Arm ArmOf(const Step& branch, size_t side) const;
  // `@name(f32[2], i64)`, with the types of its parameters.
  std::string Describe(const Context& context) const;
  // `%name`, or a description when the value has no name.
  std::string NameOf(const Body& body, int32_t slot) const;
};

// What one run of the solver leaves in a solution. It is set aside while another run is tried.
struct Record {
  abstract::StableVector<Body> bodies;
  abstract::StableVector<Callable> callables;
  abstract::StableVector<Context> contexts;

  void SwapWith(Solution& solution) {
    std::swap(bodies, solution.bodies);
    std::swap(callables, solution.callables);
    std::swap(contexts, solution.contexts);
  }
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_ANALYSIS_SOLUTION_H_
