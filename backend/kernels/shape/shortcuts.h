// Small slices, appends and reshapes, done without a plan. In a loop their bounds or sizes are new
// on each trip, and planning would cost far more than the work. kernel.h describes a Shortcut.

#ifndef HYPHA_BACKEND_KERNELS_SHAPE_SHORTCUTS_H_
#define HYPHA_BACKEND_KERNELS_SHAPE_SHORTCUTS_H_

#include "backend/runtime/kernel.h"

namespace hypha::backend {

bool StridedSliceShortcut(const ShortcutCall& call);
bool StridedSliceGradShortcut(const ShortcutCall& call);
bool SliceShortcut(const ShortcutCall& call);
bool PadShortcut(const ShortcutCall& call);
bool UpdateSliceShortcut(const ShortcutCall& call);
bool ConcatShortcut(const ShortcutCall& call);
bool ReshapeShortcut(const ShortcutCall& call);
// A gradient of sizes that analysis does not know has these for each element-wise call.
bool ShapeShortcut(const ShortcutCall& call);
bool BroadcastGradientArgsShortcut(const ShortcutCall& call);
bool ReduceSumShortcut(const ShortcutCall& call);
bool SumToShortcut(const ShortcutCall& call);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SHAPE_SHORTCUTS_H_
