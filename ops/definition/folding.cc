#include "ops/definition/folding.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ops/definition/call.h"
#include "ops/definition/views.h"

namespace hypha::ops {

std::optional<std::vector<int64_t>> ConstantElements(Value value) {
  const std::optional<std::vector<ir::Dim>> elements = KnownElements(value);
  if (!elements || !value.constant()) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const ir::Dim& element : *elements) numbers.push_back(element.value());
  return numbers;
}

Value FoldElements(Call& call, Value result, absl::FunctionRef<ir::Dim(int64_t)> element) {
  if (!IsSmallIntegerTensor(result)) return result;
  std::vector<ir::Dim> elements(result.shape().ElementCount().value());
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = element(i);
  return abstract::WithElements(call.lattice(), result, elements);
}

Value FoldView(Call& call, Value result, Value x, ViewMaker view) {
  if (!IsSmallIntegerTensor(result)) return result;
  const std::optional<std::vector<ir::Dim>> elements = KnownElements(x);
  if (!elements) return result;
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
