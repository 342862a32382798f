// The virtual machine. It keeps its own stack of frames, so deep recursion needs no C++ stack.

#ifndef HYPHA_BACKEND_VM_MACHINE_H_
#define HYPHA_BACKEND_VM_MACHINE_H_

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/type_check.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/memos.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/replay.h"

namespace hypha::backend::vm {

// What one run of a piece of code leaves for the next. No two runs may use it at once.
struct Caches {
  Caches(const Code& code, const KernelRegistry& kernels)
      : runner(code.module->registry, kernels), sites(code.group_site_count) {}

  GroupRunner runner;
  std::vector<SiteState> sites;
  KeptResults kept;
  NativeLoops native;
};

// The result has not been released from the context's heap.
absl::StatusOr<Value> Execute(const Code& code, std::span<const Value> inputs, Context& context,
                              TypeCheck& types, Caches& caches, Memos& memos);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_MACHINE_H_
