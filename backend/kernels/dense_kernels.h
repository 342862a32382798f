// The kernels of products and of the layers of networks, one family to a file, named as in //ops.

#ifndef HYPHA_BACKEND_KERNELS_DENSE_KERNELS_H_
#define HYPHA_BACKEND_KERNELS_DENSE_KERNELS_H_

#include "backend/runtime/kernel.h"

namespace hypha::backend::dense {

void AddMatMul(KernelRegistry& kernels);
void AddConvolution(KernelRegistry& kernels);
void AddPooling(KernelRegistry& kernels);
void AddNormalization(KernelRegistry& kernels);
void AddTraining(KernelRegistry& kernels);
void AddRecurrent(KernelRegistry& kernels);

inline void AddAll(KernelRegistry& kernels) {
  AddMatMul(kernels);
  AddConvolution(kernels);
  AddPooling(kernels);
  AddNormalization(kernels);
  AddTraining(kernels);
  AddRecurrent(kernels);
}

}  // namespace hypha::backend::dense

#endif  // HYPHA_BACKEND_KERNELS_DENSE_KERNELS_H_
