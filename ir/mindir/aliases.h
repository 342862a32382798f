// Which values of a saved model may share memory when MindSpore runs it.

#ifndef HYPHA_IR_MINDIR_ALIASES_H_
#define HYPHA_IR_MINDIR_ALIASES_H_

#include <map>
#include <span>
#include <vector>

#include "ir/mindir/calls.h"
#include "ir/mindir/outline.h"

namespace hypha::ir::mindir {

// Whether the call may give the memory of its first argument, as a tensor of its own.
bool IsView(const Symbol& call);

class Aliases {
 public:
  // `origins` has, for each symbol, the one that first gave the same tensor.
  Aliases(const Outline& outline, const Calls& calls, std::span<const SymbolId> origins);

  // The earlier values whose memory the result of a call may share or hold: the base of a view, the
  // items of a tuple, and the arguments that a graph may return.
  std::vector<SymbolId> SourcesOf(SymbolId call) const;
  // The arguments of a call, with those that a Partial has bound for it.
  std::vector<SymbolId> PassedBy(SymbolId call) const;
  // Whether the call gives the tensor to two inputs of one graph.
  bool MayPassTwice(SymbolId call, SymbolId tensor) const;

 private:
  struct Passed {
    SymbolId input;
    SymbolId argument;
  };

  void FindReturned(const Calls& calls);

  const Outline& outline_;
  std::span<const SymbolId> origins_;
  std::multimap<SymbolId, Passed> passed_;  // By call.
  std::vector<bool> is_returned_;           // Whether a value may be in the result of its graph.
};

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_ALIASES_H_
