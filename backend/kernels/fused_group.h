// Runs fused groups. A group is one call of a kernel, a chain of element-wise primitives, or a
// kernel that feeds such a chain. It is checked and planned once for each combination of argument
// types and options that it meets.

#ifndef HYPHA_BACKEND_KERNELS_FUSED_GROUP_H_
#define HYPHA_BACKEND_KERNELS_FUSED_GROUP_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/runtime/context.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "ops/definition/registry.h"

namespace hypha::backend {

struct FusedGroup {
  struct Step {
    const ops::Primitive* primitive = nullptr;
    const Elementwise* elementwise = nullptr;  // Null for the kernel, and for a slice.
    absl::InlinedVector<int, 4> arguments;     // An input's position, or ~step.
    // If there are any, the step is a StridedSlice of an input, which later steps read in place.
    std::vector<ir::Literal> slice_options;

    bool is_slice() const { return !slice_options.empty(); }
  };
  struct Accumulation {
    int input;
    double multiple;
  };

  // The fused group of one call. Nothing when the primitive has no kernel, or is a builtin.
  static std::optional<FusedGroup> Of(const ops::Primitive& primitive,
                                      const KernelRegistry& kernels, int argument_count);

  // Whether two values of this type, as this input, may need different plans.
  bool MayVary(int input, const ir::Type& type) const;

  // If there is a kernel, it is the first step, and its arguments are the first inputs. Any further
  // steps have the shape of its result, and the last has its dtype too.
  const Kernel* kernel = nullptr;
  std::vector<Step> steps;
  // The first step gives this input plus a multiple of the kernel's result.
  std::optional<Accumulation> accumulation;
  // Attention is the exception to the rules above. Two more of its steps are kernels: a Softmax,
  // and the product that is its last step.
  bool is_attention = false;
};

struct Plan;

// One place where a fused group is run.
struct GroupCall {
  const FusedGroup& group;
  std::span<const Value* const> inputs;
  // Has a bit set for each input that is at its last use and is passed only once, so that the group
  // may overwrite it.
  uint32_t expiring = 0;
  // Every call from this place has the same types and options.
  bool is_fixed = false;
  // The plan that this place used last.
  std::shared_ptr<const Plan>& plan;
  // The reference interpreter leaves this false, so that tests compare each shortcut with its plan.
  bool may_take_shortcut = false;
  bool is_term = false;  // The result is only added to a sum of sensitivities.
  int failed_step = 0;
};

// Runs fused groups, and keeps their plans from run to run. Not thread-safe.
class GroupRunner {
 public:
  // Both registries must outlive the runner.
  GroupRunner(const ops::Registry& primitives, const KernelRegistry& kernels);
  ~GroupRunner();

  const ops::Registry& primitives() const { return primitives_; }
  const KernelRegistry& kernels() const { return kernels_; }

  // The caller adds the place and the primitive's name to a failure.
  absl::Status Run(Context& context, GroupCall& call, Value& result);
  // Sets the call's plan, without running it.
  absl::Status FindPlan(Context& context, GroupCall& call);
  // Runs one primitive on arguments that are bound to its parameters.
  absl::StatusOr<Value> Apply(Context& context, std::string_view primitive,
                              std::span<const Value* const> arguments, uint32_t expiring = 0);

 private:
  struct Caches;

  const ops::Registry& primitives_;
  const KernelRegistry& kernels_;
  std::unique_ptr<Caches> caches_;
};

// The failure for a primitive that nothing here can run.
absl::Status NoKernel();

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_FUSED_GROUP_H_
