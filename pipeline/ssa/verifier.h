// Checks the invariants of an SSA module, which every pass may rely on and must keep.

#ifndef HYPHA_PIPELINE_SSA_VERIFIER_H_
#define HYPHA_PIPELINE_SSA_VERIFIER_H_

#include "absl/status/status.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// Each variable is defined once, before its uses, which all give it the same type. Calls, closures
// and returns fit their signatures, and the result of a primitive agrees with its rule. Only the
// last result of a fused group is used outside it. The error describes the first fault.
absl::Status Verify(const Module& module);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_VERIFIER_H_
