// Compiles what can be reached from one instruction to x86-64 code. This part follows the jumps and
// the calls, and x86_instructions.h writes the work between them.

#ifndef HYPHA_BACKEND_VM_NATIVE_X86_COMPILER_H_
#define HYPHA_BACKEND_VM_NATIVE_X86_COMPILER_H_

#include <span>

#include "backend/vm/code.h"
#include "backend/vm/native/native_loop.h"

namespace hypha::backend::vm::x86 {

NativeCode Compile(const Code& code, std::span<SiteState> sites, const Instruction* start);

}  // namespace hypha::backend::vm::x86

#endif  // HYPHA_BACKEND_VM_NATIVE_X86_COMPILER_H_
