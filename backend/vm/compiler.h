// Compiles an SSA module to the code of the virtual machine, in time linear in its size.

#ifndef HYPHA_BACKEND_VM_COMPILER_H_
#define HYPHA_BACKEND_VM_COMPILER_H_

#include "absl/status/status.h"
#include "backend/runtime/kernel.h"
#include "backend/vm/code.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {

// `module` has no pending transform. `code` starts empty but for its policies, and points into the
// module and `kernels`.
absl::Status Compile(const ssa::Module& module, const KernelRegistry& kernels, Code& code);

// The fused groups that Compile can take with these kernels.
ssa::FusionTraits FusionTraitsOf(const ops::Primitive& primitive, const KernelRegistry& kernels);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_COMPILER_H_
