// Primitives that make a function out of a function: its derivatives, or a batched form of it.
// These rules check the options. The solver checks each call of the function that is made.

#include <algorithm>
#include <vector>

#include "ir/binding.h"
#include "ir/literal.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

bool IsKnownInteger(Value value) { return value.AsDim().is_constant(); }

bool IsAxisOrNone(Value value) { return value.Is(Kind::kNone) || IsKnownInteger(value); }

// Whether `test` holds of the value or, when that is a tuple, of each of its items.
bool IsOneOrMany(Value value, bool (*test)(Value)) {
  return value.Is(Kind::kTuple) ? std::ranges::all_of(value.items(), test) : test(value);
}

Value Wrap(Call& call, Wrapper wrapper) {
  if (!call[0].Is(Kind::kFunction)) return call.FailArgument(0, "a function");
  return call.host().Wrap(wrapper, call.arguments());
}

Value InferJ(Call& call) {
  return call[0].Is(Kind::kFunction) ? Wrap(call, Wrapper::kJ) : call.lattice().Tagged(call[0]);
}

Value InferJinv(Call& call) {
  return call[0].Is(Kind::kTagged) ? call[0].inner() : call.FailArgument(0, "a value tagged by J");
}

constexpr char kPositions[] = "a constant position or a tuple of them";

Value InferGrad(Call& call) {
  if (!IsOneOrMany(call[1], IsKnownInteger)) return call.FailArgument(1, kPositions);
  return Wrap(call, Wrapper::kGrad);
}

Value InferValueAndGrad(Call& call) {
  if (!IsOneOrMany(call[1], IsKnownInteger)) return call.FailArgument(1, kPositions);
  if (!call[2].Is(Kind::kScalar) || !call[2].constant()) {
    return call.FailArgument(2, "true or false");
  }
  return Wrap(call, Wrapper::kTransformed);
}

Value InferVmap(Call& call) {
  if (!IsOneOrMany(call[1], IsAxisOrNone)) {
    return call.FailArgument(1, "a constant axis, or a tuple with an axis or none per argument");
  }
  return Wrap(call, Wrapper::kTransformed);
}

Value InferCustomGradient(Call& call) {
  if (!call[1].Is(Kind::kFunction)) return call.FailArgument(1, "a function");
  return Wrap(call, Wrapper::kTransformed);
}

Value InferTransformed(Call& call) { return Wrap(call, Wrapper::kTransformed); }

}  // namespace

void AddTransforms(Registry& registry) {
  registry.Add({.name = "J",
                .params = {"f"},
                .summary = "A function giving `(f(args), bprop)`; tags any other value",
                .infer = InferJ,
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "Jinv",
                .params = {"x"},
                .summary = "Removes the tag that `J` put on a value",
                .infer = InferJinv,
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "Grad",
                .params = {"f", {"wrt", ir::Literal::Int(0)}},
                .summary = "A function giving the sensitivity of argument `wrt`, seeded with ones",
                .infer = InferGrad,
                .flow = Flow::kStructural});
  registry.Add(
      {.name = "ValueAndGrad",
       .params = {"f", {"wrt", ir::Literal::Int(0)}, {"has_aux", ir::Literal::Bool(false)}},
       .summary = "A function giving `(f(args), Grad(f, wrt)(args))`. With `has_aux`, `f` gives "
                  "a pair, and only its first item is differentiated",
       .infer = InferValueAndGrad,
       .flow = Flow::kStructural});
  registry.Add({.name = "Jvp",
                .params = {"f", ir::Parameter::Rest("tangents")},
                .summary = "A function giving `f(args)` and its derivative along `tangents`",
                .infer = InferTransformed,
                .flow = Flow::kStructural,
                .keeps_references = kEveryArgument});
  registry.Add({.name = "Vmap",
                .params = {"f", {"in_axes", ir::Literal::Int(0)}},
                .summary = "A function that calls `f` for each sample along an axis of its "
                           "arguments, and stacks the results",
                .infer = InferVmap,
                .flow = Flow::kStructural});
  registry.Add({.name = "Checkpoint",
                .params = {"f"},
                .summary = "`f`, which a gradient runs again instead of keeping its values",
                .infer = InferTransformed,
                .flow = Flow::kStructural});
  registry.Add({.name = "CustomGradient",
                .params = {"f", "backward"},
                .summary = "`f`, with `backward(args, y, dy)` giving its arguments' sensitivities",
                .infer = InferCustomGradient,
                .flow = Flow::kStructural});
}

}  // namespace hypha::ops
