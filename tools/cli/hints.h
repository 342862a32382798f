// The library's errors speak of its options. This tells a user of compile_graph which flag that is.

#ifndef HYPHA_TOOLS_CLI_HINTS_H_
#define HYPHA_TOOLS_CLI_HINTS_H_

#include "absl/status/status.h"

namespace hypha::cli {

// `status`, with a hint that names the flag on each error that a flag can mend.
absl::Status WithFlagHints(const absl::Status& status);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_HINTS_H_
