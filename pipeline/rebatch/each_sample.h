// A model that was exported for one sample can take many without a rewrite: Vmap gives each sample
// what the model gives it alone.

#ifndef HYPHA_PIPELINE_REBATCH_EACH_SAMPLE_H_
#define HYPHA_PIPELINE_REBATCH_EACH_SAMPLE_H_

#include <optional>

#include "ir/dim.h"
#include "ir/module.h"
#include "pipeline/driver.h"

namespace hypha::pipeline {

// The module of `exported` with a new entry, in which each input whose first size was 1 has `size`
// there instead. Nothing unless every result starts with a size of 1 too.
std::optional<ir::Module> MapOverSamples(const Analysis& exported, const ir::Dim& size);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_REBATCH_EACH_SAMPLE_H_
