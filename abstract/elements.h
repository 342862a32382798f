// What is known of the elements of a small integer tensor, such as the vectors in which saved
// models compute their shapes.
//
// Such a tensor may be a constant. One of i64 or bool may also be known in part, as [N, 3, ?] is.
// Its Parts::items then holds an i64 scalar for each element, in row-major order.

#ifndef HYPHA_ABSTRACT_ELEMENTS_H_
#define HYPHA_ABSTRACT_ELEMENTS_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "abstract/lattice.h"
#include "abstract/value.h"
#include "ir/dim.h"
#include "ir/limits.h"

namespace hypha::abstract {

// Enough for the paddings of a tensor of the highest rank.
inline constexpr int64_t kMaxKnownElements = int64_t{2} * ir::kMaxRank;

// Whether this is a tensor of a small and static shape, whose elements fit in an i64.
bool IsSmallIntegerTensor(Value value);

// Whether this is a tensor of which some elements are known, though it is no constant.
inline bool IsKnownInPart(Value value) { return value.Is(Kind::kTensor) && !value.items().empty(); }

// The elements of such a tensor, or the one of a scalar, unless nothing is known of them.
std::optional<std::vector<ir::Dim>> KnownElements(Value value);

// A tensor of the type of `like`, which is a small integer tensor, with as much of `elements` as
// its dtype can keep. Numbers are converted to that dtype.
Value WithElements(Lattice& lattice, Value like, std::span<const ir::Dim> elements);

}  // namespace hypha::abstract

#endif  // HYPHA_ABSTRACT_ELEMENTS_H_
