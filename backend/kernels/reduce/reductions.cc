// Kernels that combine the elements along some axes.
//
// They run on f32, f64, i64 and u64, to which other dtypes are widened. Elements are combined in
// short blocks, lane by lane, and the blocks in double precision, so a long axis stays accurate.
// The order does not depend on the number of threads.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "backend/kernels/families.h"
#include "backend/kernels/reduce/reduced_axes.h"
#include "backend/kernels/shape/reshape.h"
#include "backend/kernels/shape/shortcuts.h"
#include "backend/kernels/shape/strided_copy.h"
#include "backend/kernels/simd/levels.h"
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

using ir::DType;
using ops::kArgmax;
using ops::kReduce;
using ops::kReduceSum;

constexpr int64_t kLanes = 32;         // Enough to hide the latency of a vector addition.
constexpr int64_t kBlockSteps = 32;    // Elements that one lane takes before it is emptied.
constexpr int64_t kBandColumns = 512;  // Results that one task works on side by side.
constexpr int64_t kLongRun = 1 << 18;  // A lone result with this many elements is split in chunks.
constexpr int64_t kChunks = 64;

template <typename T>
using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;

struct Sum {
  template <typename T>
  static constexpr T kIdentity = 0;
  template <typename T>
  static T Combine(T a, T b) {
    return ops::scalar::Add(a, b);
  }
};

struct Product {
  template <typename T>
  static constexpr T kIdentity = 1;
  template <typename T>
  static T Combine(T a, T b) {
    return ops::scalar::Mul(a, b);
  }
};

struct Largest {
  template <typename T>
  static constexpr T kIdentity = std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity()
                                                             : std::numeric_limits<T>::min();
  template <typename T>
  static T Combine(T a, T b) {
    return ops::scalar::Maximum(a, b);
  }
};

struct Smallest {
  template <typename T>
  static constexpr T kIdentity = std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity()
                                                             : std::numeric_limits<T>::max();
  template <typename T>
  static T Combine(T a, T b) {
    return ops::scalar::Minimum(a, b);
  }
};

// The operand, with neighbouring axes of one kind merged, as runs of contiguous elements.
struct Layout {
  ops::View kept;  // Neither holds the axis along which the runs lie.
  ops::View reduced;
  int64_t run_length = 1;
  bool is_run_reduced = true;
  int64_t runs = 1;  // Steps of `reduced`.
  int64_t results = 1;
  int64_t divisor = 1;  // Of a mean.
};

Layout MakeLayout(std::span<const int64_t> sizes, const std::vector<bool>& is_reduced) {
  Layout layout;
  const ops::View whole = ops::WholeView(sizes);
  ops::View* last = nullptr;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    ops::View& view = is_reduced[axis] ? layout.reduced : layout.kept;
    (is_reduced[axis] ? layout.runs : layout.results) *= sizes[axis];
    if (&view != last) {
      view.sizes.push_back(1);
      view.strides.emplace_back();
    }
    view.sizes.back() *= sizes[axis];
    view.strides.back() = whole.strides[axis];
    last = &view;
  }
  if (last == nullptr) return layout;
  layout.run_length = last->sizes.back();
  layout.is_run_reduced = last == &layout.reduced;
  if (layout.is_run_reduced) layout.runs /= layout.run_length;
  last->sizes.pop_back();
  last->strides.pop_back();
  return layout;
}

template <typename T>
T Finish(Total<T> total, const Layout& layout) {
  return static_cast<T>(layout.divisor == 1 ? total
                                            : total / static_cast<Total<T>>(layout.divisor));
}

// Combines the first `2 * kWidth` lanes. Each width is a loop of its own, so each is vectorized.
template <typename Operation, int64_t kWidth, typename T>
T CombineLanes(T* lanes) {
  for (int64_t i = 0; i < kWidth; ++i) lanes[i] = Operation::Combine(lanes[i], lanes[i + kWidth]);
  if constexpr (kWidth == 1) {
    return lanes[0];
  } else {
    return CombineLanes<Operation, kWidth / 2>(lanes);
  }
}

template <typename Operation, typename T>
Total<T> ReduceRun(const T* run, int64_t length) {
  Total<T> total = Operation::template kIdentity<T>;
  if constexpr (std::is_same_v<Operation, Product>) {
    // A product is taken in order. If large and small factors alternate, one lane would overflow
    // and the next underflow.
    return std::accumulate(run, run + length, total, Product::Combine<Total<T>>);
  }
  while (length >= kLanes) {
    const int64_t steps = std::min(length / kLanes, kBlockSteps);
    T lanes[kLanes];
    std::copy_n(run, kLanes, lanes);
    for (int64_t step = 1; step < steps; ++step) {
#pragma GCC unroll 1  // Unrolled first, the lanes would be left as scalars.
      for (int64_t i = 0; i < kLanes; ++i) {
        lanes[i] = Operation::Combine(lanes[i], run[step * kLanes + i]);
      }
    }
    total =
        Operation::template Combine<Total<T>>(total, CombineLanes<Operation, kLanes / 2>(lanes));
    run += steps * kLanes;
    length -= steps * kLanes;
  }
  T rest = Operation::template kIdentity<T>;
  for (int64_t i = 0; i < length; ++i) rest = Operation::Combine(rest, run[i]);
  return Operation::template Combine<Total<T>>(total, rest);
}

template <typename Operation, typename T>
Total<T> ReduceLongRun(const KernelCall& call, const T* run, int64_t length) {
  std::array<Total<T>, kChunks> totals = {};
  const int64_t chunk = length / kChunks;
  call.ParallelFor(kChunks, static_cast<double>(chunk) / 4, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      totals[i] = AtBestLevel<ReduceRun<Operation, T>>()(
          run + i * chunk, i + 1 < kChunks ? chunk : length - i * chunk);
    }
  });
  return ReduceRun<Operation>(totals.data(), kChunks);
}

// Reduces a tensor whose last axis is reduced, so that each result combines whole runs.
template <typename Operation, typename T>
void ReduceAlongRuns(const KernelCall& call, const Layout& layout, const T* input, T* output) {
  if (layout.results == 1 && layout.run_length >= kLongRun) {
    *output = Finish<T>(ReduceLongRun<Operation>(call, input, layout.run_length), layout);
    return;
  }
  const double cost = static_cast<double>(layout.runs * (layout.run_length + kLanes)) / 4;
  const auto reduce = AtBestLevel<ReduceRun<Operation, T>>();
  call.ParallelFor(layout.results, cost, [&](int64_t begin, int64_t end) {
    ViewCursor kept(layout.kept, begin);
    ViewCursor reduced(layout.reduced, 0);
    InterruptPoller poller(call);
    for (int64_t i = begin; i < end; ++i, kept.Advance()) {
      Total<T> total = Operation::template kIdentity<T>;
      for (int64_t run = 0; run < layout.runs; ++run, reduced.Advance()) {
        if (run > 0 && poller.ShouldStop(layout.run_length)) return;
        total = Operation::Combine(
            total, reduce(input + kept.position() + reduced.position(), layout.run_length));
      }
      output[i] = Finish<T>(total, layout);
    }
  });
}

template <typename Operation, typename T>
void ReduceBand(const KernelCall& call, const Layout& layout, const T* input, int64_t width,
                T* output) {
  Total<T> totals[kBandColumns];
  T block[kBandColumns];
  std::fill_n(totals, width, Operation::template kIdentity<T>);
  ViewCursor reduced(layout.reduced, 0);
  InterruptPoller poller(call);
  for (int64_t left = layout.runs; left > 0; left -= kBlockSteps) {
    if (poller.ShouldStop(kBlockSteps * width)) return;
    std::fill_n(block, width, Operation::template kIdentity<T>);
    for (int64_t step = std::min(left, kBlockSteps); step > 0; --step, reduced.Advance()) {
      const T* const run = input + reduced.position();
      for (int64_t i = 0; i < width; ++i) block[i] = Operation::Combine(block[i], run[i]);
    }
    for (int64_t i = 0; i < width; ++i) {
      totals[i] = Operation::template Combine<Total<T>>(totals[i], block[i]);
    }
  }
  for (int64_t i = 0; i < width; ++i) output[i] = Finish<T>(totals[i], layout);
}

// Reduces a tensor whose last axis is kept, so that each element of a run goes to its own result.
template <typename Operation, typename T>
void ReduceAcrossRuns(const KernelCall& call, const Layout& layout, const T* input, T* output) {
  const int64_t length = layout.run_length;
  const int64_t bands = (length + kBandColumns - 1) / kBandColumns;
  const double cost =
      static_cast<double>(layout.runs * (std::min(length, kBandColumns) + kLanes)) / 4;
  call.ParallelFor(layout.results / length * bands, cost, [&](int64_t begin, int64_t end) {
    ViewCursor kept(layout.kept, begin / bands);
    int64_t column = begin % bands * kBandColumns;
    T* band = output + begin / bands * length + column;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t width = std::min(kBandColumns, length - column);
      AtBestLevel<ReduceBand<Operation, T>>()(call, layout, input + kept.position() + column, width,
                                              band);
      band += width;
      column += width;
      if (column < length) continue;
      column = 0;
      kept.Advance();
    }
  });
}

DType ComputedIn(DType dtype) {
  if (dtype == DType::kU64) return dtype;
  return ir::IsFloat(dtype) ? ir::Promote(dtype, DType::kF32) : DType::kI64;
}

template <typename Function>
void DispatchComputed(DType dtype, const Function& function) {
  DispatchAmong<float, double, int64_t, uint64_t>(dtype, function);
}

template <typename Operation>
void Reduce(const KernelCall& call, const Layout& layout, const Value& x, Value& result) {
  DispatchComputed(x.dtype(), [&]<typename T>() {
    const auto reduce =
        layout.is_run_reduced ? ReduceAlongRuns<Operation, T> : ReduceAcrossRuns<Operation, T>;
    reduce(call, layout, x.data<T>(), result.mutable_data<T>());
  });
}

// Lists the elements that each result combines, and takes them in order.
template <typename Operation>
SmallKernel SmallReduction(const Layout& layout, DType dtype) {
  ops::View order = layout.kept;
  const auto append = [&](const ops::View& view) {
    order.sizes.insert(order.sizes.end(), view.sizes.begin(), view.sizes.end());
    order.strides.insert(order.strides.end(), view.strides.begin(), view.strides.end());
  };
  const ops::View run = {{layout.run_length}, {1}};
  append(layout.is_run_reduced ? layout.reduced : run);
  append(layout.is_run_reduced ? run : layout.reduced);
  const int64_t terms = layout.runs * (layout.is_run_reduced ? layout.run_length : 1);
  std::vector<int32_t> places(layout.results * terms);
  for (ViewCursor cursor(order, 0); int32_t& place : places) {
    place = static_cast<int32_t>(cursor.position());
    cursor.Advance();
  }
  SmallKernel small;
  DispatchComputed(dtype, [&]<typename T>() {
    small.run = [layout, terms, places](const Value* const* arguments, std::byte* output) {
      const T* const input = arguments[kReduce.x]->data<T>();
      for (auto place = places.begin(); place != places.end(); output += sizeof(T)) {
        Total<T> total = Operation::template kIdentity<T>;
        for (const auto end = place + terms; place != end; ++place)
          total = Operation::template Combine<Total<T>>(total, input[*place]);
        const T result = Finish<T>(total, layout);
        std::memcpy(output, &result, sizeof result);
      }
      return true;
    };
  });
  return small;
}

struct Reduction {
  template <typename Operation>
  static Reduction Of(double of_nothing = 0, bool is_mean = false) {
    return {Reduce<Operation>, SmallReduction<Operation>, of_nothing, is_mean};
  }

  void (*reduce)(const KernelCall&, const Layout&, const Value& x, Value& result);
  SmallKernel (*plan_small)(const Layout&, DType);
  // The result for no elements. The rule refuses an empty maximum or minimum, which has none.
  double of_nothing = 0;
  bool is_mean = false;
  bool is_given_sizes = false;  // The arguments give the result's sizes instead of the axes.
};

KernelFunction PlanReductionOfNothing(std::vector<int64_t> sizes, double value) {
  return [sizes = std::move(sizes), value](KernelCall& call) -> absl::Status {
    HYPHA_ASSIGN_OR_RETURN(const Value element,
                           call.Convert(Value::Scalar(value), call[kReduce.x].dtype()));
    HYPHA_ASSIGN_OR_RETURN(call.result(), call.heap().Tensor(element.dtype(), sizes));
    FillResult(call, element);
    return absl::OkStatus();
  };
}

// Requires an operand that has elements.
Layout LayoutOf(const KernelCall& planned, const Reduction& reduction) {
  if (reduction.is_given_sizes) {
    std::vector<bool> is_reduced;
    for (int i = 1; i < planned.size(); ++i) is_reduced.push_back(planned[i].AsInt() == 1);
    return MakeLayout(planned[0].sizes(), is_reduced);
  }
  const bool skip_mode =
      planned.size() > kReduceSum.skip_mode && planned[kReduceSum.skip_mode].AsBool();
  Layout layout =
      MakeLayout(planned[kReduce.x].sizes(),
                 ReducedAxes(planned[kReduce.x].rank(), planned[kReduce.axis].AsInts(), skip_mode));
  if (reduction.is_mean) layout.divisor = planned[kReduce.x].element_count() / layout.results;
  return layout;
}

SmallKernel PlanSmallReduction(const KernelCall& planned, const Reduction& reduction) {
  const Value& x = planned[kReduce.x];
  if (x.element_count() == 0 || x.element_count() > kSmallCount) return {};
  const Layout layout = LayoutOf(planned, reduction);
  if (layout.results == x.element_count()) return PlanSmallReshape(planned);
  return x.dtype() == ComputedIn(x.dtype()) ? reduction.plan_small(layout, x.dtype())
                                            : SmallKernel();
}

KernelFunction PlanReduction(const KernelCall& planned, const Reduction& reduction) {
  std::vector<int64_t> sizes = planned.result_type().shape().Sizes();
  const int64_t count = planned[kReduce.x].element_count();
  if (count == 0) return PlanReductionOfNothing(std::move(sizes), reduction.of_nothing);
  Layout layout = LayoutOf(planned, reduction);
  if (layout.results == count) return PlanReshape(planned);
  return [sizes = std::move(sizes), layout = std::move(layout),
          reduce = reduction.reduce](KernelCall& call) -> absl::Status {
    HYPHA_ASSIGN_OR_RETURN(const Value x,
                           call.Convert(call[kReduce.x], ComputedIn(call[kReduce.x].dtype())));
    HYPHA_ASSIGN_OR_RETURN(Value result, call.heap().Tensor(x.dtype(), sizes));
    reduce(call, layout, x, result);
    HYPHA_ASSIGN_OR_RETURN(call.result(), call.Convert(result, call[kReduce.x].dtype()));
    return absl::OkStatus();
  };
}

// Finds the extreme of each of `width` neighbouring columns, which are `x.size` long.
template <typename Extreme, typename T>
void IndicesInBand(InterruptPoller& poller, const T* input, const ops::AxisSplit& x, int64_t width,
                   int32_t* output) {
  T best[kBandColumns];
  std::copy_n(input, width, best);
  std::fill_n(output, width, 0);
  for (int32_t index = 1; index < x.size && !poller.ShouldStop(width); ++index) {
    const T* const row = input + index * x.inner;
    for (int64_t i = 0; i < width; ++i) {
      const bool is_no_better =
          std::is_same_v<Extreme, Largest> ? row[i] <= best[i] : row[i] >= best[i];
      const bool is_better = !is_no_better & !ops::scalar::IsNan(best[i]);
      best[i] = is_better ? row[i] : best[i];
      output[i] = is_better ? index : output[i];
    }
  }
}

// Finding the extreme, which is vectorized, and then its place beats doing both at once.
template <typename Extreme, typename T>
int32_t IndexInRun(const T* run, int64_t length) {
  const auto extreme = static_cast<T>(ReduceRun<Extreme>(run, length));
  const auto is_wanted = [&](int64_t i) {
    return (run[i] == extreme) | ops::scalar::IsNan(run[i]);
  };
  int64_t index = 0;
  for (; index + kLanes <= length; index += kLanes) {
    int found = 0;
#pragma GCC unroll 1
    for (int64_t i = 0; i < kLanes; ++i) found |= is_wanted(index + i);
    if (found != 0) break;
  }
  while (!is_wanted(index)) ++index;
  return static_cast<int32_t>(index);
}

template <typename Extreme>
absl::Status IndexOfExtreme(KernelCall& call) {
  if (call.result().element_count() == 0) return absl::OkStatus();
  HYPHA_ASSIGN_OR_RETURN(const Value operand,
                         call.Convert(call[kArgmax.x], ComputedIn(call[kArgmax.x].dtype())));
  const ops::AxisSplit x = ops::SplitAtAxis(operand.sizes(), call[kArgmax.axis].AsInt());
  DispatchComputed(operand.dtype(), [&]<typename T>() {
    const auto cost = static_cast<double>(kLanes + x.size * x.inner);
    call.ParallelFor(x.outer, cost, [&](int64_t begin, int64_t end) {
      InterruptPoller poller(call);
      for (int64_t outer = begin; outer < end; ++outer) {
        const T* const input = operand.data<T>() + outer * x.size * x.inner;
        int32_t* const output = call.output<int32_t>() + outer * x.inner;
        if (x.inner == 1) {
          *output = IndexInRun<Extreme>(input, x.size);
          continue;
        }
        for (int64_t column = 0; column < x.inner; column += kBandColumns) {
          if (poller.ShouldStop(kBandColumns)) return;
          IndicesInBand<Extreme>(poller, input + column, x,
                                 std::min(kBandColumns, x.inner - column), output + column);
        }
      }
    });
  });
  return absl::OkStatus();
}

void AddReduction(KernelRegistry& kernels, const char* name, Reduction reduction,
                  decltype(Kernel::shortcut) shortcut = nullptr) {
  kernels.Add(
      {.name = name,
       .plan = [reduction](const KernelCall& call) { return PlanReduction(call, reduction); },
       .data = Arguments(kReduce.x),
       .makes_result = true,
       .plan_small =
           [reduction](const KernelCall& call) { return PlanSmallReduction(call, reduction); },
       .shortcut = shortcut});
}

}  // namespace

void AddReductions(KernelRegistry& kernels) {
  AddReduction(kernels, "ReduceSum", Reduction::Of<Sum>(), ReduceSumShortcut);
  Reduction sum_to = Reduction::Of<Sum>();
  sum_to.is_given_sizes = true;
  AddReduction(kernels, ops::kSumToName, sum_to, SumToShortcut);
  AddReduction(kernels, "ReduceMean",
               Reduction::Of<Sum>(std::numeric_limits<double>::quiet_NaN(), /*is_mean=*/true));
  AddReduction(kernels, "ReduceProd", Reduction::Of<Product>(/*of_nothing=*/1));
  AddReduction(kernels, "ReduceMax", Reduction::Of<Largest>());
  AddReduction(kernels, "ReduceMin", Reduction::Of<Smallest>());
  kernels.Add({.name = "Argmax", .run = IndexOfExtreme<Largest>, .data = Arguments(kArgmax.x)});
  kernels.Add({.name = "Argmin", .run = IndexOfExtreme<Smallest>, .data = Arguments(kArgmax.x)});
}

}  // namespace hypha::backend
