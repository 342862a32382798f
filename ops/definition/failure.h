// Decides whether a call that analysis has accepted can still fail when it is run.

#ifndef HYPHA_OPS_DEFINITION_FAILURE_H_
#define HYPHA_OPS_DEFINITION_FAILURE_H_

#include <span>

#include "absl/functional/function_ref.h"
#include "ir/dim.h"
#include "ops/definition/call.h"

namespace hypha::ops {

// `call` holds the arguments, and `result` is the type that its rule gave. `is_checked_elsewhere`
// says whether a condition on named sizes is sure to hold by the time of the call. The answer errs
// towards true. Running out of time or memory does not count as failing.
bool MayFail(const Call& call, Value result,
             absl::FunctionRef<bool(const ir::SizeCondition&)> is_checked_elsewhere);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_DEFINITION_FAILURE_H_
