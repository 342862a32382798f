// Steps of gradient descent, which write weights in place.

#include "absl/strings/str_cat.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/families.h"
#include "ops/nn/signatures.h"

namespace hypha::ops {
namespace {

// A scalar, or a tensor of one element, which is how MindSpore's optimizers keep a rate.
void ReadCoefficient(Call& call, int index) {
  if (!call.RequireEqual(ReadScalarOrTensor(call, index).shape().ElementCount(), 1)) {
    call.FailArgument(index, "a scalar or a tensor of one element");
  }
}

Value InferApplyMomentum(Call& call) {
  for (const int index : {kApplyMomentum.variable, kApplyMomentum.accumulation}) {
    if (!call[index].Is(Kind::kRef) || !ir::IsFloat(call[index].dtype())) {
      return call.FailArgument(index, "a reference to a weight of floats");
    }
  }
  const Value variable = call[kApplyMomentum.variable];
  ReadTensorLike(call, kApplyMomentum.gradient, kApplyMomentum.variable);
  const ir::Shape shape = ReadExpectedShape(call, kApplyMomentum.gradient, variable.shape(),
                                            "like the variable", kApplyMomentum.variable);
  if (call[kApplyMomentum.accumulation].dtype() != variable.dtype() ||
      !UnifyShapes(call, shape, call[kApplyMomentum.accumulation].shape())) {
    return call.Fail(
        absl::StrCat("variable and accumulation must have one type, but are ", variable.Brief(),
                     " and ", call[kApplyMomentum.accumulation].Brief()),
        {kApplyMomentum.variable, kApplyMomentum.accumulation});
  }
  ReadCoefficient(call, kApplyMomentum.learning_rate);
  ReadCoefficient(call, kApplyMomentum.momentum);
  ReadBool(call, kApplyMomentum.use_nesterov);
  return TensorResult(call, variable.dtype(), shape);
}

}  // namespace

void AddOptimizers(Registry& registry) {
  registry.Add({
      .name = "ApplyMomentum",
      .params = kApplyMomentum.params(),
      .summary = "One step of descent with momentum: writes both weights, and yields the first.",
      .infer = InferApplyMomentum,
      .flow = Flow::kZero,
      .effect = Effect::kWrites,
      .keeps_references = 0b11,
  });
}

}  // namespace hypha::ops
