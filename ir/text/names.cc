#include "ir/text/names.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "ir/module.h"
#include "ir/nesting.h"
#include "ir/spelling.h"
#include "ir/uses.h"

namespace hypha::ir {
namespace {

// Names things of one sort, values or graphs, while their scopes open and close.
class Namer {
 public:
  Namer(char sigil, std::vector<std::string>& spelled)
      : sigil_(sigil), spelled_(spelled), things_(spelled.size()) {}

  // The name belongs to something outside every scope, which is never renamed.
  void Reserve(std::string_view name) { reserved_.insert(name); }

  void Define(int32_t id, std::string_view name, GraphId scope) {
    things_[id] = {.name = name, .scope = scope};
    defined_.push_back(id);
    int32_t& innermost = innermost_.try_emplace(name, kNothing).first->second;
    if (name.empty() || (innermost != kNothing && things_[innermost].scope == scope)) return;
    things_[id].hidden = std::exchange(innermost, id);
    things_[id].keeps_name = true;
  }

  void Use(int32_t id) {
    if (things_[id].keeps_name) Uncover(things_[id].name, id);
  }
  void UseReserved(std::string_view name) { Uncover(name, kNothing); }

  // Requires that the scopes inside that of `id` are closed.
  void Close(int32_t id) {
    if (things_[id].keeps_name) innermost_[things_[id].name] = things_[id].hidden;
  }

  // Spells what was defined since the last call. Requires that nothing can use it any more.
  void Finish() {
    absl::flat_hash_map<std::string_view, int> suffixes;
    for (const int32_t id : defined_) {
      const Thing& thing = things_[id];
      spelled_[id] = thing.keeps_name ? SpellName(sigil_, thing.name)
                                      : SpellName(sigil_, Fresh(thing.name, suffixes[thing.name]));
    }
    defined_.clear();
    innermost_ = {};
  }

 private:
  static constexpr int32_t kNothing = -1;

  struct Thing {
    std::string_view name;
    GraphId scope = kNoGraph;
    int32_t hidden = kNothing;
    bool keeps_name = false;
  };

  // Renames whatever hides `id`.
  void Uncover(std::string_view name, int32_t id) {
    const auto entry = innermost_.find(name);
    if (entry == innermost_.end()) return;
    for (int32_t& top = entry->second; top != id; top = things_[top].hidden) {
      things_[top].keeps_name = false;
    }
  }

  std::string Fresh(std::string_view base, int& suffix) const {
    while (true) {
      std::string name = absl::StrCat(base, base.empty() ? "" : ".", ++suffix);
      if (!innermost_.contains(name) && !reserved_.contains(name)) return name;
    }
  }

  char sigil_;
  std::vector<std::string>& spelled_;
  std::vector<Thing> things_;
  std::vector<int32_t> defined_;
  absl::flat_hash_map<std::string_view, int32_t> innermost_;
  absl::flat_hash_set<std::string_view> reserved_;
};

void NameValues(const Module& module, const GraphTree& tree, std::vector<std::string>& spelled) {
  Namer namer('%', spelled);
  for (const Weight& weight : module.weights) namer.Reserve(weight.name);
  const auto enter = [&](GraphId id) {
    const Graph& graph = module.graphs[id];
    for (size_t i = 0; i < graph.parameters.size(); ++i) {
      namer.Define(graph.parameters[i], graph.signature[i].name, id);
    }
    for (const NodeId node : graph.statements) namer.Define(node, module.nodes[node].name, id);
    ForEachUse(module, id, [&](const Use& use) {
      const auto [kind, index] = use.operand;
      if (kind == OperandKind::kWeight) namer.UseReserved(module.weights[index].name);
      if (kind == OperandKind::kNode && module.nodes[index].graph != id) namer.Use(index);
    });
  };
  const auto leave = [&](GraphId id) {
    const Graph& graph = module.graphs[id];
    if (graph.parent == kNoGraph) {
      namer.Finish();
      return;
    }
    for (const NodeId node : graph.parameters) namer.Close(node);
    for (const NodeId node : graph.statements) namer.Close(node);
  };
  tree.Walk(enter, leave);
}

void NameGraphs(const Module& module, const GraphTree& tree, std::vector<std::string>& spelled) {
  Namer namer('@', spelled);
  const GraphId main = tree.children(kNoGraph).size() > 1 ? module.entry : kNoGraph;
  if (main != kNoGraph) namer.Define(main, "main", kNoGraph);
  const auto define_children = [&](GraphId parent) {
    for (const GraphId id : tree.children(parent)) {
      if (id != main) namer.Define(id, module.graphs[id].name, parent);
    }
  };
  const auto enter = [&](GraphId id) {
    define_children(id);
    ForEachUse(module, id, [&](const Use& use) {
      if (use.operand.kind == OperandKind::kGraph) namer.Use(use.operand.index);
    });
  };
  define_children(kNoGraph);
  tree.Walk(enter, [&](GraphId id) {
    for (const GraphId child : tree.children(id)) namer.Close(child);
  });
  namer.Finish();
}

}  // namespace

Names::Names(const Module& module, const GraphTree& tree)
    : module_(module), nodes_(module.nodes.size()), graphs_(module.graphs.size()) {
  NameValues(module, tree, nodes_);
  NameGraphs(module, tree, graphs_);
  weights_.reserve(module.weights.size());
  for (const Weight& weight : module.weights) weights_.push_back(SpellName('%', weight.name));
}

std::string Names::Spell(Operand operand, int64_t max_elements) const {
  switch (operand.kind) {
    case OperandKind::kNode:
      return nodes_[operand.index];
    case OperandKind::kGraph:
      return graphs_[operand.index];
    case OperandKind::kWeight:
      return weights_[operand.index];
    case OperandKind::kPrimitive:
      return module_.primitives[operand.index];
    case OperandKind::kLiteral:
      break;
  }
  return module_.literals[operand.index].ToString(max_elements);
}

}  // namespace hypha::ir
