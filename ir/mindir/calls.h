// Which graphs of a saved model each call enters, as far as its outline shows.

#ifndef HYPHA_IR_MINDIR_CALLS_H_
#define HYPHA_IR_MINDIR_CALLS_H_

#include <map>
#include <vector>

#include "ir/mindir/outline.h"

namespace hypha::ir::mindir {

struct Passing {
  SymbolId call;
  SymbolId argument;
};

class Calls {
 public:
  explicit Calls(const Outline& outline);

  // For each input of a graph, the calls that pass something to it.
  const std::multimap<SymbolId, Passing>& passings() const { return passings_; }
  // False only when one run enters the graph at most once.
  bool MayRunAgain(int graph);

 private:
  bool IsReachedTwice(int graph) const;

  const Outline& outline_;
  std::multimap<SymbolId, Passing> passings_;
  std::vector<std::vector<SymbolId>> callers_;  // For each graph.
  bool calls_closures_ = false;
  std::map<int, bool> runs_again_;
};

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_CALLS_H_
