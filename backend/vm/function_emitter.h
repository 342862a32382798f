// Gives the operands of a module their slots, and gathers the actions of one graph at a time.

#ifndef HYPHA_BACKEND_VM_FUNCTION_EMITTER_H_
#define HYPHA_BACKEND_VM_FUNCTION_EMITTER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::backend::vm {

struct Argument {
  Slot slot;
  ir::Type type;  // Undetermined when only the run can tell.
};

using ArgumentList = absl::InlinedVector<Argument, 4>;

class FunctionEmitter {
 public:
  FunctionEmitter(const ir::Module& module, Code& code);

  const ir::Module& module() const { return module_; }
  Code& code() const { return code_; }

  // Graphs are compiled once something names them.
  ir::GraphId Name(ir::GraphId graph);
  // Starts the next such graph, if there is one.
  std::optional<ir::GraphId> StartGraph();
  void FinishGraph();

  // Appends an action, and gives the first of the new variables that it sets.
  Slot Add(Action action, int output_count = 1);
  // Valid until the next is added.
  Action* last_action() { return actions_.empty() ? nullptr : &actions_.back(); }
  int32_t AddSite(const Site& site);

  void Define(ir::NodeId node, Slot slot) { node_slots_[node] = slot; }
  Slot Constant(Value value);
  // May add an action. `location` is that of the use.
  Slot SlotOf(ir::Operand operand, ir::Location location);
  // The arguments of a call of a primitive, in the order of its parameters.
  absl::StatusOr<ArgumentList> Bind(const ir::Node& node);

 private:
  static constexpr Slot kUnset = -1;

  const ir::Module& module_;
  Code& code_;
  Heap heap_;  // For constants.
  std::vector<Slot> node_slots_;
  std::vector<Slot> literal_slots_;
  std::vector<bool> is_named_;
  std::vector<ir::GraphId> pending_;
  ir::GraphId graph_ = ir::kNoGraph;
  std::vector<Action> actions_;
  int variable_count_ = 0;
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_FUNCTION_EMITTER_H_
