// Lets a closure hold the indices that it needs as numbers. The gradient of a loop over elements
// keeps a closure for each trip, and each tuple in it would be one more block of memory.

#ifndef HYPHA_PIPELINE_PASSES_UNPACK_CAPTURES_H_
#define HYPHA_PIPELINE_PASSES_UNPACK_CAPTURES_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// A short tuple of integers is captured item by item. A closure that has such a tuple also takes
// the sizes of a tensor in place of the tensor, if it needs only its `Shape`. Requires that no
// transform is pending. Gives whether it changed anything.
bool UnpackCaptures(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_UNPACK_CAPTURES_H_
