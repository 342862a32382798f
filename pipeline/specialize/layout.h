// How abstract values are held in SSA code.
//
// Tuples, dictionaries and tags are taken apart. So is a function of which analysis knows the one
// closure that it is: it is held as that closure's captures, and calling it is a direct call. Only
// a function that may be several closures, or that holds itself, is a boxed closure at run time.

#ifndef HYPHA_PIPELINE_SPECIALIZE_LAYOUT_H_
#define HYPHA_PIPELINE_SPECIALIZE_LAYOUT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/analysis/solution.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// A tuple with more leaves than this crosses a call as one value, so that passing it takes
// constant time.
inline constexpr int64_t kMaxSplitLeaves = 256;
inline constexpr int64_t kSplitEverything = INT64_MAX;

class Layout {
 public:
  Layout(Solution& solution, ssa::Module& module);

  Solution& solution() const { return solution_; }
  ssa::Module& module() const { return module_; }

  // The types of what a value is taken apart into, or null when it is held whole.
  const std::vector<Value>* PartsOf(Value type) const;
  // The type in SSA code: tuples of the parts.
  Value Representation(Value type);
  // The types of the operands that carry these values across a call.
  std::vector<Value> LeafTypes(std::span<const Value> types, int64_t limit = kMaxSplitLeaves);
  ssa::ClosureKindId KindOf(CallableId callable);

  static bool IsSplit(Value representation, int64_t limit) {
    return representation.Is(Kind::kTuple) && representation.parts().leaves <= limit;
  }

 private:
  bool HoldsUndecided(Value type, CallableId callable) const;

  Solution& solution_;
  ssa::Module& module_;
  std::vector<bool> is_unboxed_;  // By function.
  absl::flat_hash_map<Value, Value> representations_;
  absl::flat_hash_map<CallableId, ssa::ClosureKindId> kinds_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_SPECIALIZE_LAYOUT_H_
