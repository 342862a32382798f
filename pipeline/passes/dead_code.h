// Removes what nothing needs: statements, routines, parameters, results, captures and the entries
// of envs, through loops too. This is what leaves a gradient with only the parts that were asked
// for.

#ifndef HYPHA_PIPELINE_PASSES_DEAD_CODE_H_
#define HYPHA_PIPELINE_PASSES_DEAD_CODE_H_

#include "pipeline/flat/program.h"

namespace hypha::pipeline {

void RemoveDeadCode(flat::Program& program);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_DEAD_CODE_H_
