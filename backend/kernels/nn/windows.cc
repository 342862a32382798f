#include "backend/kernels/nn/windows.h"

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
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

Windows ReadPooling(const KernelCall& call, std::span<const int64_t> image,
                    std::span<const int64_t> output) {
  const int first = call.size() - 3;
  return PlaceWindows(image, output, ReadPair(call[first]), ReadPair(call[first + 1]), {1, 1},
                      call[first + 2], {0, 0});
}

Convolution ReadConvolution(const KernelCall& call, std::span<const int64_t> image,
                            std::span<const int64_t> filter, std::span<const int64_t> output) {
  const int first = call.size() - 5;
  const std::vector<int64_t> pad = call[first + 2].AsInts();
  const int64_t groups = call[first + 4].AsInt();
  return {PlaceWindows(image, output, {filter[2], filter[3]}, ReadPair(call[first]),
                       ReadPair(call[first + 3]), call[first + 1], {pad[0], pad[2 % pad.size()]}),
          image[0], groups, filter[1], filter[0] / groups};
}

}  // namespace hypha::backend
