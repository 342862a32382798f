#include "backend/kernels/nn/windows.h"

#include <array>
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

}  // namespace hypha::backend
