// A convolution that never unrolls its windows, and so suits few channels as well as many.
//
// A band of an image is copied once with its padding, and with the elements that a stride skips
// sorted into planes of their own. In that copy, what one tap reads for successive windows is
// contiguous, even from one row to the next. So each tap is a row of the right operand of a
// product, given by an offset. The few columns of the product that fall between rows are dropped.

#ifndef HYPHA_BACKEND_KERNELS_NN_DIRECT_CONVOLUTION_H_
#define HYPHA_BACKEND_KERNELS_NN_DIRECT_CONVOLUTION_H_

#include "absl/status/status.h"
#include "backend/kernels/nn/windows.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

// False when windows are so large beside the result that most of the work would be dropped.
bool SuitsDirectConvolution(const Convolution& convolution);

// Computes and finishes the result of `call`. Requires that the filter is not empty.
template <typename T>
absl::Status ConvolveDirectly(KernelCall& call, const Convolution& convolution, const T* images,
                              const T* filters);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_DIRECT_CONVOLUTION_H_
