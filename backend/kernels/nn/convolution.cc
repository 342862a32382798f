// Conv2D, Conv and the two gradients of each. A 1x1 convolution is a product as it stands, and most
// others are direct. The rest, and the gradients, unroll a tile of windows into a matrix and
// multiply that.

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/linalg/parallel_products.h"
#include "backend/kernels/nn/depthwise_convolution.h"
#include "backend/kernels/nn/direct_convolution.h"
#include "backend/kernels/nn/windows.h"
#include "backend/kernels/nn/winograd_convolution.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

using ops::Interval;
using ops::kBackpropFilter;
using ops::kBackpropInput;
using ops::kConv2D;

// The rows and elements to aim for in a matrix of unrolled windows.
constexpr int64_t kUnrolledRows = 256;
constexpr int64_t kUnrolledSize = 64 * 1024;

bool IsIdentity(const ops::WindowAxis& axis) {
  return axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
}

bool IsPointwise(const Convolution& shape) {
  return IsIdentity(shape.layers) && IsIdentity(shape.rows) && IsIdentity(shape.columns);
}

// The three operands of one unit, as matrices with a row for each channel.
template <typename T>
Matrix<T> ImageOf(const Convolution& shape, T* images, int64_t unit) {
  return {images + unit * shape.inputs * shape.input_plane(), shape.inputs, shape.input_plane()};
}

template <typename T>
Matrix<T> OutputOf(const Convolution& shape, T* outputs, int64_t unit) {
  return {outputs + unit * shape.outputs * shape.output_plane(), shape.outputs,
          shape.output_plane()};
}

template <typename T>
Matrix<T> FilterOf(const Convolution& shape, T* filters, int64_t unit) {
  return {filters + unit % shape.groups * shape.outputs * shape.depth(), shape.outputs,
          shape.depth()};
}

// The windows of some input channels of one unit, for some rows of the result.
template <typename T>
struct Tile {
  const Convolution& shape;
  int64_t unit;
  Interval channels;
  Interval band;
  Matrix<T> unrolled;  // A row for each tap of each channel, and a column for each window.

  template <typename Element>
  Matrix<Element> Filter(Element* filters) const {
    return FilterOf(shape, filters, unit).Columns(channels.begin * shape.taps(), unrolled.rows);
  }
  template <typename Element>
  Matrix<Element> Output(Element* outputs) const {
    return OutputOf(shape, outputs, unit)
        .Columns(band.begin * shape.columns.output, unrolled.columns);
  }

  // Calls `visit` with each element of `unrolled` that is not padding, and the image's element.
  template <typename Element, typename Visit>
  void Pair(Element* images, const Visit& visit) const {
    const int64_t stride = shape.columns.stride;
    const int64_t first_window = band.begin * shape.columns.output;
    const Matrix<Element> planes =
        ImageOf(shape, images, unit).Rows(channels.begin, channels.size());
    const int64_t taps = shape.taps();
    for (int64_t tap = 0; tap < taps; ++tap) {
      shape.ForEachRun(tap, band, [&](int64_t window, int64_t pixel, int64_t count) {
        for (int64_t channel = 0; channel < planes.rows; ++channel) {
          Element* __restrict pixels = planes.At(channel) + pixel;
          T* __restrict line = unrolled.At(channel * taps + tap) + (window - first_window);
          for (int64_t i = 0; i < count; ++i) visit(line[i], pixels[i * stride]);
        }
      });
    }
  }

  Matrix<const T> Unroll(const T* images) const {
    std::fill_n(unrolled.data, unrolled.rows * unrolled.columns, T{0});
    Pair(images, [](T& element, T pixel) { element = pixel; });
    return unrolled.ReadOnly();
  }
};

// Clears the result of `call`, and visits every tile. Those that add to the same elements go to the
// same thread.
template <typename T>
absl::Status SumTiles(KernelCall& call, const Convolution& shape, Target target,
                      absl::FunctionRef<void(const Tile<T>&)> add) {
  std::fill_n(call.output<T>(), call.result().element_count(), T{0});
  if (shape.multiplications() == 0) return absl::OkStatus();
  const int64_t width = shape.columns.output;
  const int64_t channel_step = EvenPiece(shape.inputs, CeilDiv(kUnrolledRows, shape.taps()));
  const int64_t depth = channel_step * shape.taps();
  const int64_t row_step =
      EvenPiece(shape.output_rows(), CeilDiv(CeilDiv(kUnrolledSize, depth), width));
  // As a tensor, so that a size that overflows is refused.
  const int64_t scratch_sizes[] = {call.thread_count(), depth, row_step * width};
  HYPHA_ASSIGN_OR_RETURN(Value scratch, call.heap().Tensor(DTypeOf<T>(), scratch_sizes));

  const int64_t chunks = CeilDiv(shape.inputs, channel_step);
  const int64_t bands = CeilDiv(shape.output_rows(), row_step);
  const int64_t tile_cycles =
      ProductCycles(shape.outputs, row_step * width, depth) + depth * row_step * width;
  // Gives false when the run is interrupted.
  const auto add_bands = [&](int64_t unit, int64_t chunk, int worker, InterruptPoller& poller) {
    const Interval channels = Piece(chunk, channel_step, shape.inputs);
    T* const memory = scratch.mutable_data<T>() + worker * depth * row_step * width;
    for (int64_t index = 0; index < bands; ++index) {
      if (poller.ShouldStop(tile_cycles)) return false;
      const Interval band = Piece(index, row_step, shape.output_rows());
      add({shape,
           unit,
           channels,
           band,
           {memory, channels.size() * shape.taps(), band.size() * width}});
    }
    return true;
  };
  const int64_t owners = target == Target::kFilter ? shape.groups : shape.units();
  const int64_t cuts = target == Target::kOutput ? 1 : chunks;
  const int64_t per_task = CeilDiv(owners * cuts, TaskCount(call, 2 * shape.multiplications()));
  call.RunTasks(CeilDiv(owners * cuts, per_task), [&](int64_t task, int worker) {
    const Interval share = Piece(task, per_task, owners * cuts);
    InterruptPoller poller(call);
    for (int64_t job = share.begin; job < share.end; ++job) {
      for (int64_t unit = job / cuts; unit < shape.units(); unit += owners) {
        for (int64_t chunk = job % cuts; chunk < chunks; chunk += cuts) {
          if (!add_bands(unit, chunk, worker, poller)) return;
        }
      }
    }
  });
  return absl::OkStatus();
}

// The next three serve Conv too, whose operands are at the same positions as those of Conv2D.
template <typename T>
absl::Status Convolve(KernelCall& call, const Convolution& shape) {
  const T* const images = call[kConv2D.x].data<T>();
  const T* const filters = call[kConv2D.w].data<T>();
  T* const outputs = call.output<T>();
  if (IsPointwise(shape)) {
    MultiplyAll<T>(call, shape.units(), [&](int64_t unit) {
      return Product<T>{FilterOf(shape, filters, unit), ImageOf(shape, images, unit),
                        OutputOf(shape, outputs, unit)};
    });
    return absl::OkStatus();
  }
  if constexpr (std::is_same_v<T, float>) {
    if (SuitsDepthwise(shape)) return ConvolveDepthwise(call, shape, images, filters);
    HYPHA_ASSIGN_OR_RETURN(const bool is_done, TryWinograd(call, shape, Target::kOutput));
    if (is_done) return absl::OkStatus();
  }
  if (shape.depth() > 0 && shape.is_planar() &&
      SuitsDirectConvolution(shape)) {
    return ConvolveDirectly(call, shape, images, filters);
  }
  HYPHA_RETURN_IF_ERROR(SumTiles<T>(call, shape, Target::kOutput, [&](const Tile<T>& tile) {
    MultiplyInterruptibly<T>(call,
                             {tile.Filter(filters), tile.Unroll(images), tile.Output(outputs), 1});
  }));
  call.Finish(0, call.result().element_count());
  return absl::OkStatus();
}

template <typename T>
absl::Status BackpropInput(KernelCall& call, const Convolution& shape) {
  const T* const outputs = call[kBackpropInput.dy].data<T>();
  const T* const filters = call[kBackpropInput.operand].data<T>();
  T* const images = call.output<T>();
  if (IsPointwise(shape)) {
    MultiplyAll<T>(call, shape.units(), [&](int64_t unit) {
      return Product<T>{FilterOf(shape, filters, unit).Transposed(), OutputOf(shape, outputs, unit),
                        ImageOf(shape, images, unit)};
    });
    return absl::OkStatus();
  }
  if constexpr (std::is_same_v<T, float>) {
    HYPHA_ASSIGN_OR_RETURN(const bool is_done, TryWinograd(call, shape, Target::kImage));
    if (is_done) return absl::OkStatus();
  }
  return SumTiles<T>(call, shape, Target::kImage, [&](const Tile<T>& tile) {
    MultiplyInterruptibly<T>(
        call, {tile.Filter(filters).Transposed(), tile.Output(outputs), tile.unrolled});
    tile.Pair(images, [](T element, T& pixel) { pixel += element; });
  });
}

template <typename T>
absl::Status BackpropFilter(KernelCall& call, const Convolution& shape) {
  if constexpr (std::is_same_v<T, float>) {
    HYPHA_ASSIGN_OR_RETURN(const bool is_done, TryWinograd(call, shape, Target::kFilter));
    if (is_done) return absl::OkStatus();
  }
  return SumTiles<T>(call, shape, Target::kFilter, [&](const Tile<T>& tile) {
    MultiplyInterruptibly<T>(call,
                             {tile.Output(call[kBackpropFilter.dy].data<T>()),
                              tile.Unroll(call[kBackpropFilter.operand].data<T>()).Transposed(),
                              tile.Filter(call.output<T>()), 1});
  });
}

// `kTarget` says which of the three operands the primitive computes. That decides which arguments
// give the sizes of the other two.
template <Target kTarget>
std::array<std::span<const int64_t>, 3> ImageFilterAndOutput(const KernelCall& call) {
  const std::span<const int64_t> result = call.result().sizes();
  if (kTarget == Target::kOutput) return {call[0].sizes(), call[1].sizes(), result};
  if (kTarget == Target::kImage) return {result, call[1].sizes(), call[0].sizes()};
  return {call[1].sizes(), result, call[0].sizes()};
}

template <typename T, Target kTarget, const auto& kSignature>
absl::Status Run(KernelCall& call) {
  const auto [image, filter, output] = ImageFilterAndOutput<kTarget>(call);
  Convolution shape;
  if constexpr (requires { kSignature.group; }) {
    shape = ReadConvolution(call, kSignature.options, kSignature.group, image, filter, output);
  } else {
    shape = ReadConvolution(call, kSignature.options, image, filter, output);
  }
  if (kTarget == Target::kOutput) return Convolve<T>(call, shape);
  return kTarget == Target::kImage ? BackpropInput<T>(call, shape) : BackpropFilter<T>(call, shape);
}

template <Target kTarget, const auto& kSignature>
void Add(KernelRegistry& kernels, const char* name) {
  kernels.Add({.name = name,
               .run = WithComputeDType(Arguments(0, 1), {Run<float, kTarget, kSignature>,
                                                         Run<double, kTarget, kSignature>}),
               .takes_epilogue = kTarget == Target::kOutput});
}

}  // namespace

void AddConvolution(KernelRegistry& kernels) {
  Add<Target::kOutput, kConv2D>(kernels, "Conv2D");
  Add<Target::kImage, kBackpropInput>(kernels, "Conv2DBackpropInput");
  Add<Target::kFilter, kBackpropFilter>(kernels, "Conv2DBackpropFilter");
  Add<Target::kOutput, ops::kConv>(kernels, "Conv");
  Add<Target::kImage, ops::kConvTranspose>(kernels, "ConvTranspose");
  Add<Target::kFilter, ops::kConvFilterGrad>(kernels, "ConvFilterGrad");
}

}  // namespace hypha::backend
