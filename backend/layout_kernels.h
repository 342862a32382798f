// The kernels of the primitives that shape, move, index and reduce tensors, one family to a file.

#ifndef HYPHA_BACKEND_LAYOUT_KERNELS_H_
#define HYPHA_BACKEND_LAYOUT_KERNELS_H_

#include "backend/kernel.h"

namespace hypha::backend {

void AddShape(KernelRegistry& kernels);
void AddLayout(KernelRegistry& kernels);  // Slicing too, which copies in the same way.
void AddIndexing(KernelRegistry& kernels);
void AddReductions(KernelRegistry& kernels);

// For a result that is the first argument in another shape, with which it shares its elements.
KernelFunction PlanReshape(const KernelCall& planned);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_LAYOUT_KERNELS_H_
