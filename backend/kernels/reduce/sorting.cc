// Kernels that put the elements along an axis in order.

#include <algorithm>
#include <bit>
#include <compare>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "backend/kernels/families.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ops/definition/views.h"
#include "ops/math/scalar_math.h"
#include "ops/reduce/signatures.h"

namespace hypha::backend {
namespace {

using ops::kSort;
using ops::kTopK;

// A longer line is split first, so that a timeout is noticed.
constexpr int64_t kLongestSort = 1 << 16;
// Fewer elements than this are not worth a second thread.
constexpr int64_t kLeastParallelElements = 1 << 11;

// The index breaks ties, which makes any sort of these stable.
struct Entry {
  int64_t key;
  int32_t index;

  auto operator<=>(const Entry&) const = default;
};

// An integer that is ordered as the elements are, with NaN last and the two zeros equal.
template <typename T>
int64_t KeyOf(T element) {
  if constexpr (ir::IsFloat(DTypeOf<T>())) {
    const auto number = static_cast<double>(element);
    if (ops::scalar::IsNan(number)) return INT64_MAX;
    const auto bits = std::bit_cast<int64_t>(number);
    return bits < 0 ? -(bits & INT64_MAX) : bits;
  } else if constexpr (std::is_same_v<T, uint64_t>) {
    return static_cast<int64_t>(element) ^ INT64_MIN;
  } else {
    return element;
  }
}

// Puts the least `count` entries first and in order.
void SortFirst(std::span<Entry> entries, int64_t count, InterruptPoller& poller) {
  const int64_t size = std::ssize(entries);
  if (count <= 0 || poller.ShouldStop(20 * size)) return;
  if (count < size / 16 && count <= kLongestSort / 256) {
    std::partial_sort(entries.begin(), entries.begin() + count, entries.end());
  } else if (count >= size && size <= kLongestSort) {
    std::sort(entries.begin(), entries.end());
  } else {
    const int64_t split = count < size ? count : size / 2;
    std::nth_element(entries.begin(), entries.begin() + split, entries.end());
    SortFirst(entries.first(split), split, poller);
    SortFirst(entries.subspan(split), count - split, poller);
  }
}

struct Sorting {
  int64_t axis;
  bool descending;
  // At least one of these is given. Along the axis, they are as long as is wanted.
  Value* values = nullptr;
  Value* indices = nullptr;
};

void ReadLine(const Value& x, int64_t first, int64_t stride, bool descending,
              std::span<Entry> entries) {
  DispatchDType(x.dtype(), [&]<typename T>() {
    for (int32_t i = 0; i < std::ssize(entries); ++i) {
      const int64_t key = KeyOf(x.data<T>()[first + i * stride]);
      entries[i] = {descending ? ~key : key, i};
    }
  });
}

void WriteLine(const Value& x, int64_t from, int64_t to, int64_t stride,
               std::span<const Entry> entries, const Sorting& sorting) {
  DispatchWidth(x.dtype(), [&]<typename T>() {
    T* const values = sorting.values == nullptr ? nullptr : sorting.values->mutable_data<T>();
    int32_t* const indices =
        sorting.indices == nullptr ? nullptr : sorting.indices->mutable_data<int32_t>();
    const T* const elements = x.data<T>() + from;
    for (const Entry& entry : entries) {
      if (values != nullptr) values[to] = elements[entry.index * stride];
      if (indices != nullptr) indices[to] = entry.index;
      to += stride;
    }
  });
}

absl::Status SortLines(KernelCall& call, const Sorting& sorting) {
  const Value& result = sorting.values != nullptr ? *sorting.values : *sorting.indices;
  if (result.element_count() == 0) return absl::OkStatus();
  const ops::AxisSplit x = ops::SplitAtAxis(call[0].sizes(), sorting.axis);
  const int64_t lines = x.outer * x.inner;
  const int64_t count = result.element_count() / lines;
  const int64_t tasks =
      lines * x.size < kLeastParallelElements ? 1 : std::min<int64_t>(lines, call.thread_count());
  HYPHA_ASSIGN_OR_RETURN(Entry* const scratch, call.Scratch<Entry>(tasks * x.size));
  call.RunTasks(tasks, [&](int64_t task, int) {
    const std::span<Entry> entries(scratch + task * x.size, x.size);
    InterruptPoller poller(call);
    for (int64_t line = lines * task / tasks;
         line < lines * (task + 1) / tasks && !poller.ShouldStop(x.size); ++line) {
      const auto first = [&](int64_t length) {
        return line / x.inner * length * x.inner + line % x.inner;
      };
      ReadLine(call[0], first(x.size), x.inner, sorting.descending, entries);
      SortFirst(entries, count, poller);
      WriteLine(call[0], first(x.size), first(count), x.inner, entries.first(count), sorting);
    }
  });
  return absl::OkStatus();
}

absl::Status Sort(KernelCall& call) {
  return SortLines(call, {.axis = call[kSort.axis].AsInt(),
                          .descending = call[kSort.descending].AsBool(),
                          .values = &call.result()});
}

absl::Status Argsort(KernelCall& call) {
  return SortLines(call, {.axis = call[kSort.axis].AsInt(),
                          .descending = call[kSort.descending].AsBool(),
                          .indices = &call.result()});
}

absl::Status TopK(KernelCall& call) {
  const std::span<Value> results = call.result().mutable_items();
  return SortLines(call, {.axis = call[kTopK.axis].AsInt(),
                          .descending = call[kTopK.largest].AsBool(),
                          .values = &results[0],
                          .indices = &results[1]});
}

}  // namespace

void AddSorting(KernelRegistry& kernels) {
  kernels.Add({.name = "Sort", .run = Sort, .data = Arguments(kSort.x)});
  kernels.Add({.name = "Argsort", .run = Argsort, .data = Arguments(kSort.x)});
  kernels.Add({.name = "TopK", .run = TopK, .data = Arguments(kTopK.x)});
}

}  // namespace hypha::backend
