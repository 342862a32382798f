// Stops an embedder's exceptions where they enter Hypha. Its own code is compiled without them, so
// one that passed through would leak all that lay in its way.

#ifndef HYPHA_PIPELINE_EXCEPTIONS_H_
#define HYPHA_PIPELINE_EXCEPTIONS_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hypha::pipeline {

// An exception becomes an error with the code kUnknown, which calls its source `what`.
absl::Status Catch(std::string_view what, absl::FunctionRef<void()> call);

using RangeWork = absl::FunctionRef<void(int64_t begin, int64_t end)>;

// Gives `share_out` a form of `work` that may run on any thread and never throws. Once that has
// returned, the first exception is thrown again on this thread.
void CarryExceptions(RangeWork work, absl::FunctionRef<void(RangeWork)> share_out);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_EXCEPTIONS_H_
