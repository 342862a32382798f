#include "ops/definition/gradient_helpers.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "abstract/value.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/folding.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/shapes.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Shape;

// The axes of `whole` along which `part` was stretched against `other`, if that can be told.
std::optional<std::vector<int64_t>> StretchedAxes(const Shape& whole, const Shape& part,
                                                  const Shape& other) {
  if (!whole.has_rank() || !part.has_rank()) return std::nullopt;
  std::vector<int64_t> axes;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int back = whole.rank() - axis;
    if (back > part.rank()) {
      axes.push_back(axis);
      continue;
    }
    const Dim& size = part[part.rank() - back];
    const bool is_unopposed =
        other.has_rank() && (back > other.rank() || other[other.rank() - back] == 1);
    if (is_unopposed || !MayBeOne(size) || (!size.is_unknown() && size == whole[axis])) continue;
    if (size != 1) return std::nullopt;
    axes.push_back(axis);
  }
  return axes;
}

// Whether `shape` says all that `model` does.
bool IsAsPreciseAs(const Shape& shape, const Shape& model) {
  if (!model.has_rank()) return true;
  if (!shape.has_rank() || shape.rank() != model.rank()) return false;
  for (int axis = 0; axis < model.rank(); ++axis) {
    if (!model[axis].is_unknown() && shape[axis] != model[axis]) return false;
  }
  return true;
}

}  // namespace

Term SumOverBroadcast(const Term& sensitivity, const Term& operand, const Shape& other) {
  GradientBuilder& g = *sensitivity.builder();
  const Shape& whole = sensitivity.type().shape();
  const Shape& part = operand.type().shape();
  if (whole == Shape() || other == Shape()) return sensitivity;
  if (part == Shape()) return g.Call("ReduceSum", {sensitivity});
  const std::optional<std::vector<int64_t>> axes = StretchedAxes(whole, part, other);
  if (!axes) {
    const Term both = g.Call("BroadcastGradientArgs", {g.ShapeOf(sensitivity), g.ShapeOf(operand)});
    return ReshapeLike(g.Call("ReduceSum", {sensitivity, g.Item(both, 1), true, true}), operand);
  }
  if (axes->empty()) return KnownToBeLike(sensitivity, operand);
  const bool keep_dims = whole.rank() == part.rank();
  const Term sum = g.Call("ReduceSum", {sensitivity, IntegerTuple(*axes), keep_dims});
  return sum.type().shape().rank() == part.rank() ? KnownToBeLike(sum, operand)
                                                  : ReshapeLike(sum, operand);
}

Term ReshapeLike(const Term& tensor, const Term& model) {
  const Shape& shape = model.type().shape();
  if (shape.is_static() && tensor.type().shape() == shape) return tensor;
  return tensor.builder()->Call("Reshape", {tensor, tensor.builder()->ShapeOf(model)});
}

Term KnownToBeLike(const Term& tensor, const Term& model) {
  if (IsAsPreciseAs(tensor.type().shape(), model.type().shape())) return tensor;
  return ReshapeLike(tensor, model);
}

Term WidenHalf(const Term& number) {
  if (!ir::IsNarrowFloat(number.type().dtype())) return number;
  return number.builder()->Call("Cast", {number, ir::DType::kF32});
}

bool IsStepFunction(ir::DType from, ir::DType to) {
  return to == ir::DType::kBool || (ir::IsFloat(from) && !ir::IsFloat(to));
}

Term CallWithOptions(GradientBuilder& g, int first_option, std::string_view primitive,
                     std::vector<Term> operands) {
  for (int index = first_option; index < g.size(); ++index) operands.push_back(g.x(index));
  return g.Emit(primitive, operands);
}

Term IntegerTuple(std::span<const int64_t> values) { return ir::Literal::Ints(values); }

std::optional<int64_t> KnownInteger(const Term& term) {
  const std::optional<ir::Literal> constant =
      term.builder() == nullptr ? term.literal() : term.type().constant();
  if (!constant) return std::nullopt;
  if (constant->kind() == ir::LiteralKind::kScalar) return IndexIn(*constant);
  const bool is_one_integer = constant->kind() == ir::LiteralKind::kTensor &&
                              constant->tensor().sizes().empty() && !ir::IsFloat(constant->dtype());
  if (!is_one_integer) return std::nullopt;
  return IndexIn(*constant);
}

Term Pick(GradientBuilder& g, const Term& flag, const Term& on_true, const Term& on_false) {
  if (const std::optional<int64_t> known = KnownInteger(flag)) {
    return *known != 0 ? on_true : on_false;
  }
  return g.Call("Switch", {flag, on_true, on_false});
}

Term AsI64(const Term& integer) {
  if (integer.builder() == nullptr) return IndexIn(integer.literal());
  GradientBuilder& g = *integer.builder();
  const Term scalar =
      integer.type().Is(Kind::kTensor) ? g.Call("TensorToScalar", {integer}) : integer;
  if (scalar.type().dtype() == ir::DType::kI64) return scalar;
  return g.Call("Cast", {scalar, ir::DType::kI64});
}

Term AxisFromFront(const Term& axis, const Term& tensor) {
  if (KnownInteger(axis).value_or(-1) >= 0) return AsI64(axis);
  GradientBuilder& g = *tensor.builder();
  return g.Call("Mod", {AsI64(axis), g.Call("Rank", {tensor})});
}

Term SizeAlong(const Term& tensor, const Term& axis) {
  GradientBuilder& g = *tensor.builder();
  return g.Call("TupleGetItem", {g.ShapeOf(tensor), axis});
}

Term AsVector(const Term& integers) {
  return integers.builder()->Call("ShapeToTensor", {integers});
}

Term AsTupleIfKnown(const Term& vector) {
  const std::optional<std::vector<int64_t>> values = ConstantElements(vector.type());
  return values ? IntegerTuple(*values) : vector;
}

}  // namespace hypha::ops
