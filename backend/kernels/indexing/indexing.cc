// Kernels that take or make tensors of indices.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/families.h"
#include "backend/kernels/shape/strided_copy.h"
#include "backend/runtime/context.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/status_macros.h"
#include "ops/definition/size_math.h"
#include "ops/definition/views.h"
#include "ops/indexing/signatures.h"
#include "ops/math/scalar_math.h"

namespace hypha::backend {
namespace {

using ir::DType;
using ops::kAddRows;
using ops::kGather;
using ops::kOneHot;
using ops::kRange;
using ops::kUnsortedSegmentSum;

// What an element costs when it is not in the cache.
constexpr int64_t kRandomAccessCycles = 100;

std::span<const int64_t> Elements(const Value& indices) {
  return {indices.data<int64_t>(), static_cast<size_t>(indices.element_count())};
}

// The indices as i64, each of them at least `least` and below `size`.
absl::StatusOr<Value> CheckedIndices(const KernelCall& call, int argument, int64_t size,
                                     int64_t least) {
  HYPHA_ASSIGN_OR_RETURN(Value indices, call.Indices(argument));
  for (const int64_t index : Elements(indices)) {
    if (index < least || index >= size) return IndexOutOfRange(index, size);
  }
  return indices;
}

// Writes slices [begin, end) of the result, of which there are `x.outer` for each index.
template <typename T>
void GatherSlices(T* output, const T* input, const ops::AxisSplit& x,
                  std::span<const int64_t> indices, int64_t begin, int64_t end) {
  const int64_t count = std::ssize(indices);
  const auto place = [&](int64_t i) { return indices[i] < 0 ? indices[i] + x.size : indices[i]; };
  for (int64_t outer = begin / count; outer * count < end; ++outer) {
    const T* const table = input + outer * x.size * x.inner;
    T* const slices = output + outer * count * x.inner;
    const int64_t first = std::max<int64_t>(begin - outer * count, 0);
    const int64_t last = std::min(end - outer * count, count);
    if (x.inner == 1) {
      for (int64_t i = first; i < last; ++i) slices[i] = table[place(i)];
      continue;
    }
    for (int64_t i = first; i < last; ++i) {
      std::memcpy(slices + i * x.inner, table + place(i) * x.inner, x.inner * sizeof(T));
    }
  }
}

absl::Status Gather(KernelCall& call) {
  const ops::AxisSplit x = ops::SplitAtAxis(call[kGather.x].sizes(), call[kGather.axis].AsInt());
  HYPHA_ASSIGN_OR_RETURN(const Value indices,
                         CheckedIndices(call, kGather.indices, x.size, -x.size));
  if (call.result().element_count() == 0) return absl::OkStatus();
  DispatchWidth(call[kGather.x].dtype(), [&]<typename T>() {
    call.ParallelFor(x.outer * indices.element_count(), 2 + static_cast<double>(x.inner) / 4,
                     [&](int64_t begin, int64_t end) {
                       GatherSlices(call.output<T>(), call[kGather.x].data<T>(), x,
                                    Elements(indices), begin, end);
                     });
  });
  return absl::OkStatus();
}

bool IsOneIndex(const Value& indices) {
  return indices.dtype() == DType::kI64 && indices.element_count() == 1;
}

SmallKernel PlanSmallGather(const KernelCall& planned) {
  const Value& table = planned[kGather.x];
  const ops::AxisSplit x = ops::SplitAtAxis(table.sizes(), planned[kGather.axis].AsInt());
  if (!IsOneIndex(planned[kGather.indices]) || table.element_count() == 0 ||
      x.outer * x.inner > kSmallCount) {
    return {};
  }
  return DispatchWidth(table.dtype(), [&]<typename T>() {
    return SmallKernel{[x](const Value* const* arguments, std::byte* output) {
      int64_t index = *arguments[kGather.indices]->data<int64_t>();
      if (index < -x.size || index >= x.size) return false;
      if (index < 0) index += x.size;
      const T* slice = arguments[kGather.x]->data<T>() + index * x.inner;
      for (int64_t outer = 0; outer < x.outer; ++outer, slice += x.size * x.inner) {
        for (int64_t i = 0; i < x.inner; ++i, output += sizeof(T))
          std::memcpy(output, slice + i, sizeof(T));
      }
      return true;
    }};
  });
}

// Adds each row to the row of `table` that its index names, unless that is negative.
void AddRowsTo(const KernelCall& call, Value& table, const Value& indices, const Value& rows) {
  if (rows.element_count() == 0) return;
  const int64_t width = rows.element_count() / indices.element_count();
  DispatchDType(table.dtype(), [&]<typename T>() {
    const T* row = rows.data<T>();
    InterruptPoller poller(call);
    for (const int64_t index : Elements(indices)) {
      if (poller.ShouldStop(kRandomAccessCycles + width)) return;
      if (index >= 0) {
        T* const sum = table.mutable_data<T>() + index * width;
        for (int64_t i = 0; i < width; ++i) {
          sum[i] = static_cast<T>(ops::scalar::Add<Widened<T>>(sum[i], row[i]));
        }
      }
      row += width;
    }
  });
}

absl::Status AddRows(KernelCall& call) {
  HYPHA_ASSIGN_OR_RETURN(const Value indices,
                         CheckedIndices(call, kAddRows.indices, call.result().size(0), 0));
  AddRowsTo(call, call.result(), indices, call[kAddRows.rows]);
  return absl::OkStatus();
}

SmallKernel PlanSmallAddRows(const KernelCall& planned) {
  const int64_t width = planned[kAddRows.rows].element_count();
  const DType dtype = planned[kAddRows.x].dtype();
  if (!IsOneIndex(planned[kAddRows.indices]) || width > kSmallCount ||
      (dtype != DType::kF32 && dtype != DType::kF64)) {
    return {};
  }
  return DispatchAmong<float, double>(dtype, [&]<typename T>() {
    return SmallKernel{[width, size = planned[kAddRows.x].size(0)](const Value* const* arguments,
                                                                   std::byte* output) {
      const int64_t index = *arguments[kAddRows.indices]->data<int64_t>();
      if (index < 0 || index >= size) return false;
      T* const sum = reinterpret_cast<T*>(output) + index * width;
      for (int64_t i = 0; i < width; ++i) sum[i] += arguments[kAddRows.rows]->data<T>()[i];
      return true;
    }};
  });
}

absl::StatusOr<std::optional<SparseUpdate>> ListAddRows(const KernelCall& call) {
  const Value& x = call[kAddRows.x];
  HYPHA_ASSIGN_OR_RETURN(Value starts, CheckedIndices(call, kAddRows.indices, x.size(0), 0));
  HYPHA_RETURN_IF_ERROR(call.heap().MakeUnique(starts));
  for (int64_t& start : std::span(starts.mutable_data<int64_t>(), starts.element_count())) {
    start *= x.element_count() / x.size(0);
  }
  return SparseUpdate{std::move(starts), call[kAddRows.rows]};
}

absl::Status UnsortedSegmentSum(KernelCall& call) {
  const std::vector<int64_t> sizes = call.result_type().shape().Sizes();
  HYPHA_ASSIGN_OR_RETURN(const Value ids,
                         CheckedIndices(call, kUnsortedSegmentSum.ids, sizes.front(), INT64_MIN));
  // A sum kept in f16 would stop growing after 2048 like terms.
  const DType given = call[kUnsortedSegmentSum.x].dtype();
  const DType dtype = ir::IsFloat(given) ? ir::Promote(given, DType::kF32) : given;
  HYPHA_ASSIGN_OR_RETURN(const Value rows, call.Convert(call[kUnsortedSegmentSum.x], dtype));
  HYPHA_ASSIGN_OR_RETURN(call.result(), call.heap().Tensor(dtype, sizes));
  FillResult(call, Value::Zero(Kind::kScalar, dtype));
  AddRowsTo(call, call.result(), ids, rows);
  HYPHA_ASSIGN_OR_RETURN(call.result(),
                         call.Convert(call.result(), call[kUnsortedSegmentSum.x].dtype()));
  return absl::OkStatus();
}

absl::Status OneHot(KernelCall& call) {
  if (call.result().element_count() == 0) return absl::OkStatus();
  const DType dtype = call.result().dtype();
  HYPHA_ASSIGN_OR_RETURN(const Value indices, call.Indices(kOneHot.indices));
  HYPHA_ASSIGN_OR_RETURN(const Value on, call.Convert(call[kOneHot.on_value], dtype));
  HYPHA_ASSIGN_OR_RETURN(const Value off, call.Convert(call[kOneHot.off_value], dtype));
  FillResult(call, off);
  const ops::AxisSplit result = ops::SplitAtAxis(call.result().sizes(), call[kOneHot.axis].AsInt());
  const int width = ir::ByteSize(dtype);
  const int64_t* index = indices.data<int64_t>();
  InterruptPoller poller(call);
  for (int64_t outer = 0; outer < result.outer; ++outer) {
    for (int64_t inner = 0; inner < result.inner; ++inner, ++index) {
      if (poller.ShouldStop(kRandomAccessCycles)) return absl::OkStatus();
      if (*index < 0 || *index >= result.size) continue;
      const int64_t position = (outer * result.size + *index) * result.inner + inner;
      std::memcpy(call.output() + position * width, on.data(), width);
    }
  }
  return absl::OkStatus();
}

absl::Status NonZero(KernelCall& call) {
  HYPHA_ASSIGN_OR_RETURN(const Value mask, call.Convert(call[0], DType::kBool));
  const std::span<const bool> is_set(mask.data<bool>(), mask.element_count());
  const int64_t sizes[] = {std::ranges::count(is_set, true), mask.rank()};
  HYPHA_ASSIGN_OR_RETURN(call.result(), call.heap().Tensor(DType::kI64, sizes));
  int64_t* output = call.output<int64_t>();
  std::vector<int64_t> place(mask.rank());
  call.ForEachChunk(mask.element_count(), [&](int64_t begin, int64_t end) {
    for (const bool is_listed : is_set.subspan(begin, end - begin)) {
      if (is_listed) output = std::ranges::copy(place, output).out;
      for (int axis = mask.rank() - 1; axis >= 0 && ++place[axis] == mask.size(axis); --axis) {
        place[axis] = 0;
      }
    }
  });
  return absl::OkStatus();
}

// Computes in T, which is double or int64_t, and converts at the end.
template <typename T>
absl::Status MakeRange(KernelCall& call, T start, T delta, int64_t length) {
  if (length > ir::kMaxElements) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the result is too large for any memory; the limit is ", ir::kMaxElements, " elements"));
  }
  HYPHA_ASSIGN_OR_RETURN(Value range, call.heap().Tensor(DTypeOf<T>(), std::array{length}));
  T* const elements = range.mutable_data<T>();
  call.ForEachChunk(length, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if constexpr (std::is_integral_v<T>) {
        elements[i] = ops::scalar::Add(start, ops::scalar::Mul(i, delta));
      } else {
        elements[i] = ops::FloatRangeElement(start, delta, i);
      }
    }
  });
  HYPHA_ASSIGN_OR_RETURN(call.result(), call.Convert(range, call.result_type().dtype()));
  return absl::OkStatus();
}

absl::Status Range(KernelCall& call) {
  if (!call[kRange.delta].AsBool()) return absl::InvalidArgumentError("delta must not be 0");
  const auto is_float = [&](int bound) { return ir::IsFloat(call[bound].dtype()); };
  if (!is_float(kRange.start) && !is_float(kRange.limit) && !is_float(kRange.delta)) {
    const ir::Dim length = ops::RangeLength(call[kRange.start].AsInt(), call[kRange.limit].AsInt(),
                                            call[kRange.delta].AsInt());
    return MakeRange(call, call[kRange.start].AsInt(), call[kRange.delta].AsInt(), length.value());
  }
  const std::optional<int64_t> length =
      ops::FloatRangeLength(call[kRange.start].AsDouble(), call[kRange.limit].AsDouble(),
                            call[kRange.delta].AsDouble(), call.result_type().dtype());
  if (!length) return absl::InvalidArgumentError("start, limit and delta must be finite");
  return MakeRange(call, call[kRange.start].AsDouble(), call[kRange.delta].AsDouble(), *length);
}

}  // namespace

void AddIndexing(KernelRegistry& kernels) {
  kernels.Add({.name = "Gather",
               .run = Gather,
               .data = Arguments(kGather.x, kGather.indices),
               .plan_small = PlanSmallGather});
  kernels.Add({.name = "AddRows",
               .run = AddRows,
               .data = kEveryArgument,
               .starts_from = kAddRows.x,
               .sparse = ListAddRows,
               .sparse_values = kAddRows.rows,
               .plan_small = PlanSmallAddRows});
  kernels.Add({.name = "UnsortedSegmentSum",
               .run = UnsortedSegmentSum,
               .data = Arguments(kUnsortedSegmentSum.x, kUnsortedSegmentSum.ids),
               .makes_result = true});
  kernels.Add({.name = "OneHot",
               .run = OneHot,
               .data = Arguments(kOneHot.indices, kOneHot.on_value, kOneHot.off_value)});
  kernels.Add({.name = "NonZero", .run = NonZero, .data = kEveryArgument, .makes_result = true});
  kernels.Add({.name = "Range", .run = Range, .data = kEveryArgument, .makes_result = true});
}

}  // namespace hypha::backend
