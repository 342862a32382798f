#include "ops/math/derivatives.h"

#include <numbers>

#include "abstract/value.h"
#include "ir/dtype.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/wide_gradient.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {
namespace {

using ir::DType;

// An operand in the result's dtype, so that what is computed from it alone keeps that precision.
Term Promoted(GradientBuilder& g, int index) {
  const Term operand = g.x(index);
  const DType dtype = g.dy().type().dtype();
  if (operand.type().Is(Kind::kScalar) || operand.type().dtype() == dtype) return operand;
  return g.Call("Cast", {operand, dtype});
}

bool IsKnownNotZero(const Term& term) {
  const Value value = term.type();
  return value.Is(Kind::kScalar) && value.constant() && value.constant()->AsBool();
}

// At a base of zero, the plain formulas multiply zero by an infinity.
void PassThroughPower(GradientBuilder& g) {
  const Term base = Promoted(g, 0);
  const Term exponent = Promoted(g, 1);
  const Term is_zero = g.Call("Equal", {base, 0});
  const auto one_where = [&](const Term& condition) {
    return base + g.Call("Cast", {condition, base.type().dtype()});
  };
  if (g.wants(0)) {
    const Term safe =
        IsKnownNotZero(exponent) || IsKnownNotZero(base)
            ? base
            : one_where(g.Call("LogicalAnd", {is_zero, g.Call("Equal", {exponent, 0})}));
    PassToOperand(g, 0, g.dy() * exponent * g.Call("Pow", {safe, exponent - 1}));
  }
  if (g.wants(1)) PassToOperand(g, 1, g.dy() * g.y() * g.Call("Log", {one_where(is_zero)}));
}

// A tie is split evenly. Of an odd integer, the second operand gets the larger half.
void SplitBetweenOperands(GradientBuilder& g, const char* loses) {
  const bool is_float = ir::IsFloat(g.y().type().dtype());
  const Term half = is_float ? g.dy() * 0.5 : g.Call("FloorDiv", {g.dy(), 2});
  const Term is_tie = g.Call("Equal", {g.x(0), g.x(1)});
  for (const int index : {0, 1}) {
    if (!g.wants(index)) continue;
    const Term share = is_float || index == 0 ? half : g.dy() - half;
    const Term is_lost = g.Call(loses, {g.x(index), g.x(1 - index)});
    PassToOperand(g, index,
                  g.Call("Select", {is_lost, 0, g.Call("Select", {is_tie, share, g.dy()})}));
  }
}

}  // namespace

Term Square(const Term& x) { return x.builder()->Call("Square", {x}); }

Term AsFloat(GradientBuilder& g, int index) {
  const DType dtype = g.dy().type().dtype();
  return g.x(index).type().dtype() == dtype ? g.x(index) : g.Call("Cast", {g.x(index), dtype});
}

Term ZeroWhere(GradientBuilder& g, const Term& condition) {
  return g.Call("Select", {condition, 0, g.dy()});
}

void PassToOperand(GradientBuilder& g, int index, const Term& sensitivity) {
  if (!g.wants(index)) return;
  g.Pass(index, SumOverBroadcast(sensitivity, g.x(index), g.x(1 - index).type().shape()));
}

Term AbsSensitivity(GradientBuilder& g) {
  return g.Call("Select",
                {g.Call("Less", {g.x(), 0}), -g.dy(), ZeroWhere(g, g.Call("Equal", {g.x(), 0}))});
}

Term Relu6Sensitivity(GradientBuilder& g) {
  return ZeroWhere(
      g, g.Call("LogicalOr", {g.Call("LessEqual", {g.x(), 0}), g.Call("Greater", {g.x(), 6})}));
}

// GeLU(x) = x * Sigmoid(u), where u = x * (linear + cubic * x^2).
Term GeluSensitivity(GradientBuilder& g) {
  constexpr double kLinear = 2 * scalar::kGeluScale;
  constexpr double kCubic = kLinear * scalar::kGeluCubic;
  const Term x = AsFloat(g);
  const Term square = Square(x);
  const Term gate = g.Call("Sigmoid", {x * (kLinear + kCubic * square)});
  return g.dy() * (gate + gate * (1 - gate) * x * (kLinear + 3 * kCubic * square));
}

Term ErfSensitivity(GradientBuilder& g) {
  return g.dy() * (2 * std::numbers::inv_sqrtpi * g.Call("Exp", {-Square(AsFloat(g))}));
}

// Near 1, the factors of 1 - x^2 keep the digits that the difference itself would lose.
Term AsinSensitivity(GradientBuilder& g) {
  return g.dy() * g.Call("Rsqrt", {(1 - AsFloat(g)) * (1 + AsFloat(g))});
}

void AddGradient(GradientBuilder& g) {
  PassToOperand(g, 0, g.dy());
  PassToOperand(g, 1, g.dy());
}

void SubGradient(GradientBuilder& g) {
  PassToOperand(g, 0, g.dy());
  if (g.wants(1)) g.Pass(1, -SumOverBroadcast(g.dy(), g.x(1), g.x(0).type().shape()));
}

void MulGradient(GradientBuilder& g) {
  if (g.wants(0)) PassToOperand(g, 0, g.dy() * g.x(1));
  if (g.wants(1)) PassToOperand(g, 1, g.dy() * g.x(0));
}

void DivGradient(GradientBuilder& g) {
  const Term quotient = g.dy() / g.x(1);
  PassToOperand(g, 0, quotient);
  if (g.wants(1)) PassToOperand(g, 1, -(quotient * g.y()));
}

void ModGradient(GradientBuilder& g) {
  PassToOperand(g, 0, g.dy());
  if (g.wants(1)) PassToOperand(g, 1, -(g.dy() * g.Call("FloorDiv", {g.x(0), g.x(1)})));
}

// A float quotient is worked out from the remainder, since x / y may round up to a whole number.
void TruncateModGradient(GradientBuilder& g) {
  PassToOperand(g, 0, g.dy());
  if (!g.wants(1)) return;
  const Term quotient = ir::IsFloat(g.y().type().dtype())
                            ? g.Call("Round", {(g.x(0) - g.y()) / g.x(1)})
                            : g.Call("TruncateDiv", {g.x(0), g.x(1)});
  PassToOperand(g, 1, -(g.dy() * quotient));
}

void PowGradient(GradientBuilder& g) { WithWideIntermediates("Pow", PassThroughPower)(g); }

void Atan2Gradient(GradientBuilder& g) {
  const Term scale = g.dy() / (Square(AsFloat(g, 0)) + Square(AsFloat(g, 1)));
  if (g.wants(0)) PassToOperand(g, 0, scale * g.x(1));
  if (g.wants(1)) PassToOperand(g, 1, -(scale * g.x(0)));
}

void MaximumGradient(GradientBuilder& g) { SplitBetweenOperands(g, "Less"); }

void MinimumGradient(GradientBuilder& g) { SplitBetweenOperands(g, "Greater"); }

}  // namespace hypha::ops
