#include "ir/mindir/in_place.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "ir/mindir/decode.h"
#include "ir/status_macros.h"

namespace hypha::ir::mindir {
namespace {

using Kind = Symbol::Kind;

// Null unless the symbol's stored type is a reference.
const std::string* StoredKey(const Symbol& symbol) {
  const proto::Tensor* tensor = nullptr;
  if (symbol.input != nullptr && symbol.input->tensor_size() == 1)
    tensor = &symbol.input->tensor(0);
  if (symbol.kind == Kind::kCall) {
    for (const proto::Attribute& attribute : symbol.node->attribute()) {
      if (IsStoredType(attribute) && attribute.tensors_size() == 1) tensor = &attribute.tensors(0);
    }
  }
  return tensor != nullptr && tensor->has_ref_key() ? &tensor->ref_key() : nullptr;
}

bool IsView(const Symbol& symbol) {
  return symbol.op.ends_with("View") && !symbol.arguments.empty();
}

absl::Status Refuse(const Outline& outline, SymbolId place, std::string_view message) {
  return outline.ErrorAt(place, message, "write `x = x + y` for `x += y`, or make x a Parameter");
}

// For each call, the tensors whose imported value it leaves out of date.
using Spoiled = std::multimap<SymbolId, SymbolId>;

absl::Status CheckReads(const Outline& outline, const Storage& storage, const Spoiled& spoiled,
                        const GraphOutline& graph) {
  std::set<SymbolId> stale;
  std::multimap<SymbolId, SymbolId> views;
  const auto spoil_views = [&](SymbolId base) {
    for (std::vector<SymbolId> pending = {base}; !pending.empty();) {
      const auto [first, last] = views.equal_range(pending.back());
      pending.pop_back();
      for (auto view = first; view != last; ++view)
        stale.insert(pending.emplace_back(view->second));
      views.erase(first, last);
    }
  };
  const auto is_stale = [&](SymbolId value) { return stale.contains(storage.Of(value)); };
  constexpr std::string_view kMessage =
      "this reads a tensor that was written in place by another graph or under a view";
  for (const SymbolId id : graph.calls) {
    const Symbol& call = outline.symbols[id];
    const bool orders = call.op == "UpdateState" || call.op == "Depend";
    if (!orders && std::ranges::any_of(call.arguments, is_stale))
      return Refuse(outline, id, kMessage);
    if (IsView(call)) views.emplace(storage.Of(call.arguments[0]), id);
    if (WritesInPlace(call)) spoil_views(storage.Of(id));
    for (auto [entry, last] = spoiled.equal_range(id); entry != last; ++entry) {
      stale.insert(entry->second);
      spoil_views(entry->second);
    }
  }
  if (std::ranges::any_of(graph.results, is_stale)) return Refuse(outline, graph.symbol, kMessage);
  return absl::OkStatus();
}

}  // namespace

bool WritesInPlace(const Symbol& call) {
  return !call.arguments.empty() &&
         (call.op.starts_with("Inplace") || call.op.starts_with("Assign"));
}

Storage::Storage(const Outline& outline)
    : outline_(outline), origins_(outline.symbols.size()), keeps_writes_(origins_.size()) {
  std::iota(origins_.begin(), origins_.end(), 0);
  for (const Symbol& symbol : outline.symbols) {
    if (symbol.weight != nullptr) weight_keys_.insert(symbol.weight->ref_key());
  }
  weight_keys_.insert("");  // A reference to one of several weights.
  for (const int graph : outline.reachable) {
    for (const SymbolId id : outline.graphs[graph].calls) {
      const Symbol& call = outline.symbols[id];
      if (WritesInPlace(call) || (call.op == "Depend" && !call.arguments.empty())) {
        origins_[id] = origins_[call.arguments[0]];
      }
    }
  }
}

bool Storage::RefersToWeight(SymbolId value) const {
  const std::string* key = StoredKey(outline_.symbols[value]);
  return key != nullptr && weight_keys_.contains(*key);
}

bool Storage::WritesTemporary(SymbolId id) const {
  const Symbol& call = outline_.symbols[id];
  const Symbol& target = outline_.symbols[Of(id)];
  if (!WritesInPlace(call) || target.kind == Kind::kWeight || RefersToWeight(Of(id))) return false;
  if (KeepsWrites(Of(id))) return false;
  // Files that store no keys are older than writes to anything but weights.
  return StoredKey(target) != nullptr || target.kind == Kind::kConstant ||
         call.op.starts_with("Inplace");
}

std::vector<Passing> Storage::FindWritingCalls(const Calls& calls) const {
  std::vector<Passing> found;
  for (SymbolId id = 0; id < std::ssize(origins_); ++id) {
    if (WritesTemporary(id)) found.push_back({id, id});
  }
  std::set<SymbolId> written;
  for (size_t next = 0; next < found.size(); ++next) {
    const SymbolId target = Of(found[next].argument);
    if (!written.insert(target).second) continue;
    for (auto [entry, last] = calls.passings().equal_range(target); entry != last; ++entry) {
      found.push_back(entry->second);
    }
  }
  return found;
}

absl::Status Storage::KeepConstants(Calls& calls) {
  std::map<SymbolId, int> using_graphs;  // Of each constant that is written.
  std::set<SymbolId> inputs;
  std::vector<SymbolId> pending;
  for (const auto [call, argument] : FindWritingCalls(calls)) {
    const SymbolId written = Of(argument);
    if (outline_.symbols[written].kind == Kind::kInput) inputs.insert(written);
    if (outline_.symbols[written].kind != Kind::kConstant) continue;
    const int graph = outline_.symbols[call].graph;
    if (using_graphs.emplace(written, graph).first->second != graph || calls.MayRunAgain(graph)) {
      pending.push_back(written);
    }
  }
  // A write cannot tell what its graph was passed, so all that can be passed there is kept too.
  std::multimap<SymbolId, SymbolId> neighbours;
  for (const auto& [input, passing] : calls.passings()) {
    if (!inputs.contains(input)) continue;
    neighbours.emplace(input, Of(passing.argument));
    neighbours.emplace(Of(passing.argument), input);
  }
  while (!pending.empty()) {
    const SymbolId id = pending.back();
    pending.pop_back();
    const Symbol& symbol = outline_.symbols[id];
    if (keeps_writes_[id] || symbol.kind == Kind::kWeight) continue;
    if (symbol.kind != Kind::kConstant && (symbol.kind != Kind::kInput || symbol.graph == 0)) {
      return Refuse(outline_, id, "this takes the place of a constant that a loop writes in place");
    }
    keeps_writes_[id] = true;
    for (auto [entry, last] = neighbours.equal_range(id); entry != last; ++entry) {
      pending.push_back(entry->second);
    }
  }
  return absl::OkStatus();
}

absl::Status Storage::TraceWrites() {
  Calls calls(outline_);
  HYPHA_RETURN_IF_ERROR(KeepConstants(calls));
  Spoiled spoiled;
  const std::vector<Passing> writing = FindWritingCalls(calls);
  if (writing.empty()) return absl::OkStatus();
  for (const auto [call, argument] : writing) {
    const Symbol& target = outline_.symbols[Of(argument)];
    if (IsView(target) || (target.is_local() && target.graph != outline_.symbols[call].graph)) {
      return Refuse(outline_, call, "this writes in place to a view, or to another graph's tensor");
    }
    if (call != argument) spoiled.emplace(call, Of(argument));
  }
  for (const int graph : outline_.reachable) {
    HYPHA_RETURN_IF_ERROR(CheckReads(outline_, *this, spoiled, outline_.graphs[graph]));
  }
  return absl::OkStatus();
}

}  // namespace hypha::ir::mindir
