// The virtual machine: runs code on a stack of frames that lies on the heap.

#ifndef HYPHA_BACKEND_VM_MACHINE_H_
#define HYPHA_BACKEND_VM_MACHINE_H_

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/type_check.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/native/native_loop.h"

namespace hypha::backend::vm {

// `plans` has an entry for each of the code's sites, and belongs with `runner`. `native` is for
// this code alone. The result has not been released from the context's heap.
absl::StatusOr<Value> Execute(const Code& code, std::span<const Value> inputs, Context& context,
                              TypeCheck& types, GroupRunner& runner,
                              std::span<std::shared_ptr<const Plan>> plans, NativeLoops& native);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_MACHINE_H_
