// MindSpore writes in place to any tensor, as in `i += 1`, and Hypha only to weights. A write to
// another tensor is imported as a new value that stands for the old one in the rest of its graph.
// This tells the two kinds apart, and refuses a model in which that would change the result.
//
// Such a write even changes a constant, so that `j = Tensor(0)` in an outer loop gives 0 only the
// first time. A constant that one run can write and then come back to is imported as a weight.

#ifndef HYPHA_IR_MINDIR_IN_PLACE_H_
#define HYPHA_IR_MINDIR_IN_PLACE_H_

#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "ir/mindir/calls.h"
#include "ir/mindir/outline.h"

namespace hypha::ir::mindir {

// Whether the call overwrites its first argument and gives it as its result.
bool WritesInPlace(const Symbol& call);

class Storage {
 public:
  explicit Storage(const Outline& outline);

  // The symbol that first gave the tensor which `value` is, through Depend and writes in place.
  SymbolId Of(SymbolId value) const { return origins_[value]; }
  // Whether the type stored for an input or a call is a reference to a weight.
  bool RefersToWeight(SymbolId value) const;
  // Whether the value is imported as a reference, through which writes are simply seen.
  bool IsWeight(SymbolId value) const;
  // Whether the call writes in place to something that is not a weight.
  bool WritesTemporary(SymbolId call) const;

  // Whether the symbol is a constant that is imported as a weight, or an input that it is passed
  // to.
  bool KeepsWrites(SymbolId value) const { return keeps_writes_[value]; }

  // Finds those constants. Fails where any other such write is read under another name, such
  // as a view or a call's result, or by a graph other than the one that made it.
  absl::Status TraceWrites();

 private:
  // The calls that write to something other than a weight, and those that pass it on to them.
  std::vector<Passing> FindWritingCalls(const Calls& calls) const;
  absl::Status KeepConstants(Calls& calls);

  const Outline& outline_;
  std::vector<SymbolId> origins_;
  std::vector<bool> keeps_writes_;
  absl::flat_hash_set<std::string_view> weight_keys_;
};

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_IN_PLACE_H_
