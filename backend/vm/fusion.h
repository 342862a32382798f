// Decides which statements run together as one fused group, so that what passes between them never
// goes to memory: chains of element-wise primitives, the product or convolution that feeds one, and
// the update of a weight that ends one.

#ifndef HYPHA_BACKEND_VM_FUSION_H_
#define HYPHA_BACKEND_VM_FUSION_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "backend/vm/code.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::backend::vm {

// The type that a backend may rely on for an operand; a weight's is that of its tensor.
ir::Type TypeOf(const ir::Module& module, ir::Operand operand);

// For each node, how often it is called, passed or returned.
std::vector<int32_t> CountUses(const ir::Module& module);

// Statements that run in the place of the last of them.
struct Group {
  // `sum` is `addend` plus a multiple of the head, and is what the head's kernel gives.
  struct Accumulation {
    ir::NodeId sum;
    ir::Operand addend;
    double multiple;
  };

  std::optional<ir::NodeId> head;  // A call of a kernel.
  std::optional<Accumulation> accumulation;
  // Element-wise, in order. The last may be an AssignAdd or AssignSub that names its weight.
  std::vector<ir::NodeId> chain;
};

struct Fusion {
  static constexpr int32_t kAlone = -1;
  static constexpr int32_t kAbsorbed = -2;

  std::vector<Group> groups;
  // For each statement of the graph: the group that runs there, or one of the above.
  std::vector<int32_t> roles;
};

Fusion Fuse(const ir::Module& module, ir::GraphId graph, std::span<const Callee> callees,
            std::span<const int32_t> use_counts);

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_FUSION_H_
