// What is worked out once for a fused group and one combination of argument types and options.

#ifndef HYPHA_BACKEND_KERNELS_PLAN_H_
#define HYPHA_BACKEND_KERNELS_PLAN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/runtime/context.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/concrete.h"

namespace hypha::backend {

// The key under which a plan is cached: the fused group, and the types and options of its inputs.
using Signature = std::vector<int64_t>;

struct Plan {
  // Requires `is_brief`, and a result that is allocated. It gives false if the call fails.
  bool RunBriefly(std::span<const Value* const> inputs, Value& result) const {
    std::byte* const output = result.mutable_data();
    if (small && !small.run(inputs.data(), output)) return false;
    if (fused_loop) fused_loop->RunWhole(inputs, output);
    return true;
  }

  // One scalar or tensor of the result.
  struct Part {
    Kind kind;
    ir::DType dtype;
    std::vector<int64_t> sizes;
  };

  Signature signature;
  ir::Type result_type;
  std::vector<Part> parts;
  KernelFunction function;
  SmallKernel small;  // It stands in for `function` in a plan that is brief.
  std::optional<FusedLoop> fused_loop;
  uint32_t overwrites = 0;  // Inputs that the result may lie on top of.
  std::optional<int> starts_from;
  bool divides_integers = false;
  // The work is a small kernel, a fused loop that cannot fail, or both, and is too short to share
  // among threads or to interrupt.
  bool is_brief = false;
};

// Checks the call by the rules of its primitives. The plan has no signature yet.
absl::StatusOr<Plan> MakePlan(Context& context, ops::ConcreteRules& rules, GroupCall& call);

// Whether a set of arguments has this one.
inline bool HasBit(uint32_t bits, int index) {
  return bits == kEveryArgument || (index < 32 && (bits >> index & 1) != 0);
}
// Whether the numbers in an input are only data, on which no plan depends.
bool IsData(const FusedGroup& group, int input);
// Whether the inference rule sees this value as a constant. It always sees a dtype or a string.
bool IsShown(const Value& value, bool is_data);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_PLAN_H_
