// Writes an SSA module as an ordinary module, which prints, parses and runs like any other.

#ifndef HYPHA_PIPELINE_RAISE_RAISE_H_
#define HYPHA_PIPELINE_RAISE_RAISE_H_

#include "ir/module.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// Requires that transforms are expanded. A check becomes an annotation, and fused groups are not
// kept. Several threads may raise one module at once.
ir::Module Raise(const Module& module);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_RAISE_RAISE_H_
