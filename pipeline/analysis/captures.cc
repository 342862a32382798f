#include "pipeline/analysis/captures.h"

#include <algorithm>
#include <string>
#include <vector>

#include "ir/uses.h"

namespace hypha::pipeline {
namespace {

void AddNamedWeights(const ir::Module& module, std::vector<std::vector<ir::Operand>>& captures) {
  std::vector<std::vector<ir::GraphId>> weight_users(module.weights.size());
  std::vector<std::vector<ir::GraphId>> graph_users(module.graphs.size());
  for (ir::GraphId user = 0; user < std::ssize(module.graphs); ++user) {
    const auto note = [&](ir::Operand operand) {
      if (operand.kind == ir::OperandKind::kWeight) weight_users[operand.index].push_back(user);
      if (operand.kind == ir::OperandKind::kGraph) graph_users[operand.index].push_back(user);
    };
    ir::ForEachUse(module, user, [&](const ir::Use& use) { note(use.operand); });
  }
  for (ir::WeightId id = 0; id < std::ssize(module.weights); ++id) {
    const ir::Operand weight = ir::Operand::OfWeight(id);
    std::vector<ir::GraphId>& pending = weight_users[id];
    while (!pending.empty()) {
      const ir::GraphId user = pending.back();
      pending.pop_back();
      if (!captures[user].empty() && captures[user].back() == weight) continue;
      captures[user].push_back(weight);
      pending.insert(pending.end(), graph_users[user].begin(), graph_users[user].end());
    }
  }
}

}  // namespace

std::vector<std::vector<ir::Operand>> Captures(const ir::Module& module) {
  std::vector<std::vector<ir::Operand>> captures;
  captures.reserve(module.graphs.size());
  for (const std::vector<ir::NodeId>& nodes : ir::CapturedValues(module)) {
    std::vector<ir::Operand>& operands = captures.emplace_back();
    for (const ir::NodeId node : nodes) operands.push_back(ir::Operand::OfNode(node));
  }
  const auto takes_gradient = [](const std::string& name) { return name == "J" || name == "Grad"; };
  if (!module.weights.empty() && std::ranges::any_of(module.primitives, takes_gradient)) {
    AddNamedWeights(module, captures);
  }
  return captures;
}

}  // namespace hypha::pipeline
