// Conv2D, Conv and the two gradients of each. This file chooses a method. Where no special one
// suits, it unrolls a tile of windows into a matrix and multiplies that.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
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
constexpr int64_t kSmallPlane = 32;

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

// Visits every tile. Those that add to the same elements go to the same thread.
template <typename T>
absl::Status ForEachTile(KernelCall& call, const Convolution& shape, Target target,
                         absl::FunctionRef<void(const Tile<T>&)> add) {
  const int64_t width = shape.columns.output;
  const int64_t tasks = TaskCount(call, 2 * shape.multiplications());
  const int64_t owners = target == Target::kFilter ? shape.groups : shape.units();
  const int64_t least_cuts = CeilDiv(tasks, owners);
  const bool cuts_bands = target == Target::kOutput;
  const int64_t channel_step =
      EvenPiece(shape.inputs, std::min(CeilDiv(kUnrolledRows, shape.taps()),
                                       CeilDiv(shape.inputs, cuts_bands ? 1 : least_cuts)));
  const int64_t depth = channel_step * shape.taps();
  const int64_t row_step = EvenPiece(
      shape.output_rows(), std::min(CeilDiv(CeilDiv(kUnrolledSize, depth), width),
                                    CeilDiv(shape.output_rows(), cuts_bands ? least_cuts : 1)));
  // As a tensor, so that a size that overflows is refused.
  const int64_t scratch_sizes[] = {call.thread_count(), depth, row_step * width};
  HYPHA_ASSIGN_OR_RETURN(Value scratch, call.heap().Tensor(DTypeOf<T>(), scratch_sizes));

  const int64_t chunks = CeilDiv(shape.inputs, channel_step);
  const int64_t bands = CeilDiv(shape.output_rows(), row_step);
  const int64_t tile_cycles =
      ProductCycles(shape.outputs, row_step * width, depth) + depth * row_step * width;
  const int64_t cuts = cuts_bands ? bands : chunks;
  const int64_t per_task = CeilDiv(owners * cuts, tasks);
  call.RunTasks(CeilDiv(owners * cuts, per_task), [&](int64_t task, int worker) {
    const Interval share = Piece(task, per_task, owners * cuts);
    T* const memory = scratch.mutable_data<T>() + worker * depth * row_step * width;
    InterruptPoller poller(call);
    for (int64_t job = share.begin; job < share.end; ++job) {
      for (int64_t unit = job / cuts; unit < shape.units(); unit += owners) {
        for (int64_t step = 0; step < (cuts_bands ? chunks : bands); ++step) {
          if (poller.ShouldStop(tile_cycles)) return;
          const Interval channels =
              Piece(cuts_bands ? step : job % cuts, channel_step, shape.inputs);
          const Interval band =
              Piece(cuts_bands ? job % cuts : step, row_step, shape.output_rows());
          add({shape,
               unit,
               channels,
               band,
               {memory, channels.size() * shape.taps(), band.size() * width}});
        }
      }
    }
  });
  return absl::OkStatus();
}

// The two arguments of a primitive, in their order, and its result.
template <typename T>
struct Tensors {
  const T* first;
  const T* second;
  T* result;
};

template <typename T>
absl::Status ByUnrolling(KernelCall& call, const Convolution& shape, Target target,
                         const Tensors<T>& tensors) {
  const T* const first = tensors.first;
  const T* const second = tensors.second;
  T* const result = tensors.result;
  if (target != Target::kFilter || shape.multiplications() == 0)
    std::fill_n(result, call.result().element_count(), T{0});
  if (shape.multiplications() == 0) return absl::OkStatus();
  return ForEachTile<T>(call, shape, target, [&](const Tile<T>& tile) {
    if (target == Target::kOutput) {
      MultiplyInterruptibly<T>(call,
                               {tile.Filter(second), tile.Unroll(first), tile.Output(result), 1});
    } else if (target == Target::kImage) {
      MultiplyInterruptibly<T>(
          call, {tile.Filter(second).Transposed(), tile.Output(first), tile.unrolled});
      tile.Pair(result, [](T element, T& pixel) { pixel += element; });
    } else {
      const bool is_first = tile.unit < shape.groups && tile.band.begin == 0;
      MultiplyInterruptibly<T>(
          call, {tile.Output(first), tile.Unroll(second).Transposed(), tile.Filter(result),
                 is_first ? std::nullopt : std::optional<T>(1)});
    }
  });
}

// Exchanges the first two axes of an array of planes.
template <typename T>
T* Exchange(const T* from, int64_t rows, int64_t columns, int64_t plane, T* to) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::copy_n(from + (row * columns + column) * plane, plane,
                  to + (column * rows + row) * plane);
    }
  }
  return to;
}

// A small plane would leave most of a tile empty. So the images become the layers of one image.
template <typename T>
absl::Status AsLayers(KernelCall& call, const Convolution& shape, Target target,
                      Tensors<T> tensors) {
  Convolution layered = shape;
  layered.images = 1;
  layered.layers = {.input = shape.images, .output = shape.images};
  HYPHA_ASSIGN_OR_RETURN(T* const image, call.Scratch<T>(shape.inputs * layered.input_plane()));
  HYPHA_ASSIGN_OR_RETURN(T* const output, call.Scratch<T>(shape.outputs * layered.output_plane()));
  const auto as_image = [&](const T* x) {
    return Exchange(x, shape.images, shape.inputs, shape.input_plane(), image);
  };
  const auto as_output = [&](const T* y) {
    return Exchange(y, shape.images, shape.outputs, shape.output_plane(), output);
  };
  if (target == Target::kFilter) {
    return ByUnrolling<T>(call, layered, target,
                          {as_output(tensors.first), as_image(tensors.second), tensors.result});
  }
  if (target == Target::kOutput) {
    HYPHA_RETURN_IF_ERROR(
        ByUnrolling<T>(call, layered, target, {as_image(tensors.first), tensors.second, output}));
    Exchange(output, shape.outputs, shape.images, shape.output_plane(), tensors.result);
  } else {
    HYPHA_RETURN_IF_ERROR(
        ByUnrolling<T>(call, layered, target, {as_output(tensors.first), tensors.second, image}));
    Exchange(image, shape.inputs, shape.images, shape.input_plane(), tensors.result);
  }
  return absl::OkStatus();
}

// It serves Conv too, whose operands are at the same positions as those of Conv2D.
template <typename T>
absl::Status Compute(KernelCall& call, const Convolution& shape, Target target) {
  const Tensors<T> tensors = {call[0].data<T>(), call[1].data<T>(), call.output<T>()};
  if constexpr (std::is_same_v<T, float>) {
    if (target == Target::kOutput && SuitsDepthwise(shape)) {
      return ConvolveDepthwise(call, shape, tensors.first, tensors.second);
    }
    HYPHA_ASSIGN_OR_RETURN(const bool is_done, TryWinograd(call, shape, target));
    if (is_done) return absl::OkStatus();
  }
  const bool has_small_planes =
      shape.images > 1 && shape.groups == 1 && shape.is_planar() &&
      shape.output_plane() <= (target == Target::kFilter ? 4 : 1) * kSmallPlane &&
      shape.multiplications() > 0;
  if (!has_small_planes && target != Target::kFilter && IsPointwise(shape)) {
    MultiplyAll<T>(call, shape.units(), [&](int64_t unit) -> Product<T> {
      const Matrix<const T> filters = FilterOf(shape, tensors.second, unit);
      if (target == Target::kOutput)
        return {filters, ImageOf(shape, tensors.first, unit),
                OutputOf(shape, tensors.result, unit)};
      return {filters.Transposed(), OutputOf(shape, tensors.first, unit),
              ImageOf(shape, tensors.result, unit)};
    });
    return absl::OkStatus();
  }
  if (!has_small_planes && target == Target::kOutput && shape.depth() > 0 && shape.is_planar() &&
      SuitsDirectConvolution(shape)) {
    return ConvolveDirectly(call, shape, tensors.first, tensors.second);
  }
  HYPHA_RETURN_IF_ERROR(has_small_planes ? AsLayers(call, shape, target, tensors)
                                         : ByUnrolling(call, shape, target, tensors));
  call.Finish(0, call.result().element_count());
  return absl::OkStatus();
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
  return Compute<T>(call, shape, kTarget);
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
