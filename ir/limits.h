// The stated limits on what a module may hold. docs/limits.md explains each.

#ifndef HYPHA_IR_LIMITS_H_
#define HYPHA_IR_LIMITS_H_

#include <cstdint>

namespace hypha::ir {

// Bytes of one text, so that every offset fits a Location, and every count an id.
inline constexpr int64_t kMaxTextBytes = INT32_MAX;

// Axes of one tensor.
inline constexpr int kMaxRank = 64;

// Elements of one tensor, far below where a size in bytes overflows.
inline constexpr int64_t kMaxElements = int64_t{1} << 56;

// Depth of nested tuples, types and expressions. Code may recurse this deep, and no deeper.
inline constexpr int kMaxNesting = 200;

// Occurrences of names and divisions in one size expression. A longer one becomes unknown.
inline constexpr int kMaxSizeFactors = 32;

// Errors reported for one input.
inline constexpr int kMaxErrorsShown = 50;

}  // namespace hypha::ir

#endif  // HYPHA_IR_LIMITS_H_
