#include "backend/executable.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/run_options.h"
#include "backend/runtime/context.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/type_check.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/compiler.h"
#include "backend/vm/machine.h"
#include "backend/vm/memos.h"
#include "ir/status_macros.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend {
namespace {

absl::Status Unshare(Value& value, Heap& heap) {
  if (value.is_tensor()) return heap.MakeUnique(value);
  if (!value.is_tuple()) return absl::OkStatus();
  if (!value.is_unique()) {
    Value copy = heap.Aggregate(Kind::kTuple, std::ssize(value.items()));
    std::ranges::copy(value.items(), copy.mutable_items().begin());
    value = std::move(copy);
  }
  for (Value& item : value.mutable_items()) HYPHA_RETURN_IF_ERROR(Unshare(item, heap));
  return absl::OkStatus();
}

}  // namespace

struct Executable::State {
  // Holds what one run leaves for the next: free memory, plans and machine code. No two runs use
  // one at a time.
  struct Workspace {
    explicit Workspace(const State& state) : caches(state.code, state.kernels) {}

    Heap heap;
    vm::Caches caches;  // They hold values of the heap, so they must be destroyed before it.
  };

  std::unique_ptr<Workspace> Borrow() {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return std::make_unique<Workspace>(*this);
    std::unique_ptr<Workspace> workspace = std::move(idle.back());
    idle.pop_back();
    return workspace;
  }

  void Return(std::unique_ptr<Workspace> workspace) {
    const std::scoped_lock lock(mutex);
    idle.push_back(std::move(workspace));
  }

  absl::StatusOr<Value> Run(std::span<const Value> inputs, std::span<Value> weights,
                            const RunOptions& options, Workspace& workspace) {
    Context context(module->weights, weights, options, workspace.heap);
    TypeCheck types(context, *module->source);
    HYPHA_RETURN_IF_ERROR(types.CheckStart(code.signature, inputs));
    HYPHA_ASSIGN_OR_RETURN(Value result,
                           vm::Execute(code, inputs, context, types, workspace.caches, memos));
    if (options.unshare_result) HYPHA_RETURN_IF_ERROR(Unshare(result, workspace.heap));
    workspace.heap.Release(result);
    return result;
  }

  const std::shared_ptr<const ssa::Module> module;
  const KernelRegistry kernels;
  vm::Code code;
  vm::Memos memos;

  std::mutex mutex;
  std::vector<std::unique_ptr<Workspace>> idle;
};

ssa::FusionTarget FusionTargetOf(KernelRegistry kernels) {
  return [kernels = std::move(kernels)](const ops::Primitive& primitive) {
    return vm::FusionTraitsOf(primitive, kernels);
  };
}

absl::StatusOr<Executable> Executable::Compile(std::shared_ptr<const ssa::Module> module,
                                               KernelRegistry kernels, DeferralPolicy deferral,
                                               NativePolicy native) {
  // The passes leave a large program's memory full of holes, too small for the tables made here.
  constexpr size_t kManyFunctions = 200'000;
  if (module->functions.size() > kManyFunctions) ReturnFreePages();
  auto state = std::make_shared<State>(std::move(module), std::move(kernels));
  state->code.deferral = deferral;
  state->code.native = native;
  HYPHA_RETURN_IF_ERROR(vm::Compile(*state->module, state->kernels, state->code));
  return Executable(std::move(state));
}

const ssa::Module& Executable::module() const { return *state_->module; }

absl::StatusOr<Value> Executable::Run(std::span<const Value> inputs, std::span<Value> weights,
                                      const RunOptions& options) const {
  std::unique_ptr<State::Workspace> workspace = state_->Borrow();
  absl::StatusOr<Value> result = state_->Run(inputs, weights, options, *workspace);
  state_->Return(std::move(workspace));
  return result;
}

}  // namespace hypha::backend
