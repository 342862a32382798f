#include "ir/module.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "ir/diagnostic.h"
#include "ir/spelling.h"
#include "ir/uses.h"

namespace hypha::ir {
namespace {

absl::Status NoEntry(const Module& module, const std::vector<GraphId>& choices,
                     std::string_view wanted) {
  constexpr size_t kMaxListed = 20;
  if (choices.empty()) {
    return ErrorAt(*module.source, {}, "there is no graph to compile",
                   "define one, such as: graph @main(%x: f32[2]) { return %x }");
  }
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(choices.size(), kMaxListed); ++i) {
    names.push_back(module.graphs[choices[i]].name);
  }
  if (choices.size() > kMaxListed) names.emplace_back("...");
  return ErrorAt(*module.source, {},
                 absl::StrCat("no top-level graph is called ", SpellName('@', wanted),
                              "; the choices are ", absl::StrJoin(names, ", ")),
                 "choose the entry graph in the options");
}

}  // namespace

absl::StatusOr<GraphId> FindEntry(const Module& module, std::string_view name) {
  if (name.empty() && module.entry != kNoGraph) return module.entry;
  const std::string_view wanted = name.empty() ? "main" : absl::StripPrefix(name, "@");
  std::vector<GraphId> choices;
  for (GraphId id = 0; id < std::ssize(module.graphs); ++id) {
    if (module.graphs[id].parent != kNoGraph) continue;
    if (module.graphs[id].name == wanted) return id;
    choices.push_back(id);
  }
  if (name.empty() && choices.size() == 1) return choices[0];
  return NoEntry(module, choices, wanted);
}

std::vector<std::vector<NodeId>> CapturedValues(const Module& module) {
  const OuterUses uses(module);
  std::vector<std::pair<NodeId, GraphId>> direct_uses;
  std::vector<std::vector<GraphId>> named_by(module.graphs.size());
  for (GraphId id = 0; id < std::ssize(module.graphs); ++id) {
    for (const Use& use : uses.Of(id)) {
      const auto [kind, index] = use.operand;
      if (kind == OperandKind::kNode) {
        direct_uses.emplace_back(index, id);
      } else if (module.graphs[index].parent != kNoGraph &&
                 (named_by[index].empty() || named_by[index].back() != id)) {
        named_by[index].push_back(id);
      }
    }
  }

  // Each value spreads from its users to whoever names them, and stops at its own graph. Taking
  // the values in order keeps each list sorted, so its last item tells whether it has the value.
  std::ranges::stable_sort(direct_uses, {}, &std::pair<NodeId, GraphId>::first);
  std::vector<std::vector<NodeId>> captured(module.graphs.size());
  std::vector<GraphId> pending;
  for (const auto& [value, user] : direct_uses) {
    pending.push_back(user);
    while (!pending.empty()) {
      const GraphId graph = pending.back();
      pending.pop_back();
      std::vector<NodeId>& values = captured[graph];
      if (graph == uses.DefinitionOf(value).graph || (!values.empty() && values.back() == value))
        continue;
      values.push_back(value);
      pending.insert(pending.end(), named_by[graph].begin(), named_by[graph].end());
    }
  }
  return captured;
}

}  // namespace hypha::ir
