// Tensor work: one call of a kernel, a chain of element-wise primitives, or the one feeding the
// other. A task is checked and planned when it first meets arguments of some types and options.

#ifndef HYPHA_BACKEND_TASK_H_
#define HYPHA_BACKEND_TASK_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/context.h"
#include "backend/elementwise.h"
#include "backend/kernel.h"
#include "backend/value.h"
#include "ir/type.h"
#include "ops/registry.h"

namespace hypha::backend {

struct Task {
  struct Step {
    const ops::Primitive* primitive = nullptr;
    const Elementwise* elementwise = nullptr;  // Null for the kernel.
    std::vector<int> arguments;                // An input's position, or ~step.
  };
  struct Accumulation {
    int input;
    double multiple;
  };

  // The task of one call. Nothing when the primitive has no kernel and is not element-wise.
  static std::optional<Task> Of(const ops::Primitive& primitive, const KernelRegistry& kernels,
                                int argument_count);

  // Whether two values of this type, as this input, may need different plans.
  bool MayVary(int input, const ir::Type& type) const;

  // If set, it is the first step, and its arguments are the first inputs. With more steps, they
  // all have its shape, and the last has its dtype too.
  const Kernel* kernel = nullptr;
  std::vector<Step> steps;
  // The first step gives this input plus a multiple of the kernel's result.
  std::optional<Accumulation> accumulation;
};

struct Plan;

// One place where a task is run.
struct TaskCall {
  const Task& task;
  std::span<const Value* const> inputs;
  // A bit for each input that the caller has no more use for, and that is there only once.
  uint32_t expiring = 0;
  // Every call from this place has the same types and options.
  bool is_fixed = false;
  // The plan that this place used last.
  std::shared_ptr<const Plan>& plan;
  int failed_step = 0;
};

// Runs tasks, and keeps their plans from run to run. Not thread-safe.
class TaskRunner {
 public:
  // Both outlive it.
  TaskRunner(const ops::Registry& primitives, const KernelRegistry& kernels);
  ~TaskRunner();

  const ops::Registry& primitives() const { return primitives_; }

  // A failure has neither a place nor the primitive's name.
  absl::Status Run(Context& context, TaskCall& call, Value& result);
  // One primitive on bound arguments.
  absl::StatusOr<Value> Apply(Context& context, std::string_view primitive,
                              std::span<const Value* const> arguments, uint32_t expiring = 0);

 private:
  struct Caches;

  absl::Status FindPlan(Context& context, TaskCall& call);

  const ops::Registry& primitives_;
  const KernelRegistry& kernels_;
  std::unique_ptr<Caches> caches_;
};

// The failure for a primitive that nothing here can run.
absl::Status NoKernel();

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_TASK_H_
