// Writes the text form that docs/language.md describes.

#ifndef HYPHA_IR_TEXT_PRINTER_H_
#define HYPHA_IR_TEXT_PRINTER_H_

#include <cstdint>
#include <string>

#include "ir/module.h"

namespace hypha::ir {

struct PrintOptions {
  // A tensor with more elements is shown as `f32[6,5]{...}`, which cannot be read again.
  int64_t max_elements = INT64_MAX;
};

// `module` must pass Verify. Names are made unique, and the module's entry is called @main unless
// it is the only top-level graph, so that FindEntry finds it in the text.
std::string PrintModule(const Module& module, const PrintOptions& options = {});

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_PRINTER_H_
