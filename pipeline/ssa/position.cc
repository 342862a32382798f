#include "pipeline/ssa/position.h"

#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/diagnostic.h"

namespace hypha::ssa {

CallStackId CallStacks::Push(NameId callee, Position call) {
  nodes_.push_back({kNone, call.calls, callee, call.location});
  return static_cast<CallStackId>(nodes_.size()) - 1;
}

CallStackId CallStacks::Join(CallStackId inner, CallStackId outer) {
  if (inner == kNone || outer == kNone) return inner == kNone ? outer : inner;
  // Neighbouring instructions mostly have the same stack, so the last node is often the answer.
  if (nodes_.back().inner != inner || nodes_.back().outer != outer) {
    nodes_.push_back({inner, outer, kNone, {}});
  }
  return static_cast<CallStackId>(nodes_.size()) - 1;
}

void CallStacks::ForEachCall(CallStackId stack,
                             absl::FunctionRef<bool(NameId, ir::Location)> visit) const {
  for (std::vector<CallStackId> pending = {stack}; !pending.empty();) {
    const CallStackId next = pending.back();
    pending.pop_back();
    if (next == kNone) continue;
    const Node& node = nodes_[next];
    if (node.inner == kNone && !visit(node.callee, node.call)) return;
    pending.insert(pending.end(), {node.outer, node.inner});
  }
}

}  // namespace hypha::ssa
