// Vectorized loops for the sine and cosine of f64. Eigen's lose most of their digits near a zero.

#ifndef HYPHA_BACKEND_KERNELS_MATH_SINE_H_
#define HYPHA_BACKEND_KERNELS_MATH_SINE_H_

#include <cstdint>

namespace hypha::backend {

// Each of these is a Loop.
bool SinOfF64(void* out, int64_t count, const void* x, const void*, const void*);
bool CosOfF64(void* out, int64_t count, const void* x, const void*, const void*);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_MATH_SINE_H_
