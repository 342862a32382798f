// Depthwise convolutions. With channels across a packet, strides and short rows cost nothing.

#include <algorithm>
#include <cstdint>

#include "backend/kernels/simd/images.h"
#include "backend/kernels/simd/level/packets.h"
#include "backend/kernels/simd/level/pixels.h"
#include "backend/kernels/simd/level/routines.h"
#include "backend/kernels/simd/matrix.h"

namespace hypha::backend::HYPHA_LEVEL {
namespace {

// Sums this many neighbouring windows side by side. kTaps is the side of a square window, or 0.
template <int kCount, int kTaps>
EIGEN_ALWAYS_INLINE void SumWindows(const DepthwiseTask& task, int64_t pitch, const Pixel* corner,
                                    const Pixel* filter, Pixel* results) {
  Pixel sums[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) sums[i] = Splat(0.0F);
  const int64_t stride = task.columns.stride;
  for (int64_t row = 0; row < (kTaps > 0 ? kTaps : task.rows.taps); ++row) {
    const Pixel* tap = corner + row * task.rows.dilation * pitch;
    for (int64_t column = 0; column < (kTaps > 0 ? kTaps : task.columns.taps); ++column) {
#pragma GCC unroll 8
      for (int i = 0; i < kCount; ++i) sums[i] = packets::pmadd(*filter, tap[i * stride], sums[i]);
      tap += task.columns.dilation;
      ++filter;
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) results[i] = sums[i];
}

template <int kCount, int kTaps>
void SumBand(const DepthwiseTask task, const Pixel* inputs, const Pixel* filter, Pixel* results) {
  const int64_t pitch = task.pitch();
  const int64_t width = task.columns.output;
  for (int64_t row = 0; row < task.band.size(); ++row) {
    for (int64_t column = 0; column < width; column += kCount) {
      const int64_t first = std::min(column, width - kCount);  // The last group overlaps.
      SumWindows<kCount, kTaps>(
          task, pitch, inputs + row * task.rows.stride * pitch + first * task.columns.stride,
          filter, results + row * width + first);
    }
  }
}

}  // namespace

void ConvolveDepthwise(const DepthwiseTask& task) {
  const int64_t width = task.columns.output;
  const int64_t taps = task.rows.taps * task.columns.taps;
  const int64_t input_plane = task.rows.input * task.columns.input;
  const int64_t output_plane = task.rows.output * width;
  auto* const inputs = reinterpret_cast<Pixel*>(task.scratch);
  Pixel* const filter = inputs + task.input_size();
  Pixel* const results = filter + taps;
  const PaddedRows padded(inputs, task.input_size() / task.pitch(), task.pitch(),
                          task.rows.Source(task.band.begin, 0), task.columns.padding,
                          task.rows.input, task.columns.input);
  const bool is_3x3 = task.rows.taps == 3 && task.columns.taps == 3;
  const auto sum = width >= 7   ? (is_3x3 ? SumBand<7, 3> : SumBand<7, 0>)
                   : width >= 4 ? SumBand<4, 0>
                                : SumBand<1, 0>;
  for (int64_t first = 0; first < task.channels; first += kChannels) {
    const int64_t channels = std::min(kChannels, task.channels - first);
    ToPixels({task.filters + first * taps, channels, taps}, {filter});
    padded.Fill({task.images + first * input_plane, channels, input_plane});
    sum(task, inputs, filter, results);
    ToPlanes({results}, {task.outputs + first * output_plane + task.band.begin * width, channels,
                         task.band.size() * width, output_plane});
  }
}

}  // namespace hypha::backend::HYPHA_LEVEL
