// Inlines calls, and simplifies each instruction on the way as ssa::Builder does. A branch on a
// constant becomes a direct call, and so does a call of a closure that the same function made.

#ifndef HYPHA_PIPELINE_PASSES_INLINE_H_
#define HYPHA_PIPELINE_PASSES_INLINE_H_

#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

struct Inlined {
  bool has_changed = false;    // If so, it may have left dead code behind.
  bool could_do_more = false;  // Whether it left a direct call that another round might inline.
};

Inlined InlineAndFold(ssa::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_INLINE_H_
