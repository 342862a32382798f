#include "backend/dense/vectorized.h"
#include "backend/dense/vectorized_impl.h"

namespace hypha::backend::dense {

template struct Vectorized<float>;

}  // namespace hypha::backend::dense
