// Kernels that reorder, repeat, join, split, slice and pad tensors. Each plans strided copies.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/families.h"
#include "backend/kernels/shape/reshape.h"
#include "backend/kernels/shape/shortcuts.h"
#include "backend/kernels/shape/slice_view.h"
#include "backend/kernels/shape/small_moves.h"
#include "backend/kernels/shape/strided_copy.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ir/type.h"
#include "ops/definition/views.h"
#include "ops/indexing/signatures.h"
#include "ops/indexing/strided_slice.h"
#include "ops/shape/signatures.h"

namespace hypha::backend {
namespace {

using ops::kFill;
using ops::kJoin;
using ops::kPad;
using ops::kSlice;
using ops::kSplit;
using ops::kStridedSlice;
using ops::kStridedSliceGrad;
using ops::kTranspose;
using ops::kUpdateSlice;

std::vector<int64_t> ResultSizes(const KernelCall& call) {
  return call.result_type().shape().Sizes();
}

// Takes off the end of `view` the axes along which it visits neighbouring elements in order, and
// returns how many elements such a run has.
int64_t TakeContiguousRun(ops::View& view) {
  int64_t length = 1;
  while (!view.sizes.empty() && (view.sizes.back() == 1 || view.strides.back() == length)) {
    length *= view.sizes.back();
    view.sizes.pop_back();
    view.strides.pop_back();
  }
  return length;
}

// The result is what `view` visits in the first argument. It shares the elements if they lie
// together. A small part is copied all the same, or it would keep the whole tensor alive.
KernelFunction PlanRead(const KernelCall& planned, const ops::View& view) {
  ops::View runs = view;
  const int64_t length = TakeContiguousRun(runs);
  if (runs.sizes.empty() && length == planned[0].element_count()) return PlanReshape(planned);
  if (runs.sizes.empty() && length > planned[0].element_count() / 2) {
    return [sizes = ResultSizes(planned), first = view.first](KernelCall& call) {
      call.result() = call.heap().View(call[0], sizes, first);
      return absl::OkStatus();
    };
  }
  return [sizes = ResultSizes(planned),
          copy = StridedCopy(ops::WholeView(view.sizes), view, planned[0].dtype())](
             KernelCall& call) -> absl::Status {
    HYPHA_ASSIGN_OR_RETURN(call.result(), call.heap().Tensor(call[0].dtype(), sizes));
    copy.Run(call, call.output(), call[0].data());
    return absl::OkStatus();
  };
}

// The result is zero, but for the first argument at the places that `view` visits.
KernelFunction PlanWrite(const KernelCall& planned, const ops::View& view) {
  return
      [copy = StridedCopy(view, ops::WholeView(view.sizes), planned[0].dtype())](KernelCall& call) {
        FillResult(call, Value::Zero(Kind::kScalar, call[0].dtype()));
        copy.Run(call, call.output(), call[0].data());
        return absl::OkStatus();
      };
}

// Gives the result of PlanWrite as a list of runs, so that it can be deferred.
absl::StatusOr<std::optional<SparseUpdate>> ListWrite(const KernelCall& call, ops::View view) {
  const int64_t count = call[0].element_count();
  if (count == 0) return std::nullopt;
  const int64_t runs[] = {count / TakeContiguousRun(view)};
  HYPHA_ASSIGN_OR_RETURN(Value starts, call.heap().Tensor(ir::DType::kI64, runs));
  ViewCursor cursor(view, 0);
  for (int64_t run = 0; run < runs[0]; ++run, cursor.Advance()) {
    starts.mutable_data<int64_t>()[run] = cursor.position();
  }
  return SparseUpdate{std::move(starts), call[0], /*is_copy=*/true};
}

// What the call's options select of a tensor of these sizes.
std::vector<ops::SliceStep> SliceSteps(const KernelCall& call, const ops::SubscriptOptions& options,
                                       std::span<const int64_t> sizes) {
  const auto list = [&](int index) { return ir::Shape::Of(call[index].AsInts()).dims(); };
  const ops::Subscript subscript{.begin = list(options.begin),
                                 .end = list(options.end),
                                 .strides = list(options.strides),
                                 .begin_mask = call[options.begin_mask].AsInt(),
                                 .end_mask = call[options.end_mask].AsInt(),
                                 .ellipsis_mask = call[options.ellipsis_mask].AsInt(),
                                 .new_axis_mask = call[options.new_axis_mask].AsInt(),
                                 .shrink_axis_mask = call[options.shrink_axis_mask].AsInt()};
  return ops::ResolveStridedSlice(subscript, ir::Shape::Of(sizes).dims()).value();
}

ops::View SlicedView(const KernelCall& call, const ops::SubscriptOptions& options,
                     std::span<const int64_t> sizes) {
  return ops::StridedSliceView(sizes, SliceSteps(call, options, sizes));
}

Move UpdateOf(const KernelCall& planned) {
  const Value& x = planned[kUpdateSlice.x];
  const ops::View slice =
      SliceView(x.sizes(), SliceSteps(planned, kUpdateSlice.options, x.sizes()));
  return {slice, ops::BroadcastView(planned[kUpdateSlice.updates].sizes(), slice.sizes),
          kUpdateSlice.updates};
}

KernelFunction PlanUpdateSlice(const KernelCall& planned) {
  const Move move = UpdateOf(planned);
  return [copy = StridedCopy(move.to, move.from, planned[kUpdateSlice.x].dtype())](
             KernelCall& call) -> absl::Status {
    HYPHA_ASSIGN_OR_RETURN(const Value updates,
                           call.Convert(call[kUpdateSlice.updates], call.result().dtype()));
    copy.Run(call, call.output(), updates.data());
    return absl::OkStatus();
  };
}

ops::View PaddedView(const KernelCall& call) {
  const Value& paddings = call[kPad.paddings];
  std::vector<int64_t> before(call[kPad.x].rank());
  for (int64_t axis = 0; axis < std::ssize(before); ++axis) {
    before[axis] =
        paddings.is_tuple() ? paddings.items()[axis].AsInts().front() : paddings.AsInt(2 * axis);
  }
  return ops::BlockView(ResultSizes(call), before, call[kPad.x].sizes());
}

// Columns [first, first + width) of a tensor seen as a matrix that is cut before an axis.
ops::View Columns(const ops::AxisSplit& whole, int64_t first, int64_t width) {
  return {{whole.outer, width}, {whole.size * whole.inner, 1}, first};
}

// Concat and Stack differ only in the shape that they give the same elements.
std::vector<Move> JoinOf(const KernelCall& planned) {
  const ops::AxisSplit whole = ops::SplitAtAxis(ResultSizes(planned), planned[kJoin.axis].AsInt());
  std::vector<Move> moves;
  int64_t first = 0;
  for (const Value& item : planned[kJoin.items].items()) {
    const int64_t width = whole.outer == 0 ? 0 : item.element_count() / whole.outer;
    const ops::View columns = Columns(whole, first, width);
    moves.push_back(
        {columns, ops::WholeView(columns.sizes), kJoin.items, static_cast<int>(moves.size())});
    first += width;
  }
  return moves;
}

SmallKernel PlanSmallJoin(const KernelCall& planned) {
  return PlanSmallMoves(planned, JoinOf(planned));
}

KernelFunction PlanJoin(const KernelCall& planned) {
  std::vector<StridedCopy> copies;
  for (const Move& move : JoinOf(planned))
    copies.emplace_back(move.to, move.from, planned.result_type().dtype());
  return [copies = std::move(copies)](KernelCall& call) {
    for (size_t i = 0; i < copies.size(); ++i) {
      const std::byte* item = call[kJoin.items].items()[i].data();
      if (i > 0 || item != call.output()) copies[i].Run(call, call.output(), item);
    }
    return absl::OkStatus();
  };
}

KernelFunction PlanSplit(const KernelCall& planned) {
  const ops::AxisSplit whole =
      ops::SplitAtAxis(planned[kSplit.x].sizes(), planned[kSplit.axis].AsInt());
  const int64_t count = planned[kSplit.output_num].AsInt();
  const int64_t width = whole.size / count * whole.inner;
  const ops::View columns = Columns(whole, 0, width);
  return [count, step = whole.outer == 0 ? 0 : width * ir::ByteSize(planned[kSplit.x].dtype()),
          copy = StridedCopy(ops::WholeView(columns.sizes), columns, planned[kSplit.x].dtype())](
             KernelCall& call) {
    for (int i = 0; i < count; ++i)
      copy.Run(call, call.output(i), call[kSplit.x].data() + i * step);
    return absl::OkStatus();
  };
}

absl::Status Fill(KernelCall& call) {
  HYPHA_ASSIGN_OR_RETURN(const Value element,
                         call.Convert(call[kFill.value], call.result().dtype()));
  FillResult(call, element);
  return absl::OkStatus();
}

using ViewPlanner = ops::View (*)(const KernelCall&);

using Shortcut = decltype(Kernel::shortcut);

void AddRead(KernelRegistry& kernels, const char* name, ViewPlanner view, Shortcut shortcut = {}) {
  kernels.Add(
      {.name = name,
       .plan = [view](const KernelCall& call) { return PlanRead(call, view(call)); },
       .data = Arguments(0),
       .makes_result = true,
       .plan_small = [view](const KernelCall& call) { return PlanSmallRead(call, view(call)); },
       .shortcut = shortcut});
}

void AddWrite(KernelRegistry& kernels, const char* name, ViewPlanner view, Shortcut shortcut = {}) {
  kernels.Add({.name = name,
               .plan = [view](const KernelCall& call) { return PlanWrite(call, view(call)); },
               .data = Arguments(0),
               .sparse = [view](const KernelCall& call) { return ListWrite(call, view(call)); },
               .plan_small =
                   [view](const KernelCall& call) {
                     const ops::View to = view(call);
                     return PlanSmallMoves(call, {{to, ops::WholeView(to.sizes)}}, /*clears=*/true);
                   },
               .shortcut = shortcut});
}

}  // namespace

void AddLayout(KernelRegistry& kernels) {
  AddRead(kernels, "Transpose", [](const KernelCall& call) {
    return ops::TransposedView(call[0].sizes(), call[kTranspose.perm].AsInts());
  });
  AddRead(kernels, "BroadcastTo", [](const KernelCall& call) {
    return ops::BroadcastView(call[0].sizes(), ResultSizes(call));
  });
  AddRead(kernels, "Tile", [](const KernelCall& call) {
    return ops::TiledView(call[0].sizes(), ResultSizes(call));
  });
  AddRead(
      kernels, "Slice",
      [](const KernelCall& call) {
        return ops::BlockView(call[0].sizes(), call[kSlice.begin].AsInts(), ResultSizes(call));
      },
      SliceShortcut);
  AddRead(
      kernels, "StridedSlice",
      [](const KernelCall& call) {
        return SlicedView(call, kStridedSlice.options, call[0].sizes());
      },
      StridedSliceShortcut);
  AddWrite(
      kernels, "StridedSliceGrad",
      [](const KernelCall& call) {
        return SlicedView(call, kStridedSliceGrad.options, ResultSizes(call));
      },
      StridedSliceGradShortcut);
  kernels.Add(
      {.name = "UpdateSlice",
       .plan = PlanUpdateSlice,
       .data = Arguments(kUpdateSlice.x, kUpdateSlice.updates),
       .starts_from = kUpdateSlice.x,
       .plan_small = [](const KernelCall& call) { return PlanSmallMoves(call, {UpdateOf(call)}); },
       .shortcut = UpdateSliceShortcut});
  AddWrite(kernels, "Pad", PaddedView, PadShortcut);
  kernels.Add({.name = "Concat",
               .plan = PlanJoin,
               .data = Arguments(kJoin.items),
               .appends = true,
               .plan_small = PlanSmallJoin,
               .shortcut = ConcatShortcut});
  kernels.Add({.name = "Stack",
               .plan = PlanJoin,
               .data = Arguments(kJoin.items),
               .plan_small = PlanSmallJoin});
  kernels.Add({.name = "Split", .plan = PlanSplit, .data = Arguments(kSplit.x)});
  kernels.Add({.name = "Fill", .run = Fill, .data = Arguments(kFill.value)});
}

}  // namespace hypha::backend
