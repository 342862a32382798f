// The reference interpreter: the plain meaning of a module, and the oracle for all that is faster.

#ifndef HYPHA_BACKEND_REFERENCE_INTERPRETER_H_
#define HYPHA_BACKEND_REFERENCE_INTERPRETER_H_

#include <functional>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/run_options.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::backend {

struct InterpreterOptions {
  RunOptions run;
  ir::GraphId entry = ir::kNoGraph;  // By default, what ir::FindEntry gives.
  // Declared types are always checked. This checks those that the compiler proved, too.
  bool check_proven_types = false;
  // Sees the value of each parameter and statement. A failure ends the run.
  std::function<absl::Status(ir::NodeId, const Value&)> observe;
};

// Runs a verified module. It fails at Grad, ValueAndGrad, Jvp, Vmap, or J of a function, which only
// the compiler can expand. `weights` has a value for each of the module's, and is updated.
// References in the result are read.
absl::StatusOr<Value> Interpret(const ir::Module& module, const ops::Registry& primitives,
                                const KernelRegistry& kernels, std::span<const Value> inputs,
                                std::span<Value> weights, const InterpreterOptions& options = {});

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_REFERENCE_INTERPRETER_H_
