// The kernels of the language's primitives, one family to a file, named as in //ops.

#ifndef HYPHA_BACKEND_KERNELS_STANDARD_KERNELS_H_
#define HYPHA_BACKEND_KERNELS_STANDARD_KERNELS_H_

#include "backend/runtime/kernel.h"

namespace hypha::backend {

// Holds a kernel for every primitive of the language that can be run.
KernelRegistry StandardKernels();

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_STANDARD_KERNELS_H_
