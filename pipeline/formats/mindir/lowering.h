// Rewrites a specialized program in MindSpore's operators, by the composites of
// ops/composite/export/mindspore.
//
// MindSpore's loader infers a graph once, from the first call that it meets, and takes a scalar
// argument of that call for a constant. So scalars are carried as tensors of rank 0, tuples of
// unknown length as vectors, and an argument is made to forget the sizes that its parameter does
// not know. Keyword arguments stand for attributes.

#ifndef HYPHA_PIPELINE_FORMATS_MINDIR_LOWERING_H_
#define HYPHA_PIPELINE_FORMATS_MINDIR_LOWERING_H_

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::pipeline {

// Effects are still in the order of statements, with no monads. No graph names the entry.
absl::StatusOr<ir::Module> LowerToMindSpore(const ir::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_FORMATS_MINDIR_LOWERING_H_
