#include "ir/mindir/in_place.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/mindir/aliases.h"
#include "ir/mindir/decode.h"
#include "ir/mindir/operators.h"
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

absl::Status Refuse(const Outline& outline, SymbolId place, std::string_view message) {
  return outline.ErrorAt(place, message, "write `x = x + y` for `x += y`, or make x a Parameter");
}

// For each call, the tensors whose imported value it leaves out of date.
using Spoiled = std::multimap<SymbolId, SymbolId>;

// Follows one graph in order, and refuses to read a value that a write has left out of date.
class ReadChecker {
 public:
  ReadChecker(const Outline& outline, const Storage& storage, const Aliases& aliases, int graph)
      : outline_(outline), storage_(storage), aliases_(aliases), graph_(graph) {}

  absl::Status Run(const Spoiled& spoiled) && {
    for (const SymbolId id : outline_.graphs[graph_].calls) {
      const Symbol& call = outline_.symbols[id];
      const bool only_orders = call.op == "UpdateState" || call.op == "Depend";
      // A tuple of stale values is stale too, but making it is no error, since it may be made only
      // for UpdateState or Depend to wait for.
      const bool is_tuple = CanonicalOperator(call.op) == "MakeTuple";
      if (!only_orders &&
          (IsStale(call.arguments) || (call.op.empty() && IsStale({call.callee})))) {
        if (!is_tuple) return RefuseRead(id);
        stale_.insert(id);
      }
      for (auto [entry, last] = spoiled.equal_range(id); entry != last; ++entry) {
        HYPHA_RETURN_IF_ERROR(CheckPassedOnce(id, entry->second));
      }
      for (auto [entry, last] = spoiled.equal_range(id); entry != last; ++entry) {
        HYPHA_RETURN_IF_ERROR(Write(id, entry->second));
        stale_.insert(entry->second);
      }
      if (WritesInPlace(call)) {
        HYPHA_RETURN_IF_ERROR(Write(id, storage_.Of(id)));
      } else if (MayWriteWeights(call)) {
        for (const SymbolId argument : aliases_.PassedBy(id)) {
          if (storage_.IsWeight(storage_.Of(argument))) SpoilHolders(storage_.Of(argument));
        }
      }
      AddSharing(id);
    }
    const GraphOutline& graph = outline_.graphs[graph_];
    return IsStale(graph.results) ? RefuseRead(graph.symbol) : absl::OkStatus();
  }

 private:
  using Edges = std::multimap<SymbolId, SymbolId>;

  // Each edge is followed only once, since a tensor that is out of date stays so.
  static void Take(Edges& edges, SymbolId from, std::vector<SymbolId>& found) {
    const auto [first, last] = edges.equal_range(from);
    for (auto edge = first; edge != last; ++edge) found.push_back(edge->second);
    edges.erase(first, last);
  }

  absl::Status RefuseRead(SymbolId place) const {
    return Refuse(outline_, place,
                  "this reads a tensor that was written in place by another graph or under "
                  "another name");
  }

  bool IsStale(const std::vector<SymbolId>& values) const {
    return std::ranges::any_of(values,
                               [&](SymbolId value) { return stale_.contains(storage_.Of(value)); });
  }

  // Since MindSpore 1.2, an operator that only reads a weight is given a Load of it.
  static bool MayWriteWeights(const Symbol& call) {
    const std::string_view op = CanonicalOperator(call.op);
    return !IsStructural(op) && op != "UpdateState" && op != "Depend" && !IsView(call);
  }

  absl::Status CheckPassedOnce(SymbolId call, SymbolId written) const {
    if (aliases_.MayPassTwice(call, written)) {
      return Refuse(outline_, call,
                    "this passes one tensor twice to a graph that writes it in place");
    }
    return absl::OkStatus();
  }

  void AddSharing(SymbolId id) {
    if (storage_.Of(id) != id) return;
    for (const SymbolId source : aliases_.SourcesOf(id)) {
      const SymbolId origin = storage_.Of(source);
      // A weight is held by reference, so only a view of it can go out of date.
      if (storage_.IsWeight(origin) && !IsView(outline_.symbols[id])) continue;
      sources_.emplace(id, origin);
      holders_.emplace(origin, id);
    }
  }

  // Marks all that was made from the value, but for the tensor that is being written.
  void SpoilHolders(SymbolId value, SymbolId written = kNoSymbol) {
    for (std::vector<SymbolId> pending = {value}; !pending.empty();) {
      const SymbolId next = pending.back();
      pending.pop_back();
      if (next != written && !storage_.IsWeight(next)) stale_.insert(next);
      Take(holders_, next, pending);
    }
  }

  absl::Status Write(SymbolId call, SymbolId written) {
    for (std::vector<SymbolId> pending = {written}; !pending.empty();) {
      const SymbolId next = pending.back();
      pending.pop_back();
      const Symbol& shared = outline_.symbols[next];
      const bool is_captured = shared.is_local() && shared.graph != graph_;
      const bool outlives =
          is_captured || storage_.IsWeight(next) || (shared.kind == Kind::kInput && graph_ != 0);
      if (next == written ? is_captured && !storage_.IsWeight(next) : outlives) {
        return Refuse(outline_, call,
                      "this writes in place to a view of a weight, or to another graph's tensor");
      }
      SpoilHolders(next, written);
      Take(sources_, next, pending);
    }
    return absl::OkStatus();
  }

  const Outline& outline_;
  const Storage& storage_;
  const Aliases& aliases_;
  int graph_;
  std::set<SymbolId> stale_;
  Edges sources_;  // From a value to those whose memory it may share.
  Edges holders_;  // The same edges, reversed.
};

}  // namespace

bool WritesInPlace(const Symbol& call) {
  // These older operators give a new tensor, in spite of their names.
  constexpr std::string_view kNotInPlace[] = {"InplaceAdd", "InplaceSub", "InplaceUpdate",
                                              "InplaceUpdateV2"};
  return !call.arguments.empty() && std::ranges::count(kNotInPlace, call.op) == 0 &&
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

bool Storage::IsWeight(SymbolId value) const {
  const Symbol& symbol = outline_.symbols[value];
  return symbol.kind == Kind::kWeight || KeepsWrites(value) ||
         (RefersToWeight(value) && !IsView(symbol));
}

bool Storage::WritesTemporary(SymbolId id) const {
  const Symbol& call = outline_.symbols[id];
  const Symbol& target = outline_.symbols[Of(id)];
  if (!WritesInPlace(call) || IsWeight(Of(id))) return false;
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
  const std::vector<Passing> writing = FindWritingCalls(calls);
  if (writing.empty() && std::ranges::none_of(outline_.symbols, IsView)) return absl::OkStatus();
  Spoiled spoiled;
  std::set<SymbolId> written;
  for (const auto [call, argument] : writing) {
    if (call != argument) spoiled.emplace(call, Of(argument));
    written.insert(Of(argument));
  }
  // The new value stands for the old one only in the graph that wrote it.
  for (SymbolId id = 0; id < std::ssize(origins_); ++id) {
    for (const SymbolId argument : outline_.symbols[id].arguments) {
      const Symbol& used = outline_.symbols[argument];
      if (used.is_local() && used.graph != outline_.symbols[id].graph &&
          written.contains(Of(argument))) {
        return Refuse(outline_, id, "this uses another graph's tensor, which is written in place");
      }
    }
  }
  const Aliases aliases(outline_, calls, origins_);
  for (const int graph : outline_.reachable) {
    HYPHA_RETURN_IF_ERROR(ReadChecker(outline_, *this, aliases, graph).Run(spoiled));
  }
  return absl::OkStatus();
}

}  // namespace hypha::ir::mindir
