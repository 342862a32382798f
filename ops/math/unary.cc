// Element-wise primitives of one operand, conversions, and AddN.

#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <utility>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/folding.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/definition/size_math.h"
#include "ops/families.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Literal;

// How an operation folds. One that has no form for integers makes floats of them.
struct Unary {
  double (*on_floats)(double) = nullptr;
  int64_t (*on_integers)(int64_t) = nullptr;
  Dim (*on_sizes)(const Dim&) = nullptr;
  bool yields_bool = false;
};

DType UnaryDType(const Unary& unary, Value x) {
  if (unary.yields_bool) return DType::kBool;
  if (unary.on_integers != nullptr || ir::IsFloat(x.dtype())) return x.dtype();
  return x.Is(Kind::kScalar) ? DType::kF64 : DType::kF32;
}

Value InferUnaryOfScalar(Call& call, const Unary& unary, Value x) {
  const DType dtype = UnaryDType(unary, x);
  if (const std::optional<Literal>& constant = x.constant()) {
    return call.lattice().Constant(
        ir::IsFloat(x.dtype()) || unary.on_integers == nullptr
            ? Literal::Float(unary.on_floats(constant->AsDouble()), dtype)
            : Literal::Int(unary.on_integers(constant->AsInt()), dtype));
  }
  if (dtype != DType::kI64 || unary.on_sizes == nullptr) return call.lattice().Scalar(dtype);
  return call.lattice().Size(unary.on_sizes(x.AsDim()));
}

Value InferUnary(Call& call, const Unary& unary) {
  const Value x = ReadScalarOrTensor(call, 0);
  if (x.Is(Kind::kScalar)) return InferUnaryOfScalar(call, unary, x);
  const DType dtype = UnaryDType(unary, x);
  if (dtype == x.dtype() && !x.constant() && !x.parts().may_be_reference) {
    return UnlessFailed(call, x);
  }
  const Value result = TensorResult(call, dtype, x.shape());
  const std::optional<std::vector<int64_t>> elements = FoldableElements(x);
  if (!elements) return result;
  return FoldElements(call, result, [&](int64_t i) { return unary.on_integers((*elements)[i]); });
}

// `sensitivity` gives that of the operand. A primitive with none passes zero.
void AddUnary(Registry& registry, const char* name, const char* summary, Unary unary,
              Term (*sensitivity)(GradientBuilder&) = nullptr) {
  Primitive primitive{
      .name = name,
      .params = {"x"},
      .summary = summary,
      .infer = [unary](Call& call) { return InferUnary(call, unary); },
      .flow = sensitivity == nullptr ? Flow::kZero : Flow::kByRule,
      .fails_on = FailsOn::kSizes,
  };
  if (sensitivity != nullptr) {
    primitive.gradient = [sensitivity](GradientBuilder& g) { g.Pass(0, sensitivity(g)); };
  }
  registry.Add(std::move(primitive));
}

Term Square(const Term& x) { return x.builder()->Call("Square", {x}); }

Term OnlyWhere(const Term& condition, const Term& x) {
  return x.builder()->Call("Select", {condition, x, 0});
}

// The operand in the result's dtype, so that the square of an integer does not wrap.
Term AsFloat(GradientBuilder& g) {
  const DType dtype = g.y().type().dtype();
  return g.x().type().dtype() == dtype ? g.x() : g.Call("Cast", {g.x(), dtype});
}

Term AbsSensitivity(GradientBuilder& g) {
  return g.Call("Select", {g.Call("Less", {g.x(), 0}), -g.dy(),
                           OnlyWhere(g.Call("Greater", {g.x(), 0}), g.dy())});
}

Term Relu6Sensitivity(GradientBuilder& g) {
  const Term is_linear =
      g.Call("LogicalAnd", {g.Call("Greater", {g.x(), 0}), g.Call("LessEqual", {g.x(), 6})});
  return OnlyWhere(is_linear, g.dy());
}

// GeLU(x) = x * Sigmoid(u), where u = x * (linear + cubic * x^2).
Term GeluSensitivity(GradientBuilder& g) {
  constexpr double kLinear = 2 * scalar::kGeluScale;
  constexpr double kCubic = kLinear * scalar::kGeluCubic;
  // x^2 overflows an f16 at 256, and the flat gate would multiply that infinity by zero.
  const Term x = WidenHalf(AsFloat(g));
  const Term square = Square(x);
  const Term gate = g.Call("Sigmoid", {x * (kLinear + kCubic * square)});
  return g.dy() * (gate + gate * (1 - gate) * x * (kLinear + 3 * kCubic * square));
}

void AddExactFunctions(Registry& registry) {
  AddUnary(registry, "Neg", "`-x`.", {scalar::Neg, scalar::Neg, [](const Dim& x) { return 0 - x; }},
           [](GradientBuilder& g) { return -g.dy(); });
  AddUnary(registry, "Abs", "The magnitude of `x`.",
           {scalar::Abs, scalar::Abs, [](const Dim& x) { return Larger(x, 0 - x); }},
           AbsSensitivity);
  AddUnary(registry, "Square", "`x * x`.",
           {scalar::Square, scalar::Square, [](const Dim& x) { return x * x; }},
           [](GradientBuilder& g) { return g.dy() * (2 * g.x()); });
  AddUnary(registry, "ReLU", "`Maximum(x, 0)`, with a gradient of 0 at 0.",
           {scalar::ReLU, scalar::ReLU, [](const Dim& x) { return Larger(x, 0); }},
           [](GradientBuilder& g) { return OnlyWhere(g.Call("Greater", {g.y(), 0}), g.dy()); });
  AddUnary(registry, "ReLU6", "`x` held between 0 and 6, with a gradient of 0 at 0 and of 1 at 6.",
           {scalar::ReLU6, scalar::ReLU6}, Relu6Sensitivity);
  AddUnary(registry, "LogicalNot", "Whether `x` is zero.",
           {.on_floats = [](double x) -> double { return x == 0; },
            .on_integers = [](int64_t x) -> int64_t { return x == 0; },
            .yields_bool = true});
}

void AddFloatFunctions(Registry& registry) {
  AddUnary(registry, "Sqrt", "The square root.", {[](double x) { return std::sqrt(x); }},
           [](GradientBuilder& g) { return g.dy() / (2 * g.y()); });
  AddUnary(registry, "Rsqrt", "`1 / Sqrt(x)`.", {scalar::Rsqrt},
           [](GradientBuilder& g) { return g.dy() * (-0.5 * g.y() * Square(g.y())); });
  AddUnary(registry, "Exp", "e to the power `x`.", {[](double x) { return std::exp(x); }},
           [](GradientBuilder& g) { return g.dy() * g.y(); });
  AddUnary(registry, "Log", "The natural logarithm.", {[](double x) { return std::log(x); }},
           [](GradientBuilder& g) { return g.dy() / g.x(); });
  AddUnary(registry, "Sin", "The sine.", {[](double x) { return std::sin(x); }},
           [](GradientBuilder& g) { return g.dy() * g.Call("Cos", {g.x()}); });
  AddUnary(registry, "Cos", "The cosine.", {[](double x) { return std::cos(x); }},
           [](GradientBuilder& g) { return -(g.dy() * g.Call("Sin", {g.x()})); });
  AddUnary(registry, "Tanh", "The hyperbolic tangent.", {[](double x) { return std::tanh(x); }},
           [](GradientBuilder& g) { return g.dy() * (1 - Square(g.y())); });
  AddUnary(registry, "Erf", "The error function.", {[](double x) { return std::erf(x); }},
           [](GradientBuilder& g) {
             return g.dy() * (2 * std::numbers::inv_sqrtpi * g.Call("Exp", {-Square(AsFloat(g))}));
           });
  AddUnary(registry, "Sigmoid", "`1 / (1 + Exp(-x))`.", {scalar::Sigmoid},
           [](GradientBuilder& g) { return g.dy() * (g.y() * (1 - g.y())); });
  AddUnary(registry, "GeLU", "The Gaussian error linear unit, in its tanh form.", {scalar::GeLU},
           GeluSensitivity);
}

Value InferCast(Call& call) {
  const Value x = ReadScalarOrTensor(call, 0);
  const DType dtype = ReadDType(call, 1);
  if (x.Is(Kind::kScalar)) return UnlessFailed(call, FoldScalarCast(call, x, dtype));
  return FoldReshape(call, TensorResult(call, dtype, x.shape()), x);
}

Value InferScalarToTensor(Call& call) {
  if (!call[0].Is(Kind::kScalar)) return call.FailArgument(0, "a scalar");
  const DType dtype = ReadDType(call, 1);
  return FoldReshape(call, TensorResult(call, dtype, {}), FoldScalarCast(call, call[0], dtype));
}

// A conversion to bool is a comparison with zero.
void ConversionGradient(GradientBuilder& g) {
  if (g.y().type().dtype() != DType::kBool) g.Pass(0, g.dy());
}

Value InferTensorToScalar(Call& call) {
  const Value x = ReadScalarOrTensor(call, 0);
  if (x.Is(Kind::kScalar)) return x;
  for (const Dim& size : x.shape().dims()) {
    if (!call.RequireEqual(size, 1)) return call.FailArgument(0, "a tensor of one element");
  }
  if (!x.constant()) return UnlessFailed(call, call.lattice().Scalar(x.dtype()));
  const ir::Tensor& tensor = x.constant()->tensor();
  return call.lattice().Constant(ir::IsFloat(x.dtype())
                                     ? Literal::Float(tensor.DoubleAt(0), x.dtype())
                                     : Literal::Int(tensor.IntAt(0), x.dtype()));
}

void TensorToScalarGradient(GradientBuilder& g) {
  const Value x = g.x().type();
  g.Pass(0,
         x.shape() == ir::Shape() ? g.dy() : g.Call("Fill", {x.dtype(), g.ShapeOf(g.x()), g.dy()}));
}

Value InferAddN(Call& call) {
  const std::vector<Value> items = ReadItems(call, 0, /*allow_scalars=*/true);
  const Value first = items.front();
  if (first.Is(Kind::kScalar)) {
    if (first.dtype() != DType::kI64) return call.lattice().Scalar(first.dtype());
    Dim sum = 0;
    for (const Value item : items) sum = sum + item.AsDim();
    return call.lattice().Size(sum);
  }
  return TensorResult(call, first.dtype(), CommonShape(call, items));
}

void AddNGradient(GradientBuilder& g) {
  std::vector<Term> sensitivities;
  for (int i = 0; i < std::ssize(g.x().type().items()); ++i) {
    sensitivities.push_back(KnownToBeLike(g.dy(), g.Item(g.x(), i)));
  }
  g.Pass(0, g.Tuple(sensitivities));
}

}  // namespace

void AddUnaryElementwise(Registry& registry) {
  AddExactFunctions(registry);
  AddFloatFunctions(registry);
  registry.Add({
      .name = "Cast",
      .params = {"x", "dtype"},
      .summary = "Converts: integers wrap; a float is truncated and saturates, with NaN as 0.",
      .infer = InferCast,
      .gradient = ConversionGradient,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "ScalarToTensor",
      .params = {"x", {"dtype", Literal::OfDType(DType::kF32)}},
      .summary = "A tensor of rank 0 that holds the scalar `x`.",
      .infer = InferScalarToTensor,
      .gradient = ConversionGradient,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "TensorToScalar",
      .params = {"x"},
      .summary = "The only element of `x`.",
      .infer = InferTensorToScalar,
      .gradient = TensorToScalarGradient,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "AddN",
      .params = {"items"},
      .summary = "The sum of tensors of one type, or of scalars.",
      .infer = InferAddN,
      .gradient = AddNGradient,
      .fails_on = FailsOn::kSizes,
  });
}

}  // namespace hypha::ops
