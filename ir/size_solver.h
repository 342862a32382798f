// Keeps what one run has learned about named sizes, and refuses what contradicts it.
//
// Analysis reasons as if each name stood for one whole number that is not negative: it takes `2*N`
// to be even and `N+1` to be positive. So sizes fit their types only if such numbers exist.

#ifndef HYPHA_IR_SIZE_SOLVER_H_
#define HYPHA_IR_SIZE_SOLVER_H_

#include <cstdint>
#include <vector>

#include "ir/dim.h"

namespace hypha::ir {

class SizeSolver {
 public:
  // Adds a condition, unless no values of the names are found that meet it together with the
  // earlier ones. The search is bounded, so a hard system in several names may be refused too.
  // A condition that involves an unknown size says nothing, and is accepted.
  bool Add(const SizeCondition& condition);
  // The same for the condition that `size` is `value`.
  bool Fit(const Dim& size, int64_t value);

  // The names that can have only one value.
  const SizeBindings& bindings() const { return bindings_; }
  // Values for every name that has been met, which meet all the conditions.
  SizeBindings Solution() const;

 private:
  SizeBindings bindings_;
  std::vector<SizeCondition> open_;  // The conditions that the bindings do not settle.
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_SIZE_SOLVER_H_
