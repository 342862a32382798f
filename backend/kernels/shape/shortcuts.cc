#include "backend/kernels/shape/shortcuts.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "backend/runtime/context.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/tensor.h"
#include "ops/indexing/signatures.h"
#include "ops/reduce/signatures.h"
#include "ops/shape/signatures.h"

namespace hypha::backend {
namespace {

using ops::kStridedSlice;
using ops::kStridedSliceGrad;
using ops::kUpdateSlice;
using Numbers = absl::InlinedVector<int64_t, 6>;

// A larger copy repays its plan, which may also use threads.
constexpr int64_t kMostElements = 4096;

std::optional<Numbers> IntegersOf(const Value& tuple) {
  if (!tuple.is_tuple() || tuple.items().size() >= ir::kMaxRank) return std::nullopt;
  Numbers numbers;
  for (const Value& item : tuple.items()) {
    if (!item.is_scalar() || item.dtype() != ir::DType::kI64) return std::nullopt;
    numbers.push_back(*item.data<int64_t>());
  }
  return numbers;
}

Numbers StridesOf(std::span<const int64_t> sizes) {
  Numbers strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * sizes[axis];
  return strides;
}

bool Assign(absl::StatusOr<Value> made, Value& result) {
  if (!made.ok()) return false;
  result = *std::move(made);
  return true;
}

// The elements that a subscript selects.
struct Slice {
  int64_t first = 0;
  int64_t count = 1;
  Numbers sizes;
  Numbers strides;

  void AddAxis(int64_t size, int64_t stride) {
    sizes.push_back(size);
    strides.push_back(stride);
    count *= size;
  }

  // Visits each line along the last axis, with where it starts in the tensor and in the slice.
  template <typename Visit>
  void ForEachLine(const Visit& visit) const {
    if (count == 0) return;
    const int64_t length = sizes.empty() ? 1 : sizes.back();
    Numbers place(sizes.size());
    for (int64_t done = 0, start = first; done < count; done += length) {
      visit(start, done, length, sizes.empty() ? 1 : strides.back());
      for (int axis = static_cast<int>(sizes.size()) - 2; axis >= 0; --axis) {
        start += strides[axis];
        if (++place[axis] < sizes[axis]) break;
        start -= sizes[axis] * strides[axis];
        place[axis] = 0;
      }
    }
  }
};

// Gives nothing for a subscript that is wrong, large or unusual.
std::optional<Slice> Resolve(const ShortcutCall& call, const ops::SubscriptOptions& options,
                             std::span<const int64_t> sizes) {
  const std::optional<Numbers> begin = IntegersOf(call[options.begin]);
  const std::optional<Numbers> end = IntegersOf(call[options.end]);
  const std::optional<Numbers> steps = IntegersOf(call[options.strides]);
  if (!begin || !end || !steps || end->size() != begin->size() || steps->size() != begin->size() ||
      call[options.ellipsis_mask].AsInt() != 0 || std::ranges::count(*steps, 0) > 0 ||
      begin->size() + sizes.size() > ir::kMaxRank) {
    return std::nullopt;
  }
  const int64_t has_no_begin = call[options.begin_mask].AsInt();
  const int64_t has_no_end = call[options.end_mask].AsInt();
  const int64_t is_new_axis = call[options.new_axis_mask].AsInt();
  const int64_t is_index = call[options.shrink_axis_mask].AsInt();
  const Numbers strides = StridesOf(sizes);

  Slice slice;
  size_t axis = 0;
  for (size_t entry = 0; entry < begin->size(); ++entry) {
    const auto is_set = [entry](int64_t mask) { return (mask >> entry & 1) != 0; };
    if (is_set(is_new_axis)) {
      slice.AddAxis(1, 0);
      continue;
    }
    const int64_t step = (*steps)[entry];
    if (axis == sizes.size() || step > kMostElements || step < -kMostElements) return std::nullopt;
    const int64_t size = sizes[axis];
    const int64_t stride = strides[axis++];
    const auto from_front = [size](int64_t place) { return place < 0 ? place + size : place; };
    int64_t start = from_front((*begin)[entry]);
    if (is_set(is_index)) {
      if (start < 0 || start >= size) return std::nullopt;
    } else {
      const int64_t low = step > 0 ? 0 : -1;
      const auto clamp = [&](int64_t place) { return std::clamp(place, low, size + low); };
      start = clamp(!is_set(has_no_begin) ? start : step > 0 ? low : size);
      const int64_t stop = clamp(!is_set(has_no_end) ? from_front((*end)[entry])
                                 : step > 0          ? size
                                                     : low);
      const int64_t span = step > 0 ? stop - start : start - stop;
      const int64_t length = span <= 0 ? 0 : (span - 1) / std::abs(step) + 1;
      slice.AddAxis(length, length > 1 ? step * stride : 0);
    }
    slice.first += start * stride;
  }
  for (; axis < sizes.size(); ++axis) slice.AddAxis(sizes[axis], strides[axis]);
  return slice.count <= kMostElements ? std::optional(std::move(slice)) : std::nullopt;
}

// `values` has an element for each of the slice's, or one for all.
void Store(const Slice& slice, const Value& values, Value& tensor) {
  const int64_t step = values.element_count() == 1 ? 0 : 1;
  DispatchWidth(tensor.dtype(), [&]<typename T>() {
    const T* const from = values.data<T>();
    T* const to = tensor.mutable_data<T>();
    slice.ForEachLine([=](int64_t start, int64_t done, int64_t length, int64_t stride) {
      for (int64_t i = 0; i < length; ++i) to[start + i * stride] = from[(done + i) * step];
    });
  });
}

bool IsWrittenOut(const Value& x) { return x.is_tensor() && !x.is_deferred(); }

// Gives nothing unless the block lies within the sizes.
std::optional<Slice> Block(std::span<const int64_t> sizes, const Numbers& begin,
                           std::span<const int64_t> extents) {
  if (begin.size() != sizes.size() || extents.size() != sizes.size()) return std::nullopt;
  const Numbers strides = StridesOf(sizes);
  Slice slice;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (begin[axis] < 0 || extents[axis] < 0 || extents[axis] > sizes[axis] - begin[axis])
      return std::nullopt;
    slice.first += begin[axis] * strides[axis];
    slice.AddAxis(extents[axis], strides[axis]);
  }
  return slice;
}

bool Read(const ShortcutCall& call, const Value& x, const Slice& slice) {
  if (!Assign(call.context.heap().Tensor(x.dtype(), slice.sizes), call.result)) return false;
  DispatchWidth(x.dtype(), [&]<typename T>() {
    const T* const from = x.data<T>();
    T* const to = call.result.mutable_data<T>();
    slice.ForEachLine([=](int64_t start, int64_t done, int64_t length, int64_t stride) {
      if (stride == 1) {
        std::copy_n(from + start, length, to + done);
      } else {
        for (int64_t i = 0; i < length; ++i) to[done + i] = from[start + i * stride];
      }
    });
  });
  return true;
}

// Makes zeros of these sizes, with the elements of `dy` in the slice.
bool Spread(const ShortcutCall& call, const Value& dy, const Numbers& sizes, const Slice& slice) {
  const int64_t count = ir::CheckedElementCount(sizes).value_or(0);
  if (slice.count == 0 || !IsWrittenOut(dy) || !std::ranges::equal(dy.sizes(), slice.sizes))
    return false;
  Heap& heap = call.context.heap();
  const DeferralPolicy& policy = call.context.deferral();
  if (sizes.empty() || !policy.Allows(dy.dtype(), count) || !policy.IsSparse(slice.count, count)) {
    if (count > 8 * kMostElements || !Assign(heap.Tensor(dy.dtype(), sizes), call.result))
      return false;
    std::fill_n(call.result.mutable_data(), call.result.byte_size(), std::byte{0});
    Store(slice, dy, call.result);
    return true;
  }
  const bool has_runs = !slice.sizes.empty() && slice.strides.back() == 1;
  const int64_t runs[] = {slice.count / (has_runs ? slice.sizes.back() : 1)};
  SparseUpdate update = {.values = dy, .is_copy = true};
  if (!Assign(heap.Tensor(ir::DType::kI64, runs), update.starts)) return false;
  int64_t* next = update.starts.mutable_data<int64_t>();
  slice.ForEachLine([&](int64_t start, int64_t, int64_t length, int64_t stride) {
    for (int64_t i = 0; i < (has_runs ? 1 : length); ++i) *next++ = start + i * stride;
  });
  const Value zeros = heap.Deferred(dy.dtype(), sizes, Value());
  return Assign(WithUpdate(heap, policy, zeros, std::move(update)), call.result);
}

}  // namespace

bool StridedSliceShortcut(const ShortcutCall& call) {
  const Value& x = call[kStridedSlice.x];
  if (!IsWrittenOut(x)) return false;
  const std::optional<Slice> slice = Resolve(call, kStridedSlice.options, x.sizes());
  return slice && Read(call, x, *slice);
}

bool StridedSliceGradShortcut(const ShortcutCall& call) {
  const std::optional<Numbers> sizes = IntegersOf(call[kStridedSliceGrad.shape]);
  if (!sizes || !ir::CheckedElementCount(*sizes)) return false;
  const std::optional<Slice> slice = Resolve(call, kStridedSliceGrad.options, *sizes);
  return slice && Spread(call, call[kStridedSliceGrad.dy], *sizes, *slice);
}

bool SliceShortcut(const ShortcutCall& call) {
  const Value& x = call[ops::kSlice.x];
  const std::optional<Numbers> begin = IntegersOf(call[ops::kSlice.begin]);
  const std::optional<Numbers> extents = IntegersOf(call[ops::kSlice.size]);
  if (!x.Is(Kind::kTensor) || x.is_deferred() || !begin || !extents) return false;
  const std::optional<Slice> slice = Block(x.sizes(), *begin, *extents);
  if (!slice) return false;
  // As in the plan, most of the rows of a tensor are a view of it.
  if (slice->count > x.element_count() / 2 &&
      std::ranges::equal(x.sizes().subspan(1), std::span(*extents).subspan(1))) {
    call.result = call.context.heap().View(x, *extents, slice->first);
    return true;
  }
  return slice->count <= kMostElements && Read(call, x, *slice);
}

bool PadShortcut(const ShortcutCall& call) {
  const Value& x = call[ops::kPad.x];
  const Value& paddings = call[ops::kPad.paddings];
  if (!x.Is(Kind::kTensor) || x.element_count() > kMostElements || !paddings.is_tuple() ||
      std::ssize(paddings.items()) != x.rank()) {
    return false;
  }
  Numbers begin;
  Numbers sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<Numbers> pair = IntegersOf(paddings.items()[axis]);
    if (!pair || pair->size() != 2 || !ir::CheckedElementCount({&pair->front(), 1}) ||
        !ir::CheckedElementCount({&pair->back(), 1})) {
      return false;
    }
    begin.push_back(pair->front());
    sizes.push_back(pair->front() + x.size(axis) + pair->back());
  }
  return ir::CheckedElementCount(sizes) && Spread(call, x, sizes, *Block(sizes, begin, x.sizes()));
}

bool UpdateSliceShortcut(const ShortcutCall& call) {
  const Value& x = call[kUpdateSlice.x];
  const Value& updates = call[kUpdateSlice.updates];
  if (!x.Is(Kind::kTensor) || !IsWrittenOut(x) || !call.MayOverwrite(kUpdateSlice.x) ||
      !updates.is_numeric() || updates.is_deferred()) {
    return false;
  }
  // A gradient passes `false` for a zero of any dtype.
  const bool is_false =
      updates.is_scalar() && updates.dtype() == ir::DType::kBool && !updates.AsBool();
  const std::optional<Slice> slice = Resolve(call, kUpdateSlice.options, x.sizes());
  if (!slice || (updates.dtype() != x.dtype() && !is_false) ||
      (updates.rank() > 0 && !std::ranges::equal(updates.sizes(), slice->sizes))) {
    return false;
  }
  call.result = x;
  Store(*slice, is_false ? Value::Zero(Kind::kScalar, x.dtype()) : updates, call.result);
  return true;
}

bool ConcatShortcut(const ShortcutCall& call) {
  const Value& items = call[ops::kJoin.items];
  if (!items.is_tuple() || items.items().size() != 2 || !call.MayOverwrite(ops::kJoin.items) ||
      call[ops::kJoin.axis].AsInt() != 0) {
    return false;
  }
  const Value& rows = items.items()[0];
  const Value& more = items.items()[1];
  if (!rows.Is(Kind::kTensor) || !more.Is(Kind::kTensor) || !rows.is_unique() ||
      rows.dtype() != more.dtype() || rows.element_count() == 0 ||
      more.element_count() > kMostElements ||
      !std::ranges::equal(rows.sizes().subspan(1), more.sizes().subspan(1)) ||
      rows.byte_size() + more.byte_size() > Heap::Capacity(rows)) {
    return false;
  }
  Numbers sizes(rows.sizes().begin(), rows.sizes().end());
  sizes[0] += more.size(0);
  call.result = call.context.heap().View(rows, sizes);
  std::copy_n(more.data(), more.byte_size(), call.result.mutable_data() + rows.byte_size());
  return true;
}

bool ReshapeShortcut(const ShortcutCall& call) {
  const Value& x = call[ops::kReshape.x];
  const std::optional<Numbers> sizes = IntegersOf(call[ops::kReshape.shape]);
  if (!x.Is(Kind::kTensor) || !sizes || sizes->empty() ||
      ir::CheckedElementCount(*sizes) != x.element_count()) {
    return false;
  }
  call.result = std::ranges::equal(*sizes, x.sizes()) ? x : call.context.heap().View(x, *sizes);
  return true;
}

bool ShapeShortcut(const ShortcutCall& call) {
  if (!call[0].is_tensor()) return false;
  call.result = call.context.heap().Ints(call[0].sizes());
  return true;
}

bool BroadcastGradientArgsShortcut(const ShortcutCall& call) {
  const std::optional<Numbers> sizes = IntegersOf(call[0]);
  if (!sizes || sizes != IntegersOf(call[1]) || !ir::CheckedElementCount(*sizes)) return false;
  call.result = call.context.heap().Aggregate(Kind::kTuple, 2);
  std::ranges::fill(call.result.mutable_items(), call.context.heap().Ints({}));
  return true;
}

bool ReduceSumShortcut(const ShortcutCall& call) {
  const Value& axes = call[ops::kReduceSum.axis];
  const bool sums_nothing =
      axes.is_tuple() && axes.items().empty() && call[ops::kReduceSum.skip_mode].AsBool();
  if (!sums_nothing || !call[ops::kReduceSum.x].is_tensor()) return false;
  call.result = call[ops::kReduceSum.x];
  return true;
}

bool SumToShortcut(const ShortcutCall& call) {
  if (!std::ranges::equal(call[0].sizes(), call.arguments.subspan(1), {}, {}, &Value::id))
    return false;
  call.result = call[0];
  return true;
}

}  // namespace hypha::backend
