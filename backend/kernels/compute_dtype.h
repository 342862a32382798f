// Serves every dtype with kernels that are compiled only for f32, f64 and i64.

#ifndef HYPHA_BACKEND_KERNELS_COMPUTE_DTYPE_H_
#define HYPHA_BACKEND_KERNELS_COMPUTE_DTYPE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

using TypedKernel = absl::Status (*)(KernelCall&);

struct TypedKernels {
  TypedKernel f32 = nullptr;
  TypedKernel f64 = nullptr;
  TypedKernel i64 = nullptr;  // For integers and bools, if the rule takes them.
};

// Returns a kernel that runs the narrowest of `kernels` whose dtype can hold the tensors in
// `operands`, a set of arguments. Those are converted to that dtype, and the result is converted
// back. Nothing is run for an empty tensor.
KernelFunction WithComputeDType(uint32_t operands, TypedKernels kernels);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_COMPUTE_DTYPE_H_
