// Writes x86-64 code for the work on the elements of small tensors: copies, and chains of
// arithmetic. It has no loops, since all the sizes are known.

#ifndef HYPHA_BACKEND_VM_NATIVE_X86_SMALL_WORK_H_
#define HYPHA_BACKEND_VM_NATIVE_X86_SMALL_WORK_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/vm/native/x86_assembler.h"

namespace hypha::backend::vm::x86 {

// The inputs of one call. The code for it may use every register that calls do not preserve, and
// finds the elements of the result in rdi.
struct SmallInputs {
  // Loads the address of the elements of an input, or of an item of it.
  absl::FunctionRef<void(Register to, int input, int item)> load_elements;
  // Null unless the input is a constant.
  absl::FunctionRef<const Value*(int input)> constant;
};

// These give false, and write nothing, for work that is better left to its kernel.
bool WriteCopies(Assembler& out, std::span<const SmallKernel::Copy> copies,
                 const SmallInputs& inputs);
bool WriteChain(Assembler& out, const FusedLoop::PlainChain& chain, const SmallInputs& inputs);

}  // namespace hypha::backend::vm::x86

#endif  // HYPHA_BACKEND_VM_NATIVE_X86_SMALL_WORK_H_
