// Where an instruction comes from: a place in the source, and the calls that were inlined on the
// way to it. A run-time error shows both.

#ifndef HYPHA_PIPELINE_SSA_POSITION_H_
#define HYPHA_PIPELINE_SSA_POSITION_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/diagnostic.h"

namespace hypha::ssa {

inline constexpr int32_t kNone = -1;

using NameId = int32_t;  // An index into Module::names.
using CallStackId = int32_t;

struct Position {
  ir::Location location;
  CallStackId calls = kNone;  // `kNone` is the empty stack.
};

// Stacks of inlined calls. They share their parts, so that each operation takes constant time.
class CallStacks {
 public:
  // The stack inside a call of `callee` that is made at `call`.
  CallStackId Push(NameId callee, Position call);
  // The calls of `inner`, made from within those of `outer`.
  CallStackId Join(CallStackId inner, CallStackId outer);
  // Visits the calls, innermost first, for as long as `visit` returns true.
  void ForEachCall(CallStackId stack,
                   absl::FunctionRef<bool(NameId callee, ir::Location call)> visit) const;

 private:
  // The calls of `inner` if there is one, or else one call of `callee`; then those of `outer`.
  struct Node {
    CallStackId inner;
    CallStackId outer;
    NameId callee;
    ir::Location call;
  };

  std::vector<Node> nodes_;
};

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_POSITION_H_
