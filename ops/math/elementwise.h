// What defines an element-wise primitive: a description, and a formula for one element.
//
// unary_functions.h and binary_functions.h hand each definition to a table. The table of //ops
// makes the inference rule, constant folding and the gradient from it, and that of //backend
// compiles the formula into loops:
//
//   table.Unary({.name = "Exp",
//                .summary = "e to the power `x`.",
//                .sensitivity = [](GradientBuilder& g) { return g.dy() * g.y(); }},
//               [](Float auto x) { return std::exp(x); });
//
// The types of the formula's parameters say what the primitive does with each dtype:
//
//   Number    It takes every dtype, and computes on a bool as on the integer 0 or 1.
//   Float     It first converts integers and bools to floats.
//   Integer   It refuses floats and bools.
//   Bool      It asks only whether each operand is zero.
//
// A formula that returns a bool makes a result of that dtype. A formula is compiled only for 32 and
// 64 bits: narrower operands are widened, and their result is wrapped or rounded.

#ifndef HYPHA_OPS_MATH_ELEMENTWISE_H_
#define HYPHA_OPS_MATH_ELEMENTWISE_H_

#include <array>
#include <concepts>
#include <cstdint>

#include "ir/dim.h"
#include "ops/definition/gradient_builder.h"

namespace hypha::ops {

template <typename T>
concept Bool = std::same_as<T, bool>;
template <typename T>
concept Float = std::floating_point<T>;
template <typename T>
concept Integer = std::integral<T> && !Bool<T>;
template <typename T>
concept Number = Float<T> || Integer<T>;

// The cycles that one f32 element takes in a loop that does little more than move it.
inline constexpr double kLeastCost = 0.25;

struct UnaryFunction {
  const char* name;
  const char* summary;
  // Roughly the cycles for one f32 element, which decide when several threads pay.
  double cost = kLeastCost;
  // The function of an i64 scalar that is known only as an expression in named sizes.
  ir::Dim (*on_sizes)(const ir::Dim&) = nullptr;
  // Gives the sensitivity of the operand. Without it, the primitive passes zero.
  Term (*sensitivity)(GradientBuilder&) = nullptr;
};

// The members that UnaryFunction has too mean the same here.
struct BinaryFunction {
  const char* name;
  std::array<const char*, 2> params = {"x", "y"};
  const char* summary;
  double cost = kLeastCost;
  // Whether a second operand that is the integer zero is an error. The formula never sees one.
  bool divides = false;
  ir::Dim (*on_sizes)(const ir::Dim&, const ir::Dim&) = nullptr;  // A bool is 0 or 1.
  void (*gradient)(GradientBuilder&) = nullptr;
};

// Which of the concepts above a formula's parameters have.
enum class Domain : uint8_t { kNumbers, kFloats, kIntegers, kBools };

template <typename Formula, typename T>
concept Takes = std::invocable<Formula, T> || std::invocable<Formula, T, T>;

template <typename Formula>
inline constexpr Domain kDomainOf = Takes<Formula, bool>       ? Domain::kBools
                                    : !Takes<Formula, int64_t> ? Domain::kFloats
                                    : !Takes<Formula, double>  ? Domain::kIntegers
                                                               : Domain::kNumbers;

// A formula of one operand ignores `y`.
template <typename Formula, typename T>
auto Evaluate(T x, T y) {
  if constexpr (std::invocable<Formula, T>) {
    return Formula()(x);
  } else {
    return Formula()(x, y);
  }
}

template <typename Formula>
inline constexpr bool kYieldsBool = kDomainOf<Formula> == Domain::kBools || requires(double x) {
  { Formula()(x) } -> Bool;
} || requires(double x) {
  { Formula()(x, x) } -> Bool;
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_MATH_ELEMENTWISE_H_
