#include "backend/kernels/nn/windows.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"

namespace hypha::backend {
namespace {

using Pair = std::array<int64_t, 2>;

Pair ReadPair(const Value& option) { return ops::HeightAndWidth<int64_t>(option.AsInts()); }

Windows PlaceWindows(std::span<const int64_t> image, std::span<const int64_t> output, Pair taps,
                     Pair stride, Pair dilation, const Value& pad_mode, Pair padding) {
  const auto along = [&](int axis) {
    ops::WindowAxis windows{image[2 + axis], output[2 + axis], taps[axis],
                            stride[axis],    dilation[axis],   padding[axis]};
    if (ops::PadModeNamed(pad_mode.text()) == ops::PadMode::kSame) {
      windows.padding = windows.SamePadding();
    }
    return windows;
  };
  return {along(0), along(1)};
}

}  // namespace

Windows ReadPooling(const KernelCall& call, const ops::PoolOptions& options,
                    std::span<const int64_t> image, std::span<const int64_t> output) {
  return PlaceWindows(image, output, ReadPair(call[options.kernel_size]),
                      ReadPair(call[options.strides]), {1, 1}, call[options.pad_mode], {0, 0});
}

Convolution ReadConvolution(const KernelCall& call, const ops::ConvolutionOptions& options,
                            std::span<const int64_t> image, std::span<const int64_t> filter,
                            std::span<const int64_t> output) {
  const std::vector<int64_t> pad = call[options.pad].AsInts();
  const int64_t groups = call[options.group].AsInt();
  return {PlaceWindows(image, output, {filter[2], filter[3]}, ReadPair(call[options.stride]),
                       ReadPair(call[options.dilation]), call[options.pad_mode],
                       {pad[0], pad[2 % pad.size()]}),
          image[0], groups, filter[1], filter[0] / groups};
}

Windows ReadWindows(const KernelCall& call, const ops::WindowOptions& options,
                    std::span<const int64_t> image, std::span<const int64_t> taps,
                    std::span<const int64_t> output) {
  const std::vector<int64_t> stride = call[options.stride].AsInts();
  const std::vector<int64_t> pad = call[options.pad].AsInts();
  const std::vector<int64_t> dilation = call[options.dilation].AsInts();
  const auto from_end = [&](size_t back) -> ops::WindowAxis {
    if (image.size() < 2 + back) return {.input = 1, .output = 1};
    const size_t axis = image.size() - 2 - back;
    return {image[2 + axis],
            output[2 + axis],
            taps[axis % taps.size()],
            stride[axis % stride.size()],
            dilation[axis % dilation.size()],
            pad[2 * axis % pad.size()]};
  };
  return {.rows = from_end(2), .columns = from_end(1), .layers = from_end(3)};
}

Convolution ReadConvolution(const KernelCall& call, const ops::WindowOptions& options, int group,
                            std::span<const int64_t> image, std::span<const int64_t> filter,
                            std::span<const int64_t> output) {
  const int64_t groups = call[group].AsInt();
  return {ReadWindows(call, options, image, filter.subspan(2), output), image[0], groups, filter[1],
          filter[0] / groups};
}

}  // namespace hypha::backend
