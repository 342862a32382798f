// The element-wise primitives of one operand. elementwise.h says how to read a definition.

#ifndef HYPHA_OPS_MATH_UNARY_FUNCTIONS_H_
#define HYPHA_OPS_MATH_UNARY_FUNCTIONS_H_

#include <cmath>

#include "ir/dim.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/size_math.h"
#include "ops/math/derivatives.h"
#include "ops/math/elementwise.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {

template <typename Table>
void DefineExactFunctions(Table& table) {
  table.Unary({.name = "Neg",
               .summary = "`-x`.",
               .on_sizes = [](const ir::Dim& x) { return 0 - x; },
               .sensitivity = [](GradientBuilder& g) { return -g.dy(); }},
              [](Number auto x) { return scalar::Neg(x); });
  table.Unary({.name = "Abs",
               .summary = "The magnitude of `x`.",
               .on_sizes = [](const ir::Dim& x) { return Larger(x, 0 - x); },
               .sensitivity = AbsSensitivity},
              [](Number auto x) { return scalar::Abs(x); });
  table.Unary({.name = "Square",
               .summary = "`x * x`.",
               .on_sizes = [](const ir::Dim& x) { return x * x; },
               .sensitivity = [](GradientBuilder& g) { return g.dy() * (2 * g.x()); }},
              [](Number auto x) { return scalar::Square(x); });
  table.Unary({.name = "Sign", .summary = "-1, 0 or 1 by the sign of `x`, or NaN."},
              [](Number auto x) { return scalar::Sign(x); });
  table.Unary({.name = "Floor", .summary = "`x` rounded down, in its own dtype."},
              [](Number auto x) { return scalar::Floor(x); });
  table.Unary({.name = "Ceil", .summary = "`x` rounded up, in its own dtype."},
              [](Number auto x) { return scalar::Ceil(x); });
  table.Unary({.name = "Trunc", .summary = "`x` rounded toward zero, in its own dtype."},
              [](Number auto x) { return scalar::Trunc(x); });
  table.Unary(
      {.name = "Round",
       .summary = "The nearest whole number, in the dtype of `x`; a tie goes to the even one."},
      [](Number auto x) { return scalar::Round(x); });
  table.Unary({.name = "BitwiseNot", .summary = "An integer with each of its bits flipped."},
              [](Integer auto x) { return ~x; });
}

template <typename Table>
void DefineUnaryPredicates(Table& table) {
  table.Unary({.name = "LogicalNot", .summary = "Whether `x` is zero."},
              [](Bool auto x) { return !x; });
  table.Unary({.name = "IsNan", .summary = "Whether `x` is NaN."},
              [](Number auto x) { return scalar::IsNan(x); });
  table.Unary({.name = "IsInf", .summary = "Whether `x` is an infinity of either sign."},
              [](Number auto x) { return std::isinf(x); });
  table.Unary({.name = "IsFinite", .summary = "Whether `x` is neither NaN nor an infinity."},
              [](Number auto x) { return std::isfinite(x); });
}

template <typename Table>
void DefineRootsAndExponentials(Table& table) {
  table.Unary({.name = "Sqrt",
               .summary = "The square root.",
               .cost = 1,
               .sensitivity = [](GradientBuilder& g) { return g.dy() / (2 * g.y()); }},
              [](Float auto x) { return std::sqrt(x); });
  table.Unary(
      {.name = "Rsqrt",
       .summary = "`1 / Sqrt(x)`.",
       .cost = 1.5,
       .sensitivity = [](GradientBuilder& g) { return g.dy() * (-0.5 * g.y() * Square(g.y())); }},
      [](Float auto x) { return 1 / std::sqrt(x); });
  table.Unary({.name = "Exp",
               .summary = "e to the power `x`.",
               .cost = 2,
               .sensitivity = [](GradientBuilder& g) { return g.dy() * g.y(); }},
              [](Float auto x) { return std::exp(x); });
  table.Unary(
      {.name = "Expm1",
       .summary = "`Exp(x) - 1`, accurate near 0 too.",
       .cost = 4,
       .sensitivity = [](GradientBuilder& g) { return g.dy() * g.Call("Exp", {AsFloat(g)}); }},
      [](Float auto x) { return std::expm1(x); });
  table.Unary({.name = "Log",
               .summary = "The natural logarithm.",
               .cost = 2,
               .sensitivity = [](GradientBuilder& g) { return g.dy() / g.x(); }},
              [](Float auto x) { return std::log(x); });
  table.Unary({.name = "Log1p",
               .summary = "`Log(1 + x)`, accurate near 0 too.",
               .cost = 3,
               .sensitivity = [](GradientBuilder& g) { return g.dy() / (1 + AsFloat(g)); }},
              [](Float auto x) { return std::log1p(x); });
  table.Unary(
      {.name = "Erf", .summary = "The error function.", .cost = 2, .sensitivity = ErfSensitivity},
      [](Float auto x) { return std::erf(x); });
  table.Unary({.name = "Erfc",
               .summary = "`1 - Erf(x)`, accurate for a large `x` too.",
               .cost = 5,
               .sensitivity = [](GradientBuilder& g) { return -ErfSensitivity(g); }},
              [](Float auto x) { return std::erfc(x); });
}

template <typename Table>
void DefineTrigonometricFunctions(Table& table) {
  table.Unary({.name = "Sin",
               .summary = "The sine.",
               .cost = 2,
               .sensitivity = [](GradientBuilder& g) { return g.dy() * g.Call("Cos", {g.x()}); }},
              [](Float auto x) { return std::sin(x); });
  table.Unary(
      {.name = "Cos",
       .summary = "The cosine.",
       .cost = 2,
       .sensitivity = [](GradientBuilder& g) { return -(g.dy() * g.Call("Sin", {g.x()})); }},
      [](Float auto x) { return std::cos(x); });
  table.Unary({.name = "Tan",
               .summary = "The tangent.",
               .cost = 30,
               .sensitivity = [](GradientBuilder& g) { return g.dy() * (1 + Square(g.y())); }},
              [](Float auto x) { return std::tan(x); });
  table.Unary(
      {.name = "Asin", .summary = "The inverse sine.", .cost = 20, .sensitivity = AsinSensitivity},
      [](Float auto x) { return std::asin(x); });
  table.Unary({.name = "Acos",
               .summary = "The inverse cosine.",
               .cost = 20,
               .sensitivity = [](GradientBuilder& g) { return -AsinSensitivity(g); }},
              [](Float auto x) { return std::acos(x); });
  table.Unary({.name = "Atan",
               .summary = "The inverse tangent.",
               .cost = 2,
               .sensitivity = [](GradientBuilder& g) { return g.dy() / (1 + Square(AsFloat(g))); }},
              [](Float auto x) { return std::atan(x); });
}

template <typename Table>
void DefineHyperbolicFunctions(Table& table) {
  table.Unary({.name = "Sinh",
               .summary = "The hyperbolic sine.",
               .cost = 40,
               .sensitivity = [](GradientBuilder& g) { return g.dy() * g.Call("Cosh", {g.x()}); }},
              [](Float auto x) { return std::sinh(x); });
  table.Unary({.name = "Cosh",
               .summary = "The hyperbolic cosine.",
               .cost = 20,
               .sensitivity = [](GradientBuilder& g) { return g.dy() * g.Call("Sinh", {g.x()}); }},
              [](Float auto x) { return std::cosh(x); });
  table.Unary({.name = "Tanh",
               .summary = "The hyperbolic tangent.",
               .cost = 1.5,
               .sensitivity = [](GradientBuilder& g) { return g.dy() * (1 - Square(g.y())); }},
              [](Float auto x) { return std::tanh(x); });
  table.Unary({.name = "Asinh",
               .summary = "The inverse hyperbolic sine.",
               .cost = 40,
               .sensitivity = [](GradientBuilder& g) { return g.dy() / g.Call("Cosh", {g.y()}); }},
              [](Float auto x) { return std::asinh(x); });
  table.Unary({.name = "Acosh",
               .summary = "The inverse hyperbolic cosine.",
               .cost = 40,
               .sensitivity = [](GradientBuilder& g) { return g.dy() / g.Call("Sinh", {g.y()}); }},
              [](Float auto x) { return std::acosh(x); });
  table.Unary(
      {.name = "Atanh",
       .summary = "The inverse hyperbolic tangent.",
       .cost = 40,
       .sensitivity =
           [](GradientBuilder& g) { return g.dy() / ((1 - AsFloat(g)) * (1 + AsFloat(g))); }},
      [](Float auto x) { return std::atanh(x); });
}

template <typename Table>
void DefineActivations(Table& table) {
  table.Unary(
      {.name = "ReLU",
       .summary = "`Maximum(x, 0)`, with a gradient of 0 at 0.",
       .on_sizes = [](const ir::Dim& x) { return Larger(x, 0); },
       .sensitivity =
           [](GradientBuilder& g) { return ZeroWhere(g, g.Call("LessEqual", {g.y(), 0})); }},
      [](Number auto x) { return scalar::ReLU(x); });
  table.Unary({.name = "ReLU6",
               .summary = "`x` held between 0 and 6, with a gradient of 0 at 0 and of 1 at 6.",
               .sensitivity = Relu6Sensitivity},
              [](Number auto x) { return scalar::ReLU6(x); });
  table.Unary({.name = "Sigmoid",
               .summary = "`1 / (1 + Exp(-x))`.",
               .cost = 2,
               .sensitivity = [](GradientBuilder& g) { return g.dy() * (g.y() * (1 - g.y())); }},
              [](Float auto x) { return scalar::Sigmoid(x); });
  table.Unary(
      {.name = "Softplus",
       .summary = "`Log(1 + Exp(x))`, which does not overflow.",
       .cost = 5,
       .sensitivity = [](GradientBuilder& g) { return g.dy() * g.Call("Sigmoid", {g.x()}); }},
      [](Float auto x) { return scalar::ReLU(x) + std::log1p(std::exp(-std::abs(x))); });
  table.Unary({.name = "GeLU",
               .summary = "The Gaussian error linear unit, in its tanh form.",
               .cost = 3,
               .sensitivity = GeluSensitivity},
              [](Float auto x) { return scalar::GeLU(x); });
}

template <typename Table>
void DefineUnaryFunctions(Table& table) {
  DefineExactFunctions(table);
  DefineUnaryPredicates(table);
  DefineRootsAndExponentials(table);
  DefineTrigonometricFunctions(table);
  DefineHyperbolicFunctions(table);
  DefineActivations(table);
}

}  // namespace hypha::ops

#endif  // HYPHA_OPS_MATH_UNARY_FUNCTIONS_H_
