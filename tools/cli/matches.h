// Compares a value with the one that a test expects.

#ifndef HYPHA_TOOLS_CLI_MATCHES_H_
#define HYPHA_TOOLS_CLI_MATCHES_H_

#include "hypha.h"

namespace hypha::cli {

// Equal but for the rounding of `got`'s dtype. A scalar in `want` need not spell that dtype.
bool Matches(const ir::Literal& want, const ir::Literal& got);

}  // namespace hypha::cli

#endif  // HYPHA_TOOLS_CLI_MATCHES_H_
