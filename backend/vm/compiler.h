// Compiles a specialized module to the code of the virtual machine, in time linear in its size.

#ifndef HYPHA_BACKEND_VM_COMPILER_H_
#define HYPHA_BACKEND_VM_COMPILER_H_

#include "absl/status/status.h"
#include "backend/runtime/kernel.h"
#include "backend/vm/code.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::backend::vm {

// `code` starts empty. It points into both registries.
absl::Status Compile(const ir::Module& module, ir::GraphId entry, const ops::Registry& primitives,
                     const KernelRegistry& kernels, Code& code);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_COMPILER_H_
