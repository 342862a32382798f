#include "ops/definition/shapes.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/size_math.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Shape;

// Whether `b` is 1 whenever `a` is, as min(N,512) is for N. Then `a` is never stretched.
bool IsOneWhenever(const Dim& b, const Dim& a) {
  return IsAtLeast(a, b).value_or(false) && IsAtLeast(b, Smaller(a, 1)).value_or(false);
}

std::optional<Dim> BroadcastSizes(Call& call, const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const bool a_may_stretch = MayBeOne(a);
  const bool b_may_stretch = MayBeOne(b);
  if (a_may_stretch || b_may_stretch) call.LeaveToRunTime();
  if (a_may_stretch && b_may_stretch) {
    if (IsOneWhenever(b, a)) return a;
    return IsOneWhenever(a, b) ? b : Dim::Unknown();
  }
  if (a_may_stretch) return b;
  if (b_may_stretch) return a;
  return UnifySizes(call, a, b);
}

// Every dtype wins over bool, which therefore stands for no operand at all.
ir::DType PromoteKind(std::span<const Value> operands, Kind kind) {
  ir::DType dtype = ir::DType::kBool;
  for (const Value operand : operands) {
    if (operand.Is(kind)) dtype = ir::Promote(dtype, operand.dtype());
  }
  return dtype;
}

Dim RefuseOverflow(Call& call, const Dim& a, const char* operation, const Dim& b, Dim result) {
  if (a.is_constant() && b.is_constant() && !result.is_constant()) {
    call.Fail(
        absl::StrCat("the size ", a.value(), operation, b.value(), " is too large for any memory"));
  }
  return result;
}

}  // namespace

Dim AddSizes(Call& call, const Dim& a, const Dim& b) {
  return RefuseOverflow(call, a, " + ", b, a + b);
}

Dim MultiplySizes(Call& call, const Dim& a, const Dim& b) {
  return RefuseOverflow(call, a, " * ", b, a * b);
}

Dim MultiplySizes(Call& call, std::span<const Dim> sizes) {
  if (std::ranges::count(sizes, Dim(0)) > 0) return 0;
  Dim product = 1;
  for (const Dim& size : sizes) product = MultiplySizes(call, product, size);
  return product;
}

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

Shape CommonShape(Call& call, std::span<const Value> items, std::optional<int> free_axis) {
  Shape common = Shape::UnknownRank();
  for (int i = 0; i < std::ssize(items); ++i) {
    Shape shape = items[i].shape();
    if (free_axis && shape.has_rank() && *free_axis < shape.rank()) {
      std::vector<Dim> sizes = shape.dims();
      sizes[*free_axis] = 0;
      shape = Shape(std::move(sizes));
    }
    std::optional<Shape> unified = UnifyShapes(call, common, shape);
    if (!unified) {
      call.Fail(absl::StrCat("the items must have one shape",
                             free_axis ? absl::StrCat(" except along axis ", *free_axis) : "",
                             ", but item ", i, " is ", items[i].Brief(), " and item ", i - 1,
                             " is ", items[i - 1].Brief()),
                {0});
      return Shape::UnknownRank();
    }
    common = *std::move(unified);
  }
  return common;
}

Shape InsertAxis(Call& call, const Shape& shape, int axis_argument, const Dim& size) {
  Shape unknown = shape.has_rank() ? Shape::UnknownSizes(shape.rank() + 1) : shape;
  const std::optional<int> axis = ReadAxis(call, axis_argument, unknown);
  if (!axis) return unknown;
  std::vector<Dim> sizes = shape.dims();
  sizes.insert(sizes.begin() + *axis, size);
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
  const bool has_tensor =
      std::ranges::any_of(operands, [](Value operand) { return operand.Is(Kind::kTensor); });
  return has_tensor ? PromoteToTensor(operands) : PromoteKind(operands, Kind::kScalar);
}

ir::DType PromoteToTensor(std::span<const Value> operands) {
  return ir::PromoteBesideTensor(PromoteKind(operands, Kind::kTensor),
                                 PromoteKind(operands, Kind::kScalar));
}

}  // namespace hypha::ops
