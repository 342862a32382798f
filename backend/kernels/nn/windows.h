// The geometry of one call of a convolution or a pooling.

#ifndef HYPHA_BACKEND_KERNELS_NN_WINDOWS_H_
#define HYPHA_BACKEND_KERNELS_NN_WINDOWS_H_

#include <cstdint>
#include <span>

#include "backend/runtime/kernel.h"
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"

namespace hypha::backend {

struct Windows {
  ops::WindowAxis rows;
  ops::WindowAxis columns;

  // Elements of one channel of one image, of one channel of its result, and of one window.
  int64_t input_plane() const { return rows.input * columns.input; }
  int64_t output_plane() const { return rows.output * columns.output; }
  int64_t taps() const { return rows.taps * columns.taps; }
};

// A unit is one group of channels of one image. Units are numbered as they lie in memory.
struct Convolution : Windows {
  int64_t images = 0;
  int64_t groups = 0;
  int64_t inputs = 0;  // Channels of one group.
  int64_t outputs = 0;

  int64_t units() const { return images * groups; }
  int64_t depth() const { return inputs * taps(); }
  double multiplications() const {
    return static_cast<double>(units() * outputs * output_plane()) * static_cast<double>(depth());
  }
};

Windows ReadPooling(const KernelCall& call, const ops::PoolOptions& options,
                    std::span<const int64_t> image, std::span<const int64_t> output);
Convolution ReadConvolution(const KernelCall& call, const ops::ConvolutionOptions& options,
                            std::span<const int64_t> image, std::span<const int64_t> filter,
                            std::span<const int64_t> output);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_WINDOWS_H_
