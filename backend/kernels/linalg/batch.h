// Finds the matrices of a stack, whose leading axes broadcast.

#ifndef HYPHA_BACKEND_KERNELS_LINALG_BATCH_H_
#define HYPHA_BACKEND_KERNELS_LINALG_BATCH_H_

#include <cstdint>
#include <span>

#include "backend/kernels/simd/matrix.h"
#include "backend/runtime/value.h"

namespace hypha::backend {

// The matrix of `operand` that is broadcast to this row-major position among the `batch` axes.
template <typename T>
Matrix<const T> MatrixOf(const Value& operand, std::span<const int64_t> batch, int64_t position) {
  const int rank = operand.rank();
  Matrix<const T> matrix{operand.data<T>(), operand.size(rank - 2), operand.size(rank - 1)};
  int64_t stride = matrix.rows * matrix.columns;
  for (int back = 1; back <= rank - 2; ++back) {
    const int64_t extent = batch[batch.size() - back];
    const int64_t size = operand.size(rank - 2 - back);
    if (size != 1) matrix.data += position % extent * stride;
    position /= extent;
    stride *= size;
  }
  return matrix;
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_LINALG_BATCH_H_
