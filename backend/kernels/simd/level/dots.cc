// Thin products whose operands both lie along the depth, as a few dot products at a time.

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "backend/kernels/simd/level/packets.h"
#include "backend/kernels/simd/level/routines.h"
#include "backend/kernels/simd/matrix.h"

namespace hypha::backend::HYPHA_LEVEL {
namespace {

// The rows of the smaller operand, and of the larger, that are multiplied at once.
constexpr int kFewRows = kRegisters == 32 ? 6 : 2;
constexpr int kManyRows = 4;
// A longer sum is cut in parts, which keeps it accurate and the smaller operand in cache.
constexpr int64_t kLongestSum = 4096;

template <typename T>
using Sums = std::array<T, kFewRows * kManyRows>;

// If `many` has too few rows, its last row is repeated. The rows that the next call will read are
// prefetched meanwhile.
template <typename T, int kRows>
void Dots(const Matrix<const T>& few, const Matrix<const T>& many, Sums<T>& totals) {
  const T* rows[kManyRows];
  for (int i = 0; i < kManyRows; ++i) rows[i] = many.At(std::min<int64_t>(i, many.rows - 1));
  const int64_t ahead = kManyRows * many.row_stride;
  Packet<T> sums[kRows * kManyRows];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kManyRows; ++i) sums[i] = Splat<T>(0);
  const auto add = [&](int64_t k, auto... count) __attribute__((always_inline)) {
    Packet<T> right[kManyRows];
#pragma GCC unroll 4
    for (int i = 0; i < kManyRows; ++i) {
      right[i] = Load(rows[i] + k, count...);
      __builtin_prefetch(rows[i] + k + ahead, 0, 2);
    }
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kManyRows; ++i) {
      sums[i] = packets::pmadd(Load(few.data + i / kManyRows * few.row_stride + k, count...),
                               right[i % kManyRows], sums[i]);
    }
  };
  int64_t k = 0;
  for (; k + kLanes<T> <= few.columns; k += kLanes<T>) add(k);
  if (k < few.columns) add(k, few.columns - k);
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kManyRows; ++i) totals[i] = packets::predux(sums[i]);
}

}  // namespace

template <typename T>
void MultiplyByDots(const Product<T>& product) {
  static constexpr auto kByRows = []<int... kI>(std::integer_sequence<int, kI...>) {
    return std::array{&Dots<T, kI + 1>...};
  }(std::make_integer_sequence<int, kFewRows>());
  const bool is_swapped = product.left.rows > product.right.columns;
  const Matrix<const T> few = is_swapped ? product.right.Transposed() : product.left;
  const Matrix<const T> many = is_swapped ? product.left : product.right.Transposed();
  const Matrix<T> result = product.result.Transposed(is_swapped);
  const T multiple = product.accumulation.value_or(1);
  for (int64_t k = 0; k < few.columns; k += kLongestSum) {
    const int64_t depth = std::min(kLongestSum, few.columns - k);
    const bool adds = k > 0 || product.accumulation;
    for (int64_t column = 0; column < many.rows; column += kManyRows) {
      const int64_t width = std::min<int64_t>(kManyRows, many.rows - column);
      for (int64_t row = 0; row < few.rows; row += kFewRows) {
        const int64_t height = std::min<int64_t>(kFewRows, few.rows - row);
        Sums<T> sums;
        kByRows[height - 1](few.Rows(row, height).Columns(k, depth),
                            many.Rows(column, width).Columns(k, depth), sums);
        for (int64_t i = 0; i < height; ++i) {
          for (int64_t j = 0; j < width; ++j) {
            T& element = *result.At(row + i, column + j);
            const T sum = sums[i * kManyRows + j];
            element = adds ? element + multiple * sum : sum;
          }
        }
      }
    }
  }
}

template void MultiplyByDots(const Product<float>&);
template void MultiplyByDots(const Product<double>&);

}  // namespace hypha::backend::HYPHA_LEVEL
