// Primitives that cut a regular part out of a tensor, or set one in zeros.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/limits.h"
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
#include "ops/families.h"
#include "ops/indexing/selection.h"
#include "ops/indexing/signatures.h"
#include "ops/indexing/strided_slice.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Literal;
using ir::Shape;

// The length that these lists share with each other and with `length`, if any is known.
std::optional<int> CommonLength(Call& call, std::span<const Integers> lists,
                                std::optional<int> length, std::string_view requirement) {
  for (const Integers& list : lists) {
    if (!list.has_length) continue;
    if (length.value_or(list.size()) != list.size()) {
      call.Fail(absl::StrCat(requirement, ", but ", list.ToString(), " has ", list.size(),
                             " items rather than ", *length),
                {0});
      return std::nullopt;
    }
    length = list.size();
  }
  return length;
}

std::vector<Dim> OrUnknown(const Integers& list, int length) {
  return list.has_length ? list.items : std::vector<Dim>(length);
}

std::optional<int> RankOf(const Shape& shape) {
  return shape.has_rank() ? std::optional(shape.rank()) : std::nullopt;
}

// Nothing when the block does not lie within the axis.
std::optional<Dim> BlockSize(Call& call, const Dim& whole, const Dim& begin, const Dim& size) {
  if (!call.RequireAtLeast(begin, 0)) return std::nullopt;
  const bool reaches_end = size == -1;
  if (!reaches_end && !call.RequireAtLeast(size, 0)) return std::nullopt;
  const Dim room = whole - begin;
  if (!call.RequireAtLeast(room, reaches_end || size.is_unknown() ? 0 : size)) return std::nullopt;
  return reaches_end ? room : size;
}

Value InferSlice(Call& call) {
  const Value x = ReadTensor(call, kSlice.x);
  const Integers bounds[] = {ReadIntegers(call, kSlice.begin), ReadIntegers(call, kSlice.size)};
  const std::optional<int> rank = CommonLength(call, bounds, RankOf(x.shape()),
                                               "begin and size need one item for each axis of x");
  if (!rank) return TensorResult(call, x.dtype(), Shape::UnknownRank());
  const Shape whole = x.shape().has_rank() ? x.shape() : Shape::UnknownSizes(*rank);
  const std::vector<Dim> begin = OrUnknown(bounds[0], *rank);
  std::vector<Dim> sizes = OrUnknown(bounds[1], *rank);
  for (int axis = 0; axis < *rank; ++axis) {
    const std::optional<Dim> size = BlockSize(call, whole[axis], begin[axis], sizes[axis]);
    if (!size) {
      return call.Fail(
          absl::StrCat("begin ", bounds[0].ToString(), " and size ", bounds[1].ToString(),
                       " leave ", x.Brief(), " along axis ", axis),
          {kSlice.x, kSlice.begin, kSlice.size});
    }
    sizes[axis] = *size;
  }
  const Value result = TensorResult(call, x.dtype(), Shape(std::move(sizes)));
  const std::optional<std::vector<int64_t>> corner = bounds[0].Constants();
  if (!corner) return result;
  return FoldView(call, result, x,
                  [&](auto from, auto to) { return BlockView(from, *corner, to); });
}

// The paddings that undo a slice, if they are numbers, as they often are beside named sizes too.
std::optional<Literal> KnownPaddings(const Shape& whole, const Integers& begin,
                                     const Shape& block) {
  if (!whole.has_rank() || !begin.has_length) return std::nullopt;
  std::vector<Literal> pairs;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const Dim& before = begin.items[axis];
    const Dim after = whole[axis] - block[axis] - before;
    if (!before.is_constant() || !after.is_constant()) return std::nullopt;
    pairs.push_back(Literal::Ints(std::array{before.value(), after.value()}));
  }
  return Literal::Tuple(std::move(pairs));
}

Term SlicePaddings(GradientBuilder& g) {
  std::optional<Literal> known = KnownPaddings(
      g.x().type().shape(), *AsIntegers(g.x(kSlice.begin).type()), g.y().type().shape());
  if (known) return *std::move(known);
  const Term before = AsVector(g.x(kSlice.begin));
  const Term after = AsVector(g.ShapeOf(g.x())) - AsVector(g.ShapeOf(g.y())) - before;
  return g.Call("Stack", {g.Tuple({before, after}), 1});
}

void SliceGradient(GradientBuilder& g) {
  g.Pass(kSlice.x, KnownToBeLike(g.Call("Pad", {g.dy(), SlicePaddings(g)}), g.x()));
}

// The amounts before and after each axis.
using Paddings = std::array<Integers, 2>;

std::optional<Paddings> PairsAsPaddings(Value tuple) {
  Paddings paddings = {Integers{.has_length = true}, Integers{.has_length = true}};
  for (const Value item : tuple.items()) {
    const std::optional<Integers> pair = AsIntegers(item);
    if (!pair || (pair->has_length && pair->size() != 2)) return std::nullopt;
    for (const int side : {0, 1}) paddings[side].items.push_back(OrUnknown(*pair, 2)[side]);
  }
  return paddings;
}

std::optional<Paddings> MatrixAsPaddings(Call& call, Value matrix) {
  if (!matrix.Is(Kind::kTensor) || !ir::IsInteger(matrix.dtype())) return std::nullopt;
  const std::optional<Shape> shape = UnifyShapes(call, matrix.shape(), Shape({Dim::Unknown(), 2}));
  if (!shape) return std::nullopt;
  if (!(*shape)[0].is_constant()) return Paddings();
  const int64_t rows = (*shape)[0].value();
  if (rows > ir::kMaxRank) return std::nullopt;
  const std::optional<std::vector<Dim>> elements = KnownElements(matrix);
  Paddings paddings = {Integers{.has_length = true}, Integers{.has_length = true}};
  for (int64_t i = 0; i < 2 * rows; ++i) {
    paddings[i % 2].items.push_back(elements ? (*elements)[i] : Dim::Unknown());
  }
  return paddings;
}

Value InferPad(Call& call) {
  const Value x = ReadTensor(call, kPad.x);
  const std::optional<Paddings> paddings = call[kPad.paddings].Is(Kind::kTuple)
                                               ? PairsAsPaddings(call[kPad.paddings])
                                               : MatrixAsPaddings(call, call[kPad.paddings]);
  if (!paddings)
    return call.FailArgument(kPad.paddings, "a pair (before, after) of integers for each axis");
  const Integers& before = paddings->front();
  if (before.has_length && x.shape().has_rank() && before.size() != x.shape().rank()) {
    return call.Fail(absl::StrCat("paddings needs a pair for each axis of ", x.Brief(),
                                  ", but has ", before.size()),
                     {kPad.x, kPad.paddings});
  }
  if (!before.has_length && !x.shape().has_rank()) return TensorResult(call, x.dtype(), x.shape());
  std::vector<Dim> sizes =
      x.shape().has_rank() ? x.shape().dims() : std::vector<Dim>(before.size());
  for (const Integers& side : *paddings) {
    const std::vector<Dim> amounts = OrUnknown(side, std::ssize(sizes));
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!call.RequireAtLeast(amounts[axis], 0)) {
        return call.Fail(absl::StrCat("paddings must not be negative, but axis ", axis, " has ",
                                      amounts[axis].ToString()),
                         {kPad.paddings}, "use Slice to make a tensor smaller");
      }
      sizes[axis] = AddSizes(call, sizes[axis], amounts[axis]);
    }
  }
  return TensorResult(call, x.dtype(), Shape(std::move(sizes)));
}

Term PaddingBefore(GradientBuilder& g, const Term& paddings) {
  if (paddings.type().Is(Kind::kTensor)) return AsTupleIfKnown(g.Call("Gather", {paddings, 0, 1}));
  std::vector<Term> amounts;
  for (int axis = 0; axis < std::ssize(paddings.type().items()); ++axis) {
    const Term pair = g.Item(paddings, axis);
    amounts.push_back(pair.type().Is(Kind::kTensor) ? g.Call("Gather", {pair, 0})
                                                    : g.Item(pair, 0));
  }
  return g.Tuple(amounts);
}

void PadGradient(GradientBuilder& g) {
  const Term inside =
      g.Call("Slice", {g.dy(), PaddingBefore(g, g.x(kPad.paddings)), g.ShapeOf(g.x())});
  g.Pass(kPad.x, KnownToBeLike(inside, g.x()));
}

// Nothing unless the masks and the number of entries are known.
std::optional<Subscript> ReadSubscript(Call& call, const SubscriptOptions& options) {
  const Integers lists[] = {ReadIntegers(call, options.begin), ReadIntegers(call, options.end),
                            ReadIntegers(call, options.strides)};
  const std::optional<int> length =
      CommonLength(call, lists, std::nullopt, "begin, end and strides must have one length");
  bool are_masks_known = true;
  const auto mask = [&](int index) -> int64_t {
    const Dim bits = ReadInteger(call, index);
    are_masks_known &= bits.is_constant();
    return bits.is_constant() ? bits.value() : 0;
  };
  Subscript subscript{.begin_mask = mask(options.begin_mask),
                      .end_mask = mask(options.end_mask),
                      .ellipsis_mask = mask(options.ellipsis_mask),
                      .new_axis_mask = mask(options.new_axis_mask),
                      .shrink_axis_mask = mask(options.shrink_axis_mask)};
  if (!length || !are_masks_known) return std::nullopt;
  subscript.begin = OrUnknown(lists[0], *length);
  subscript.end = OrUnknown(lists[1], *length);
  subscript.strides = OrUnknown(lists[2], *length);
  return subscript;
}

// What the call's options select of a tensor of this shape, if that can be told.
std::optional<std::vector<SliceStep>> ReadSteps(Call& call, const SubscriptOptions& options,
                                                const Shape& shape) {
  const std::optional<Subscript> subscript = ReadSubscript(call, options);
  if (!subscript || !shape.has_rank()) return std::nullopt;
  absl::StatusOr<std::vector<SliceStep>> steps = ResolveStridedSlice(*subscript, shape.dims());
  if (!steps.ok()) {
    call.Fail(steps.status().message(), {0});
    return std::nullopt;
  }
  int axis = 0;
  for (const SliceStep& step : *steps) {
    if (step.kind == SliceStep::Kind::kIndex &&
        !(call.RequireAtLeast(step.first, 0) && call.RequireAtLeast(shape[axis] - 1, step.first))) {
      call.Fail(absl::StrCat("begin ", Integers{true, subscript->begin}.ToString(),
                             " is out of range along axis ", axis, " of ", shape.ToString()),
                {0});
      return std::nullopt;
    }
    if (step.kind != SliceStep::Kind::kNewAxis) ++axis;
  }
  return *std::move(steps);
}

Shape SlicedShape(const std::optional<std::vector<SliceStep>>& steps) {
  if (!steps) return Shape::UnknownRank();
  std::vector<Dim> sizes;
  for (const SliceStep& step : *steps) {
    if (step.kind != SliceStep::Kind::kIndex) sizes.push_back(step.count);
  }
  return Shape(std::move(sizes));
}

Value InferStridedSlice(Call& call) {
  const Value x = ReadTensor(call, kStridedSlice.x);
  const std::optional<std::vector<SliceStep>> steps =
      ReadSteps(call, kStridedSlice.options, x.shape());
  const Value result = TensorResult(call, x.dtype(), SlicedShape(steps));
  const auto is_placed = [](const SliceStep& step) { return step.first.is_constant(); };
  if (!steps || !std::ranges::all_of(*steps, is_placed)) return result;
  return FoldView(call, result, x, [&](auto from, auto) { return StridedSliceView(from, *steps); });
}

void StridedSliceGradient(GradientBuilder& g) {
  g.Pass(kStridedSlice.x, CallWithOptions(g, kStridedSlice.options.begin, "StridedSliceGrad",
                                          {g.dy(), g.ShapeOf(g.x())}));
}

Value InferStridedSliceGrad(Call& call) {
  const Value dy = ReadTensor(call, kStridedSliceGrad.dy);
  const Shape shape = ReadShape(call, kStridedSliceGrad.shape);
  const Shape sliced = SlicedShape(ReadSteps(call, kStridedSliceGrad.options, shape));
  if (!UnifyShapes(call, dy.shape(), sliced)) {
    return call.FailArgument(kStridedSliceGrad.dy,
                             absl::StrCat("of the slice's shape ", sliced.ToString()));
  }
  return TensorResult(call, dy.dtype(), shape);
}

void StridedSliceGradGradient(GradientBuilder& g) {
  g.Pass(kStridedSliceGrad.dy,
         KnownToBeLike(
             CallWithOptions(g, kStridedSliceGrad.options.begin, "StridedSlice", {g.dy()}), g.x()));
}

Value InferUpdateSlice(Call& call) {
  const Value x = ReadTensor(call, kUpdateSlice.x);
  ReadUpdates(call, kUpdateSlice.updates,
              SlicedShape(ReadSteps(call, kUpdateSlice.options, x.shape())));
  return TensorResult(call, x.dtype(), x.shape());
}

// The updates come first, so that the sensitivity of x is the last use of dy and can overwrite it.
void UpdateSliceGradient(GradientBuilder& g) {
  if (g.wants(kUpdateSlice.updates)) {
    const Term slice = CallWithOptions(g, kUpdateSlice.options.begin, "StridedSlice", {g.dy()});
    g.Pass(kUpdateSlice.updates, SumOverBroadcast(slice, g.x(kUpdateSlice.updates)));
  }
  // The scalar `false` is a zero of any dtype.
  g.Pass(kUpdateSlice.x,
         CallWithOptions(g, kUpdateSlice.options.begin, "UpdateSlice", {g.dy(), false}));
}

}  // namespace

void AddSlicing(Registry& registry) {
  registry.Add({
      .name = "Slice",
      .params = kSlice.params(),
      .summary = "A block of `x`; a size of -1 reaches the end of its axis.",
      .infer = InferSlice,
      .gradient = SliceGradient,
  });
  registry.Add({
      .name = "Pad",
      .params = kPad.params(),
      .summary = "Surrounds `x` with zeros, given a pair `(before, after)` for each axis.",
      .infer = InferPad,
      .gradient = PadGradient,
  });
  registry.Add({
      .name = "StridedSlice",
      .params = kStridedSlice.params(),
      .summary =
          "A NumPy subscript. Bit `i` of a mask leaves out a bound of entry `i`, or makes it "
          "`...`, `None` or an index.",
      .infer = InferStridedSlice,
      .gradient = StridedSliceGradient,
  });
  registry.Add({
      .name = "StridedSliceGrad",
      .params = kStridedSliceGrad.params(),
      .summary = "Zeros of `shape`, with `dy` where `StridedSlice` would read.",
      .infer = InferStridedSliceGrad,
      .gradient = StridedSliceGradGradient,
      .is_helper = true,
  });
  registry.Add({
      .name = "UpdateSlice",
      .params = kUpdateSlice.params(),
      .summary =
          "`x` with the part that `StridedSlice` would read set to `updates`, which broadcast.",
      .infer = InferUpdateSlice,
      .gradient = UpdateSliceGradient,
  });
}

}  // namespace hypha::ops
