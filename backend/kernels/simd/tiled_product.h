// Matrix products made of tiles. Eigen's product first copies both operands into panels, which pays
// only when each element is used many times; this one reads them where they lie if it can.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_TILED_PRODUCT_H_
#define HYPHA_BACKEND_KERNELS_SIMD_TILED_PRODUCT_H_

#include <algorithm>
#include <cstdint>

#include "Eigen/Core"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/tile.h"
#include "backend/kernels/simd/vectorized.h"

namespace hypha::backend {

// A panel is the part of the right operand that stays in the first-level cache.
inline constexpr int64_t kPanelElements = 4096;
inline constexpr int64_t kPanelDepth = 256;
// The left operand is walked in blocks of this many rows, which stay in the second-level cache.
inline constexpr int64_t kBlockRows = 32 * kStripRows;

// Transposes a square of kLanes by kLanes elements, so that its rows become contiguous.
template <typename T>
EIGEN_ALWAYS_INLINE void TransposeSquare(const T* from, int64_t from_stride, T* to,
                                         int64_t to_stride) {
  Eigen::internal::PacketBlock<Packet<T>, kLanes<T>> square;
  for (int i = 0; i < kLanes<T>; ++i) {
    square.packet[i] = Eigen::internal::ploadu<Packet<T>>(from + i * from_stride);
  }
  Eigen::internal::ptranspose(square);
  for (int i = 0; i < kLanes<T>; ++i)
    Eigen::internal::pstoreu(to + i * to_stride, square.packet[i]);
}

// Copies `from` to rows of `width` elements, a multiple of kLanes, filled up with zeros.
template <typename T>
void PackPanel(Matrix<const T> from, T* panel, int64_t width) {
  const int64_t whole_columns = from.columns / kLanes<T> * kLanes<T>;
  int64_t whole_rows = from.rows;
  if (from.column_stride == 1) {
    for (int64_t column = 0; column < whole_columns; column += kLanes<T>) {
      for (int64_t row = 0; row < from.rows; ++row) {
        Eigen::internal::pstoreu(panel + row * width + column,
                                 Eigen::internal::ploadu<Packet<T>>(from.At(row, column)));
      }
    }
  } else {
    whole_rows -= from.rows % kLanes<T>;
    for (int64_t column = 0; column < whole_columns; column += kLanes<T>) {
      for (int64_t row = 0; row < whole_rows; row += kLanes<T>) {
        TransposeSquare(from.At(row, column), from.column_stride, panel + row * width + column,
                        width);
      }
    }
  }
  for (int64_t row = whole_columns < width ? 0 : whole_rows; row < from.rows; ++row) {
    if (whole_columns < width) {
      Eigen::internal::pstoreu(panel + row * width + whole_columns,
                               Eigen::internal::pset1<Packet<T>>(0));
    }
    for (int64_t column = row < whole_rows ? whole_columns : 0; column < from.columns; ++column) {
      panel[row * width + column] = *from.At(row, column);
    }
  }
}

// A strip of at most two packets, the last of which would pass the end of the result's rows.
template <typename T>
void MultiplyRaggedStrip(const Strip<T>& strip) {
  constexpr int64_t kWidth = 2 * kLanes<T>;
  const Matrix<T> result = strip.result;
  T sums[kStripRows * kWidth];
  MultiplyTiles<T>(
      {strip.left, strip.right, strip.offsets, {sums, result.rows, result.columns, kWidth}});
  for (int64_t row = 0; row < result.rows; ++row) {
    T* to = result.At(row);
    const T* from = sums + row * kWidth;
    for (int64_t i = 0; i < result.columns; ++i) {
      to[i] = strip.accumulation ? to[i] + *strip.accumulation * from[i] : from[i];
    }
  }
}

// Computes a product whose depth is at most kPanelDepth.
template <typename T>
void MultiplyBlock(const Product<T>& block) {
  const auto& [left, right, result, accumulation] = block;
  constexpr int64_t kNarrowest = 2 * kLanes<T>;
  alignas(64) T panel[std::max(kPanelElements, kPanelDepth * kNarrowest)];
  int64_t offsets[kPanelDepth];
  int64_t offsets_stride = -1;
  const int64_t depth = right.rows;
  const int64_t widest = std::max<int64_t>(1, kPanelElements / depth / kNarrowest) * kNarrowest;
  // Rows far apart evict each other, so that a copy pays as soon as a few strips read it.
  const bool is_worth_packing = right.row_stride > widest && left.rows > 3 * kStripRows;
  for (int64_t column = 0, width = 0; column < right.columns; column += width) {
    width = std::min(widest, right.columns - column);
    if (width % kLanes<T> != 0 && width > kNarrowest) width -= width % kNarrowest;
    const bool is_ragged = width % kLanes<T> != 0;
    Matrix<const T> source = right.Columns(column, width);
    if (is_ragged || right.column_stride != 1 || is_worth_packing) {
      PackPanel(source, panel, RoundUp(width, kLanes<T>));
      source = {panel, depth, RoundUp(width, kLanes<T>)};
    }
    if (offsets_stride != source.row_stride) {
      offsets_stride = source.row_stride;
      for (int64_t k = 0, offset = 0; k < depth; ++k, offset += offsets_stride) offsets[k] = offset;
    }
    for (int64_t row = 0, rows = 0; row < left.rows; row += rows) {
      rows = NextStripRows(left.rows - row);
      const Strip<T> strip{left.Rows(row, rows), source.data, offsets,
                           result.Rows(row, rows).Columns(column, width), accumulation};
      is_ragged ? MultiplyRaggedStrip(strip) : MultiplyTiles(strip);
    }
  }
}

// Requires that no size is zero.
template <typename T>
void MultiplyByTiles(const Product<T>& product) {
  const auto& [left, right, result, accumulation] = product;
  const int64_t block_depth = EvenPiece(right.rows, kPanelDepth);
  const int64_t block_rows = RoundUp(EvenPiece(left.rows, kBlockRows), kStripRows);
  for (int64_t row = 0; row < left.rows; row += block_rows) {
    const int64_t rows = std::min(block_rows, left.rows - row);
    for (int64_t k = 0; k < right.rows; k += block_depth) {
      const int64_t depth = std::min(block_depth, right.rows - k);
      MultiplyBlock<T>({left.Rows(row, rows).Columns(k, depth), right.Rows(k, depth),
                        result.Rows(row, rows), k == 0 ? accumulation : accumulation.value_or(1)});
    }
  }
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_TILED_PRODUCT_H_
