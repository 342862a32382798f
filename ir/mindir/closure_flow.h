// Sorts the function values of a specialized module into classes that never meet, so that a call of
// a closure can reach only closures of its callee's class.

#ifndef HYPHA_IR_MINDIR_CLOSURE_FLOW_H_
#define HYPHA_IR_MINDIR_CLOSURE_FLOW_H_

#include <span>
#include <utility>
#include <vector>

#include "ir/module.h"

namespace hypha::ir::mindir {

// How many functions a value of this type is, or holds in tuples.
int CountFunctions(const Type& type);

class ClosureFlow {
 public:
  explicit ClosureFlow(const Module& module);

  // Negative for an operand that is not a function, such as the result of a failed call.
  int ClassOf(Operand function);

 private:
  // A place for each function in some values, in order.
  using Places = std::vector<int>;

  Places AddPlaces(int count);
  Places PlacesOf(std::span<const Operand> operands) const;
  Places SignatureOf(const Graph& graph, size_t first_parameter) const;
  void Follow(NodeId id);
  void Unite(const Places& a, const Places& b);
  void RequireSignature(int place, Places signature);
  void Settle();
  int Find(int place);

  const Module& module_;
  std::vector<Places> node_places_;
  Places graph_places_;
  std::vector<int> parents_;
  std::vector<Places> signatures_;  // Of a class's root: the places of its arguments and result.
  std::vector<std::pair<int, int>> to_unite_;
};

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_CLOSURE_FLOW_H_
