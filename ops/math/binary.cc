// Element-wise primitives that broadcast: arithmetic, comparisons, logic and Select.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/folding.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/definition/size_math.h"
#include "ops/definition/views.h"
#include "ops/families.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Literal;

enum class Yield : uint8_t {
  kPromoted,
  kDivision,  // Promoted, and not folded when an integer divisor is zero: running it is an error.
  kFloat,
  kBool,
};

// How an operation folds. It sees operands that were converted to one dtype, then widened.
struct Binary {
  Yield yield = Yield::kPromoted;
  int64_t (*on_integers)(int64_t, int64_t) = nullptr;
  double (*on_floats)(double, double) = nullptr;
  Dim (*on_sizes)(const Dim&, const Dim&) = nullptr;  // 0 or 1 for a bool.
  bool is_logical = false;  // It asks only whether an operand is zero, so none is narrowed first.
};

// Poison when the operands never broadcast.
Value BroadcastResult(Call& call, std::span<const Value> operands, DType dtype) {
  std::optional<ir::Shape> shape;
  for (const Value operand : operands) {
    if (!operand.Is(Kind::kTensor)) continue;
    shape = shape ? BroadcastShapes(call, *shape, operand.shape()) : operand.shape();
    if (shape) continue;
    std::string types = operands.front().Brief();
    std::vector<int> blamed = {0};
    for (int i = 1; i < std::ssize(operands); ++i) {
      absl::StrAppend(&types, i + 1 == std::ssize(operands) ? " and " : ", ", operands[i].Brief());
      blamed.push_back(i);
    }
    return call.Fail(absl::StrCat(types, " do not broadcast"), std::move(blamed),
                     "counting from the last axis, sizes must be equal or 1");
  }
  if (!shape) return UnlessFailed(call, call.lattice().Scalar(dtype));
  return TensorResult(call, dtype, *std::move(shape));
}

// The elements of a known operand, converted to `dtype` and stretched to the result's shape.
std::optional<std::vector<int64_t>> StretchedElements(Value operand, DType dtype, Value result) {
  if (!operand.constant() || !(result.Is(Kind::kScalar) || IsFoldable(result))) return std::nullopt;
  const std::optional<std::vector<int64_t>> elements = FoldableElements(operand);
  if (!elements) return std::nullopt;
  const View view = BroadcastView(operand.shape().Sizes(), result.shape().Sizes());
  std::vector<int64_t> stretched(result.shape().ElementCount().value());
  for (int64_t i = 0; i < std::ssize(stretched); ++i) {
    stretched[i] = Literal::Int((*elements)[view.PositionOf(i)], dtype).AsInt();
  }
  return stretched;
}

Value FoldIntegers(Call& call, const Binary& binary, DType dtype, Value result) {
  const auto x = StretchedElements(call[0], dtype, result);
  const auto y = StretchedElements(call[1], dtype, result);
  if (!x || !y) return result;
  if (binary.yield == Yield::kDivision && std::ranges::count(*y, 0) > 0) return result;
  const auto element = [&](int64_t i) { return binary.on_integers((*x)[i], (*y)[i]); };
  if (result.Is(Kind::kTensor)) return FoldElements(call, result, element);
  return call.lattice().Constant(Literal::Int(element(0), result.dtype()));
}

Value FoldFloats(Call& call, const Binary& binary, DType dtype, Value result) {
  if (!result.Is(Kind::kScalar)) return result;
  const double x = Literal::Float(call[0].constant()->AsDouble(), dtype).AsDouble();
  const double y = Literal::Float(call[1].constant()->AsDouble(), dtype).AsDouble();
  return call.lattice().Constant(Literal::Float(binary.on_floats(x, y), result.dtype()));
}

Value FoldSizes(Call& call, const Binary& binary, Value result) {
  if (binary.on_sizes == nullptr || !result.Is(Kind::kScalar)) return result;
  if (!ir::IsInteger(call[0].dtype()) || !ir::IsInteger(call[1].dtype())) return result;
  const Dim x = call[0].AsDim();
  const Dim y = call[1].AsDim();
  if (x.is_unknown() || y.is_unknown()) return result;
  const Dim size = binary.on_sizes(x, y);
  if (binary.yield != Yield::kBool) return call.lattice().Size(size);
  return size.is_constant() ? call.lattice().Constant(Literal::Bool(size != 0)) : result;
}

Value InferBinary(Call& call, const Binary& binary) {
  const Value operands[] = {ReadScalarOrTensor(call, 0), ReadScalarOrTensor(call, 1)};
  DType dtype = PromoteAll(operands);
  if (binary.yield == Yield::kFloat && !ir::IsFloat(dtype)) {
    const bool are_scalars = operands[0].Is(Kind::kScalar) && operands[1].Is(Kind::kScalar);
    dtype = are_scalars ? DType::kF64 : DType::kF32;
  }
  const Value result =
      BroadcastResult(call, operands, binary.yield == Yield::kBool ? DType::kBool : dtype);
  if (call.failed()) return result;
  if (!call[0].constant() || !call[1].constant()) return FoldSizes(call, binary, result);
  if (binary.is_logical) dtype = ir::IsFloat(dtype) ? DType::kF64 : DType::kI64;
  return ir::IsFloat(dtype) ? FoldFloats(call, binary, dtype, result)
                            : FoldIntegers(call, binary, dtype, result);
}

// A primitive with no gradient passes zero.
void AddBinary(Registry& registry, const char* name, const char* summary, Binary binary,
               void (*gradient)(GradientBuilder&) = nullptr) {
  registry.Add({
      .name = name,
      .params = {"x", "y"},
      .summary = summary,
      .infer = [binary](Call& call) { return InferBinary(call, binary); },
      .gradient = gradient,
      .flow = gradient == nullptr ? Flow::kZero : Flow::kByRule,
      .fails_on = binary.yield == Yield::kDivision ? FailsOn::kDivisor : FailsOn::kSizes,
  });
}

// Passes a sensitivity that has the result's shape to one of two operands.
void PassToOperand(GradientBuilder& g, int index, const Term& sensitivity) {
  if (!g.wants(index)) return;
  g.Pass(index, SumOverBroadcast(sensitivity, g.x(index), g.x(1 - index).type().shape()));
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

// An operand in the result's dtype, so that what is computed from it alone keeps that precision.
Term Promoted(GradientBuilder& g, int index) {
  const Term operand = g.x(index);
  const DType dtype = g.y().type().dtype();
  if (operand.type().Is(Kind::kScalar) || operand.type().dtype() == dtype) return operand;
  return g.Call("Cast", {operand, dtype});
}

bool IsKnownNotZero(const Term& term) {
  const Value value = term.type();
  return value.Is(Kind::kScalar) && value.constant() && value.constant()->AsBool();
}

// At a base of zero, the plain formulas multiply zero by an infinity.
void PowGradient(GradientBuilder& g) {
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
void ExtremumGradient(GradientBuilder& g, const char* loses) {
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

void AddArithmetic(Registry& registry) {
  AddBinary(registry, "Add", "`x + y`.",
            {.on_integers = scalar::Add,
             .on_floats = scalar::Add,
             .on_sizes = [](const Dim& x, const Dim& y) { return x + y; }},
            AddGradient);
  AddBinary(registry, "Sub", "`x - y`.",
            {.on_integers = scalar::Sub,
             .on_floats = scalar::Sub,
             .on_sizes = [](const Dim& x, const Dim& y) { return x - y; }},
            SubGradient);
  AddBinary(registry, "Mul", "`x * y`.",
            {.on_integers = scalar::Mul,
             .on_floats = scalar::Mul,
             .on_sizes = [](const Dim& x, const Dim& y) { return x * y; }},
            MulGradient);
  AddBinary(registry, "Div", "`x / y`, a float even for integers.",
            {.yield = Yield::kFloat, .on_floats = [](double x, double y) { return x / y; }},
            DivGradient);
  AddBinary(registry, "FloorDiv", "`x / y`, rounded down.",
            {.yield = Yield::kDivision,
             .on_integers = scalar::FloorDiv,
             .on_floats = scalar::FloorDiv,
             .on_sizes = [](const Dim& x, const Dim& y) { return FloorDiv(x, y); }});
  AddBinary(registry, "Mod", "The remainder of `FloorDiv`, with the sign of `y`.",
            {.yield = Yield::kDivision,
             .on_integers = scalar::Mod,
             .on_floats = scalar::Mod,
             .on_sizes = [](const Dim& x, const Dim& y) { return x - y * FloorDiv(x, y); }},
            ModGradient);
  AddBinary(registry, "Pow", "`x` to the power `y`; a negative power of an integer is truncated.",
            {.on_integers = scalar::Pow, .on_floats = scalar::Pow}, PowGradient);
  AddBinary(registry, "Maximum", "The larger, or NaN; a tie splits the gradient.",
            {.on_integers = scalar::Maximum, .on_floats = scalar::Maximum, .on_sizes = Larger},
            [](GradientBuilder& g) { ExtremumGradient(g, "Less"); });
  AddBinary(registry, "Minimum", "The smaller, or NaN; a tie splits the gradient.",
            {.on_integers = scalar::Minimum, .on_floats = scalar::Minimum, .on_sizes = Smaller},
            [](GradientBuilder& g) { ExtremumGradient(g, "Greater"); });
}

// Compares two sizes, if the answer is the same for each order that they may be in.
template <typename Compare>
Dim CompareSizes(const Dim& x, const Dim& y) {
  const bool may_be_equal = ir::SizeCondition{.left = x, .right = y}.Decide().value_or(true);
  const bool is_possible[] = {!IsAtLeast(x, y).value_or(false), may_be_equal,
                              !IsAtLeast(y, x).value_or(false)};
  std::optional<bool> answer;
  for (const int order : {-1, 0, 1}) {
    if (!is_possible[order + 1]) continue;
    if (answer && *answer != Compare()(order, 0)) return Dim::Unknown();
    answer = Compare()(order, 0);
  }
  return answer ? Dim(*answer ? 1 : 0) : Dim::Unknown();
}

template <typename Test>
Binary Predicate(bool is_logical = false) {
  return {.yield = Yield::kBool,
          .on_integers = [](int64_t x, int64_t y) -> int64_t { return Test()(x, y); },
          .on_floats = [](double x, double y) -> double { return Test()(x, y); },
          .on_sizes = is_logical ? nullptr : CompareSizes<Test>,
          .is_logical = is_logical};
}

void AddPredicates(Registry& registry) {
  AddBinary(registry, "Less", "`x < y`.", Predicate<std::less<>>());
  AddBinary(registry, "LessEqual", "`x <= y`.", Predicate<std::less_equal<>>());
  AddBinary(registry, "Greater", "`x > y`.", Predicate<std::greater<>>());
  AddBinary(registry, "GreaterEqual", "`x >= y`.", Predicate<std::greater_equal<>>());
  AddBinary(registry, "Equal", "`x == y`.", Predicate<std::equal_to<>>());
  AddBinary(registry, "NotEqual", "`x != y`.", Predicate<std::not_equal_to<>>());
  AddBinary(registry, "LogicalAnd", "Whether neither is zero.",
            Predicate<std::logical_and<>>(/*is_logical=*/true));
  AddBinary(registry, "LogicalOr", "Whether either is not zero.",
            Predicate<std::logical_or<>>(/*is_logical=*/true));
}

Value FoldSelect(Call& call, Value result) {
  if (result.Is(Kind::kScalar) && call[0].constant()) {
    const Value chosen = call[call[0].constant()->AsBool() ? 1 : 2];
    return FoldScalarCast(call, chosen, result.dtype());
  }
  const auto condition = StretchedElements(call[0], DType::kBool, result);
  const auto x = StretchedElements(call[1], result.dtype(), result);
  const auto y = StretchedElements(call[2], result.dtype(), result);
  if (!condition || !x || !y) return result;
  return FoldElements(call, result,
                      [&](int64_t i) { return (*condition)[i] != 0 ? (*x)[i] : (*y)[i]; });
}

Value InferSelect(Call& call) {
  const Value operands[] = {ReadScalarOrTensor(call, 0), ReadScalarOrTensor(call, 1),
                            ReadScalarOrTensor(call, 2)};
  if (operands[0].dtype() != DType::kBool) return call.FailArgument(0, "of dtype bool");
  const Value result = BroadcastResult(call, operands, PromoteAll(operands));
  return call.failed() ? result : FoldSelect(call, result);
}

void SelectGradient(GradientBuilder& g) {
  if (g.wants(1)) g.Pass(1, SumOverBroadcast(g.Call("Select", {g.x(0), g.dy(), 0}), g.x(1)));
  if (g.wants(2)) g.Pass(2, SumOverBroadcast(g.Call("Select", {g.x(0), 0, g.dy()}), g.x(2)));
}

}  // namespace

void AddBinaryElementwise(Registry& registry) {
  AddArithmetic(registry);
  AddPredicates(registry);
  registry.Add({
      .name = "Select",
      .params = {"cond", "x", "y"},
      .summary = "`x` where `cond` is true and `y` elsewhere; all three broadcast.",
      .infer = InferSelect,
      .gradient = SelectGradient,
      .fails_on = FailsOn::kSizes,
  });
}

}  // namespace hypha::ops
