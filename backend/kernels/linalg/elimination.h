// Gaussian elimination in f64, in place and on one thread. It works on a panel of columns at a
// time, so that most of the work is matrix products and a timeout is noticed between them. An
// interrupted call returns with its result unfinished.

#ifndef HYPHA_BACKEND_KERNELS_LINALG_ELIMINATION_H_
#define HYPHA_BACKEND_KERNELS_LINALG_ELIMINATION_H_

#include <cstdint>
#include <span>

#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

enum class Triangle : uint8_t { kLower, kUpper, kLowerWithUnitDiagonal };

// Replaces the row-major `b` with the x for which that triangle of `a`, times x, is `b`.
void Substitute(const KernelCall& call, Matrix<const double> a, Triangle triangle,
                Matrix<double> b);

// Replaces the row-major `a` with its factors: L below the diagonal, whose own diagonal of ones is
// not stored, and U in the rest. Their product is `a` after each row i in turn has been swapped
// with row `pivots[i]`. For a singular `a`, the diagonal of U has a zero.
void FactorLu(const KernelCall& call, Matrix<double> a, std::span<int64_t> pivots);

// Replaces the upper triangle of the symmetric, row-major `a` with the U for which U' U is `a`.
// Gives false if `a` is not positive definite.
bool FactorCholesky(const KernelCall& call, Matrix<double> a);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_LINALG_ELIMINATION_H_
