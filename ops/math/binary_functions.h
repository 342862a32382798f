// The element-wise primitives of two operands. elementwise.h says how to read a definition.

#ifndef HYPHA_OPS_MATH_BINARY_FUNCTIONS_H_
#define HYPHA_OPS_MATH_BINARY_FUNCTIONS_H_

#include <cmath>
#include <functional>
#include <optional>

#include "ir/dim.h"
#include "ops/definition/size_math.h"
#include "ops/math/derivatives.h"
#include "ops/math/elementwise.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {

// Compares two sizes, if the answer is the same for each order that they may be in.
template <typename Compare>
ir::Dim CompareSizes(const ir::Dim& x, const ir::Dim& y) {
  const bool may_be_equal = ir::SizeCondition{.left = x, .right = y}.Decide().value_or(true);
  const bool is_possible[] = {!IsAtLeast(x, y).value_or(false), may_be_equal,
                              !IsAtLeast(y, x).value_or(false)};
  std::optional<bool> answer;
  for (const int order : {-1, 0, 1}) {
    if (!is_possible[order + 1]) continue;
    if (answer && *answer != Compare()(order, 0)) return ir::Dim::Unknown();
    answer = Compare()(order, 0);
  }
  return answer ? ir::Dim(*answer ? 1 : 0) : ir::Dim::Unknown();
}

template <typename Table>
void DefineArithmetic(Table& table) {
  table.Binary({.name = "Add",
                .summary = "`x + y`.",
                .on_sizes = [](const ir::Dim& x, const ir::Dim& y) { return x + y; },
                .gradient = AddGradient},
               [](Number auto x, Number auto y) { return scalar::Add(x, y); });
  table.Binary({.name = "Sub",
                .summary = "`x - y`.",
                .on_sizes = [](const ir::Dim& x, const ir::Dim& y) { return x - y; },
                .gradient = SubGradient},
               [](Number auto x, Number auto y) { return scalar::Sub(x, y); });
  table.Binary({.name = "Mul",
                .summary = "`x * y`.",
                .on_sizes = [](const ir::Dim& x, const ir::Dim& y) { return x * y; },
                .gradient = MulGradient},
               [](Number auto x, Number auto y) { return scalar::Mul(x, y); });
  table.Binary({.name = "Pow",
                .summary = "`x` to the power `y`; a negative power of an integer is truncated.",
                .cost = 10,
                .gradient = PowGradient},
               [](Number auto x, Number auto y) { return scalar::Pow(x, y); });
  table.Binary({.name = "Maximum",
                .summary = "The larger, or NaN; a tie splits the gradient.",
                .on_sizes = Larger,
                .gradient = MaximumGradient},
               [](Number auto x, Number auto y) { return scalar::Maximum(x, y); });
  table.Binary({.name = "Minimum",
                .summary = "The smaller, or NaN; a tie splits the gradient.",
                .on_sizes = Smaller,
                .gradient = MinimumGradient},
               [](Number auto x, Number auto y) { return scalar::Minimum(x, y); });
  table.Binary({.name = "Atan2",
                .params = {"y", "x"},
                .summary = "The angle of the point `(x, y)`, from -π to π.",
                .cost = 50,
                .gradient = Atan2Gradient},
               [](Float auto y, Float auto x) { return std::atan2(y, x); });
}

template <typename Table>
void DefineDivisions(Table& table) {
  table.Binary({.name = "Div",
                .summary = "`x / y`, a float even for integers.",
                .cost = 0.5,
                .gradient = DivGradient},
               [](Float auto x, Float auto y) { return x / y; });
  table.Binary({.name = "FloorDiv",
                .summary = "`x / y`, rounded down.",
                .cost = 20,
                .divides = true,
                .on_sizes = [](const ir::Dim& x, const ir::Dim& y) { return FloorDiv(x, y); }},
               [](Number auto x, Number auto y) { return scalar::FloorDiv(x, y); });
  table.Binary(
      {.name = "Mod",
       .summary = "The remainder of `FloorDiv`, with the sign of `y`.",
       .cost = 20,
       .divides = true,
       .on_sizes = [](const ir::Dim& x, const ir::Dim& y) { return x - y * FloorDiv(x, y); },
       .gradient = ModGradient},
      [](Number auto x, Number auto y) { return scalar::Mod(x, y); });
  table.Binary({.name = "TruncateDiv",
                .summary = "`x / y`, rounded toward zero.",
                .cost = 10,
                .divides = true,
                .on_sizes = TruncatedQuotient},
               [](Number auto x, Number auto y) { return scalar::TruncateDiv(x, y); });
  table.Binary({.name = "TruncateMod",
                .summary = "The remainder with the sign of `x`, as in C.",
                .cost = 20,
                .divides = true,
                .on_sizes = TruncatedRemainder,
                .gradient = TruncateModGradient},
               [](Number auto x, Number auto y) { return scalar::TruncateMod(x, y); });
}

template <typename Table>
void DefineBitOperations(Table& table) {
  table.Binary({.name = "BitwiseAnd", .summary = "The bits that are set in both integers."},
               [](Integer auto x, Integer auto y) { return x & y; });
  table.Binary({.name = "BitwiseOr", .summary = "The bits that are set in either integer."},
               [](Integer auto x, Integer auto y) { return x | y; });
  table.Binary(
      {.name = "BitwiseXor", .summary = "The bits that are set in just one of two integers."},
      [](Integer auto x, Integer auto y) { return x ^ y; });
  table.Binary(
      {.name = "ShiftLeft",
       .params = {"x", "count"},
       .summary =
           "Moves the bits of an integer up; a count that is negative or too large leaves 0."},
      [](Integer auto x, Integer auto count) { return scalar::ShiftLeft(x, count); });
  table.Binary({.name = "ShiftRight",
                .params = {"x", "count"},
                .summary = "Moves the bits of an integer down, keeping its sign; a count that is "
                           "negative or too large leaves 0 or -1."},
               [](Integer auto x, Integer auto count) { return scalar::ShiftRight(x, count); });
}

template <typename Table>
void DefineBinaryPredicates(Table& table) {
  table.Binary({.name = "Less", .summary = "`x < y`.", .on_sizes = CompareSizes<std::less<>>},
               [](Number auto x, Number auto y) { return x < y; });
  table.Binary(
      {.name = "LessEqual", .summary = "`x <= y`.", .on_sizes = CompareSizes<std::less_equal<>>},
      [](Number auto x, Number auto y) { return x <= y; });
  table.Binary({.name = "Greater", .summary = "`x > y`.", .on_sizes = CompareSizes<std::greater<>>},
               [](Number auto x, Number auto y) { return x > y; });
  table.Binary({.name = "GreaterEqual",
                .summary = "`x >= y`.",
                .on_sizes = CompareSizes<std::greater_equal<>>},
               [](Number auto x, Number auto y) { return x >= y; });
  table.Binary({.name = "Equal", .summary = "`x == y`.", .on_sizes = CompareSizes<std::equal_to<>>},
               [](Number auto x, Number auto y) { return x == y; });
  table.Binary(
      {.name = "NotEqual", .summary = "`x != y`.", .on_sizes = CompareSizes<std::not_equal_to<>>},
      [](Number auto x, Number auto y) { return x != y; });
  table.Binary({.name = "LogicalAnd", .summary = "Whether neither is zero."},
               [](Bool auto x, Bool auto y) { return x && y; });
  table.Binary({.name = "LogicalOr", .summary = "Whether either is not zero."},
               [](Bool auto x, Bool auto y) { return x || y; });
}

template <typename Table>
void DefineBinaryFunctions(Table& table) {
  DefineArithmetic(table);
  DefineDivisions(table);
  DefineBitOperations(table);
  DefineBinaryPredicates(table);
}

}  // namespace hypha::ops

#endif  // HYPHA_OPS_MATH_BINARY_FUNCTIONS_H_
