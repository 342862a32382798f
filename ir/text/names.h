// Chooses the names that a module is shown with.

#ifndef HYPHA_IR_TEXT_NAMES_H_
#define HYPHA_IR_TEXT_NAMES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "ir/module.h"
#include "ir/nesting.h"

namespace hypha::ir {

// Spelled with sigils and quotes. A name is kept unless it would be defined twice or would hide
// something that is used; then it gets a suffix, as in `%x.1`. A value with no name gets a number.
class Names {
 public:
  Names(const Module& module, const GraphTree& tree);

  const std::string& node(NodeId id) const { return nodes_[id]; }
  const std::string& graph(GraphId id) const { return graphs_[id]; }
  const std::string& weight(WeightId id) const { return weights_[id]; }

  // A tensor that stores more than `max_elements` is shortened to `{...}`.
  std::string Spell(Operand operand, int64_t max_elements) const;

 private:
  const Module& module_;
  std::vector<std::string> nodes_;
  std::vector<std::string> graphs_;
  std::vector<std::string> weights_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_NAMES_H_
