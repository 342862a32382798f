// Makes the task of a statement, or of a group that runs in its place.

#ifndef HYPHA_BACKEND_VM_TASKS_H_
#define HYPHA_BACKEND_VM_TASKS_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/task.h"
#include "backend/vm/code.h"
#include "backend/vm/fusion.h"
#include "backend/vm/operands.h"
#include "ir/module.h"
#include "ops/registry.h"

namespace hypha::backend::vm {

class TaskSelector {
 public:
  TaskSelector(Operands& operands, const ops::Registry& primitives)
      : operands_(operands), primitives_(primitives) {}

  // Adds the action of `group`, which ends in the statement `root`, and gives its result. The
  // group of a statement that runs alone has it for its head.
  absl::StatusOr<Slot> Select(ir::NodeId root, const Group& group);

 private:
  absl::Status AddHead(const Group& group);
  void AddLink(ir::NodeId id);
  int InputFor(ir::Operand operand, ir::Location location);
  const Task* Intern();

  Operands& operands_;
  const ops::Registry& primitives_;
  absl::flat_hash_map<std::vector<int64_t>, const Task*> interned_;

  // The task that is being made.
  Task task_;
  ArgumentList inputs_;
  std::vector<ir::NodeId> results_;  // What each step gives.
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_TASKS_H_
