#include "ir/mindir/outline.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/diagnostic.h"
#include "ir/status_macros.h"

namespace hypha::ir::mindir {
namespace {

using Kind = Symbol::Kind;
using Edges = std::vector<std::vector<int>>;

// Lists what `roots` need, then themselves, keeping their order where the edges allow it.
class DependencySorter {
 public:
  explicit DependencySorter(Edges needs) : needs_(std::move(needs)), states_(needs_.size()) {}

  // Sorts topologically. If it meets a cycle, it returns one member of it.
  std::optional<int> Sort(const std::vector<int>& roots, std::vector<int>& order) {
    std::vector<std::pair<int, size_t>> stack;
    const auto enter = [&](int item) {
      if (states_[item] != State::kNew) return;
      states_[item] = State::kOpen;
      stack.emplace_back(item, 0);
    };
    for (const int root : roots) {
      for (enter(root); !stack.empty();) {
        auto& [item, next] = stack.back();
        if (next == needs_[item].size()) {
          states_[item] = State::kListed;
          order.push_back(item);
          stack.pop_back();
          continue;
        }
        const int needed = needs_[item][next++];
        if (states_[needed] == State::kOpen) return needed;
        enter(needed);
      }
    }
    return std::nullopt;
  }

 private:
  enum class State : uint8_t { kNew, kOpen, kListed };

  Edges needs_;
  std::vector<State> states_;
};

class Outliner {
 public:
  Outliner(proto::Model& model, const std::string& path) : model_(model) { outline_.path = path; }

  absl::StatusOr<Outline> Run() && {
    for (proto::Primitive& primitive : *model_.mutable_primitives()) {
      Define({.kind = Kind::kPrimitive, .name = primitive.name(), .primitive = &primitive});
    }
    DefineGraph(*model_.mutable_graph());
    for (proto::Graph& graph : *model_.mutable_functions()) DefineGraph(graph);
    if (repeated_ != kNoSymbol) return outline_.ErrorAt(repeated_, "this name is defined twice");
    HYPHA_RETURN_IF_ERROR(ResolveReachableGraphs());
    FindCaptures();
    HYPHA_RETURN_IF_ERROR(NestGraphs());
    HYPHA_RETURN_IF_ERROR(OrderCalls());
    return std::move(outline_);
  }

 private:
  SymbolId Define(Symbol symbol) {
    const auto id = static_cast<SymbolId>(symbols_.size());
    const auto [entry, is_new] = names_.emplace(symbol.name, id);
    // Old files write a constant again for each of its uses.
    const bool may_repeat = !is_new && symbol.kind == Kind::kConstant &&
                            symbols_[entry->second].kind == Kind::kConstant;
    if (!is_new && !may_repeat) repeated_ = id;
    symbols_.push_back(std::move(symbol));
    return id;
  }

  void DefineGraph(proto::Graph& message) {
    const int graph = static_cast<int>(outline_.graphs.size());
    GraphOutline& defined = outline_.graphs.emplace_back();
    defined.symbol = Define({.kind = Kind::kGraph, .name = message.name(), .graph = graph});
    for (const proto::ValueInfo& input : message.input()) {
      defined.inputs.push_back(
          Define({.kind = Kind::kInput, .name = input.name(), .graph = graph, .input = &input}));
    }
    for (proto::Tensor& weight : *message.mutable_parameter()) {
      Define({.kind = Kind::kWeight, .name = weight.name(), .graph = graph, .weight = &weight});
    }
    for (proto::Node& node : *message.mutable_node()) {
      const Kind kind = node.op_type() == "Constant" ? Kind::kConstant : Kind::kCall;
      const std::string& name = node.output().empty() ? node.name() : node.output(0);
      const SymbolId id = Define({.kind = kind, .name = name, .graph = graph, .node = &node});
      if (kind == Kind::kCall) defined.calls.push_back(id);
    }
  }

  // Also notes what the use means for the graph of `user`: a graph it reaches or a value it
  // captures.
  absl::StatusOr<SymbolId> Resolve(std::string_view name, SymbolId user) {
    const auto found = names_.find(name);
    if (found == names_.end()) {
      return outline_.ErrorAt(user, absl::StrCat("\"", name, "\" is used but never defined"));
    }
    const Symbol& used = symbols_[found->second];
    const int graph = symbols_[user].graph;
    if (used.kind == Kind::kGraph) {
      std::vector<int>& users = users_[used.graph];
      if (users.empty() && used.graph != 0) outline_.reachable.push_back(used.graph);
      if (users.empty() || users.back() != graph) users.push_back(graph);
    }
    if (used.is_local()) Capture(graph, found->second);
    return found->second;
  }

  absl::Status ResolveCall(SymbolId id) {
    Symbol& call = symbols_[id];
    std::string_view callee = call.node->op_type();
    if (absl::ConsumePrefix(&callee, "REF::")) {
      if (callee.starts_with("MetaFuncGraph::") || callee.starts_with("ClassType::")) {
        return outline_.ErrorAt(id, absl::StrCat(callee, " is part of MindSpore's front end"),
                                "save the model with mindspore.export");
      }
      HYPHA_ASSIGN_OR_RETURN(call.callee, Resolve(callee, id));
      if (const auto* primitive = symbols_[call.callee].primitive) call.op = primitive->op_type();
    } else {
      call.op = callee;
    }
    call.op = absl::StripPrefix(absl::StripPrefix(call.op, "S-Prim-"), "S_Prim_");
    if (call.op.empty() && (call.callee == kNoSymbol || symbols_[call.callee].primitive)) {
      return outline_.ErrorAt(id, "this node has no operator");
    }
    for (const std::string& input : call.node->input()) {
      HYPHA_ASSIGN_OR_RETURN(call.arguments.emplace_back(), Resolve(input, id));
    }
    return absl::OkStatus();
  }

  absl::Status ResolveReachableGraphs() {
    users_.resize(outline_.graphs.size());
    captures_.resize(outline_.graphs.size());
    outline_.reachable.assign(1, 0);
    for (size_t next = 0; next < outline_.reachable.size(); ++next) {
      const int index = outline_.reachable[next];
      GraphOutline& graph = outline_.graphs[index];
      for (const SymbolId call : graph.calls) HYPHA_RETURN_IF_ERROR(ResolveCall(call));
      const proto::Graph& message = index == 0 ? model_.graph() : model_.functions(index - 1);
      if (message.output().empty()) return outline_.ErrorAt(graph.symbol, "there is no result");
      for (const proto::ValueInfo& output : message.output()) {
        HYPHA_ASSIGN_OR_RETURN(graph.results.emplace_back(), Resolve(output.name(), graph.symbol));
      }
    }
    return absl::OkStatus();
  }

  void Capture(int graph, SymbolId value) {
    if (symbols_[value].graph == graph || !is_captured_.emplace(graph, value).second) return;
    captures_[graph].push_back(value);
    unpropagated_.emplace_back(graph, value);
  }

  // A graph also captures what the graphs that it names capture, unless that is its own.
  void FindCaptures() {
    while (!unpropagated_.empty()) {
      const auto [graph, value] = unpropagated_.back();
      unpropagated_.pop_back();
      for (const int user : users_[graph]) Capture(user, value);
    }
  }

  // A graph's parent is the innermost of those whose values it captures.
  absl::Status NestGraphs() {
    if (!captures_[0].empty()) {
      return outline_.ErrorAt(captures_[0][0], "this value is used outside of its graph");
    }
    Edges owners(outline_.graphs.size());
    for (const int graph : outline_.reachable) {
      for (const SymbolId value : captures_[graph]) owners[graph].push_back(symbols_[value].graph);
    }
    std::vector<int> order;
    if (const auto cycle = DependencySorter(owners).Sort(outline_.reachable, order)) {
      return outline_.ErrorAt(outline_.graphs[*cycle].symbol, "graphs use each other's values");
    }
    std::vector<int> depths(outline_.graphs.size());
    for (const int graph : order) {
      if (owners[graph].empty()) continue;
      const int parent = std::ranges::max(owners[graph], {}, [&](int id) { return depths[id]; });
      outline_.graphs[graph].parent = parent;
      depths[graph] = depths[parent] + 1;
    }
    outline_.reachable = std::move(order);
    return absl::OkStatus();
  }

  void AddNeed(Edges& needs, SymbolId call, SymbolId needed) const {
    const Symbol& symbol = symbols_[needed];
    if (symbol.kind == Kind::kCall && symbol.graph == symbols_[call].graph) {
      needs[call].push_back(needed);
    } else if (symbol.kind == Kind::kGraph) {
      for (const SymbolId value : captures_[symbol.graph]) AddNeed(needs, call, value);
    }
  }

  // ControlDepend(src, dst) runs dst, or each item of a tuple, after src.
  void AddControlEdges(Edges& needs, SymbolId source, SymbolId destination) const {
    const Symbol& symbol = symbols_[destination];
    const bool is_tuple = symbol.op == "make_tuple" || symbol.op == "MakeTuple";
    for (const SymbolId later : is_tuple ? symbol.arguments : std::vector{destination}) {
      if (symbols_[later].kind == Kind::kCall && later != source) AddNeed(needs, later, source);
    }
  }

  absl::Status OrderCalls() {
    Edges needs(symbols_.size());
    for (SymbolId id = 0; id < std::ssize(symbols_); ++id) {
      const Symbol& call = symbols_[id];
      if (call.callee != kNoSymbol) AddNeed(needs, id, call.callee);
      for (const SymbolId argument : call.arguments) AddNeed(needs, id, argument);
      if (call.op == "ControlDepend" && call.arguments.size() == 2) {
        AddControlEdges(needs, call.arguments[0], call.arguments[1]);
      }
    }
    DependencySorter sorter(std::move(needs));
    for (const int index : outline_.reachable) {
      std::vector<SymbolId>& calls = outline_.graphs[index].calls;
      if (const auto cycle = sorter.Sort(std::exchange(calls, {}), calls)) {
        return outline_.ErrorAt(*cycle, "this node is part of a cycle: it needs its own result");
      }
    }
    return absl::OkStatus();
  }

  proto::Model& model_;
  Outline outline_;
  std::vector<Symbol>& symbols_ = outline_.symbols;
  absl::flat_hash_map<std::string_view, SymbolId> names_;
  SymbolId repeated_ = kNoSymbol;
  Edges users_;     // For each graph, the graphs that name it.
  Edges captures_;  // For each graph, the values of other graphs that it needs.
  absl::flat_hash_set<std::pair<int, SymbolId>> is_captured_;
  std::vector<std::pair<int, SymbolId>> unpropagated_;
};

}  // namespace

std::string_view ShortName(std::string_view name) { return name.substr(name.find(':') + 1); }

std::string Outline::PlaceOf(SymbolId id) const {
  const Symbol& symbol = symbols[id];
  if (symbol.kind == Kind::kPrimitive) return absl::StrCat("operator ", symbol.name);
  std::string place = absl::StrCat("graph ", symbols[graphs[symbol.graph].symbol].name);
  if (symbol.kind == Kind::kGraph) return place;
  const std::string_view kind = symbol.node ? ", node " : symbol.input ? ", input " : ", weight ";
  absl::StrAppend(&place, kind, ShortName(symbol.name));
  if (symbol.op.empty()) return place;
  const std::string_view scope = symbol.node->domain();
  return absl::StrCat(place, " (", scope.find(symbol.op) == scope.npos ? symbol.op : scope, ")");
}

absl::Status Outline::ErrorAt(SymbolId symbol, std::string_view message, std::string hint) const {
  return ir::ErrorAt({.path = path, .nodes = {PlaceOf(symbol)}}, {0}, std::string(message),
                     std::move(hint));
}

absl::StatusOr<Outline> MakeOutline(proto::Model& model, const std::string& path) {
  return Outliner(model, path).Run();
}

}  // namespace hypha::ir::mindir
