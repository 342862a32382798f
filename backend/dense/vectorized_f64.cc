#include "backend/dense/vectorized.h"
#include "backend/dense/vectorized_impl.h"

namespace hypha::backend::dense {

template struct Vectorized<double>;

}  // namespace hypha::backend::dense
