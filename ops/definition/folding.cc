#include "ops/definition/folding.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ops/definition/call.h"
#include "ops/definition/views.h"

namespace hypha::ops {

namespace {

// Folding computes in i64.
bool FitsInI64(ir::DType dtype) { return !ir::IsFloat(dtype) && dtype != ir::DType::kU64; }

}  // namespace

bool IsFoldable(Value value) {
  if (!value.Is(Kind::kTensor) || !FitsInI64(value.dtype()) || !value.shape().is_static()) {
    return false;
  }
  const ir::Dim count = value.shape().ElementCount();
  return count.is_constant() && count.value() <= kMaxFoldedElements;
}

std::optional<std::vector<int64_t>> FoldableElements(Value value) {
  if (!value.is_numeric() || !value.constant() || !FitsInI64(value.dtype())) return std::nullopt;
  if (value.Is(Kind::kScalar)) return std::vector{value.constant()->AsInt()};
  if (!IsFoldable(value)) return std::nullopt;
  const ir::Tensor& tensor = value.constant()->tensor();
  std::vector<int64_t> elements(tensor.element_count());
  for (int64_t i = 0; i < tensor.element_count(); ++i) elements[i] = tensor.IntAt(i);
  return elements;
}

Value FoldElements(Call& call, Value result, absl::FunctionRef<int64_t(int64_t)> element) {
  if (!IsFoldable(result)) return result;
  std::vector<int64_t> elements(result.shape().ElementCount().value());
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = element(i);
  return call.lattice().Constant(ir::Literal::OfTensor(
      ir::Tensor::FromInts(result.dtype(), result.shape().Sizes(), elements)));
}

Value FoldView(Call& call, Value result, Value x, ViewMaker view) {
  const std::optional<std::vector<int64_t>> elements = FoldableElements(x);
  if (!elements || !IsFoldable(result)) return result;
  const View walk = view(x.shape().Sizes(), result.shape().Sizes());
  return FoldElements(call, result, [&](int64_t i) { return (*elements)[walk.PositionOf(i)]; });
}

Value FoldReshape(Call& call, Value result, Value x) {
  return FoldView(call, result, x, [](auto sizes, auto) { return WholeView(sizes); });
}

Value FoldScalarCast(Call& call, Value x, ir::DType dtype) {
  if (x.dtype() == dtype) return x;
  const bool is_past_i64 =
      x.dtype() == ir::DType::kU64 && x.constant() && x.constant()->AsInt() < 0;
  if (!x.constant() || is_past_i64) return call.lattice().Scalar(dtype);
  return call.lattice().Constant(ir::IsFloat(x.dtype())
                                     ? ir::Literal::Float(x.constant()->AsDouble(), dtype)
                                     : ir::Literal::Int(x.constant()->AsInt(), dtype));
}

}  // namespace hypha::ops
