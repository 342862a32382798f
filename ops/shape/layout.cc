// Primitives that reorder, repeat, join and split tensors.

#include <algorithm>
#include <cstdint>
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
#include "ops/definition/folding.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/definition/views.h"
#include "ops/families.h"
#include "ops/shape/signatures.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Shape;

// Split makes a value for each part while compiling.
constexpr int64_t kMaxParts = 1 << 20;

Value InferTranspose(Call& call) {
  const Value x = ReadTensor(call, kTranspose.x);
  const Integers given = ReadIntegers(call, kTranspose.perm);
  if (!given.has_length && !x.shape().has_rank()) return TensorResult(call, x.dtype(), x.shape());
  const Shape shape = x.shape().has_rank() ? x.shape() : Shape::UnknownSizes(given.size());
  if (given.has_length && given.size() != shape.rank()) {
    return call.Fail(
        absl::StrCat("perm ", given.ToString(), " must name every axis of ", x.Brief(), " once"),
        {kTranspose.x, kTranspose.perm});
  }
  const std::optional<std::vector<int>> axes = ReadAxes(call, kTranspose.perm, shape);
  if (!axes) return TensorResult(call, x.dtype(), Shape::UnknownSizes(shape.rank()));
  std::vector<Dim> sizes;
  for (const int axis : *axes) sizes.push_back(shape[axis]);
  return FoldView(call, TensorResult(call, x.dtype(), Shape(std::move(sizes))), x,
                  [&](auto from, auto) { return TransposedView(from, *given.Constants()); });
}

void TransposeGradient(GradientBuilder& g) {
  const Term permutation = AsVector(g.x(kTranspose.perm));
  const Term rank = g.Call("Size", {permutation});
  const Term inverse = g.Call("UnsortedSegmentSum", {g.Call("Range", {0, rank, 1}),
                                                     g.Call("Mod", {permutation, rank}), rank});
  g.Pass(kTranspose.x,
         KnownToBeLike(g.Call("Transpose", {g.dy(), AsTupleIfKnown(inverse)}), g.x()));
}

// The size that BroadcastTo gives an axis. Nothing when `size` cannot be stretched to `target`.
std::optional<Dim> StretchedSize(Call& call, const Dim& size, const Dim& target) {
  if (target == -1) return size;
  if (!call.RequireAtLeast(target, 0)) return std::nullopt;
  if (MayBeOne(size) && target != 1) {
    if (size != 1 && size != target) call.LeaveToRunTime();
    return target;
  }
  return UnifySizes(call, target, size);
}

Value InferBroadcastTo(Call& call) {
  const Value x = ReadTensor(call, kBroadcastTo.x);
  const Integers target = ReadIntegers(call, kBroadcastTo.shape);
  if (!target.has_length) return TensorResult(call, x.dtype(), Shape::UnknownRank());
  const Shape shape = x.shape().has_rank() ? x.shape() : Shape::UnknownSizes(target.size());
  const int added = target.size() - shape.rank();
  std::vector<Dim> sizes;
  for (int axis = 0; added >= 0 && axis < target.size(); ++axis) {
    const Dim& wanted = target.items[axis];
    if (axis < added && wanted == -1) break;
    const std::optional<Dim> size =
        StretchedSize(call, axis < added ? 1 : shape[axis - added], wanted);
    if (!size) break;
    sizes.push_back(*size);
  }
  if (added < 0 || std::ssize(sizes) < target.size()) {
    return call.Fail(absl::StrCat(x.Brief(), " does not broadcast to ", target.ToString()),
                     {kBroadcastTo.x, kBroadcastTo.shape},
                     "counting from the last axis, each size of x must be 1 or the one asked for");
  }
  return FoldView(call, TensorResult(call, x.dtype(), Shape(std::move(sizes))), x, BroadcastView);
}

Value InferTile(Call& call) {
  const Value x = ReadTensor(call, kTile.x);
  const Shape multiples = ReadShape(call, kTile.multiples);
  if (!x.shape().has_rank() || !multiples.has_rank()) {
    return TensorResult(call, x.dtype(), Shape::UnknownRank());
  }
  std::vector<Dim> sizes(std::max(x.shape().rank(), multiples.rank()), 1);
  for (const Shape* factors : {&x.shape(), &multiples}) {
    for (int back = 1; back <= factors->rank(); ++back) {
      Dim& size = sizes[sizes.size() - back];
      size = MultiplySizes(call, size, (*factors)[factors->rank() - back]);
    }
  }
  return FoldView(call, TensorResult(call, x.dtype(), Shape(std::move(sizes))), x, TiledView);
}

// Splits each axis into (repeat, size), and sums over the repeats.
void TileGradient(GradientBuilder& g) {
  const Term rank = g.Call("Rank", {g.y()});
  const auto at_full_rank = [&](const Term& integers) {
    const Term vector = AsVector(integers);
    const Term ones = g.Call("Fill", {DType::kI64, rank - g.Call("Size", {vector}), 1});
    return g.Call("Concat", {g.Tuple({ones, vector})});
  };
  const Term pairs = g.Call(
      "Stack", {g.Tuple({at_full_rank(g.x(kTile.multiples)), at_full_rank(g.ShapeOf(g.x()))}), 1});
  const Term split = g.Call("Reshape", {g.dy(), AsTupleIfKnown(g.Call("Reshape", {pairs, -1}))});
  const Term repeats = AsTupleIfKnown(g.Call("Range", {0, 2 * rank, 2}));
  g.Pass(kTile.x, ReshapeLike(g.Call("ReduceSum", {split, repeats}), g.x()));
}

void FillGradient(GradientBuilder& g) {
  if (IsStepFunction(g.x(kFill.value).type().dtype(), g.dy().type().dtype())) return;
  g.Pass(kFill.value, g.Call("ReduceSum", {g.dy()}));
}

Value InferFill(Call& call) {
  const DType dtype = ReadDType(call, kFill.dtype);
  Shape shape = ReadShape(call, kFill.shape);
  const Value value = ReadNumber(call, kFill.value);
  return FoldView(call, TensorResult(call, dtype, std::move(shape)),
                  value.Is(Kind::kScalar) ? FoldScalarCast(call, value, dtype) : value,
                  BroadcastView);
}

// Folds Concat and Stack, whose result interleaves the items from `axis` on.
Value FoldJoin(Call& call, Value result, std::span<const Value> items, int64_t axis) {
  if (!IsSmallIntegerTensor(result) || result.shape().ElementCount() == 0) return result;
  const int64_t outer = SplitAtAxis(result.shape().Sizes(), axis).outer;
  std::vector<std::vector<Dim>> parts;
  for (const Value item : items) {
    if (!IsSmallIntegerTensor(item)) return result;
    parts.push_back(
        KnownElements(item).value_or(std::vector<Dim>(item.shape().ElementCount().value())));
  }
  std::vector<Dim> joined;
  for (int64_t row = 0; row < outer; ++row) {
    for (const std::vector<Dim>& part : parts) {
      const int64_t width = std::ssize(part) / outer;
      joined.insert(joined.end(), part.begin() + row * width, part.begin() + (row + 1) * width);
    }
  }
  return FoldElements(call, result, [&](int64_t i) { return joined[i]; });
}

Value InferConcat(Call& call) {
  const std::vector<Value> items = ReadItems(call, kJoin.items);
  const DType dtype = items.front().dtype();
  const auto ranked = std::ranges::find_if(items, [](Value x) { return x.shape().has_rank(); });
  const Shape rank =
      ranked == items.end() ? Shape::UnknownRank() : Shape::UnknownSizes(ranked->shape().rank());
  const std::optional<int> axis = ReadAxis(call, kJoin.axis, rank);
  if (!axis) return TensorResult(call, dtype, rank);
  std::vector<Dim> sizes = CommonShape(call, items, axis).dims();
  if (call.failed()) return TensorResult(call, dtype, rank);
  sizes[*axis] = 0;
  for (const Value item : items) {
    const Dim size = item.shape().has_rank() ? item.shape()[*axis] : Dim::Unknown();
    sizes[*axis] = AddSizes(call, sizes[*axis], size);
  }
  return FoldJoin(call, TensorResult(call, dtype, Shape(std::move(sizes))), items, *axis);
}

// The place that is `offset` along `axis` of `tensor`, and 0 along the others.
Term PlaceAlong(const Term& tensor, const Term& axis, const Term& offset) {
  GradientBuilder& g = *tensor.builder();
  const Shape& shape = tensor.type().shape();
  const std::optional<int64_t> known_axis = KnownInteger(axis);
  if (!shape.has_rank() || !known_axis) {
    return g.Call("OneHot", {axis, g.Call("Rank", {tensor}), offset, 0});
  }
  std::vector<Term> place(shape.rank(), 0);
  place[*known_axis] = offset;
  return g.Tuple(place);
}

void ConcatGradient(GradientBuilder& g) {
  const Term axis = AxisFromFront(g.x(kJoin.axis), g.y());
  std::vector<Term> parts;
  Term offset = 0;
  for (int i = 0; i < std::ssize(g.x().type().items()); ++i) {
    const Term item = g.Item(g.x(), i);
    const Term begin = PlaceAlong(g.y(), axis, offset);
    parts.push_back(KnownToBeLike(g.Call("Slice", {g.dy(), begin, g.ShapeOf(item)}), item));
    offset = i == 0 ? SizeAlong(item, axis) : offset + SizeAlong(item, axis);
  }
  g.Pass(kJoin.items, g.Tuple(parts));
}

Value InferStack(Call& call) {
  const std::vector<Value> items = ReadItems(call, kJoin.items);
  Shape shape = InsertAxis(call, CommonShape(call, items), kJoin.axis, std::ssize(items));
  const Value result = TensorResult(call, items.front().dtype(), std::move(shape));
  const Dim axis = ReadInteger(call, kJoin.axis);
  return axis.is_constant() ? FoldJoin(call, result, items, axis.value()) : result;
}

void StackGradient(GradientBuilder& g) {
  std::vector<Term> parts;
  for (int i = 0; i < std::ssize(g.x().type().items()); ++i) {
    parts.push_back(
        KnownToBeLike(g.Call("Gather", {g.dy(), i, g.x(kJoin.axis)}), g.Item(g.x(), i)));
  }
  g.Pass(kJoin.items, g.Tuple(parts));
}

Value InferSplit(Call& call) {
  const Value x = ReadTensor(call, kSplit.x);
  const std::optional<int> axis = ReadAxis(call, kSplit.axis, x.shape());
  const Dim count = ReadIntegerAtLeast(call, kSplit.output_num, 1);
  if (!count.is_constant() || count.value() > kMaxParts) {
    return call.FailArgument(kSplit.output_num,
                             absl::StrCat("known at compile time and at most ", kMaxParts));
  }
  Shape shape = x.shape().has_rank() ? Shape::UnknownSizes(x.shape().rank()) : x.shape();
  if (axis) {
    std::vector<Dim> sizes = x.shape().dims();
    sizes[*axis] = FloorDiv(sizes[*axis], count);
    if (!call.RequireEqual(sizes[*axis] * count, x.shape()[*axis])) {
      return call.Fail(absl::StrCat("axis ", *axis, " of ", x.Brief(), " does not divide into ",
                                    count.value(), " equal parts"),
                       {kSplit.x, kSplit.output_num});
    }
    shape = Shape(std::move(sizes));
  }
  const Value part = TensorResult(call, x.dtype(), std::move(shape));
  if (call.failed()) return part;
  return call.lattice().Tuple(std::vector<Value>(count.value(), part));
}

void AddJoins(Registry& registry) {
  registry.Add({
      .name = "Concat",
      .params = kJoin.params(),
      .summary = "Joins tensors of one dtype along an axis that they have.",
      .infer = InferConcat,
      .gradient = ConcatGradient,
  });
  registry.Add({
      .name = "Stack",
      .params = kJoin.params(),
      .summary = "Joins tensors of one type along a new axis.",
      .infer = InferStack,
      .gradient = StackGradient,
  });
  registry.Add({
      .name = "Split",
      .params = kSplit.params(),
      .summary = "Cuts `x` into a tuple of equal parts.",
      .infer = InferSplit,
      .gradient =
          [](GradientBuilder& g) {
            g.Pass(kSplit.x, KnownToBeLike(g.Call("Concat", {g.dy(), g.x(kSplit.axis)}), g.x()));
          },
  });
}

}  // namespace

void AddLayout(Registry& registry) {
  registry.Add({
      .name = "Transpose",
      .params = kTranspose.params(),
      .summary = "Reorders axes: axis `i` of the result is axis `perm[i]` of `x`.",
      .infer = InferTranspose,
      .gradient = TransposeGradient,
  });
  registry.Add({
      .name = "BroadcastTo",
      .params = kBroadcastTo.params(),
      .summary = "Stretches `x` to `shape`, in which -1 keeps a size.",
      .infer = InferBroadcastTo,
      .gradient =
          [](GradientBuilder& g) { g.Pass(kBroadcastTo.x, SumOverBroadcast(g.dy(), g.x())); },
  });
  registry.Add({
      .name = "Tile",
      .params = kTile.params(),
      .summary = "Repeats `x` along each axis; `multiples` lines up with the last axes.",
      .infer = InferTile,
      .gradient = TileGradient,
  });
  registry.Add({
      .name = "Fill",
      .params = kFill.params(),
      .summary = "A tensor whose every element is `value`.",
      .infer = InferFill,
      .gradient = FillGradient,
  });
  AddJoins(registry);
}

}  // namespace hypha::ops
