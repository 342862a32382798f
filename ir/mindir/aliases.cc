#include "ir/mindir/aliases.h"

#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "ir/mindir/operators.h"

namespace hypha::ir::mindir {

bool IsView(const Symbol& call) {
  return !call.arguments.empty() && (call.op.ends_with("View") || call.op == "Contiguous");
}

Aliases::Aliases(const Outline& outline, const Calls& calls, std::span<const SymbolId> origins)
    : outline_(outline), origins_(origins), is_returned_(outline.symbols.size()) {
  for (const auto& [input, passing] : calls.passings()) {
    passed_.emplace(passing.call, Passed{input, passing.argument});
  }
  FindReturned(calls);
}

void Aliases::FindReturned(const Calls& calls) {
  std::vector<SymbolId> pending;
  for (const GraphOutline& graph : outline_.graphs) {
    pending.insert(pending.end(), graph.results.begin(), graph.results.end());
  }
  while (!pending.empty()) {
    const SymbolId value = origins_[pending.back()];
    pending.pop_back();
    if (is_returned_[value]) continue;
    is_returned_[value] = true;
    for (const SymbolId source : SourcesOf(value)) pending.push_back(source);
    for (auto [entry, last] = calls.passings().equal_range(value); entry != last; ++entry) {
      if (is_returned_[entry->second.call]) pending.push_back(entry->second.argument);
    }
  }
}

std::vector<SymbolId> Aliases::SourcesOf(SymbolId id) const {
  const Symbol& call = outline_.symbols[id];
  const std::string_view op = CanonicalOperator(call.op);
  if (call.kind != Symbol::Kind::kCall) return {};
  if (op.empty()) {
    // Nothing is known of what a closure returns.
    if (!passed_.contains(id)) return call.arguments;
    std::vector<SymbolId> returned;
    for (auto [entry, last] = passed_.equal_range(id); entry != last; ++entry) {
      if (is_returned_[entry->second.input]) returned.push_back(entry->second.argument);
    }
    return returned;
  }
  if (call.arguments.empty()) return {};
  if (op == "MakeTuple" || op == "TupleSetItem" || op == "Switch" || op == "Partial") {
    return call.arguments;
  }
  if (op == "TupleGetItem") {
    // The results of an operator that computes several are new tensors, each of its own.
    const Symbol& tuple = outline_.symbols[origins_[call.arguments[0]]];
    const bool are_new =
        !tuple.op.empty() && !IsView(tuple) && !IsStructural(CanonicalOperator(tuple.op));
    if (are_new) return {};
  } else if (op != "StopGradient" && op != "Identity" && !IsView(call)) {
    return {};
  }
  return {call.arguments[0]};
}

std::vector<SymbolId> Aliases::PassedBy(SymbolId call) const {
  std::vector<SymbolId> arguments = outline_.symbols[call].arguments;
  for (auto [entry, last] = passed_.equal_range(call); entry != last; ++entry) {
    arguments.push_back(entry->second.argument);
  }
  return arguments;
}

bool Aliases::MayPassTwice(SymbolId call, SymbolId tensor) const {
  std::set<int> graphs;
  for (auto [entry, last] = passed_.equal_range(call); entry != last; ++entry) {
    const auto [input, argument] = entry->second;
    if (origins_[argument] == tensor && !graphs.insert(outline_.symbols[input].graph).second) {
      return true;
    }
  }
  return false;
}

}  // namespace hypha::ir::mindir
