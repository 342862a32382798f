// Makes the fused group of a statement, or of a group that runs in its place.

#ifndef HYPHA_BACKEND_VM_GROUPS_H_
#define HYPHA_BACKEND_VM_GROUPS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/vm/code.h"
#include "backend/vm/function_emitter.h"
#include "backend/vm/fusion.h"
#include "ir/module.h"
#include "ops/definition/registry.h"

namespace hypha::backend::vm {

class GroupSelector {
 public:
  GroupSelector(FunctionEmitter& operands, const ops::Registry& primitives)
      : operands_(operands), primitives_(primitives) {}

  // Adds the action of `group`, which ends in the statement `root`, and gives its result. The
  // group of a statement that runs alone has it for its head.
  absl::StatusOr<Slot> Select(ir::NodeId root, const Group& group);

 private:
  absl::Status AddHead(const Group& group);
  void AddLink(ir::NodeId id);
  int InputFor(ir::Operand operand, ir::Location location);
  const FusedGroup* Intern();

  FunctionEmitter& operands_;
  const ops::Registry& primitives_;
  absl::flat_hash_map<std::vector<int64_t>, const FusedGroup*> interned_;

  // The fused group that is being made.
  FusedGroup group_;
  ArgumentList inputs_;
  std::vector<ir::NodeId> results_;  // What each step gives.
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_GROUPS_H_
