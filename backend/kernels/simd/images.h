// The tasks of the f32 convolutions whose packets hold one pixel of several channels. Unless their
// images have the channels last, they turn their part into that layout and back while it is in
// cache.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_IMAGES_H_
#define HYPHA_BACKEND_KERNELS_SIMD_IMAGES_H_

#include <algorithm>
#include <cstdint>

#include "backend/kernels/simd/matrix.h"
#include "ops/nn/window.h"

namespace hypha::backend {

// A multiple of every packet's size.
inline constexpr int64_t kChannelGroup = 16;

// What becomes of each sum: `(sum + bias) * gain + shift`, held between `low` and `high`. The
// vectors have a number for each channel, or are null. `gain` and `shift` are given together.
struct ChannelSteps {
  const float* bias = nullptr;
  const float* gain = nullptr;
  const float* shift = nullptr;
  float low = 0;
  float high = 0;
};

// Some pixels and panels of the result of ops::kPixelConv. Pixels are numbered through all the
// images. Only a depthwise convolution may have padding, and its pixels are whole rows.
struct PixelsTask {
  static constexpr int64_t kMostPixels = 192;  // Unless it is depthwise.

  ops::WindowAxis rows;
  ops::WindowAxis columns;
  int64_t inputs = 0;  // Channels.
  int64_t outputs = 0;
  int64_t panel_width = 0;
  ops::Interval pixels;
  ops::Interval panels;
  const float* images = nullptr;
  const float* packed = nullptr;
  ChannelSteps steps;
  float* result = nullptr;
};

// Some rows of the result for some channels of one image, each of which has a filter of its own.
struct DepthwiseTask {
  // Counted in pixels: the padded rows that a band reads, and then its results.
  int64_t pitch() const { return std::max(columns.padding + columns.input, Reach(columns, 0)); }
  int64_t input_size() const { return Reach(rows, rows.output - band.size()) * pitch(); }
  int64_t scratch_size() const {
    return kChannelGroup * (input_size() + band.size() * columns.output + rows.taps * columns.taps);
  }
  // How many padded positions all but the last few windows cover.
  static int64_t Reach(const ops::WindowAxis& axis, int64_t left_out) {
    return (axis.output - left_out - 1) * axis.stride + (axis.taps - 1) * axis.dilation + 1;
  }

  ops::WindowAxis rows;
  ops::WindowAxis columns;
  ops::Interval band;
  int64_t channels = 0;
  const float* images = nullptr;
  const float* filters = nullptr;
  float* outputs = nullptr;
  float* scratch = nullptr;
};

// Part of a 3x3 convolution by the method F(4x4, 3x3) of Lavin and Gray, "Fast Algorithms for
// Convolutional Neural Networks" (2016). A tile of 4x4 results takes 36 products of transformed
// inputs and filters, where the definition takes 144.
struct WinogradTask {
  static constexpr int64_t kTile = 4;
  static constexpr int64_t kPoints = 36;
  // The input and the output channels that are worked on at a time.
  static constexpr int64_t kChunk = 64;

  int64_t tiles_down() const { return CeilDiv(rows.output, kTile); }
  int64_t tiles_across() const { return CeilDiv(columns.output, kTile); }
  int64_t most_tiles() const { return std::min(block, tile_rows.size()) * tiles_across(); }

  // The parts of the scratch memory, in elements. The odd group in each stride keeps the points
  // from falling in one set of the cache.
  int64_t pixels_size() const {
    return kChannelGroup * (kTile * std::min(block, tiles_down()) + 2) *
           (kTile * tiles_across() + 2);
  }
  int64_t depth() const { return RoundUp(inputs.size(), kChannelGroup); }
  int64_t inputs_stride() const { return most_tiles() * depth() + kChannelGroup; }
  int64_t outputs_stride() const { return most_tiles() * kChunk + kChannelGroup; }
  static constexpr int64_t kFiltersStride = kChunk * kChunk + kChannelGroup;
  int64_t scratch_size() const {
    return pixels_size() + kPoints * (inputs_stride() + outputs_stride() + kFiltersStride) +
           9 * kChunk * kChannelGroup;
  }

  ops::WindowAxis rows;
  ops::WindowAxis columns;
  int64_t input_channels = 0;
  int64_t output_channels = 0;
  // The filters are those of the convolution whose gradient this is: turned by half a circle, and
  // with inputs and outputs exchanged.
  bool is_transposed = false;
  // It is set for a convolution whose images and result have their channels last.
  const ChannelSteps* steps = nullptr;

  // Rows of tiles are numbered through all the images. A convolution takes at most `block` of them
  // and every input, and the gradient of the filters takes all of them and at most a chunk.
  int64_t block = 0;
  ops::Interval tile_rows;
  ops::Interval inputs;
  ops::Interval outputs;

  const float* images = nullptr;
  // The filters and then the result, or the result's sensitivity and then that of the filters.
  const float* operand = nullptr;
  float* result = nullptr;
  float* scratch = nullptr;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_IMAGES_H_
