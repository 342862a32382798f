// Softmax and LogSoftmax.

#include "ops/nn/softmax.h"

#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/definition/wide_gradient.h"
#include "ops/families.h"
#include "ops/nn/signatures.h"

namespace hypha::ops {
namespace {

Value InferSoftmax(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, kSoftmax.x).dtype();
  const ir::Shape shape = ReadShapeOfLeastRank(call, kSoftmax.x, 1);
  // MindSpore gives the axis in a tuple.
  const Integers axes = ReadIntegers(call, kSoftmax.axis);
  if (axes.has_length && axes.size() != 1) call.FailArgument(kSoftmax.axis, "one axis");
  ReadAxes(call, kSoftmax.axis, shape);
  return TensorResult(call, dtype, shape);
}

void SoftmaxGradient(GradientBuilder& g) {
  g.Pass(kSoftmax.x, ThroughSoftmax(g, g.y(), g.dy(), g.x(kSoftmax.axis)));
}

void LogSoftmaxGradient(GradientBuilder& g) {
  g.Pass(kSoftmax.x,
         KnownToBeLike(g.dy() - g.Call("Exp", {g.y()}) * SumAlong(g, g.dy(), g.x(kSoftmax.axis)),
                       g.x()));
}

}  // namespace

Term SumAlong(GradientBuilder& g, const Term& tensor, const Term& axis) {
  return g.Call("ReduceSum", {tensor, axis, true});
}

Term ThroughSoftmax(GradientBuilder& g, const Term& softmax, const Term& dy, const Term& axis) {
  return KnownToBeLike(softmax * (dy - SumAlong(g, dy * softmax, axis)), softmax);
}

void AddSoftmax(Registry& registry) {
  registry.Add({
      .name = "Softmax",
      .params = kSoftmax.params(),
      .summary = "`Exp(x)`, scaled to sum to one along an axis.",
      .infer = InferSoftmax,
      .gradient = WithWideIntermediates("Softmax", SoftmaxGradient),
  });
  registry.Add({
      .name = "LogSoftmax",
      .params = kSoftmax.params(),
      .summary = "The logarithm of `Softmax`, without its underflow.",
      .infer = InferSoftmax,
      .gradient = WithWideIntermediates("LogSoftmax", LogSoftmaxGradient),
  });
}

}  // namespace hypha::ops
