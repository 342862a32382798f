#include "pipeline/specialize/lifter.h"

#include <span>
#include <vector>

namespace hypha::pipeline {

Tree Lifter::LiftOne(const Tree& tree) {
  if (tree.updates != nullptr) {
    const bool is_split = tree.type.parts().leaves <= kMaxSplitLeaves;
    return LiftOne(is_split ? Tree::Of(tree.type, outer_.Parts(tree))
                            : Tree{tree.type, outer_.Pack(tree)});
  }
  Tree lifted = tree;
  if (tree.value && !tree.value.is_constant()) {
    const auto [entry, is_new] = positions_.try_emplace(tree.value.variable, arguments_.size());
    if (is_new) arguments_.push_back(tree.value);
    lifted.value.variable = entry->second;
  }
  if (tree.parts != nullptr) lifted.parts = Tree::Of(tree.type, Lift(*tree.parts)).parts;
  return lifted;
}

std::vector<Tree> Lifter::Lift(std::span<const Tree> trees) {
  std::vector<Tree> lifted;
  lifted.reserve(trees.size());
  for (const Tree& tree : trees) lifted.push_back(LiftOne(tree));
  return lifted;
}

}  // namespace hypha::pipeline
