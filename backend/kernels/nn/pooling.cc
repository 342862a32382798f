// MaxPool, AvgPool and their gradients.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/nn/rows.h"
#include "backend/kernels/nn/windows.h"
#include "backend/kernels/simd/levels.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ops/math/scalar_math.h"
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

using ops::Interval;
using ops::kPool;
using ops::kPoolGrad;
using ops::kPoolGradGrad;
using ops::scalar::IsNan;

constexpr int64_t kTapCycles = 4;

struct Window {
  Interval rows;
  Interval columns;
  int64_t pitch;

  int64_t size() const { return rows.size() * columns.size(); }

  // Visits positions in a plane, in row-major order.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column) {
        visit(row * pitch + column);
      }
    }
  }

  // NaN counts as the largest.
  template <typename T>
  int64_t FirstLargest(const T* plane) const {
    int64_t best = rows.begin * pitch + columns.begin;
    T largest = plane[best];
    ForEach([&](int64_t position) {
      const bool is_better = !(plane[position] <= largest) && !IsNan(largest);
      best = is_better ? position : best;
      largest = is_better ? plane[position] : largest;
    });
    return best;
  }
};

Window WindowAt(const Windows& windows, int64_t row, int64_t column) {
  return {Covered(windows.rows, row), Covered(windows.columns, column), windows.columns.input};
}

// Visits each channel of each image. `cost` is the cycles for each tap of a window.
void ForEachPlane(const KernelCall& call, const Windows& windows, double cost,
                  absl::FunctionRef<void(int64_t plane)> visit) {
  const int64_t taps = std::min(windows.taps(), windows.input_plane());
  call.ParallelFor(call[0].size(0) * call[0].size(1),
                   cost * static_cast<double>(windows.output_plane()) * static_cast<double>(taps),
                   [&](int64_t begin, int64_t end) {
                     for (int64_t plane = begin; plane < end; ++plane) visit(plane);
                   });
}

// Calls `visit` with each window, the position of its plane in the images, and its own position in
// the pooled images. With `clears`, the call's result is like the images, and starts as zero.
template <typename T, typename Visit>
absl::Status ForEachWindow(const KernelCall& call, const ops::PoolOptions& options,
                           const Value& pooled, bool clears, const Visit& visit) {
  const Windows windows = ReadPooling(call, options, call[0].sizes(), pooled.sizes());
  ForEachPlane(call, windows, kTapCycles, [&](int64_t plane) {
    const int64_t start = plane * windows.input_plane();
    if (clears) std::fill_n(call.output<T>() + start, windows.input_plane(), T{0});
    int64_t position = plane * windows.output_plane();
    InterruptPoller poller(call);
    for (int64_t row = 0; row < windows.rows.output; ++row) {
      for (int64_t column = 0; column < windows.columns.output; ++column) {
        const Window window = WindowAt(windows, row, column);
        if (poller.ShouldStop(kTapCycles * window.size())) return;
        visit(window, start, position++);
      }
    }
  });
  return absl::OkStatus();
}

// For each window, the element of `values` where that of the images is the largest.
template <typename T>
absl::Status TakeAtLargest(const KernelCall& call, const ops::PoolOptions& options,
                           const T* values) {
  const T* const x = call[0].data<T>();
  T* const y = call.output<T>();
  return ForEachWindow<T>(call, options, call.result(), /*clears=*/false,
                          [=](const Window& window, int64_t plane, int64_t position) {
                            y[position] = values[plane + window.FirstLargest(x + plane)];
                          });
}

// The usual windows, small squares at every second column, in loops that vectorize.
template <int kTaps>
void PoolSquares(const KernelCall& call, const Windows& windows, const float* __restrict x,
                 float* __restrict y) {
  const ops::WindowAxis across = windows.columns;
  const int64_t first = across.WindowsInside(0).begin;
  const int64_t last = std::max(first, across.WindowsInside(kTaps - 1).end);
  InterruptPoller poller(call);
  for (int64_t row = 0; row < windows.rows.output; ++row, y += across.output) {
    if (poller.ShouldStop(kTaps * across.input)) return;
    // A row that is read twice, in place of padding, changes no maximum.
    const float* lines[kTaps];
    for (int i = 0; i < kTaps; ++i) {
      lines[i] = x + std::clamp<int64_t>(windows.rows.Source(row, i), 0, windows.rows.input - 1) *
                         across.input;
    }
    FillRow(y + first, last - first,
            [&]<typename Chunk>(Chunk, int64_t column) __attribute__((always_inline)) {
              const int64_t left = 2 * (first + column) - across.padding;
              auto largest = Chunk::template Load<2>(lines[0] + left);
              for (int tap = 1; tap < kTaps * kTaps; ++tap) {
                const auto next = Chunk::template Load<2>(lines[tap / kTaps] + left + tap % kTaps);
                // Either comparison fails for NaN, so that one which is there stays, and a new one
                // enters.
                largest = next > largest ? next : largest;
                largest = next == next ? largest : next;  // NOLINT(misc-redundant-expression)
              }
              return largest;
            });
    for (const Interval edge : {Interval{0, first}, Interval{last, across.output}}) {
      for (int64_t column = edge.begin; column < edge.end; ++column) {
        y[column] = x[WindowAt(windows, row, column).FirstLargest(x)];
      }
    }
  }
}

template <typename T>
absl::Status MaxPool(KernelCall& call) {
  if constexpr (std::is_same_v<T, float>) {
    const Windows windows =
        ReadPooling(call, kPool.options, call[kPool.x].sizes(), call.result().sizes());
    const int64_t taps = windows.rows.taps;
    if ((taps == 2 || taps == 3) && windows.columns.taps == taps && windows.columns.stride == 2) {
      const auto pool = taps == 2 ? AtBestLevel<PoolSquares<2>>() : AtBestLevel<PoolSquares<3>>();
      ForEachPlane(call, windows, /*cost=*/1, [&](int64_t plane) {
        pool(call, windows, call[kPool.x].data<T>() + plane * windows.input_plane(),
             call.output<T>() + plane * windows.output_plane());
      });
      return absl::OkStatus();
    }
  }
  return TakeAtLargest(call, kPool.options, call[kPool.x].data<T>());
}

template <typename T>
absl::Status MaxPoolGrad(KernelCall& call) {
  const T* const x = call[kPoolGrad.x].data<T>();
  const T* const dy = call[kPoolGrad.sensitivity].data<T>();
  T* const dx = call.output<T>();
  return ForEachWindow<T>(call, kPoolGrad.options, call[kPoolGrad.y], /*clears=*/true,
                          [=](const Window& window, int64_t plane, int64_t position) {
                            T& sum = dx[plane + window.FirstLargest(x + plane)];
                            sum = ops::scalar::Add(sum, dy[position]);
                          });
}

template <typename T>
absl::Status MaxPoolGradGrad(KernelCall& call) {
  return TakeAtLargest(call, kPoolGradGrad.options, call[kPoolGradGrad.sensitivity].data<T>());
}

template <typename T>
absl::Status AvgPool(KernelCall& call) {
  const T* const x = call[kPool.x].data<T>();
  T* const y = call.output<T>();
  return ForEachWindow<T>(call, kPool.options, call.result(), /*clears=*/false,
                          [=](const Window& window, int64_t plane, int64_t position) {
                            double sum = 0;
                            window.ForEach([&](int64_t at) { sum += x[plane + at]; });
                            y[position] = static_cast<T>(sum / static_cast<double>(window.size()));
                          });
}

template <typename T>
absl::Status AvgPoolGrad(KernelCall& call) {
  const T* const dy = call[kPoolGrad.sensitivity].data<T>();
  T* const dx = call.output<T>();
  return ForEachWindow<T>(call, kPoolGrad.options, call[kPoolGrad.y], /*clears=*/true,
                          [=](const Window& window, int64_t plane, int64_t position) {
                            const T share = dy[position] / static_cast<T>(window.size());
                            window.ForEach([&](int64_t at) { dx[plane + at] += share; });
                          });
}

}  // namespace

void AddPooling(KernelRegistry& kernels) {
  constexpr uint32_t kGradOperands = Arguments(kPoolGrad.x, kPoolGrad.y, kPoolGrad.sensitivity);
  const auto add = [&](const char* name, uint32_t operands, TypedKernels typed) {
    kernels.Add({.name = name, .run = WithComputeDType(operands, typed), .data = operands});
  };
  add("MaxPool", Arguments(kPool.x), {MaxPool<float>, MaxPool<double>, MaxPool<int64_t>});
  add("MaxPoolGrad", kGradOperands,
      {MaxPoolGrad<float>, MaxPoolGrad<double>, MaxPoolGrad<int64_t>});
  add("MaxPoolGradGrad", kGradOperands,
      {MaxPoolGradGrad<float>, MaxPoolGradGrad<double>, MaxPoolGradGrad<int64_t>});
  add("AvgPool", Arguments(kPool.x), {AvgPool<float>, AvgPool<double>});
  add("AvgPoolGrad", kGradOperands, {AvgPoolGrad<float>, AvgPoolGrad<double>});
}

}  // namespace hypha::backend
