// Views of matrices in memory that somebody else owns, and the description of a product.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_MATRIX_H_
#define HYPHA_BACKEND_KERNELS_SIMD_MATRIX_H_

#include <cstdint>
#include <optional>

namespace hypha::backend {

// One of the two strides is 1.
template <typename T>
struct Matrix {
  T* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = columns;
  int64_t column_stride = 1;

  T* At(int64_t row, int64_t column = 0) const {
    return data + row * row_stride + column * column_stride;
  }
  Matrix Transposed(bool transpose = true) const {
    return transpose ? Matrix{data, columns, rows, column_stride, row_stride} : *this;
  }
  Matrix Rows(int64_t first, int64_t count) const {
    return {At(first), count, columns, row_stride, column_stride};
  }
  Matrix Columns(int64_t first, int64_t count) const {
    return {At(0, first), rows, count, row_stride, column_stride};
  }
  Matrix<const T> ReadOnly() const { return {data, rows, columns, row_stride, column_stride}; }
};

// A matrix cut into panels of kWidth columns, each of which is row-major. The last is filled up
// with zeros.
template <typename T>
struct Panels {
  static constexpr int64_t kWidth = 64;

  const T* data = nullptr;
  int64_t first_column = 0;  // Of the matrix, counted in the panels.
};

template <typename T>
struct Product {
  Product Rows(int64_t first, int64_t count) const {
    return {left.Rows(first, count), right, result.Rows(first, count), accumulation, packed};
  }
  Product Columns(int64_t first, int64_t count) const {
    return {left,
            right.Columns(first, count),
            result.Columns(first, count),
            accumulation,
            {packed.data, packed.first_column + first}};
  }

  Matrix<const T> left;
  Matrix<const T> right;
  Matrix<T> result;  // Row-major.
  // When set, this multiple of the product is added to the result instead of replacing it.
  std::optional<T> accumulation;
  // A copy of `right`, if there is one. It changes the time that the product takes, but no bit of
  // it.
  Panels<T> packed = {};
};

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// The size of the fewest even pieces, none above `most`, that cover `total`. Both are positive.
constexpr int64_t EvenPiece(int64_t total, int64_t most) {
  return CeilDiv(total, CeilDiv(total, most));
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_MATRIX_H_
