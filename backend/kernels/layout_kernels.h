// The kernels of the primitives that shape, move, index and reduce tensors, one family to a file.

#ifndef HYPHA_BACKEND_KERNELS_LAYOUT_KERNELS_H_
#define HYPHA_BACKEND_KERNELS_LAYOUT_KERNELS_H_

#include <vector>

#include "backend/runtime/kernel.h"

namespace hypha::backend {

void AddShape(KernelRegistry& kernels);
void AddLayout(KernelRegistry& kernels);  // Slicing too, which copies in the same way.
void AddIndexing(KernelRegistry& kernels);
void AddReductions(KernelRegistry& kernels);
void AddProductDerivative(KernelRegistry& kernels);

// For each axis of the first argument, whether the second names it. None means all, or with
// `skip_mode` none.
std::vector<bool> ReducedAxes(const KernelCall& call, bool skip_mode);

// For a result that is the first argument in another shape, with which it shares its elements.
KernelFunction PlanReshape(const KernelCall& planned);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_LAYOUT_KERNELS_H_
