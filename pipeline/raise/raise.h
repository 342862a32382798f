// Writes a SSA program as an ordinary module, which prints, parses and runs like any other.

#ifndef HYPHA_PIPELINE_RAISE_RAISE_H_
#define HYPHA_PIPELINE_RAISE_RAISE_H_

#include "ir/module.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// Requires that gradients are expanded and dead code is gone. Frees the code as it goes.
ir::Module Raise(Module& module);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_RAISE_RAISE_H_
