// Checks that a module is well formed, so that nothing after it has to.

#ifndef HYPHA_IR_VERIFIER_H_
#define HYPHA_IR_VERIFIER_H_

#include "absl/status/status.h"
#include "ir/module.h"

namespace hypha::ir {

// Passes a module only if:
// - every id is in range, and every node is listed once, by its own graph;
// - every value and graph is visible where it is used, and every value is defined by then, also
//   when a closure captures it;
// - a signature has at most one `*`, and at most one `**`, which comes last;
// - types and literals are within ir/limits.h, and a tensor has the bytes that its sizes call for;
// - weights have distinct names and tensor types that their values fit;
// - primitives have distinct names, which are words that the text form does not reserve.
// It knows nothing of what primitives mean. Takes linear time, and reports independent errors.
absl::Status Verify(const Module& module);

}  // namespace hypha::ir

#endif  // HYPHA_IR_VERIFIER_H_
