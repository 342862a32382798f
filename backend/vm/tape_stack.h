// The stack on which the gradient of a loop saves all but numbers. See pipeline/ssa/tape.h.
//
// The elements of a small tensor are copied into a flat piece of memory, so that the tensor's own
// block is free for the next iteration and stays in the cache. Any other value is held as it is.

#ifndef HYPHA_BACKEND_VM_TAPE_STACK_H_
#define HYPHA_BACKEND_VM_TAPE_STACK_H_

#include <span>

#include "absl/status/status.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"

namespace hypha::backend::vm {

// Neither changes what another holder of the same stack sees.
absl::Status PushOnTape(Heap& heap, Value& stack, std::span<const Value* const> values);
// `values` are registers that hold no references, as many as were pushed last.
void PopFromTape(Heap& heap, Value& stack, std::span<Value> values);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_TAPE_STACK_H_
