// The kernels of ops/nn/channels_last.h.

#include "ops/nn/channels_last.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/families.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/nn/windows.h"
#include "backend/kernels/nn/winograd_convolution.h"
#include "backend/kernels/simd/images.h"
#include "backend/kernels/simd/levels.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/math/scalar_math.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

using ops::Interval;
using ops::kPixelConv;
using ops::kPixelPool;

// A block's part of the image and of the result should each have about this many elements, so that
// the epilogue finds them in cache.
constexpr int64_t kBlockElements = 32 << 10;
// With fewer pixels than this, a task would mostly wait for its filters.
constexpr int64_t kLeastPixels = 24;

std::array<int64_t, 4> ChannelsFirst(std::span<const int64_t> sizes) {
  return {sizes[0], sizes[3], sizes[1], sizes[2]};
}

void Pack(const KernelCall& call, const Value& w, float* packed) {
  const int64_t width = ops::PanelWidth(w.size(0));
  const Matrix<const float> filters = {w.data<float>(), w.size(0), w.element_count() / w.size(0)};
  call.ParallelFor(CeilDiv(filters.rows, width), static_cast<double>(filters.columns * width) / 2,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t panel = begin; panel < end; ++panel) {
                       const Interval channels = Piece(panel, width, filters.rows);
                       RoutinesAt().pack_filters(filters.Rows(channels.begin, channels.size()),
                                                 w.size(2) * w.size(3), width,
                                                 packed + channels.begin * filters.columns);
                     }
                   });
}

// Replaces the task's images by a copy that holds their padding.
absl::StatusOr<Value> AddPadding(KernelCall& call, int64_t images, PixelsTask& task) {
  const auto padded = [](ops::WindowAxis axis) {
    axis.input = std::max(DepthwiseTask::Reach(axis, 0), axis.padding + axis.input);
    axis.padding = 0;
    return axis;
  };
  const PixelsTask old = task;
  task.rows = padded(old.rows);
  task.columns = padded(old.columns);
  if (task.rows.input == old.rows.input && task.columns.input == old.columns.input) return Value();
  const int64_t sizes[] = {images, task.rows.input, task.columns.input, task.inputs};
  HYPHA_ASSIGN_OR_RETURN(Value copy, call.heap().Tensor(DTypeOf<float>(), sizes));
  float* const lines = copy.mutable_data<float>();
  task.images = lines;
  const int64_t length = task.columns.input * task.inputs;
  const int64_t old_length = old.columns.input * task.inputs;
  call.ParallelFor(
      images * task.rows.input, static_cast<double>(length) / 4, [&](int64_t begin, int64_t end) {
        for (int64_t line = begin; line < end; ++line) {
          float* to = lines + line * length;
          const int64_t row = line % task.rows.input - old.rows.padding;
          if (row >= 0 && row < old.rows.input) {
            to = std::fill_n(to, old.columns.padding * task.inputs, 0.0F);
            to = std::copy_n(
                old.images + (line / task.rows.input * old.rows.input + row) * old_length,
                old_length, to);
          }
          std::fill(to, lines + (line + 1) * length, 0.0F);
        }
      });
  return copy;
}

// A thread takes the same share of the pixels in each layer, and so finds them in its own cache.
void RunBlocks(const KernelCall& call, const Convolution& shape, const PixelsTask& all) {
  const bool is_depthwise = shape.groups > 1;
  // Pixels are shared out in units, which for a depthwise convolution are rows.
  const int64_t unit = is_depthwise ? all.columns.output : 1;
  const int64_t units = all.pixels.size() / unit;
  const int64_t tasks = TaskCount(call, (is_depthwise ? 8 : 1) * shape.multiplications());
  const int64_t bands = std::clamp<int64_t>(is_depthwise ? units : units / kLeastPixels, 1, tasks);
  const int64_t band = CeilDiv(units, bands);
  const int64_t panels = CeilDiv(all.panels.size(), CeilDiv(tasks, bands));
  const int64_t cuts = CeilDiv(all.panels.size(), panels);
  const int64_t fitting = kBlockElements / std::max(all.inputs, all.outputs);
  const int64_t most = is_depthwise
                           ? std::max<int64_t>(fitting / unit, 1)
                           : std::clamp(fitting, 2 * kLeastPixels, PixelsTask::kMostPixels);
  const int64_t block = EvenPiece(band, most);
  const auto convolve =
      is_depthwise ? RoutinesAt().convolve_pixels_depthwise : RoutinesAt().convolve_pixels;
  call.RunTasks(CeilDiv(units, band) * cuts, [&](int64_t index, int) {
    const Interval share = Piece(index / cuts, band, units);
    PixelsTask task = all;
    task.panels = Piece(index % cuts, panels, all.panels.size());
    const Interval channels = Piece(index % cuts, panels * all.panel_width, all.outputs);
    InterruptPoller poller(call);
    for (int64_t first = share.begin; first < share.end; first += block) {
      task.pixels = {first * unit, std::min(first + block, share.end) * unit};
      if (poller.ShouldStop(ProductCycles(task.pixels.size(), channels.size(), shape.depth())))
        return;
      convolve(task);
      Finisher(call).Add(Matrix<float>{all.result, all.pixels.size(), all.outputs}
                             .Rows(task.pixels.begin, task.pixels.size())
                             .Columns(channels.begin, channels.size()));
    }
  });
}

absl::Status Convolve(KernelCall& call, const Convolution& shape) {
  if (call.result().element_count() == 0) return absl::OkStatus();
  const auto optional = [&](int index) {
    return call[index].is_tensor() ? call[index].data<float>() : nullptr;
  };
  const int64_t outputs = shape.groups * shape.outputs;
  const int64_t width = ops::PanelWidth(outputs);
  PixelsTask all = {
      .rows = shape.rows,
      .columns = shape.columns,
      .inputs = shape.groups * shape.inputs,
      .outputs = outputs,
      .panel_width = width,
      .pixels = {0, shape.images * shape.output_plane()},
      .panels = {0, CeilDiv(outputs, width)},
      .images = call[kPixelConv.x].data<float>(),
      .packed = optional(kPixelConv.packed),
      .steps = {optional(kPixelConv.bias), optional(kPixelConv.gain), optional(kPixelConv.shift),
                static_cast<float>(call[kPixelConv.low].AsDouble()),
                static_cast<float>(call[kPixelConv.high].AsDouble())},
      .result = call.output<float>()};
  if (all.packed == nullptr) {
    HYPHA_ASSIGN_OR_RETURN(const bool is_done,
                           TryWinograd(call, shape, Target::kOutput, &all.steps));
    if (is_done) return absl::OkStatus();
    HYPHA_ASSIGN_OR_RETURN(float* const packed,
                           call.Scratch<float>(all.panels.size() * width * shape.depth()));
    Pack(call, call[kPixelConv.w], packed);
    all.packed = packed;
  }
  Value padded;
  if (shape.groups == 1) {
    HYPHA_ASSIGN_OR_RETURN(padded, AddPadding(call, shape.images, all));
  }
  RunBlocks(call, shape, all);
  return absl::OkStatus();
}

KernelFunction PlanConvolution(const KernelCall& planned) {
  const Convolution shape = ReadConvolution(
      planned, kPixelConv.options, kPixelConv.group, ChannelsFirst(planned[kPixelConv.x].sizes()),
      planned[kPixelConv.w].sizes(), ChannelsFirst(planned.result_type().shape().Sizes()));
  return [shape](KernelCall& call) { return Convolve(call, shape); };
}

// Pools one row of windows. `image` has `channels` elements for each pixel, as has `result`.
template <bool kIsMax>
void PoolRow(const KernelCall& call, const Windows& windows, const float* image, int64_t row,
             int64_t channels, float* result) {
  constexpr int64_t kBand = 64;
  using Total = std::conditional_t<kIsMax, float, double>;
  const Interval down = Covered(windows.rows, row);
  InterruptPoller poller(call);
  for (int64_t column = 0; column < windows.columns.output; ++column, result += channels) {
    const Interval across = Covered(windows.columns, column);
    if (poller.ShouldStop(down.size() * across.size() * channels)) return;
    const Total divisor = kIsMax ? 1 : static_cast<Total>(down.size() * across.size());
    const auto pool = [&](int64_t first, auto count) {
      Total totals[kBand];
      std::fill_n(totals, kBand, kIsMax ? -std::numeric_limits<Total>::infinity() : 0);
      for (int64_t y = down.begin; y < down.end; ++y) {
        for (int64_t x = across.begin; x < across.end; ++x) {
          const float* const pixel = image + (y * windows.columns.input + x) * channels + first;
          for (int64_t i = 0; i < count; ++i)
            totals[i] =
                kIsMax ? ops::scalar::Maximum<Total>(totals[i], pixel[i]) : totals[i] + pixel[i];
        }
      }
      for (int64_t i = 0; i < count; ++i)
        result[first + i] = static_cast<float>(totals[i] / divisor);
    };
    int64_t first = 0;
    for (; first + kBand <= channels; first += kBand)
      pool(first, std::integral_constant<int64_t, kBand>());
    if (first < channels) pool(first, channels - first);
  }
}

absl::Status Pool(KernelCall& call) {
  const Value& x = call[kPixelPool.x];
  if (call.result().element_count() == 0) return absl::OkStatus();
  const Windows windows =
      ReadWindows(call, kPixelPool.options, ChannelsFirst(x.sizes()),
                  call[kPixelPool.kernel_size].AsInts(), ChannelsFirst(call.result().sizes()));
  const auto pool = call[kPixelPool.is_max].AsBool() ? AtBestLevel<PoolRow<true>>()
                                                     : AtBestLevel<PoolRow<false>>();
  const int64_t channels = x.size(3);
  const int64_t length = windows.columns.output * channels;
  const double cost = static_cast<double>(length) * static_cast<double>(windows.taps()) / 8;
  call.ParallelFor(x.size(0) * windows.rows.output, cost, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      pool(call, windows,
           x.data<float>() + line / windows.rows.output * windows.input_plane() * channels,
           line % windows.rows.output, channels, call.output<float>() + line * length);
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddChannelsLast(KernelRegistry& kernels) {
  kernels.Add({.name = ops::kPackFiltersName, .run = [](KernelCall& call) {
                 Pack(call, call[0], call.output<float>());
                 return absl::OkStatus();
               }});
  kernels.Add({.name = ops::kPixelConvName, .plan = PlanConvolution, .takes_epilogue = true});
  kernels.Add({.name = ops::kPixelPoolName, .run = Pool});
}

}  // namespace hypha::backend
