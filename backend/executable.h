// An SSA module, compiled for the virtual machine.

#ifndef HYPHA_BACKEND_EXECUTABLE_H_
#define HYPHA_BACKEND_EXECUTABLE_H_

#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "backend/run_options.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/vm/native/policy.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend {

// What the fusion pass may fuse in a module that is to be run with these kernels.
ssa::FusionTarget FusionTargetOf(KernelRegistry kernels);

// Immutable and cheap to copy. Any number of threads may run it at once.
class Executable {
 public:
  // `module` has no pending transform. Fails when it calls a primitive that has no kernel.
  static absl::StatusOr<Executable> Compile(std::shared_ptr<const ssa::Module> module,
                                            KernelRegistry kernels, DeferralPolicy deferral = {},
                                            NativePolicy native = {});

  const ssa::Module& module() const;

  // Checks `inputs` against the entry's parameters, and `weights` against the module's; a weight
  // that the program never names may be none. `weights` is the state kept between runs: a write
  // replaces a value, or updates it in place if it is unique. Runs that write nothing may share
  // them. The result may share memory with inputs and weights. A failure carries a diagnostic, and
  // leaves the writes made before it, each of them whole.
  absl::StatusOr<Value> Run(std::span<const Value> inputs, std::span<Value> weights,
                            const RunOptions& options = {}) const;

 private:
  struct State;

  explicit Executable(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_EXECUTABLE_H_
