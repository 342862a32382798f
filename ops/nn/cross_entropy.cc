// The cross-entropy of a softmax, with labels that are distributions or class numbers.

#include <cstdint>
#include <optional>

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
#include "ops/nn/softmax.h"

namespace hypha::ops {
namespace {

Value InferCrossEntropy(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, kCrossEntropy.logits).dtype();
  ReadTensorLike(call, kCrossEntropy.labels, kCrossEntropy.logits);
  const ir::Shape shape =
      ReadExpectedShape(call, kCrossEntropy.labels, ReadShapeOfRank(call, kCrossEntropy.logits, 2),
                        "like the logits", kCrossEntropy.logits);
  const Value dlogits = TensorResult(call, dtype, shape);
  if (call.failed()) return dlogits;
  return call.lattice().Tuple({call.lattice().Tensor(dtype, ir::Shape({shape[0]})), dlogits});
}

void CrossEntropyGradient(GradientBuilder& g) {
  const Term labels = g.x(kCrossEntropy.labels);
  const Term softmax = g.Item(g.y(), 1) + labels;
  if (g.has_dy(0)) {
    const Term dloss = g.Call("ExpandDims", {g.Item(g.dy(), 0), 1});
    // The second result is this derivative only where a row of labels sums to one.
    g.Pass(kCrossEntropy.logits, dloss * (softmax * SumAlong(g, labels, 1) - labels));
    if (g.wants(kCrossEntropy.labels))
      g.Pass(kCrossEntropy.labels, -dloss * g.Call("LogSoftmax", {g.x(kCrossEntropy.logits)}));
  }
  if (g.has_dy(1)) {
    g.Pass(kCrossEntropy.logits, ThroughSoftmax(g, softmax, g.Item(g.dy(), 1), 1));
    g.Pass(kCrossEntropy.labels, -g.Item(g.dy(), 1));
  }
}

Value InferSparseCrossEntropy(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, kSparseCrossEntropy.logits).dtype();
  const ir::Shape logits = ReadShapeOfRank(call, kSparseCrossEntropy.logits, 2);
  ReadIndices(call, kSparseCrossEntropy.labels);
  const ir::Shape rows =
      ReadExpectedShape(call, kSparseCrossEntropy.labels, ir::Shape({logits[0]}),
                        "with a class for each row of logits", kSparseCrossEntropy.logits);
  const std::optional<bool> is_grad = ReadBool(call, kSparseCrossEntropy.is_grad);
  if (!is_grad) return TensorResult(call, dtype, ir::Shape::UnknownRank());
  return TensorResult(call, dtype, *is_grad ? ir::Shape({rows[0], logits[1]}) : ir::Shape());
}

void SparseCrossEntropyGradient(GradientBuilder& g) {
  const std::optional<int64_t> is_grad = KnownInteger(g.x(kSparseCrossEntropy.is_grad));
  if (!is_grad) {
    g.Refuse("is_grad must be a constant");
  } else if (*is_grad == 0) {
    g.Pass(kSparseCrossEntropy.logits, g.dy() * g.Call("SparseSoftmaxCrossEntropyWithLogits",
                                                       {g.x(kSparseCrossEntropy.logits),
                                                        g.x(kSparseCrossEntropy.labels), true}));
  } else {
    const Term of_sum =
        ThroughSoftmax(g, g.Call("Softmax", {g.x(kSparseCrossEntropy.logits)}), g.dy(), 1);
    g.Pass(kSparseCrossEntropy.logits, of_sum / g.Call("Size", {g.x(kSparseCrossEntropy.labels)}));
  }
}

}  // namespace

void AddCrossEntropy(Registry& registry) {
  registry.Add({
      .name = "SoftmaxCrossEntropyWithLogits",
      .params = kCrossEntropy.params(),
      .summary = "`(loss of each row, Softmax(logits) - labels)`, for two matrices.",
      .infer = InferCrossEntropy,
      .gradient = WithWideIntermediates("SoftmaxCrossEntropyWithLogits", CrossEntropyGradient),
  });
  registry.Add({
      .name = "SparseSoftmaxCrossEntropyWithLogits",
      .params = kSparseCrossEntropy.params(),
      .summary =
          "The mean loss for labels that are class numbers or, with `is_grad`, its gradient.",
      .infer = InferSparseCrossEntropy,
      .gradient =
          WithWideIntermediates("SparseSoftmaxCrossEntropyWithLogits", SparseCrossEntropyGradient),
      .fails_on = FailsOn::kElements,
  });
}

}  // namespace hypha::ops
