#include "pipeline/analysis/sharing.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "ir/dtype.h"

namespace hypha::pipeline {

Ignored Sharing::MarkOf(const Body& body) const {
  const bool may_be_marked = !marks_.graphs.empty() && body.graph != ir::kNoGraph;
  return may_be_marked ? marks_.graphs[body.graph] : Ignored::kNothing;
}

void Sharing::Mark(ir::GraphId graph, Ignored ignored) {
  marks_.graphs.resize(solution_.module->graphs.size());
  Ignored& mark = marks_.graphs[graph];
  mark = std::max(mark, ignored);
}

Value Sharing::KeyOf(Value value, Ignored ignored) {
  abstract::Lattice& lattice = solution_.lattice;
  if (value.Is(Kind::kTensor) && ignored >= Ignored::kSizes) {
    return lattice.Tensor(value.dtype(), ir::Shape::UnknownRank());
  }
  if (value.is_numeric()) {
    const bool is_kept = ir::IsInteger(value.dtype()) && ignored < Ignored::kIntegers;
    return is_kept ? value : lattice.DropConstants(value);
  }
  if (value.Is(Kind::kFunction)) {
    return ignored < Ignored::kFunctions ? value
                                         : lattice.Function(callables_.CapturedStructure(value));
  }
  if (value.Is(Kind::kString) && ignored >= Ignored::kIdentities) return lattice.Of(Kind::kString);
  if (value.Is(Kind::kRef) && ignored >= Ignored::kIdentities) {
    return lattice.Ref(abstract::kUnknownIdentity, value.inner(), value.items()[1],
                       value.is_sparse(), value.parts().detached);
  }
  if (!value.Is(Kind::kTuple) && !value.Is(Kind::kDict) && !value.Is(Kind::kTagged)) return value;
  if (const auto found = keys_.find({value, ignored}); found != keys_.end()) return found->second;
  const Value key = lattice.Intern(
      {.kind = value.kind(), .items = Key(value.items(), ignored), .names = value.parts().names});
  return keys_[{value, ignored}] = key;
}

std::vector<Value> Sharing::Key(std::span<const Value> inputs, Ignored ignored) {
  std::vector<Value> key;
  key.reserve(inputs.size());
  for (const Value input : inputs) key.push_back(KeyOf(input, ignored));
  return key;
}

Ignored Sharing::LeastToHalve(std::span<const ContextId> contexts) {
  const Ignored present = MarkOf(*solution_.contexts[contexts.front()].body);
  for (const Ignored ignored : {Ignored::kFloatsAndBools, Ignored::kIntegers, Ignored::kFunctions,
                                Ignored::kIdentities, Ignored::kSizes}) {
    if (ignored <= present) continue;
    absl::flat_hash_set<std::vector<Value>> keys;
    for (const ContextId id : contexts) keys.insert(Key(solution_.contexts[id].inputs(), ignored));
    if (2 * keys.size() <= contexts.size()) return ignored;
  }
  return Ignored::kNothing;
}

Shortcomings ShortcomingsOf(const Solution& solution) {
  Shortcomings shortcomings;
  absl::flat_hash_set<std::pair<ir::GraphId, size_t>> unknown_slots;
  std::vector<bool> is_reached(solution.contexts.size());
  std::vector<ContextId> pending = {0};
  while (!pending.empty()) {
    const ContextId id = pending.back();
    pending.pop_back();
    if (id == kNoContext || is_reached[id]) continue;
    is_reached[id] = true;
    const Context& context = solution.contexts[id];
    for (const Target& target : context.targets) pending.push_back(target.context);
    shortcomings.has_errors |=
        !std::ranges::all_of(context.diagnostics, &PendingDiagnostic::is_warning);
    if (context.body->graph == ir::kNoGraph) continue;
    for (size_t slot = 0; slot < context.values.size(); ++slot) {
      if (context.values[slot].parts().holds_unknown_size) {
        unknown_slots.emplace(context.body->graph, slot);
      }
    }
  }
  shortcomings.unknown_sizes = std::ssize(unknown_slots);
  return shortcomings;
}

}  // namespace hypha::pipeline
