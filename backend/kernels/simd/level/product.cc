// Products of float matrices. The left operand is read where it lies. The right one is copied a
// panel at a time, and only if enough rows will use the copy.

#include <algorithm>
#include <cstdint>

#include "backend/kernels/simd/level/packets.h"
#include "backend/kernels/simd/level/routines.h"
#include "backend/kernels/simd/level/tile.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"

namespace hypha::backend::HYPHA_LEVEL {
namespace {

// A thin product mostly waits for its right operand, and shallower panels keep more of it coming.
constexpr int64_t kPanelDepth = 256;
constexpr int64_t kThinPanelDepth = 128;
constexpr int64_t kThinRows = 8 * kStripRows;
// Blocks of the left operand and of the result stay in the second-level cache.
constexpr int64_t kBlockRows = 48 * kStripRows;
constexpr int64_t kBlockColumns = 512;
// Below this many elements, the right operand is taken to be in cache.
constexpr int64_t kLeastFetched = 16 << 10;

// Copies `from` to rows of kPanelWidth elements, the last packet of each filled up with zeros.
template <typename T>
void Pack(const Matrix<const T>& from, T* panel) {
  constexpr int64_t kWidth = kPanelWidth<T>;
  if (from.column_stride == 1 && from.columns == kWidth) {
    for (int64_t row = 0; row < from.rows; ++row) {
      for (int64_t i = 0; i < kWidth; i += kLanes<T>) {
        Store(panel + row * kWidth + i, Load(from.data + row * from.row_stride + i));
      }
    }
    return;
  }
  for (int64_t column = 0; column < from.columns; column += kLanes<T>) {
    const int64_t count = std::min(kLanes<T>, from.columns - column);
    T* const to = panel + column;
    if (from.column_stride == 1) {
      for (int64_t row = 0; row < from.rows; ++row) {
        Store(to + row * kWidth, Load(from.At(row, column), count));
      }
      continue;
    }
    for (int64_t row = 0; row < from.rows; row += kLanes<T>) {
      const Square<T> square = LoadTransposed(from.At(row, column), from.column_stride, count,
                                              std::min(kLanes<T>, from.rows - row));
#pragma GCC unroll 16
      for (int i = 0; i < kLanes<T>; ++i) Store(to + (row + i) * kWidth, square.packet[i]);
    }
  }
}

// How many terms of each sum are added before the sum is stored, which decides how it is rounded.
template <typename T>
int64_t DepthOfPanels(const Product<T>& block) {
  const bool is_large = block.right.rows * block.right.columns >= kLeastFetched;
  const int64_t most = is_large && block.left.rows <= kThinRows ? kThinPanelDepth : kPanelDepth;
  return std::min(most, RoundUp(EvenPiece(block.right.rows, most), kLanes<T>));
}

template <typename T>
void MultiplyBlock(const Product<T>& block) {
  const auto& [left, right, result, accumulation, panels] = block;
  constexpr int64_t kWidth = kPanelWidth<T>;
  alignas(kCacheLine) T packed[kPanelDepth * kWidth];
  const char* places[2 * kPanelDepth + kWidth];

  const int64_t strips = CeilDiv(left.rows, kStripRows);
  const bool is_large = right.rows * right.columns >= kLeastFetched;
  const bool is_by_rows = right.column_stride == 1;
  const int64_t depth = DepthOfPanels(block);
  const bool is_read_in_place = is_by_rows && (strips <= 2 || (!is_large && strips <= 4));

  const auto panel_at = [&](int64_t k, int64_t column) {
    return right.Rows(k, std::min(depth, right.rows - k))
        .Columns(column, std::min(kWidth, right.columns - column));
  };
  for (int64_t k = 0, column = 0; k < right.rows;) {
    Product<T> part = {left, panel_at(k, column), result,
                       k == 0 ? accumulation : accumulation.value_or(1)};
    part.left = left.Columns(k, part.right.rows);
    part.result = result.Columns(column, part.right.columns);
    // The next panel is the one that comes next in memory.
    if (is_by_rows) {
      if ((column += kWidth) >= right.columns) column = 0, k += depth;
    } else if ((k += depth) >= right.rows && (column += kWidth) < right.columns) {
      k = 0;
    }
    if (!is_read_in_place || part.right.columns % kLanes<T> != 0) {
      Pack(part.right, packed);
      part.right = {packed, part.right.rows, kWidth};
    }
    Lookahead lookahead;
    if (is_large && k < right.rows)
      lookahead = LookaheadAt(panel_at(k, column), strips * part.right.rows, places);
    MultiplyPanel(part, lookahead);
  }
}

// The same from panels that were packed beforehand, which are read in the order of their memory.
template <typename T>
void MultiplyPanels(const Product<T>& block) {
  const auto& [left, right, result, accumulation, panels] = block;
  constexpr int64_t kStride = Panels<T>::kWidth;
  const char* places[2 * kPanelDepth + kStride];
  const int64_t depth = DepthOfPanels(block);
  const auto part_at = [&](int64_t k, int64_t column) {
    const int64_t panel = (panels.first_column + column) / kStride;
    const int64_t place = (panels.first_column + column) % kStride;
    return Matrix<const T>{
        panels.data + (panel * right.rows + k) * kStride + place, std::min(depth, right.rows - k),
        std::min({kPanelWidth<T>, kStride - place, right.columns - column}), kStride};
  };
  for (int64_t k = 0, column = 0; column < right.columns;) {
    const Matrix<const T> part = part_at(k, column);
    const Product<T> product = {left.Columns(k, part.rows), part,
                                result.Columns(column, part.columns),
                                k == 0 ? accumulation : accumulation.value_or(1)};
    if ((k += depth) >= right.rows) k = 0, column += part.columns;
    Lookahead lookahead;
    if (column < right.columns) {
      lookahead =
          LookaheadAt(part_at(k, column), CeilDiv(left.rows, kStripRows) * part.rows, places);
    }
    MultiplyPanel(product, lookahead);
  }
}

// A panel of few columns would be mostly zeros, and one for few rows is not worth transposing.
template <typename T>
bool SuitsDots(const Product<T>& product) {
  const auto& [left, right, result, accumulation, panels] = product;
  return left.column_stride == 1 && right.row_stride == 1 && left.columns >= 2 * kLanes<T> &&
         (std::min(left.rows, right.columns) <= 4 ||
          (std::min(left.rows, right.columns) <= 16 && left.columns >= 16 * kLanes<T>));
}

}  // namespace

template <typename T>
void Multiply(const Product<T>& product) {
  const auto& [left, right, result, accumulation, panels] = product;
  if (result.rows == 0 || result.columns == 0) return;
  if (left.columns == 0) {
    for (int64_t row = 0; !accumulation && row < result.rows; ++row) {
      std::fill_n(result.At(row), result.columns, T{0});
    }
    return;
  }
  if (SuitsDots(product)) return MultiplyByDots(product);
  if (result.columns == 1 && result.rows > 1 && result.row_stride == 1 && left.row_stride == 1) {
    return MultiplyBlock<T>(
        {right.Transposed(), left.Transposed(), result.Transposed(), accumulation});
  }
  const int64_t rows = RoundUp(EvenPiece(left.rows, kBlockRows), kStripRows);
  const int64_t columns = left.rows <= kThinRows
                              ? right.columns
                              : RoundUp(EvenPiece(right.columns, kBlockColumns), kPanelWidth<T>);
  for (int64_t row = 0; row < left.rows; row += rows) {
    for (int64_t column = 0; column < right.columns; column += columns) {
      const int64_t height = std::min(rows, left.rows - row);
      const int64_t width = std::min(columns, right.columns - column);
      const Product<T> block = product.Rows(row, height).Columns(column, width);
      panels.data != nullptr ? MultiplyPanels(block) : MultiplyBlock(block);
    }
  }
}

template <typename T>
void MultiplyStrip(const Strip<T>& strip) {
  for (int64_t column = 0; column < strip.result.columns; column += kPanelWidth<T>) {
    Tile<T, ListedRows<T>> tile = {
        strip.left,
        {strip.right + column, strip.offsets},
        strip.result.Columns(column, std::min(kPanelWidth<T>, strip.result.columns - column))};
    MultiplyTile<T>(tile);
  }
}

template void Multiply(const Product<float>&);
template void Multiply(const Product<double>&);
template void MultiplyStrip(const Strip<float>&);
template void MultiplyStrip(const Strip<double>&);

}  // namespace hypha::backend::HYPHA_LEVEL
