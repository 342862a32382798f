#include "ops/shapes.h"

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/call.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Shape;

std::optional<Dim> BroadcastSizes(Call& call, const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool a_may_stretch = MayBeOne(a);
  const bool b_may_stretch = MayBeOne(b);
  if (a_may_stretch && b_may_stretch) return Dim::Unknown();
  if (a_may_stretch) return b;
  if (b_may_stretch) return a;
  return UnifySizes(call, a, b);
}

}  // namespace

bool MayBeOne(const Dim& size) {
  if (size.is_constant()) return size.value() == 1;
  return ir::SizeCondition{.left = size, .right = 1}.Decide().value_or(true);
}

std::optional<Dim> UnifySizes(Call& call, const Dim& a, const Dim& b) {
  if (!call.RequireEqual(a, b)) return std::nullopt;
  return a.is_unknown() || b.is_constant() ? b : a;
}

std::optional<Shape> UnifyShapes(Call& call, const Shape& a, const Shape& b) {
  if (!a.has_rank()) return b;
  if (!b.has_rank()) return a;
  if (a.rank() != b.rank()) return std::nullopt;
  std::vector<Dim> sizes;
  for (int axis = 0; axis < a.rank(); ++axis) {
    const std::optional<Dim> size = UnifySizes(call, a[axis], b[axis]);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return Shape(std::move(sizes));
}

std::optional<Shape> BroadcastShapes(Call& call, const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  std::vector<Dim> sizes = (a.rank() >= b.rank() ? a : b).dims();
  for (int back = 1; back <= a.rank() && back <= b.rank(); ++back) {
    const std::optional<Dim> size = BroadcastSizes(call, a[a.rank() - back], b[b.rank() - back]);
    if (!size) return std::nullopt;
    sizes[sizes.size() - back] = *size;
  }
  return Shape(std::move(sizes));
}

ir::DType PromoteAll(std::span<const Value> operands) {
  // Every dtype wins over bool, so it stands for "none yet".
  ir::DType of_tensors = ir::DType::kBool;
  ir::DType of_scalars = ir::DType::kBool;
  bool has_tensor = false;
  for (const Value operand : operands) {
    has_tensor |= operand.Is(Kind::kTensor);
    ir::DType& dtype = operand.Is(Kind::kTensor) ? of_tensors : of_scalars;
    dtype = ir::Promote(dtype, operand.dtype());
  }
  return has_tensor ? ir::PromoteBesideTensor(of_tensors, of_scalars) : of_scalars;
}

}  // namespace hypha::ops
