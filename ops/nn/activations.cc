// Activation functions that have an option, and so are not element-wise primitives.

#include <optional>

#include "ir/literal.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/registry.h"
#include "ops/definition/wide_gradient.h"
#include "ops/families.h"
#include "ops/nn/signatures.h"

namespace hypha::ops {
namespace {

Value InferCeLU(Call& call) {
  const Value x = ReadFloatTensor(call, kCeLU.x);
  ReadNumber(call, kCeLU.alpha);
  const std::optional<ir::Literal>& alpha = call[kCeLU.alpha].constant();
  if (alpha && alpha->kind() == ir::LiteralKind::kScalar && alpha->AsDouble() == 0) {
    call.Fail("alpha must not be zero", {kCeLU.alpha});
  }
  return TensorResult(call, x.dtype(), x.shape());
}

void CeLUGradient(GradientBuilder& g) {
  const Term alpha = g.Call("Cast", {g.x(kCeLU.alpha), g.x().type().dtype()});
  const Term exponent = g.Call("Minimum", {g.x(), 0.0}) / alpha;
  const Term slope = g.Call("Exp", {exponent});
  g.Pass(kCeLU.x, g.dy() * slope);
  if (g.wants(kCeLU.alpha))
    g.Pass(kCeLU.alpha, g.Call("ReduceSum", {g.dy() * (slope * (1.0 - exponent) - 1.0)}));
}

}  // namespace

void AddActivations(Registry& registry) {
  registry.Add({
      .name = "CeLU",
      .params = kCeLU.params(),
      .summary = "`x` where it is positive, and elsewhere `alpha * (Exp(x / alpha) - 1)`.",
      .infer = InferCeLU,
      .gradient = WithWideIntermediates("CeLU", CeLUGradient),
  });
}

}  // namespace hypha::ops
