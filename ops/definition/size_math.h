// Comparisons and counts on sizes that may be unknown or named. Rules and kernels share them.

#ifndef HYPHA_OPS_DEFINITION_SIZE_MATH_H_
#define HYPHA_OPS_DEFINITION_SIZE_MATH_H_

#include <cmath>
#include <cstdint>
#include <optional>

#include "ir/dim.h"
#include "ir/dtype.h"

namespace hypha::ops {

// Nothing when the answer depends on a name or an unknown.
std::optional<bool> IsAtLeast(const ir::Dim& a, const ir::Dim& b);

ir::Dim Larger(const ir::Dim& a, const ir::Dim& b);
ir::Dim Smaller(const ir::Dim& a, const ir::Dim& b);

// Division that rounds toward zero, and what it leaves.
ir::Dim TruncatedQuotient(const ir::Dim& a, const ir::Dim& b);
ir::Dim TruncatedRemainder(const ir::Dim& a, const ir::Dim& b);

// How many of `start`, `start + step`, ... come before `limit`. A count that overflows saturates.
// Requires that `step` is not zero.
ir::Dim RangeLength(const ir::Dim& start, const ir::Dim& limit, const ir::Dim& step);
// The same for floats, which must still come before `limit` once both are rounded to `dtype`.
// Nothing unless all three are finite.
std::optional<int64_t> FloatRangeLength(double start, double limit, double step, ir::DType dtype);
inline double FloatRangeElement(double start, double step, int64_t index) {
  return std::fma(static_cast<double>(index), step, start);
}

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_SIZE_MATH_H_
