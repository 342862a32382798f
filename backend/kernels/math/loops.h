// The innermost loops of element-wise work, over arrays of one length.

#ifndef HYPHA_BACKEND_KERNELS_MATH_LOOPS_H_
#define HYPHA_BACKEND_KERNELS_MATH_LOOPS_H_

#include <cstdint>
#include <type_traits>

#include "backend/kernels/simd/chain.h"
#include "ir/dtype.h"

namespace hypha::backend {

// The compiler vectorizes loops on bytes, but not those on bools.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

Loop CastLoop(ir::DType from, ir::DType to);
Loop SelectLoop(ir::DType dtype);

void FillElements(ir::DType dtype, const void* element, void* out, int64_t count);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_MATH_LOOPS_H_
