// Writes an SSA module as the text that parser.h describes.

#ifndef HYPHA_PIPELINE_SSA_TEXT_PRINTER_H_
#define HYPHA_PIPELINE_SSA_TEXT_PRINTER_H_

#include <cstdint>
#include <string>

#include "pipeline/ssa/module.h"

namespace hypha::ssa {

// Names are made unique. Positions and the defaults of inputs are left out, and so are the elements
// of a tensor that has more than `max_elements`.
std::string Print(const Module& module, int64_t max_elements = INT64_MAX);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_TEXT_PRINTER_H_
