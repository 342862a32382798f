#include "backend/kernels/standard_kernels.h"

#include "backend/kernels/dense_kernels.h"
#include "backend/kernels/layout_kernels.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

KernelRegistry StandardKernels() {
  KernelRegistry kernels;
  AddShape(kernels);
  AddLayout(kernels);
  AddIndexing(kernels);
  AddReductions(kernels);
  AddProductDerivative(kernels);
  dense::AddAll(kernels);
  return kernels;
}

}  // namespace hypha::backend
