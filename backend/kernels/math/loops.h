// The innermost loops of element-wise work, over arrays of one length.

#ifndef HYPHA_BACKEND_KERNELS_MATH_LOOPS_H_
#define HYPHA_BACKEND_KERNELS_MATH_LOOPS_H_

#include <cstdint>

#include "ir/dtype.h"

namespace hypha::backend {

enum class Operation : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kFloorDiv,
  kMod,
  kPow,
  kMaximum,
  kMinimum,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kEqual,
  kNotEqual,
  kLogicalAnd,
  kLogicalOr,
  kLogicalNot,
  kNeg,
  kAbs,
  kSquare,
  kReLU,
  kReLU6,
  kSqrt,
  kRsqrt,
  kExp,
  kLog,
  kSin,
  kCos,
  kTanh,
  kErf,
  kSigmoid,
  kGeLU,
  kSelect,
  kCast,
};

constexpr bool IsComparison(Operation operation) {
  return operation >= Operation::kLess && operation <= Operation::kNotEqual;
}

constexpr bool IsLogical(Operation operation) {
  return operation >= Operation::kLogicalAnd && operation <= Operation::kLogicalNot;
}

// `out` may be one of the operands, and otherwise overlaps none. Gives false on an integer
// division by zero.
using Loop = bool (*)(void* out, int64_t count, const void* x, const void* y, const void* z);

// The dtype in which `operation` is done on operands of `dtype`. There are loops only for these:
// narrow integers are widened to i32, and f16 to f32.
ir::DType WorkingDType(Operation operation, ir::DType dtype);

// Requires a working dtype, and that the operation is not kCast.
Loop FindLoop(Operation operation, ir::DType dtype);

// Eigen's vectorized forms of the functions that the compiler cannot vectorize, or null.
Loop TranscendentalLoop(Operation operation, ir::DType dtype);

// The same functions as the C library computes them, or null. On one element they are quicker, and
// they are what constant folding uses.
Loop LibraryLoop(Operation operation, ir::DType dtype);

Loop CastLoop(ir::DType from, ir::DType to);

void FillElements(ir::DType dtype, const void* element, void* out, int64_t count);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_MATH_LOOPS_H_
