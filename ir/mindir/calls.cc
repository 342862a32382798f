#include "ir/mindir/calls.h"

#include <algorithm>
#include <string_view>

#include "ir/mindir/operators.h"

namespace hypha::ir::mindir {
namespace {

// MayRunAgain walks the calls once for each graph that it is asked about. To avoid quadratic time,
// it answers true without a walk after this many.
constexpr size_t kMaxGraphsWalked = 256;

// What a call may call: graphs, partial applications of them, and values that are closures.
std::vector<SymbolId> Callees(const Outline& outline, const Symbol& call) {
  const Symbol& callee = outline.symbols[call.callee];
  const std::string_view op = CanonicalOperator(callee.op);
  if (op == "Switch" && callee.arguments.size() == 3) {
    return {callee.arguments[1], callee.arguments[2]};
  }
  if (op == "SwitchLayer" && callee.arguments.size() == 2) {
    return outline.symbols[callee.arguments[1]].arguments;
  }
  return {call.callee};
}

}  // namespace

Calls::Calls(const Outline& outline) : outline_(outline), callers_(outline.graphs.size()) {
  for (SymbolId id = 0; id < std::ssize(outline.symbols); ++id) {
    const Symbol& call = outline.symbols[id];
    if (!call.op.empty() || call.callee == kNoSymbol) continue;
    for (const SymbolId callee : Callees(outline, call)) {
      const Symbol& partial = outline.symbols[callee];
      std::vector<SymbolId> operands =
          partial.op == "Partial" ? partial.arguments : std::vector{callee};
      if (operands.empty() || outline.symbols[operands[0]].kind != Symbol::Kind::kGraph) {
        calls_closures_ = true;
        continue;
      }
      const int graph = outline.symbols[operands[0]].graph;
      callers_[graph].push_back(id);
      operands.insert(operands.end(), call.arguments.begin(), call.arguments.end());
      const std::vector<SymbolId>& inputs = outline.graphs[graph].inputs;
      for (size_t i = 0; i < std::min(inputs.size(), operands.size() - 1); ++i) {
        passings_.emplace(inputs[i], Passing{id, operands[i + 1]});
      }
    }
  }
}

bool Calls::MayRunAgain(int graph) {
  if (const auto known = runs_again_.find(graph); known != runs_again_.end()) return known->second;
  if (graph != 0 && (calls_closures_ || runs_again_.size() == kMaxGraphsWalked)) return true;
  return runs_again_[graph] = IsReachedTwice(graph);
}

// It runs again only if it reaches itself, or some graph makes two calls that both reach it.
bool Calls::IsReachedTwice(int graph) const {
  std::map<int, SymbolId> call_of = {{graph, kNoSymbol}};
  for (std::vector<int> pending = {graph}; !pending.empty();) {
    const int callee = pending.back();
    pending.pop_back();
    for (const SymbolId call : callers_[callee]) {
      const auto [entry, is_new] = call_of.emplace(outline_.symbols[call].graph, call);
      if (entry->second != call) return true;
      if (is_new) pending.push_back(entry->first);
    }
  }
  return false;
}

}  // namespace hypha::ir::mindir
