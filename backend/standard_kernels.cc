#include "backend/standard_kernels.h"

#include "backend/dense/kernels.h"
#include "backend/kernel.h"
#include "backend/layout_kernels.h"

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
