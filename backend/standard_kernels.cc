#include "backend/standard_kernels.h"

#include "backend/kernel.h"

namespace hypha::backend {

KernelRegistry StandardKernels() {
  KernelRegistry kernels;
  return kernels;
}

}  // namespace hypha::backend
