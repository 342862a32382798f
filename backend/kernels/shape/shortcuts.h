// Small slices, appends and reshapes, done without a plan. In a loop their bounds or sizes are new
// on each trip, and planning would cost far more than the work. See `Kernel::shortcut`.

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
// Where analysis does not know the sizes, the gradient of each element-wise call uses these to undo
// a broadcast, and mostly finds that there was none.
bool ShapeShortcut(const ShortcutCall& call);
bool BroadcastGradientArgsShortcut(const ShortcutCall& call);
bool ReduceSumShortcut(const ShortcutCall& call);
bool SumToShortcut(const ShortcutCall& call);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SHAPE_SHORTCUTS_H_
