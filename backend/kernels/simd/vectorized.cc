#include "backend/kernels/simd/vectorized.h"

#include "backend/kernels/simd/levels.h"

namespace hypha::backend {

namespace base {
extern const Routines kRoutines;
}
namespace v3 {
extern const Routines kRoutines;
}
namespace v4 {
extern const Routines kRoutines;
}

const Routines& RoutinesAt(VectorLevel level) {
#ifdef HYPHA_HAS_VECTOR_LEVELS
  if (level != VectorLevel::kBase) return level == VectorLevel::kV4 ? v4::kRoutines : v3::kRoutines;
#endif
  return base::kRoutines;
}

}  // namespace hypha::backend
