// Adds to a run-time error the calls that led to it.

#ifndef HYPHA_BACKEND_VM_BACKTRACE_H_
#define HYPHA_BACKEND_VM_BACKTRACE_H_

#include <span>

#include "absl/status/status.h"
#include "backend/vm/code.h"
#include "pipeline/ssa/position.h"

namespace hypha::backend::vm {

// `failure` carries a diagnostic for an instruction at `position`. `calls` are those that have not
// returned, outermost first. A tail call that was not inlined has left no trace, and gets no note.
absl::Status WithCallers(const absl::Status& failure, const Code& code, ssa::Position position,
                         std::span<const Instruction* const> calls);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_BACKTRACE_H_
