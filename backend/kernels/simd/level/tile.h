// The inner loop of products and convolutions: a tile of the result, summed in registers.
//
// The right operand is read a panel at a time. A panel is as wide as a tile, and each of its rows
// can be read up to the end of a packet.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_LEVEL_TILE_H_
#define HYPHA_BACKEND_KERNELS_SIMD_LEVEL_TILE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "backend/kernels/simd/level/packets.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"

namespace hypha::backend::HYPHA_LEVEL {

constexpr int kTilePackets = kRegisters / 8;
template <typename T>
constexpr int64_t kPanelWidth = kTilePackets * kLanes<T>;

constexpr int64_t kCacheLine = 64;
// The bytes that one step of a Lookahead fetches.
constexpr int64_t kFetchedBytes = std::max<int64_t>(kCacheLine, kPanelWidth<float> * 4);

// Fetches the next panel into the cache while this one is multiplied. Weights mostly come from
// main memory, and the processor does not foresee reads that jump from row to row.
struct Lookahead {
  // Takes a step every `period` calls, for as long as there are places left.
  EIGEN_ALWAYS_INLINE void Tick() {
    if (--countdown != 0) return;
    for (int64_t i = 0; i < kFetchedBytes; i += kCacheLine) __builtin_prefetch(*next + i, 0, 2);
    if (++next != end) countdown = period;
  }

  const char* const* next = nullptr;
  const char* const* end = nullptr;
  int64_t period = 0;
  int64_t countdown = 0;
};

// Lists the places that hold a matrix, to be fetched during this many ticks.
template <typename T>
Lookahead LookaheadAt(const Matrix<const T>& panel, int64_t ticks, const char** places) {
  const Matrix<const T> runs = panel.Transposed(panel.column_stride != 1);
  const char** end = places;
  // A panel that starts inside a cache line shares that line with the one before.
  const char* run = reinterpret_cast<const char*>(runs.data) + kCacheLine - 1;
  for (int64_t row = 0; row < runs.rows; ++row, run += runs.row_stride * sizeof(T)) {
    for (int64_t i = 0; i < runs.columns * sizeof(T); i += kFetchedBytes) *end++ = run + i;
  }
  return {places, end, std::clamp<int64_t>(ticks / (end - places), 1, 8), 1};
}

// The two ways to go from one row of a panel to the next.
template <typename T>
struct StridedRows {
  EIGEN_ALWAYS_INLINE const T* Next() {
    lookahead.Tick();
    return std::exchange(row, row + stride);
  }

  const T* row;
  int64_t stride;
  Lookahead lookahead;
};

template <typename T>
struct ListedRows {
  EIGEN_ALWAYS_INLINE const T* Next() { return first + *offset++; }

  const T* first;
  const int64_t* offset;
};

template <typename P>
EIGEN_ALWAYS_INLINE P MultiplyAdd(const P& x, const P& y, const P& sum) {
  return packets::pmadd(x, y, sum);
}

template <typename T, typename Rows>
struct Tile {
  Matrix<const T> left;
  Rows right;
  Matrix<T> result;
  std::optional<T> accumulation;
};

// The loops over `i` are unrolled, so that the sums live in registers.
template <int kRows, int kPackets, auto kMultiplyAdd, typename T, typename Rows>
void MultiplyTileOf(Tile<T, Rows>& tile) {
  Packet<T> sums[kRows * kPackets];
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kPackets; ++i) sums[i] = Splat<T>(0);

  const T* left = tile.left.data;
  const int64_t row_stride = tile.left.row_stride;
  const int64_t step = tile.left.column_stride;
  Rows rows = tile.right;
  for (int64_t k = tile.left.columns; k > 0; --k, left += step) {
    const T* const row = rows.Next();
    Packet<T> right[kPackets];
#pragma GCC unroll 4
    for (int i = 0; i < kPackets; ++i) right[i] = Load(row + i * kLanes<T>);
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kPackets; ++i) {
      sums[i] = kMultiplyAdd(Splat(left[i / kPackets * row_stride]), right[i % kPackets], sums[i]);
    }
  }
  if constexpr (requires { rows.lookahead; }) tile.right.lookahead = rows.lookahead;

  T* const result = tile.result.data;
  const int64_t stride = tile.result.row_stride;
  const int64_t last_count = tile.result.columns - (kPackets - 1) * kLanes<T>;
  const auto place = [&](int i) {
    return result + i / kPackets * stride + i % kPackets * kLanes<T>;
  };
  if (tile.accumulation) {
    const Packet<T> multiple = Splat(*tile.accumulation);
#pragma GCC unroll 24
    for (int i = 0; i < kRows * kPackets; ++i) {
      const bool is_last = i % kPackets == kPackets - 1;
      sums[i] = MultiplyAdd(multiple, sums[i],
                            is_last ? Load<T>(place(i), last_count) : Load<T>(place(i)));
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < kRows * kPackets; ++i) {
    i % kPackets == kPackets - 1 ? Store(place(i), sums[i], last_count) : Store(place(i), sums[i]);
  }
}

// The result has 1 to kStripRows rows, and 1 to kPanelWidth columns.
template <typename T, auto kMultiplyAdd = MultiplyAdd<Packet<T>>, typename Rows>
EIGEN_ALWAYS_INLINE void MultiplyTile(Tile<T, Rows>& tile) {
  static constexpr auto kBySize = []<int... kI>(std::integer_sequence<int, kI...>) {
    return std::array{
        &MultiplyTileOf<kI / kTilePackets + 1, kI % kTilePackets + 1, kMultiplyAdd, T, Rows>...};
  }(std::make_integer_sequence<int, kStripRows * kTilePackets>());
  kBySize[(tile.result.rows - 1) * kTilePackets + (tile.result.columns - 1) / kLanes<T>](tile);
}

// Multiplies any number of rows by one panel.
template <typename T, auto kMultiplyAdd = MultiplyAdd<Packet<T>>>
void MultiplyPanel(const Product<T>& product, Lookahead& lookahead) {
  Tile<T, StridedRows<T>> tile = {product.left,
                                  {product.right.data, product.right.row_stride, lookahead},
                                  product.result,
                                  product.accumulation};
  for (int64_t row = 0; row < product.result.rows; row += tile.result.rows) {
    tile.result.rows = NextStripRows(product.result.rows - row);
    tile.left.data = product.left.At(row);
    tile.result.data = product.result.At(row);
    MultiplyTile<T, kMultiplyAdd>(tile);
  }
  lookahead = tile.right.lookahead;
}

}  // namespace hypha::backend::HYPHA_LEVEL

#endif  // HYPHA_BACKEND_KERNELS_SIMD_LEVEL_TILE_H_
