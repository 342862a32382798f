// Replaces closures that hold other closures by positions on a tape.
//
// The gradient of a loop is a chain of closures, one for each trip, and MindSpore's loader never
// finishes inferring the type of such a chain. So every graph is made to take and give a vector of
// f64. Making a closure appends the number of the place that made it, then what it holds, with any
// size that is not known ahead of the elements. A call switches on that number, to a graph that
// reads the rest back.

#ifndef HYPHA_IR_MINDIR_CLOSURES_H_
#define HYPHA_IR_MINDIR_CLOSURES_H_

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::ir::mindir {

// Takes and gives a specialized module. One with no closure in a closure is given back as it is.
absl::StatusOr<Module> PackClosures(const Module& module);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_CLOSURES_H_
