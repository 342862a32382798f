// Writes a flat program as an ordinary module, which prints, parses and runs like any other.

#ifndef HYPHA_PIPELINE_FLAT_EXPORT_H_
#define HYPHA_PIPELINE_FLAT_EXPORT_H_

#include "ir/module.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline::flat {

// Requires that gradients are expanded and dead code is gone. Frees the code as it goes.
ir::Module Export(Program& program);

}  // namespace hypha::pipeline::flat

#endif  // HYPHA_PIPELINE_FLAT_EXPORT_H_
