#include "backend/kernels/simd/vectorized.h"
#include "backend/kernels/simd/vectorized_impl.h"

namespace hypha::backend {

template struct Vectorized<double>;

}  // namespace hypha::backend
