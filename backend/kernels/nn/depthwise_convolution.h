// Shares among threads an f32 convolution in which each channel has one filter of its own.

#ifndef HYPHA_BACKEND_KERNELS_NN_DEPTHWISE_CONVOLUTION_H_
#define HYPHA_BACKEND_KERNELS_NN_DEPTHWISE_CONVOLUTION_H_

#include "absl/status/status.h"
#include "backend/kernels/nn/windows.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

// Whether the channels would fill a packet, and a row of windows would stay in cache.
bool SuitsDepthwise(const Convolution& shape);

// Computes and finishes the result of `call`.
absl::Status ConvolveDepthwise(KernelCall& call, const Convolution& shape, const float* images,
                               const float* filters);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_DEPTHWISE_CONVOLUTION_H_
