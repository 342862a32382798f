// The primitives on the tape of a loop's gradient. Only passes/tape_loops.h writes them, so they
// are no part of the language and check nothing.
//
// A tape has two parts. Numbers of any dtype go into an i64 vector, one in each element. All other
// values go onto a stack, whose type is that of an env and which starts as the empty one.

#ifndef HYPHA_PIPELINE_SSA_TAPE_H_
#define HYPHA_PIPELINE_SSA_TAPE_H_

#include "ops/definition/registry.h"

namespace hypha::ssa {

// Record(vector, top, numbers...) gives the vector with the numbers stored from position `top` on.
// It grows the vector if they do not fit. What lies above them is undefined.
inline constexpr char kRecordName[] = "hypha.Record";
// Recorded(vector, cursor, offset) gives the number at `cursor + offset`. The offset is a constant.
inline constexpr char kRecordedName[] = "hypha.Recorded";

// Push(stack, values...) gives the stack with the values on top.
inline constexpr char kPushName[] = "hypha.Push";
// Pop(stack) undoes the last Push, and gives a tuple of that call's operands. Only TupleGetItem may
// use it.
inline constexpr char kPopName[] = "hypha.Pop";

// StandIn(shape) gives zeros that take no memory if they are many. They stand in for a tensor of
// which only the sizes were stored.
inline constexpr char kStandInName[] = "hypha.StandIn";

ops::Registry WithTapes(ops::Registry registry);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_TAPE_H_
