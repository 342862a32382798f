// The geometry of one call of a convolution or a pooling.

#ifndef HYPHA_BACKEND_KERNELS_NN_WINDOWS_H_
#define HYPHA_BACKEND_KERNELS_NN_WINDOWS_H_

#include <algorithm>
#include <cstdint>
#include <span>

#include "backend/runtime/kernel.h"
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"

namespace hypha::backend {

// The input positions of a pooling's window, without its padding. There is at least one.
inline ops::Interval Covered(const ops::WindowAxis& axis, int64_t window) {
  const int64_t first = axis.Source(window, 0);
  return {std::max<int64_t>(first, 0), std::min(first + axis.taps, axis.input)};
}

struct Windows {
  ops::WindowAxis rows;
  ops::WindowAxis columns;
  // The axis before the rows, which only an image of three dimensions has.
  ops::WindowAxis layers = {.input = 1, .output = 1};

  // Elements of one channel of one image, of one channel of its result, and of one window.
  int64_t input_plane() const { return layers.input * rows.input * columns.input; }
  int64_t output_plane() const { return layers.output * rows.output * columns.output; }
  int64_t taps() const { return layers.taps * rows.taps * columns.taps; }
  // The rows of all the layers of one channel of the result.
  int64_t output_rows() const { return layers.output * rows.output; }

  // Of the windows in some of those rows, finds the ones whose `tap` is not padding. For each run
  // of them, `visit` gets the position of the first in a plane of the result, that of its tap in a
  // plane of the image, and their number. In the image they lie `columns.stride` apart.
  template <typename Visit>
  void ForEachRun(int64_t tap, ops::Interval band, const Visit& visit) const {
    const int64_t column_tap = tap % columns.taps;
    const int64_t row_tap = tap / columns.taps % rows.taps;
    const int64_t layer_tap = tap / columns.taps / rows.taps;
    const ops::Interval across = columns.WindowsInside(column_tap);
    const ops::Interval down = rows.WindowsInside(row_tap);
    const ops::Interval deep = layers.WindowsInside(layer_tap);
    if (across.size() == 0 || down.size() == 0) return;
    const int64_t left = columns.Source(across.begin, column_tap);
    for (int64_t layer = std::max(deep.begin, band.begin / rows.output);
         layer < deep.end && layer * rows.output < band.end; ++layer) {
      const int64_t above = layer * rows.output;
      const int64_t top = layers.Source(layer, layer_tap) * rows.input;
      for (int64_t row = std::max(down.begin, band.begin - above);
           row < std::min(down.end, band.end - above); ++row) {
        visit((above + row) * columns.output + across.begin,
              (top + rows.Source(row, row_tap)) * columns.input + left, across.size());
      }
    }
  }
};

// A unit is one group of channels of one image. Units are numbered as they lie in memory.
struct Convolution : Windows {
  int64_t images = 0;
  int64_t groups = 0;
  int64_t inputs = 0;  // Channels of one group.
  int64_t outputs = 0;

  int64_t units() const { return images * groups; }
  bool is_planar() const {
    return layers.input == 1 && layers.output == 1 && layers.taps == 1 && layers.padding == 0;
  }
  int64_t depth() const { return inputs * taps(); }
  double multiplications() const {
    return static_cast<double>(units() * outputs * output_plane()) * static_cast<double>(depth());
  }
};

// Which of a convolution's three tensors a primitive computes from the other two.
enum class Target : uint8_t { kOutput, kImage, kFilter };

Windows ReadPooling(const KernelCall& call, const ops::PoolOptions& options,
                    std::span<const int64_t> image, std::span<const int64_t> output);
Convolution ReadConvolution(const KernelCall& call, const ops::ConvolutionOptions& options,
                            std::span<const int64_t> image, std::span<const int64_t> filter,
                            std::span<const int64_t> output);

// These are for windows along one to three axes. `taps` has a size for each axis, or one for all.
Windows ReadWindows(const KernelCall& call, const ops::WindowOptions& options,
                    std::span<const int64_t> image, std::span<const int64_t> taps,
                    std::span<const int64_t> output);
Convolution ReadConvolution(const KernelCall& call, const ops::WindowOptions& options, int group,
                            std::span<const int64_t> image, std::span<const int64_t> filter,
                            std::span<const int64_t> output);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_WINDOWS_H_
