// The primitives on a tape: an i64 vector in which the gradient of a loop stores numbers of any
// dtype, one in each element. Only passes/tape_loops.h writes them, so they are no part of the
// language and check nothing.

#ifndef HYPHA_PIPELINE_SSA_TAPE_H_
#define HYPHA_PIPELINE_SSA_TAPE_H_

#include "ops/definition/registry.h"

namespace hypha::ssa {

// Record(tape, top, numbers...) gives the tape with the numbers stored from position `top` on. It
// grows the tape if they do not fit. What lies above them is undefined.
inline constexpr char kRecordName[] = "hypha.Record";
// Recorded(tape, cursor, offset, like) gives the number at `cursor + offset`, which was stored with
// the type of `like`. The last two are constants.
inline constexpr char kRecordedName[] = "hypha.Recorded";
// StandIn(shape, dtype) gives zeros that take no memory if they are many. They stand in for a tensor
// of which only the sizes were stored.
inline constexpr char kStandInName[] = "hypha.StandIn";

ops::Registry WithTapes(ops::Registry registry);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_TAPE_H_
