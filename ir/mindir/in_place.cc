#include "ir/mindir/in_place.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "ir/mindir/decode.h"
#include "ir/mindir/import_rules.h"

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

// What a call may call: graphs, and partial applications of them.
std::vector<SymbolId> Callees(const Outline& outline, const Symbol& call) {
  const Symbol& callee = outline.symbols[call.callee];
  const std::string_view op = CanonicalOperator(callee.op);
  if (op == "Switch") return callee.arguments;
  if (op == "SwitchLayer" && callee.arguments.size() == 2) {
    return outline.symbols[callee.arguments[1]].arguments;
  }
  return {call.callee};
}

struct Passing {
  SymbolId call;
  SymbolId argument;
};

// For each input of a graph, the calls that pass something to it.
std::multimap<SymbolId, Passing> FindPassings(const Outline& outline) {
  std::multimap<SymbolId, Passing> passings;
  for (SymbolId id = 0; id < std::ssize(outline.symbols); ++id) {
    const Symbol& call = outline.symbols[id];
    if (!call.op.empty() || call.callee == kNoSymbol) continue;
    for (const SymbolId callee : Callees(outline, call)) {
      const Symbol& partial = outline.symbols[callee];
      std::vector<SymbolId> operands =
          partial.op == "Partial" ? partial.arguments : std::vector{callee};
      if (operands.empty() || outline.symbols[operands[0]].kind != Kind::kGraph) continue;
      operands.insert(operands.end(), call.arguments.begin(), call.arguments.end());
      const std::vector<SymbolId>& inputs =
          outline.graphs[outline.symbols[operands[0]].graph].inputs;
      for (size_t i = 0; i < std::min(inputs.size(), operands.size() - 1); ++i) {
        passings.emplace(inputs[i], Passing{id, operands[i + 1]});
      }
    }
  }
  return passings;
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

Storage::Storage(const Outline& outline) : outline_(outline), origins_(outline.symbols.size()) {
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
  // Files that store no keys are older than writes to anything but weights.
  return StoredKey(target) != nullptr || target.kind == Kind::kConstant ||
         call.op.starts_with("Inplace");
}

absl::Status Storage::CheckWritesStayLocal() const {
  std::vector<Passing> pending;
  for (SymbolId id = 0; id < std::ssize(origins_); ++id) {
    if (WritesTemporary(id)) pending.push_back({id, id});
  }
  if (pending.empty()) return absl::OkStatus();

  std::multimap<SymbolId, Passing> passings = FindPassings(outline_);
  Spoiled spoiled;
  while (!pending.empty()) {
    const SymbolId call = pending.back().call;
    const SymbolId written = Of(pending.back().argument);
    pending.pop_back();
    const Symbol& target = outline_.symbols[written];
    if (IsView(target) || (target.is_local() && target.graph != outline_.symbols[call].graph)) {
      return Refuse(outline_, call, "this writes in place to a view, or to another graph's tensor");
    }
    const auto [first, last] = passings.equal_range(written);
    for (auto entry = first; entry != last; ++entry) {
      spoiled.emplace(entry->second.call, Of(entry->second.argument));
      pending.push_back(entry->second);
    }
    passings.erase(first, last);
  }
  for (const int graph : outline_.reachable) {
    absl::Status status = CheckReads(outline_, *this, spoiled, outline_.graphs[graph]);
    if (!status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace hypha::ir::mindir
