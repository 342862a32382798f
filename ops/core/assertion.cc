// Checks that a program makes when it runs, such as those on shapes in a saved model.

#include "abstract/value.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

// A condition that is known to be false is no error here: a loop's first trip may never run it.
Value InferAssert(Call& call) {
  if (!call[0].is_numeric() || !call.RequireEqual(call[0].shape().ElementCount(), 1)) {
    return call.FailArgument(0, "a scalar or a tensor of one element");
  }
  if (!call[1].Is(Kind::kString)) return call.FailArgument(1, "a string");
  return call.lattice().Of(Kind::kNone);
}

}  // namespace

void AddAssertion(Registry& registry) {
  registry.Add({.name = "Assert",
                .params = {"condition", "message"},
                .summary = "Stops the run with `message` unless `condition` holds",
                .infer = InferAssert,
                .flow = Flow::kZero,
                .effect = Effect::kWrites});
}

}  // namespace hypha::ops
