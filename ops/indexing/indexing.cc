// Primitives that take or make tensors of indices. An index is an element, so whether it is in
// range is checked only when the program runs.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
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
#include "ops/definition/size_math.h"
#include "ops/definition/views.h"
#include "ops/families.h"
#include "ops/indexing/selection.h"
#include "ops/indexing/signatures.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Shape;

Value FoldGather(Call& call, Value result, int axis) {
  const std::optional<std::vector<Dim>> elements = KnownElements(call[kGather.x]);
  const std::optional<std::vector<int64_t>> indices = ConstantElements(call[kGather.indices]);
  if (!elements || !indices) return result;
  const AxisSplit split = SplitAtAxis(call[kGather.x].shape().Sizes(), axis);
  const auto is_in_range = [&](int64_t index) {
    return index >= -split.size && index < split.size;
  };
  if (!std::ranges::all_of(*indices, is_in_range)) return result;
  return FoldElements(call, result, [&](int64_t i) {
    const int64_t row = i / split.inner;
    const int64_t index = scalar::Mod((*indices)[row % std::ssize(*indices)], split.size);
    const int64_t source = row / std::ssize(*indices) * split.size + index;
    return (*elements)[source * split.inner + i % split.inner];
  });
}

Value InferGather(Call& call) {
  const Value x = ReadTensor(call, kGather.x);
  const Value indices = ReadIndices(call, kGather.indices);
  const std::optional<int> axis = ReadAxis(call, kGather.axis, x.shape());
  const Value result =
      TensorResult(call, x.dtype(), GatheredShape(x.shape(), indices.shape(), axis));
  return axis && !call.failed() ? FoldGather(call, result, *axis) : result;
}

// Indices along an axis of this size, counted from the front. One that is out of range stays so:
// the Gather that would have refused it is dropped when only its gradient is used.
Term FromFront(const Term& indices, const Term& size) {
  if (KnownInteger(indices).value_or(-1) >= 0) return indices;
  GradientBuilder& g = *indices.builder();
  const Term wide =
      indices.type().dtype() == DType::kI64 ? indices : g.Call("Cast", {indices, DType::kI64});
  const Term is_from_end =
      g.Call("LogicalAnd", {g.Call("Less", {wide, 0}), g.Call("GreaterEqual", {wide, -size})});
  return g.Call("Select", {is_from_end, wide + size, wide});
}

// Rows of the first axis stay apart from a dense sum, which a `sparse_grad` weight relies on.
void GatherGradient(GradientBuilder& g) {
  const Term axis = AxisFromFront(g.x(kGather.axis), g.x());
  if (KnownInteger(axis) == 0) {
    g.PassRows(kGather.x, FromFront(g.x(kGather.indices), SizeAlong(g.x(), axis)), g.dy());
    return;
  }
  const Term dy = WidenHalf(g.dy());
  const Term sums =
      g.Call("Scatter", {ZerosToScatterInto(g.x(), dy), g.x(kGather.indices), dy, axis, "add"});
  g.Pass(kGather.x, KnownToBeLike(sums, g.x()));
}

// The shape of one row of `rows`, whose own shape must start with that of `indices`.
Shape RowShape(Call& call, int rows_argument, int indices_argument) {
  const Value rows = ReadTensor(call, rows_argument);
  const Value indices = ReadIndices(call, indices_argument);
  if (!rows.shape().has_rank() || !indices.shape().has_rank()) return Shape::UnknownRank();
  const std::vector<Dim>& sizes = rows.shape().dims();
  const auto row = sizes.begin() + std::min(indices.shape().rank(), rows.shape().rank());
  if (!UnifyShapes(call, Shape(std::vector<Dim>(sizes.begin(), row)), indices.shape())) {
    call.Fail(absl::StrCat("the shape of ", ParameterName(call, rows_argument), ", ", rows.Brief(),
                           ", must start with that of ", ParameterName(call, indices_argument),
                           ", ", indices.Brief()),
              {rows_argument, indices_argument});
  }
  return Shape(std::vector<Dim>(row, sizes.end()));
}

Shape TableShape(const Dim& row_count, const Shape& row) {
  if (!row.has_rank()) return row;
  std::vector<Dim> sizes = row.dims();
  sizes.insert(sizes.begin(), row_count);
  return Shape(std::move(sizes));
}

Value FoldSegmentSum(Call& call, Value result) {
  const std::optional<std::vector<int64_t>> elements =
      ConstantElements(call[kUnsortedSegmentSum.x]);
  const std::optional<std::vector<int64_t>> ids = ConstantElements(call[kUnsortedSegmentSum.ids]);
  if (!elements || !ids || !IsSmallIntegerTensor(result)) return result;
  const AxisSplit table = SplitAtAxis(result.shape().Sizes(), 0);
  if (std::ranges::any_of(*ids, [&](int64_t id) { return id >= table.size; })) return result;
  return FoldElements(call, result, [&](int64_t i) {
    int64_t sum = 0;
    for (int64_t row = 0; row < std::ssize(*ids); ++row) {
      if ((*ids)[row] != i / table.inner) continue;
      sum = scalar::Add(sum, (*elements)[row * table.inner + i % table.inner]);
    }
    return sum;
  });
}

Value InferUnsortedSegmentSum(Call& call) {
  const DType dtype = ReadTensor(call, kUnsortedSegmentSum.x).dtype();
  const Shape row = RowShape(call, kUnsortedSegmentSum.x, kUnsortedSegmentSum.ids);
  const Dim count = ReadIntegerAtLeast(call, kUnsortedSegmentSum.num_segments, 0);
  return FoldSegmentSum(call, TensorResult(call, dtype, TableShape(count, row)));
}

// A row with a negative id was dropped, so it reads a row of zeros that is put before the others.
void UnsortedSegmentSumGradient(GradientBuilder& g) {
  const Term count = AsI64(g.x(kUnsortedSegmentSum.num_segments)) + 1;
  const Term shifted =
      g.Call("UnsortedSegmentSum", {g.dy(), g.Call("Range", {1, count, 1}), count});
  const Term rows =
      g.Call("Maximum", {g.Call("Cast", {g.x(kUnsortedSegmentSum.ids), DType::kI64}) + 1, 0});
  g.Pass(kUnsortedSegmentSum.x, KnownToBeLike(g.Call("Gather", {shifted, rows}), g.x()));
}

Value InferAddRows(Call& call) {
  const Value x = ReadTensor(call, kAddRows.x);
  const Value rows = ReadTensor(call, kAddRows.rows);
  const Shape table = TableShape(Dim::Unknown(), RowShape(call, kAddRows.rows, kAddRows.indices));
  if (rows.dtype() != x.dtype() || !UnifyShapes(call, x.shape(), table)) {
    return call.Fail(absl::StrCat(rows.Brief(), " at indices ", call[kAddRows.indices].Brief(),
                                  " are not rows of ", x.Brief()),
                     {kAddRows.x, kAddRows.rows});
  }
  return TensorResult(call, x.dtype(), x.shape());
}

void AddRowsGradient(GradientBuilder& g) {
  g.Pass(kAddRows.x, g.dy());
  if (g.wants(kAddRows.rows))
    g.Pass(kAddRows.rows,
           KnownToBeLike(g.Call("Gather", {g.dy(), g.x(kAddRows.indices)}), g.x(kAddRows.rows)));
}

Value InferOneHot(Call& call) {
  const Value indices = ReadIndices(call, kOneHot.indices);
  const Dim depth = ReadIntegerAtLeast(call, kOneHot.depth, 0);
  const Value values[] = {ReadNumber(call, kOneHot.on_value), ReadNumber(call, kOneHot.off_value)};
  return TensorResult(call, PromoteToTensor(values),
                      InsertAxis(call, indices.shape(), kOneHot.axis, depth));
}

void OneHotGradient(GradientBuilder& g) {
  const Term is_on =
      g.Call("OneHot", {g.x(kOneHot.indices), g.x(kOneHot.depth), true, false, g.x(kOneHot.axis)});
  if (g.wants(kOneHot.on_value))
    g.Pass(kOneHot.on_value, g.Call("ReduceSum", {g.Call("Select", {is_on, g.dy(), 0})}));
  if (g.wants(kOneHot.off_value))
    g.Pass(kOneHot.off_value, g.Call("ReduceSum", {g.Call("Select", {is_on, 0, g.dy()})}));
}

Value InferNonZero(Call& call) {
  const Shape& shape = ReadTensor(call, 0).shape();
  const Dim rank = shape.has_rank() ? shape.rank() : Dim::Unknown();
  return TensorResult(call, DType::kI64, Shape({Dim::Unknown(), rank}));
}

std::optional<double> KnownNumber(Value number) {
  if (!number.constant()) return std::nullopt;
  return number.Is(Kind::kScalar) ? number.constant()->AsDouble()
                                  : number.constant()->tensor().DoubleAt(0);
}

Value InferFloatRange(Call& call, DType dtype) {
  const std::optional<double> start = KnownNumber(call[kRange.start]);
  const std::optional<double> limit = KnownNumber(call[kRange.limit]);
  const std::optional<double> delta = KnownNumber(call[kRange.delta]);
  if (!start || !limit || !delta) return TensorResult(call, dtype, Shape::UnknownSizes(1));
  const std::optional<int64_t> length = FloatRangeLength(*start, *limit, *delta, dtype);
  if (!length)
    return call.Fail("start, limit and delta must be finite",
                     {kRange.start, kRange.limit, kRange.delta});
  return TensorResult(call, dtype, Shape({Dim(*length)}));
}

Value InferRange(Call& call) {
  const Value bounds[] = {ReadNumber(call, kRange.start), ReadNumber(call, kRange.limit),
                          ReadNumber(call, kRange.delta)};
  if (KnownNumber(bounds[kRange.delta]) == 0.0) call.Fail("delta must not be 0", {kRange.delta});
  for (const int bound : {kRange.start, kRange.limit, kRange.delta}) {
    if (bounds[bound].dtype() != DType::kU64) continue;
    call.Fail("it counts in i64, which cannot hold every u64", {bound},
              "Cast the argument to i64, and give dtype=u64");
  }
  if (call.failed()) return UnlessFailed(call, {});
  const DType promoted = PromoteToTensor(bounds);
  const DType dtype = call[kRange.dtype].Is(Kind::kNone) ? promoted : ReadDType(call, kRange.dtype);
  if (ir::IsFloat(promoted) && !ir::IsFloat(dtype)) {
    return call.FailArgument(kRange.dtype, "a float dtype when start, limit or delta is a float");
  }
  if (ir::IsFloat(promoted)) return InferFloatRange(call, dtype);
  const Dim start = ReadInteger(call, kRange.start);
  const Dim limit = ReadInteger(call, kRange.limit);
  const Dim delta = ReadInteger(call, kRange.delta);
  const Value result = TensorResult(call, dtype, Shape({RangeLength(start, limit, delta)}));
  if (!start.is_constant()) return result;
  return FoldElements(call, result, [&](int64_t i) {
    return scalar::Add(start.value(), scalar::Mul(i, delta.value()));
  });
}

void RangeGradient(GradientBuilder& g) {
  if (g.wants(kRange.start)) g.Pass(kRange.start, g.Call("ReduceSum", {g.dy()}));
  if (!g.wants(kRange.delta)) return;
  const Term steps = g.Call("Range", {0, g.Call("Size", {g.y()}), 1});
  g.Pass(kRange.delta, g.Call("ReduceSum", {g.dy() * steps}));
}

void AddIndexMakers(Registry& registry) {
  registry.Add({
      .name = "NonZero",
      .params = {"x"},
      .summary = "The indices of the elements that are not zero, one row for each.",
      .infer = InferNonZero,
      .flow = Flow::kZero,
  });
  registry.Add({
      .name = "Range",
      .params = kRange.params(),
      .summary = "The vector `start`, `start + delta`, and so on, stopping before `limit`. "
                 "Without a `dtype`, those three promote to one.",
      .infer = InferRange,
      .gradient = RangeGradient,
      .fails_on = FailsOn::kElements,
  });
}

}  // namespace

void AddIndexing(Registry& registry) {
  registry.Add({
      .name = "Gather",
      .params = kGather.params(),
      .summary =
          "The slices of `x` at `indices` along `axis`; a negative index counts from the end.",
      .infer = InferGather,
      .gradient = GatherGradient,
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "UnsortedSegmentSum",
      .params = kUnsortedSegmentSum.params(),
      .summary = "Sums the rows of `x` that have the same id, dropping those with a negative one.",
      .infer = InferUnsortedSegmentSum,
      .gradient = UnsortedSegmentSumGradient,
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "AddRows",
      .params = kAddRows.params(),
      .summary = "`x` with `rows` added at `indices`.",
      .infer = InferAddRows,
      .gradient = AddRowsGradient,
      .is_helper = true,
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "OneHot",
      .params = kOneHot.params(),
      .summary =
          "Adds an axis that is `on_value` at each index in range, and `off_value` elsewhere.",
      .infer = InferOneHot,
      .gradient = OneHotGradient,
  });
  AddIndexMakers(registry);
}

}  // namespace hypha::ops
