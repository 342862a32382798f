// What a classifier ends in and is trained by: CeLU, softmax, cross-entropy and momentum.

#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

// A scalar, or a tensor of one element, which is how MindSpore's optimizers keep a rate.
void ReadCoefficient(Call& call, int index) {
  if (!call.RequireEqual(ReadScalarOrTensor(call, index).shape().ElementCount(), 1)) {
    call.FailArgument(index, "a scalar or a tensor of one element");
  }
}

Value InferCeLU(Call& call) {
  const Value x = ReadFloatTensor(call, 0);
  ReadNumber(call, 1);
  const std::optional<ir::Literal>& alpha = call[1].constant();
  if (alpha && alpha->kind() == ir::LiteralKind::kScalar && alpha->AsDouble() == 0) {
    call.Fail("alpha must not be zero", {1});
  }
  return TensorResult(call, x.dtype(), x.shape());
}

void CeLUGradient(GradientBuilder& g) {
  const Term alpha = g.Call("Cast", {g.x(1), g.x().type().dtype()});
  const Term exponent = g.Call("Minimum", {g.x(), 0.0}) / alpha;
  const Term slope = g.Call("Exp", {exponent});
  g.Pass(0, g.dy() * slope);
  if (g.wants(1)) g.Pass(1, g.Call("ReduceSum", {g.dy() * (slope * (1.0 - exponent) - 1.0)}));
}

Value InferSoftmax(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, 0).dtype();
  const ir::Shape shape = ReadShapeOfLeastRank(call, 0, 1);
  // MindSpore gives the axis in a tuple.
  const Integers axes = ReadIntegers(call, 1);
  if (axes.has_length && axes.size() != 1) call.FailArgument(1, "one axis");
  ReadAxes(call, 1, shape);
  return TensorResult(call, dtype, shape);
}

Term SumAlong(GradientBuilder& g, const Term& tensor, const Term& axis) {
  return g.Call("ReduceSum", {tensor, axis, true});
}

// The sensitivity of the logits, given that of their softmax.
Term ThroughSoftmax(GradientBuilder& g, const Term& softmax, const Term& dy, const Term& axis) {
  return KnownToBeLike(softmax * (dy - SumAlong(g, dy * softmax, axis)), softmax);
}

void LogSoftmaxGradient(GradientBuilder& g) {
  g.Pass(0, KnownToBeLike(g.dy() - g.Call("Exp", {g.y()}) * SumAlong(g, g.dy(), g.x(1)), g.x()));
}

Value InferCrossEntropy(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, 0).dtype();
  ReadTensorLike(call, 1, 0);
  const ir::Shape shape =
      ReadExpectedShape(call, 1, ReadShapeOfRank(call, 0, 2), "like the logits", 0);
  const Value dlogits = TensorResult(call, dtype, shape);
  if (call.failed()) return dlogits;
  return call.lattice().Tuple({call.lattice().Tensor(dtype, ir::Shape({shape[0]})), dlogits});
}

void CrossEntropyGradient(GradientBuilder& g) {
  const Term labels = g.x(1);
  const Term softmax = g.Item(g.y(), 1) + labels;
  if (g.has_dy(0)) {
    const Term dloss = g.Call("ExpandDims", {g.Item(g.dy(), 0), 1});
    // The second result is this derivative only where a row of labels sums to one.
    g.Pass(0, dloss * (softmax * SumAlong(g, labels, 1) - labels));
    if (g.wants(1)) g.Pass(1, -dloss * g.Call("LogSoftmax", {g.x(0)}));
  }
  if (g.has_dy(1)) {
    g.Pass(0, ThroughSoftmax(g, softmax, g.Item(g.dy(), 1), 1));
    g.Pass(1, -g.Item(g.dy(), 1));
  }
}

Value InferSparseCrossEntropy(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, 0).dtype();
  const ir::Shape logits = ReadShapeOfRank(call, 0, 2);
  ReadIndices(call, 1);
  const ir::Shape rows =
      ReadExpectedShape(call, 1, ir::Shape({logits[0]}), "with a class for each row of logits", 0);
  const std::optional<bool> is_grad = ReadBool(call, 2);
  if (!is_grad) return TensorResult(call, dtype, ir::Shape::UnknownRank());
  return TensorResult(call, dtype, *is_grad ? ir::Shape({rows[0], logits[1]}) : ir::Shape());
}

void SparseCrossEntropyGradient(GradientBuilder& g) {
  const std::optional<int64_t> is_grad = KnownInteger(g.x(2));
  if (!is_grad) {
    g.Refuse("is_grad must be a constant");
  } else if (*is_grad == 0) {
    g.Pass(0, g.dy() * g.Call("SparseSoftmaxCrossEntropyWithLogits", {g.x(0), g.x(1), true}));
  } else {
    const Term of_sum = ThroughSoftmax(g, g.Call("Softmax", {g.x(0)}), g.dy(), 1);
    g.Pass(0, WidenHalf(of_sum) / g.Call("Size", {g.x(1)}));
  }
}

Value InferApplyMomentum(Call& call) {
  for (const int index : {0, 1}) {
    if (!call[index].Is(Kind::kRef) || !ir::IsFloat(call[index].dtype())) {
      return call.FailArgument(index, "a reference to a weight of floats");
    }
  }
  const Value variable = call[0];
  ReadTensorLike(call, 3, 0);
  const ir::Shape shape = ReadExpectedShape(call, 3, variable.shape(), "like the variable", 0);
  if (call[1].dtype() != variable.dtype() || !UnifyShapes(call, shape, call[1].shape())) {
    return call.Fail(absl::StrCat("variable and accumulation must have one type, but are ",
                                  variable.Brief(), " and ", call[1].Brief()),
                     {0, 1});
  }
  ReadCoefficient(call, 2);
  ReadCoefficient(call, 4);
  ReadBool(call, 5);
  return TensorResult(call, variable.dtype(), shape);
}

void AddSoftmax(Registry& registry) {
  registry.Add({
      .name = "Softmax",
      .params = {"x", {"axis", ir::Literal::Int(-1)}},
      .summary = "`Exp(x)`, scaled to sum to one along an axis.",
      .infer = InferSoftmax,
      .gradient = [](GradientBuilder& g) { g.Pass(0, ThroughSoftmax(g, g.y(), g.dy(), g.x(1))); },
  });
  registry.Add({
      .name = "LogSoftmax",
      .params = {"x", {"axis", ir::Literal::Int(-1)}},
      .summary = "The logarithm of `Softmax`, without its underflow.",
      .infer = InferSoftmax,
      .gradient = LogSoftmaxGradient,
  });
  registry.Add({
      .name = "SoftmaxCrossEntropyWithLogits",
      .params = {"logits", "labels"},
      .summary = "`(loss of each row, Softmax(logits) - labels)`, for two matrices.",
      .infer = InferCrossEntropy,
      .gradient = CrossEntropyGradient,
  });
  registry.Add({
      .name = "SparseSoftmaxCrossEntropyWithLogits",
      .params = {"logits", "labels", {"is_grad", ir::Literal::Bool(false)}},
      .summary =
          "The mean loss for labels that are class numbers or, with `is_grad`, its gradient.",
      .infer = InferSparseCrossEntropy,
      .gradient = SparseCrossEntropyGradient,
      .fails_on = FailsOn::kElements,
  });
}

}  // namespace

void AddTraining(Registry& registry) {
  AddSoftmax(registry);
  registry.Add({
      .name = "CeLU",
      .params = {"x", {"alpha", ir::Literal::Float(1)}},
      .summary = "`x` where it is positive, and elsewhere `alpha * (Exp(x / alpha) - 1)`.",
      .infer = InferCeLU,
      .gradient = CeLUGradient,
  });
  registry.Add({
      .name = "ApplyMomentum",
      .params = {"variable",
                 "accumulation",
                 "learning_rate",
                 "gradient",
                 "momentum",
                 {"use_nesterov", ir::Literal::Bool(false)}},
      .summary = "One step of descent with momentum: writes both weights, and yields the first.",
      .infer = InferApplyMomentum,
      .flow = Flow::kZero,
      .effect = Effect::kWrites,
      .keeps_references = 0b11,
  });
}

}  // namespace hypha::ops
