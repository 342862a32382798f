#include "pipeline/analysis/captures.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/uses.h"
#include "pipeline/analysis/prefetch.h"

namespace hypha::pipeline {
namespace {

using CaptureLists = std::vector<std::vector<ir::Operand>>;

// No graph captures the bundle if calls and closures pass at most this many weights in all.
constexpr int64_t MaxWeightsPassed(int64_t nodes) { return 10'000 + 4 * nodes; }
// Past that budget, each graph that reaches more weights than this captures the bundle instead.
constexpr size_t kMaxWeightsBesideBundles = 4;

// Spreads each weight from the graphs that name it to the graphs that name those, and so on.
class WeightSpreader {
 public:
  explicit WeightSpreader(const ir::Module& module)
      : weight_users_(module.weights.size()), graph_users_(module.graphs.size()) {
    for (ir::GraphId user = 0; user < std::ssize(module.graphs); ++user) {
      PrefetchGraphsAfter(module, user);
      ir::ForEachUse(module, user, [&](const ir::Use& use) {
        const auto [kind, index] = use.operand;
        if (kind == ir::OperandKind::kWeight) weight_users_[index].push_back(user);
        if (kind == ir::OperandKind::kGraph) graph_users_[index].push_back(user);
      });
    }
  }

  // Gives up when weights have been passed more than `budget` times.
  std::optional<CaptureLists> Spread(size_t max_per_graph, int64_t budget) const {
    CaptureLists lists(graph_users_.size());
    std::vector<ir::GraphId> pending;
    for (ir::WeightId id = 0; id < std::ssize(weight_users_); ++id) {
      const ir::Operand weight = ir::Operand::OfWeight(id);
      pending = weight_users_[id];
      while (!pending.empty()) {
        const ir::GraphId user = pending.back();
        pending.pop_back();
        std::vector<ir::Operand>& list = lists[user];
        if (!list.empty() && (list.back() == weight || list.back() == kWeightBundle)) continue;
        // Any graph that names this one reaches at least as many weights, so it gets the bundle
        // too.
        if (list.size() == max_per_graph) {
          list = {kWeightBundle};
        } else {
          list.push_back(weight);
        }
        pending.insert(pending.end(), graph_users_[user].begin(), graph_users_[user].end());
        if ((budget -= std::ssize(graph_users_[user])) < 0) return std::nullopt;
      }
    }
    return lists;
  }

 private:
  std::vector<std::vector<ir::GraphId>> weight_users_;
  std::vector<std::vector<ir::GraphId>> graph_users_;
};

CaptureLists CapturedWeights(const ir::Module& module) {
  const auto takes_gradient = [](const std::string& name) {
    return name == "J" || name == "Grad" || name == "ValueAndGrad";
  };
  if (module.weights.empty() || std::ranges::none_of(module.primitives, takes_gradient)) {
    return CaptureLists(module.graphs.size());
  }
  const WeightSpreader spreader(module);
  std::optional<CaptureLists> lists =
      spreader.Spread(SIZE_MAX, MaxWeightsPassed(std::ssize(module.nodes)));
  if (!lists) lists = spreader.Spread(kMaxWeightsBesideBundles, INT64_MAX);
  return *std::move(lists);
}

}  // namespace

CaptureLists Captures(const ir::Module& module) {
  CaptureLists captures = CapturedWeights(module);
  const std::vector<std::vector<ir::NodeId>> values = ir::CapturedValues(module);
  for (size_t graph = 0; graph < captures.size(); ++graph) {
    std::vector<ir::Operand>& list = captures[graph];
    list.insert(list.begin(), values[graph].size(), {});
    std::ranges::transform(values[graph], list.begin(), ir::Operand::OfNode);
  }
  return captures;
}

std::vector<ir::WeightId> WeightsReachedBy(const ir::Module& module,
                                           std::vector<ir::GraphId> graphs) {
  std::vector<ir::WeightId> weights;
  absl::flat_hash_set<ir::GraphId> seen;
  while (!graphs.empty()) {
    const ir::GraphId user = graphs.back();
    graphs.pop_back();
    if (!seen.insert(user).second) continue;
    PrefetchGraphsAfter(module, user);
    ir::ForEachUse(module, user, [&](const ir::Use& use) {
      const auto [kind, index] = use.operand;
      if (kind == ir::OperandKind::kWeight) weights.push_back(index);
      if (kind == ir::OperandKind::kGraph) graphs.push_back(index);
    });
  }
  std::ranges::sort(weights);
  weights.erase(std::ranges::unique(weights).begin(), weights.end());
  return weights;
}

}  // namespace hypha::pipeline
