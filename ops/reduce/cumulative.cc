// Running sums and products along an axis.

#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/definition/wide_gradient.h"
#include "ops/families.h"
#include "ops/reduce/signatures.h"

namespace hypha::ops {
namespace {

Value InferCumulative(Call& call) {
  const Value x = ReadTensor(call, kCumulative.x);
  ReadAxis(call, kCumulative.axis, x.shape());
  ReadBool(call, kCumulative.exclusive);
  ReadBool(call, kCumulative.reverse);
  return TensorResult(call, x.dtype(), x.shape());
}

void CumSumGradient(GradientBuilder& g) {
  g.Pass(kCumulative.x, g.Call("CumSum", {g.dy(), g.x(kCumulative.axis), g.x(kCumulative.exclusive),
                                          Pick(g, g.x(kCumulative.reverse), false, true)}));
}

// The slope at an element is the product of the elements before it, times the sum over each result
// that it enters of that result's sensitivity and the elements in between. The sum is a recurrence
// in the other direction. Nothing is divided, so this is right at zeros too.
void CumProdGradient(GradientBuilder& g) {
  const Term axis = g.x(kCumulative.axis);
  const Term exclusive = g.x(kCumulative.exclusive);
  const Term reverse = g.x(kCumulative.reverse);
  const Term before = g.Call("CumProd", {g.x(), axis, true, reverse});
  const Term later = g.Call("Recurrence", {g.x(), Pick(g, exclusive, g.dy(), g.dy() * g.x()), axis,
                                           Pick(g, reverse, false, true)});
  g.Pass(kCumulative.x, KnownToBeLike(before * Pick(g, exclusive, later, later + g.dy()), g.x()));
}

Value InferRecurrence(Call& call) {
  const Value factors = ReadTensor(call, kRecurrence.factors);
  ReadTensorLike(call, kRecurrence.terms, kRecurrence.factors);
  const ir::Shape shape = ReadExpectedShape(call, kRecurrence.terms, factors.shape(),
                                            "like the factors", kRecurrence.factors);
  ReadAxis(call, kRecurrence.axis, shape);
  ReadBool(call, kRecurrence.reverse);
  return TensorResult(call, factors.dtype(), shape);
}

void RecurrenceGradient(GradientBuilder& g) {
  const Term dterms = g.Call("Recurrence", {g.x(kRecurrence.factors), g.dy(), g.x(kRecurrence.axis),
                                            Pick(g, g.x(kRecurrence.reverse), false, true)});
  g.Pass(kRecurrence.terms, dterms);
  g.Pass(kRecurrence.factors, KnownToBeLike(dterms * g.y(), g.x(kRecurrence.factors)));
}

}  // namespace

void AddCumulative(Registry& registry) {
  registry.Add({
      .name = "CumSum",
      .params = kCumulative.params(),
      .summary = "The running sum along `axis`. With `exclusive` it leaves out the element itself, "
                 "and with `reverse` it starts from the end.",
      .infer = InferCumulative,
      .gradient = CumSumGradient,
  });
  registry.Add({
      .name = "CumProd",
      .params = kCumulative.params(),
      .summary = "The running product, with the options of `CumSum`.",
      .infer = InferCumulative,
      .gradient = WithWideIntermediates("CumProd", CumProdGradient),
  });
  registry.Add({
      .name = "Recurrence",
      .params = kRecurrence.params(),
      .summary = "Along `axis`, `y[0] = 0` and `y[i + 1] = factors[i] * y[i] + terms[i]`.",
      .infer = InferRecurrence,
      .gradient = RecurrenceGradient,
      .is_helper = true,
  });
}

}  // namespace hypha::ops
