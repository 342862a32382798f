// Kernels that write the parts of a tensor that indices select, and those that read the same parts.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/families.h"
#include "backend/kernels/shape/strided_copy.h"
#include "backend/runtime/context.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ops/definition/views.h"
#include "ops/indexing/signatures.h"
#include "ops/math/scalar_math.h"

namespace hypha::backend {
namespace {

using ops::Addressing;
using ops::kGather;
using ops::kScatter;
using ops::kScatterGrad;
using ops::kScatterNd;

// What a run costs to find, when it is not in the cache.
constexpr int64_t kCyclesPerRun = 20;

// An axis of the tensor along which an index moves.
struct IndexedAxis {
  int64_t size;
  int64_t stride;
};

// Describes the selected elements as runs, each of which is contiguous in the tensor. A run starts
// at the position that `walk` gives, moved by one index along each of `axes`. The indices are used
// in order, and start again when they run out.
struct Selection {
  std::vector<int64_t> sizes;  // Of all that is selected.
  std::vector<IndexedAxis> axes;
  ops::View walk;
  int64_t run_count = 0;  // Zero when no element is selected.
  int64_t run_length = 1;
};

Selection Select(Addressing addressing, std::span<const int64_t> x,
                 std::span<const int64_t> indices, int64_t axis) {
  const ops::View whole = ops::WholeView(x);
  Selection selection = {.sizes = {indices.begin(), indices.end()}};
  size_t first_whole_axis = x.size();
  if (addressing == Addressing::kNd) {
    first_whole_axis = indices.back();
    for (size_t i = 0; i < first_whole_axis; ++i)
      selection.axes.push_back({x[i], whole.strides[i]});
    selection.sizes.pop_back();
    selection.walk.strides.resize(selection.sizes.size());
  } else {
    if (axis < 0) axis += std::ssize(x);
    selection.axes.push_back({x[axis], whole.strides[axis]});
    selection.walk.strides = whole.strides;
    selection.walk.strides[axis] = 0;
  }
  if (addressing == Addressing::kSlices) {
    first_whole_axis = axis + 1;
    selection.sizes.insert(selection.sizes.begin(), x.begin(), x.begin() + axis);
    selection.walk.strides.resize(axis);
    selection.walk.strides.resize(selection.sizes.size());
  }
  selection.walk.sizes = selection.sizes;
  const std::span<const int64_t> run = x.subspan(first_whole_axis);
  selection.sizes.insert(selection.sizes.end(), run.begin(), run.end());
  const int64_t count = ir::CheckedElementCount(selection.sizes).value_or(0);
  if (count == 0) return selection;
  selection.run_length = *ir::CheckedElementCount(run);
  selection.run_count = count / selection.run_length;
  return selection;
}

// The indices as i64. All are checked before any is used, so that a failure writes nothing.
absl::StatusOr<Value> CheckedIndices(const KernelCall& call, const Selection& selection) {
  HYPHA_ASSIGN_OR_RETURN(Value indices, call.Indices(kScatter.indices));
  const int64_t* index = indices.data<int64_t>();
  for (const int64_t* end = index + indices.element_count(); index != end;) {
    for (const IndexedAxis& axis : selection.axes) {
      if (*index < -axis.size || *index >= axis.size) return IndexOutOfRange(*index, axis.size);
      ++index;
    }
  }
  return indices;
}

// Takes the number of a run, and where it and the next few start in the tensor.
using RunVisitor = absl::FunctionRef<void(int64_t first, std::span<const int64_t> starts)>;

// Visits the runs [begin, end) in order, until the call is interrupted.
void VisitRuns(const KernelCall& call, const Selection& selection, const Value& indices,
               int64_t begin, int64_t end, RunVisitor visit) {
  if (begin == end) return;
  std::array<int64_t, 256> starts;
  const int64_t batch = selection.run_length > 1024 ? 1 : std::ssize(starts);
  const std::span<const int64_t> all(indices.data<int64_t>(), indices.element_count());
  size_t next = begin == 0 || all.empty() ? 0 : begin * selection.axes.size() % all.size();
  ViewCursor cursor(selection.walk, begin);
  InterruptPoller poller(call);
  for (int64_t first = begin; first < end; first += batch) {
    const std::span<int64_t> some(starts.data(), std::min(batch, end - first));
    for (int64_t& start : some) {
      start = cursor.position();
      for (const IndexedAxis& axis : selection.axes) {
        const int64_t index = all[next++];
        start += (index < 0 ? index + axis.size : index) * axis.stride;
      }
      if (next == all.size()) next = 0;
      cursor.Advance();
    }
    visit(first, some);
    if (poller.ShouldStop(std::ssize(some) * (kCyclesPerRun + selection.run_length))) return;
  }
}

template <typename T>
void CopyRun(const T* from, int64_t length, T* to) {
  if (length == 1) {
    *to = *from;
  } else {
    std::copy_n(from, length, to);
  }
}

void GatherRuns(const KernelCall& call, const Selection& selection, const Value& indices) {
  const int64_t length = selection.run_length;
  DispatchWidth(call[kGather.x].dtype(), [&]<typename T>() {
    const T* const x = call[kGather.x].data<T>();
    const auto copy = [&](int64_t run, std::span<const int64_t> starts) {
      T* const output = call.output<T>();
      for (const int64_t start : starts) CopyRun(x + start, length, output + run++ * length);
    };
    call.ParallelFor(
        selection.run_count, 4 + static_cast<double>(length) / 4,
        [&](int64_t begin, int64_t end) { VisitRuns(call, selection, indices, begin, end, copy); });
  });
}

// Zeroes each run of the result that starts at the same place in the tensor as a later one.
absl::Status ZeroRepeatedRuns(KernelCall& call, const Selection& selection, const Value& indices) {
  // The hash table is open-addressed, in scratch memory so that the run's limit counts it.
  struct Slot {
    int64_t start = -1;
    int64_t run = 0;
  };
  const int bits = std::bit_width(static_cast<uint64_t>(selection.run_count)) + 1;
  const int64_t slot_count = int64_t{1} << bits;
  HYPHA_ASSIGN_OR_RETURN(Slot* const slots, call.Scratch<Slot>(slot_count));
  std::fill_n(slots, slot_count, Slot());
  const int64_t bytes = selection.run_length * ir::ByteSize(call.result().dtype());
  VisitRuns(call, selection, indices, 0, selection.run_count,
            [&](int64_t run, std::span<const int64_t> starts) {
              for (const int64_t start : starts) {
                uint64_t place = static_cast<uint64_t>(start) * 0x9E3779B97F4A7C15 >> (64 - bits);
                while (slots[place].start >= 0 && slots[place].start != start)
                  place = (place + 1) & (slot_count - 1);
                if (slots[place].start == start)
                  std::fill_n(call.output() + slots[place].run * bytes, bytes, std::byte{0});
                slots[place] = {start, run++};
              }
            });
  return absl::OkStatus();
}

KernelFunction PlanGather(const KernelCall& planned, Addressing addressing, bool keeps_only_last) {
  const int64_t axis = addressing == Addressing::kNd ? 0 : planned[kGather.axis].AsInt();
  return [selection = Select(addressing, planned[kGather.x].sizes(),
                             planned[kGather.indices].sizes(), axis),
          keeps_only_last](KernelCall& call) -> absl::Status {
    HYPHA_ASSIGN_OR_RETURN(const Value indices, CheckedIndices(call, selection));
    GatherRuns(call, selection, indices);
    return keeps_only_last ? ZeroRepeatedRuns(call, selection, indices) : absl::OkStatus();
  };
}

// The updates in the result's dtype, with one element for each that is selected.
absl::StatusOr<Value> StretchedUpdates(const KernelCall& call, const Selection& selection) {
  HYPHA_ASSIGN_OR_RETURN(Value updates,
                         call.Convert(call[kScatter.updates], call.result().dtype()));
  if (updates.element_count() == selection.run_count * selection.run_length) return updates;
  HYPHA_ASSIGN_OR_RETURN(Value stretched, call.heap().Tensor(updates.dtype(), selection.sizes));
  StridedCopy(ops::WholeView(selection.sizes), ops::BroadcastView(updates.sizes(), selection.sizes),
              updates.dtype())
      .Run(call, stretched.mutable_data(), updates.data());
  return stretched;
}

absl::Status Scatter(KernelCall& call, const Selection& selection, bool adds) {
  HYPHA_ASSIGN_OR_RETURN(const Value indices, CheckedIndices(call, selection));
  HYPHA_ASSIGN_OR_RETURN(const Value updates, StretchedUpdates(call, selection));
  const int64_t length = selection.run_length;
  DispatchDType(updates.dtype(), [&]<typename T>() {
    VisitRuns(call, selection, indices, 0, selection.run_count,
              [&](int64_t run, std::span<const int64_t> starts) {
                for (const int64_t start : starts) {
                  const T* const from = updates.data<T>() + run++ * length;
                  T* const to = call.output<T>() + start;
                  if (!adds) {
                    CopyRun(from, length, to);
                    continue;
                  }
                  for (int64_t i = 0; i < length; ++i)
                    to[i] = static_cast<T>(ops::scalar::Add<Widened<T>>(to[i], from[i]));
                }
              });
  });
  return absl::OkStatus();
}

Selection SelectionOfScatter(const KernelCall& call, Addressing addressing) {
  return Select(addressing, call[kScatter.x].sizes(), call[kScatter.indices].sizes(),
                addressing == Addressing::kNd ? 0 : call[kScatter.axis].AsInt());
}

bool Adds(const KernelCall& scatter, Addressing addressing) {
  return scatter[addressing == Addressing::kNd ? kScatterNd.mode : kScatter.mode].text() == "add";
}

KernelFunction PlanScatter(const KernelCall& planned, Addressing addressing) {
  return [selection = SelectionOfScatter(planned, addressing), adds = Adds(planned, addressing)](
             KernelCall& call) { return Scatter(call, selection, adds); };
}

absl::StatusOr<std::optional<SparseUpdate>> ListScatter(const KernelCall& call,
                                                        Addressing addressing) {
  const Selection selection = SelectionOfScatter(call, addressing);
  const Value& updates = call[kScatter.updates];
  if (!Adds(call, addressing) ||
      updates.element_count() != selection.run_count * selection.run_length) {
    return std::nullopt;
  }
  HYPHA_ASSIGN_OR_RETURN(const Value indices, CheckedIndices(call, selection));
  HYPHA_ASSIGN_OR_RETURN(Value starts,
                         call.heap().Tensor(ir::DType::kI64, {&selection.run_count, 1}));
  VisitRuns(call, selection, indices, 0, selection.run_count,
            [&](int64_t run, std::span<const int64_t> some) {
              std::ranges::copy(some, starts.mutable_data<int64_t>() + run);
            });
  // An interrupted visit leaves some starts unset.
  if (call.IsInterrupted()) return call.context().Stopped();
  return SparseUpdate{std::move(starts), updates};
}

void AddGather(KernelRegistry& kernels, const char* name, Addressing addressing) {
  kernels.Add({.name = name,
               .plan =
                   [=](const KernelCall& call) {
                     return PlanGather(call, addressing, /*keeps_only_last=*/false);
                   },
               .data = Arguments(kGather.x, kGather.indices)});
}

void AddScatter(KernelRegistry& kernels, const char* name, Addressing addressing) {
  kernels.Add({.name = name,
               .plan = [=](const KernelCall& call) { return PlanScatter(call, addressing); },
               .data = Arguments(kScatter.x, kScatter.indices, kScatter.updates),
               .starts_from = kScatter.x,
               .sparse = [=](const KernelCall& call) { return ListScatter(call, addressing); },
               .sparse_values = kScatter.updates});
}

KernelFunction PlanScatterGrad(const KernelCall& planned) {
  static_assert(kScatterGrad.axis == kGather.axis);
  const auto addressing = static_cast<Addressing>(planned[kScatterGrad.addressing].AsInt());
  return PlanGather(planned, addressing, /*keeps_only_last=*/true);
}

}  // namespace

void AddScatters(KernelRegistry& kernels) {
  AddGather(kernels, "GatherNd", Addressing::kNd);
  AddGather(kernels, "GatherElements", Addressing::kElements);
  AddScatter(kernels, "Scatter", Addressing::kSlices);
  AddScatter(kernels, "ScatterNd", Addressing::kNd);
  AddScatter(kernels, "ScatterElements", Addressing::kElements);
  kernels.Add({.name = "ScatterGrad",
               .plan = PlanScatterGrad,
               .data = Arguments(kScatterGrad.dy, kScatterGrad.indices)});
}

}  // namespace hypha::backend
