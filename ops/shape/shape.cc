// Primitives that ask for a tensor's shape, or give its elements another.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/folding.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/families.h"
#include "ops/shape/signatures.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Shape;

Value InferShape(Call& call) {
  const Shape& shape = ReadScalarOrTensor(call, 0).shape();
  return UnlessFailed(call, shape.has_rank() ? call.lattice().Sizes(shape.dims())
                                             : call.lattice().Of(Kind::kIntTuple));
}

Value InferRank(Call& call) {
  const Shape& shape = ReadScalarOrTensor(call, 0).shape();
  return UnlessFailed(call, call.lattice().Size(shape.has_rank() ? shape.rank() : Dim::Unknown()));
}

Value InferSize(Call& call) {
  return UnlessFailed(call,
                      call.lattice().Size(ReadScalarOrTensor(call, 0).shape().ElementCount()));
}

Value InferShapeToTensor(Call& call) {
  const Integers integers = ReadIntegers(call, 0);
  const Dim length = integers.has_length ? integers.size() : Dim::Unknown();
  const Value result = TensorResult(call, DType::kI64, Shape({length}));
  return FoldElements(call, result, [&](int64_t i) { return integers.items[i]; });
}

// The result of any of the primitives that keep the elements of `x` in their order.
Value Reshaped(Call& call, Value x, Shape shape) {
  return FoldReshape(call, TensorResult(call, x.dtype(), std::move(shape)), x);
}

void ReshapeGradient(GradientBuilder& g) { g.Pass(0, ReshapeLike(g.dy(), g.x())); }

// Whether `count` elements could be those of `shape`, as far as the sizes that are numbers tell.
bool CouldHold(const Shape& shape, const Dim& count) {
  if (!count.is_constant()) return true;
  int64_t left = count.value();
  for (const Dim& size : shape.dims()) {
    if (!size.is_constant()) continue;
    if (size == 0) return left == 0;
    if (left % size.value() != 0) return false;
    left /= size.value();
  }
  return true;
}

// The size that -1 stands for, beside others whose product is `rest`. Nothing when there is none.
std::optional<Dim> WorkOutSize(Call& call, const Dim& count, const Dim& rest) {
  if (count.is_unknown() || rest.is_unknown()) return Dim::Unknown();
  if (const std::optional<Dim> exact = ExactDiv(count, rest)) return exact;
  const Dim size = FloorDiv(count, rest);
  if (!call.RequireEqual(size * rest, count)) return std::nullopt;
  return size;
}

Value InferReshape(Call& call) {
  const Value x = ReadTensor(call, kReshape.x);
  const Integers target = ReadIntegers(call, kReshape.shape);
  if (!target.has_length) return Reshaped(call, x, Shape::UnknownRank());
  const auto fail = [&](std::string_view reason) {
    return call.Fail(
        absl::StrCat("cannot give ", x.Brief(), " the shape ", target.ToString(), ": ", reason),
        {kReshape.x, kReshape.shape});
  };

  std::vector<Dim> sizes = target.items;
  const auto open = std::ranges::find(sizes, Dim(-1));
  const bool has_open = open != sizes.end();
  if (has_open) *open = 1;
  for (const Dim& size : sizes) {
    if (call.RequireAtLeast(size, has_open ? 1 : 0)) continue;
    return fail(size == 0 ? "beside a size of 0, -1 could be anything"
                          : "sizes must not be negative, but for one -1");
  }
  const Dim count = x.shape().ElementCount();
  const Dim rest = MultiplySizes(call, sizes);
  if (has_open) {
    const std::optional<Dim> size = WorkOutSize(call, count, rest);
    if (!size) {
      return fail(absl::StrCat("its ", count.ToString(), " elements are not a multiple of ",
                               rest.ToString()));
    }
    *open = *size;
  } else if (!call.RequireEqual(count, rest) || !CouldHold(x.shape(), rest)) {
    return fail(count.is_unknown() ? absl::StrCat("it cannot have ", rest.ToString(), " elements")
                                   : absl::StrCat("it has ", count.ToString(), " elements, not ",
                                                  rest.ToString()));
  }
  return Reshaped(call, x, Shape(std::move(sizes)));
}

Value InferFlatten(Call& call) {
  const Value x = ReadTensor(call, 0);
  if (!x.shape().has_rank()) return Reshaped(call, x, Shape::UnknownSizes(2));
  if (x.shape().rank() == 0) return call.FailArgument(0, "a tensor of rank 1 or more");
  const Dim rest = MultiplySizes(call, std::span(x.shape().dims()).subspan(1));
  return Reshaped(call, x, Shape({x.shape()[0], rest}));
}

Value InferExpandDims(Call& call) {
  const Value x = ReadTensor(call, kExpandDims.x);
  return Reshaped(call, x, InsertAxis(call, x.shape(), kExpandDims.axis, 1));
}

Shape WithoutOnes(const Shape& shape) {
  if (!shape.has_rank()) return shape;
  std::vector<Dim> sizes;
  for (const Dim& size : shape.dims()) {
    if (size == 1) continue;
    if (MayBeOne(size)) return Shape::UnknownRank();
    sizes.push_back(size);
  }
  return Shape(std::move(sizes));
}

Value InferSqueeze(Call& call) {
  const Value x = ReadTensor(call, kSqueeze.x);
  const Shape& shape = x.shape();
  const Integers given = ReadIntegers(call, kSqueeze.axis);
  const std::optional<std::vector<int>> axes = ReadAxes(call, kSqueeze.axis, shape);
  if (call.failed() || !given.has_length || !shape.has_rank()) {
    return Reshaped(call, x, Shape::UnknownRank());
  }
  if (given.items.empty()) return Reshaped(call, x, WithoutOnes(shape));
  if (!axes) return TensorResult(call, x.dtype(), Shape::UnknownSizes(shape.rank() - given.size()));
  std::vector<Dim> sizes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::count(*axes, axis) == 0) {
      sizes.push_back(shape[axis]);
    } else if (!call.RequireEqual(shape[axis], 1)) {
      return call.Fail(absl::StrCat("axis ", axis, " of ", x.Brief(), " must have size 1"),
                       {kSqueeze.x, kSqueeze.axis});
    }
  }
  return Reshaped(call, x, Shape(std::move(sizes)));
}

void AddQueries(Registry& registry) {
  registry.Add({
      .name = "Shape",
      .params = {"x"},
      .summary = "The sizes of `x`, as a tuple.",
      .infer = InferShape,
      .flow = Flow::kZero,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "Rank",
      .params = {"x"},
      .summary = "The number of axes of `x`.",
      .infer = InferRank,
      .flow = Flow::kZero,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "Size",
      .params = {"x"},
      .summary = "The number of elements of `x`.",
      .infer = InferSize,
      .flow = Flow::kZero,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "ShapeToTensor",
      .params = {"shape"},
      .summary = "A shape, or a list of axes, as a vector of `i64`.",
      .infer = InferShapeToTensor,
      .flow = Flow::kZero,
      .is_helper = true,
  });
}

}  // namespace

void AddShape(Registry& registry) {
  AddQueries(registry);
  registry.Add({
      .name = "Reshape",
      .params = kReshape.params(),
      .summary = "The elements of `x` in another shape; one -1 is worked out.",
      .infer = InferReshape,
      .gradient = ReshapeGradient,
  });
  registry.Add({
      .name = "Flatten",
      .params = {"x"},
      .summary = "A matrix that keeps the first axis of `x` and joins the others.",
      .infer = InferFlatten,
      .gradient = ReshapeGradient,
  });
  registry.Add({
      .name = "ExpandDims",
      .params = kExpandDims.params(),
      .summary = "Adds an axis of size 1.",
      .infer = InferExpandDims,
      .gradient = ReshapeGradient,
  });
  registry.Add({
      .name = "Squeeze",
      .params = kSqueeze.params(),
      .summary = "Drops axes of size 1: those named, or all of them.",
      .infer = InferSqueeze,
      .gradient = ReshapeGradient,
  });
}

}  // namespace hypha::ops
