// Gives each element-wise definition its inference rule, which broadcasts and folds, and adds
// Select.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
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
#include "ops/definition/views.h"
#include "ops/definition/wide_gradient.h"
#include "ops/families.h"
#include "ops/math/binary_functions.h"
#include "ops/math/elementwise.h"
#include "ops/math/unary_functions.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Literal;

// A formula as constant folding calls it. A bool result is 0 or 1.
struct Folding {
  Domain domain;
  bool yields_bool;
  int64_t (*on_integers)(int64_t, int64_t) = nullptr;
  double (*on_f32)(double, double) = nullptr;
  double (*on_f64)(double, double) = nullptr;

  // Computes as a run on this dtype would.
  double OnFloats(DType dtype, double x, double y) const {
    return dtype == DType::kF64 ? on_f64(x, y) : on_f32(x, y);
  }
};

template <typename Formula, typename T, typename Wide>
Wide EvaluateAs(Wide x, Wide y) {
  using Operand = std::conditional_t<kDomainOf<Formula> == Domain::kBools, bool, T>;
  return Evaluate<Formula>(static_cast<Operand>(x), static_cast<Operand>(y));
}

template <typename Formula>
Folding FoldingOf() {
  Folding folding = {kDomainOf<Formula>, kYieldsBool<Formula>};
  if constexpr (kDomainOf<Formula> != Domain::kFloats) {
    folding.on_integers = EvaluateAs<Formula, int64_t, int64_t>;
  }
  if constexpr (kDomainOf<Formula> != Domain::kIntegers) {
    folding.on_f32 = EvaluateAs<Formula, float, double>;
    folding.on_f64 = EvaluateAs<Formula, double, double>;
  }
  return folding;
}

Value ReadOperand(Call& call, int index, Domain domain) {
  const Value operand = ReadScalarOrTensor(call, index);
  if (domain == Domain::kIntegers && !ir::IsInteger(operand.dtype())) {
    call.FailArgument(index, "of an integer dtype");
  }
  return operand;
}

// The dtype to which the operands are converted before the formula sees them.
DType OperandDType(std::span<const Value> operands, Domain domain) {
  const DType dtype = operands.size() == 1 ? operands[0].dtype() : PromoteAll(operands);
  // Only whether an operand is zero matters, so none may be narrowed.
  if (domain == Domain::kBools) return ir::IsFloat(dtype) ? DType::kF64 : DType::kI64;
  if (domain != Domain::kFloats || ir::IsFloat(dtype)) return dtype;
  const auto is_scalar = [](Value operand) { return operand.Is(Kind::kScalar); };
  return std::ranges::all_of(operands, is_scalar) ? DType::kF64 : DType::kF32;
}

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

// What is known of an operand's elements, converted to `dtype` and stretched to the result's shape.
std::vector<Dim> StretchedElements(Value operand, DType dtype, Value result) {
  std::vector<Dim> stretched(result.shape().ElementCount().value());
  const std::optional<std::vector<Dim>> elements = KnownElements(operand);
  if (!elements) return stretched;
  const View view = BroadcastView(operand.shape().Sizes(), result.shape().Sizes());
  for (int64_t i = 0; i < std::ssize(stretched); ++i) {
    const Dim& element = (*elements)[view.PositionOf(i)];
    if (element.is_constant()) {
      stretched[i] = Literal::Int(element.value(), dtype).AsInt();
    } else if (dtype == DType::kI64) {
      stretched[i] = element;
    }
  }
  return stretched;
}

bool IsKnownAtAll(Value operand) {
  return operand.constant() || operand.parts().size.is_symbolic() ||
         abstract::IsKnownInPart(operand);
}

Value FoldFloats(Call& call, const Folding& folding, DType dtype, Value result) {
  const std::optional<Literal>& first = call.arguments().front().constant();
  const std::optional<Literal>& last = call.arguments().back().constant();
  if (!result.Is(Kind::kScalar) || !first || !last) return result;
  const double x = Literal::Float(first->AsDouble(), dtype).AsDouble();
  const double y = Literal::Float(last->AsDouble(), dtype).AsDouble();
  return call.lattice().Constant(Literal::Float(folding.OnFloats(dtype, x, y), result.dtype()));
}

// `on_sizes` serves the elements that are not both numbers. A division by zero is left for the run
// to report.
Value Fold(Call& call, const Folding& folding, DType dtype, Value result,
           absl::FunctionRef<Dim(const Dim&, const Dim&)> on_sizes) {
  if (!std::ranges::all_of(call.arguments(), IsKnownAtAll) || dtype == DType::kU64) return result;
  if (ir::IsFloat(dtype)) return FoldFloats(call, folding, dtype, result);
  if (!result.Is(Kind::kScalar) && !IsSmallIntegerTensor(result)) return result;
  const std::vector<Dim> x = StretchedElements(call.arguments().front(), dtype, result);
  const std::vector<Dim> y = StretchedElements(call.arguments().back(), dtype, result);
  if (call.primitive().fails_on == FailsOn::kDivisor && std::ranges::count(y, Dim(0)) > 0) {
    return result;
  }
  const auto element = [&](int64_t i) -> Dim {
    if (x[i].is_constant() && y[i].is_constant()) {
      return folding.on_integers(x[i].value(), y[i].value());
    }
    return x[i].is_unknown() || y[i].is_unknown() ? Dim::Unknown() : on_sizes(x[i], y[i]);
  };
  if (result.Is(Kind::kTensor)) return FoldElements(call, result, element);
  const Dim value = element(0);
  if (value.is_symbolic()) return call.lattice().Size(value);
  return value.is_constant() ? call.lattice().Constant(Literal::Int(value.value(), result.dtype()))
                             : result;
}

Value InferUnary(Call& call, const UnaryFunction& function, const Folding& folding) {
  const Value x = ReadOperand(call, 0, folding.domain);
  const DType operand_dtype = OperandDType({&x, 1}, folding.domain);
  const DType dtype = folding.yields_bool ? DType::kBool : operand_dtype;
  if (x.Is(Kind::kTensor) && dtype == x.dtype() && !IsKnownAtAll(x) &&
      !x.parts().may_be_reference) {
    return UnlessFailed(call, x);
  }
  const Value result = BroadcastResult(call, {&x, 1}, dtype);
  if (call.failed()) return result;
  return Fold(call, folding, operand_dtype, result, [&](const Dim& size, const Dim&) {
    return function.on_sizes != nullptr ? function.on_sizes(size) : Dim::Unknown();
  });
}

Value InferBinary(Call& call, const BinaryFunction& function, const Folding& folding) {
  const Value operands[] = {ReadOperand(call, 0, folding.domain),
                            ReadOperand(call, 1, folding.domain)};
  const DType dtype = OperandDType(operands, folding.domain);
  if (folding.domain == Domain::kIntegers && ir::IsFloat(dtype)) {
    return call.Fail(
        absl::StrCat("no integer dtype holds both ", call[0].Brief(), " and ", call[1].Brief()),
        {0, 1}, "Cast one of them");
  }
  const Value result = BroadcastResult(call, operands, folding.yields_bool ? DType::kBool : dtype);
  if (call.failed()) return result;
  return Fold(call, folding, dtype, result, [&](const Dim& x, const Dim& y) {
    return function.on_sizes != nullptr ? function.on_sizes(x, y) : Dim::Unknown();
  });
}

// Makes a primitive of each definition.
class PrimitiveTable {
 public:
  explicit PrimitiveTable(Registry& registry) : registry_(registry) {}

  template <typename Formula>
  void Unary(const UnaryFunction& function, Formula) {
    AddUnary(function, FoldingOf<Formula>());
  }
  template <typename Formula>
  void Binary(const BinaryFunction& function, Formula) {
    AddBinary(function, FoldingOf<Formula>());
  }

 private:
  void AddUnary(const UnaryFunction& function, const Folding& folding) {
    Primitive primitive = {
        .name = function.name,
        .params = {"x"},
        .summary = function.summary,
        .infer = [=](Call& call) { return InferUnary(call, function, folding); },
        .fails_on = FailsOn::kSizes,
    };
    if (function.sensitivity != nullptr) {
      primitive.gradient = [sensitivity = function.sensitivity](GradientBuilder& g) {
        g.Pass(0, sensitivity(g));
      };
    }
    Add(std::move(primitive), folding.domain);
  }

  void AddBinary(const BinaryFunction& function, const Folding& folding) {
    Add(
        {
            .name = function.name,
            .params = {function.params[0], function.params[1]},
            .summary = function.summary,
            .infer = [=](Call& call) { return InferBinary(call, function, folding); },
            .gradient = function.gradient,
            .fails_on = function.divides ? FailsOn::kDivisor : FailsOn::kSizes,
        },
        folding.domain);
  }

  void Add(Primitive primitive, Domain domain) {
    primitive.is_elementwise = true;
    if (primitive.gradient == nullptr) {
      primitive.flow = Flow::kZero;
    } else if (domain == Domain::kFloats) {
      primitive.gradient = WithWideIntermediates(primitive.name, std::move(primitive.gradient));
    }
    registry_.Add(std::move(primitive));
  }

  Registry& registry_;
};

Value FoldSelect(Call& call, Value result) {
  if (result.Is(Kind::kScalar) && call[0].constant()) {
    const Value chosen = call[call[0].constant()->AsBool() ? 1 : 2];
    return FoldScalarCast(call, chosen, result.dtype());
  }
  if (!IsSmallIntegerTensor(result)) return result;
  const std::vector<Dim> condition = StretchedElements(call[0], DType::kBool, result);
  const std::vector<Dim> x = StretchedElements(call[1], result.dtype(), result);
  const std::vector<Dim> y = StretchedElements(call[2], result.dtype(), result);
  return FoldElements(call, result, [&](int64_t i) {
    if (condition[i].is_unknown()) return Dim::Unknown();
    return condition[i] != 0 ? x[i] : y[i];
  });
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

void AddElementwise(Registry& registry) {
  PrimitiveTable table(registry);
  DefineUnaryFunctions(table);
  DefineBinaryFunctions(table);
  registry.Add({
      .name = "Select",
      .params = {"cond", "x", "y"},
      .summary = "`x` where `cond` is true and `y` elsewhere; all three broadcast.",
      .infer = InferSelect,
      .gradient = SelectGradient,
      .is_elementwise = true,
      .fails_on = FailsOn::kSizes,
  });
}

}  // namespace hypha::ops
