// The inner loop of small products and of convolutions, on Eigen's packets.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_TILE_H_
#define HYPHA_BACKEND_KERNELS_SIMD_TILE_H_

#include <array>
#include <cstdint>

#include "Eigen/Core"
#include "backend/kernels/simd/vectorized.h"

namespace hypha::backend {

template <typename T>
using Packet = typename Eigen::internal::packet_traits<T>::type;

template <typename T>
inline constexpr int64_t kLanes = Eigen::internal::packet_traits<T>::size;
static_assert(kLanes<float> <= kMaxLanes);

// The loops over `i` are unrolled, so that the sums live in registers.
template <typename T, int kRows, int kPackets>
EIGEN_ALWAYS_INLINE void MultiplyTile(const Strip<T>& strip, int64_t column) {
  namespace packets = Eigen::internal;
  Packet<T> sums[kRows * kPackets];
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kPackets; ++i) sums[i] = packets::pset1<Packet<T>>(0);

  const T* left = strip.left.data;
  const T* first_row = strip.right + column;
  EIGEN_OPTIMIZATION_BARRIER(first_row)  // Or the compiler adds `column` anew for each row.
#pragma GCC unroll 2
  for (int64_t k = 0; k < strip.left.columns; ++k, left += strip.left.column_stride) {
    const T* right = first_row + strip.offsets[k];
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kPackets; ++i) {
      sums[i] =
          packets::pmadd(packets::pset1<Packet<T>>(left[i / kPackets * strip.left.row_stride]),
                         packets::ploadu<Packet<T>>(right + i % kPackets * kLanes<T>), sums[i]);
    }
  }

  const auto place = [first = strip.result.data + column, stride = strip.result.row_stride](int i) {
    return first + i / kPackets * stride + i % kPackets * kLanes<T>;
  };
  if (strip.accumulation) {
    const Packet<T> multiple = packets::pset1<Packet<T>>(*strip.accumulation);
#pragma GCC unroll 16
    for (int i = 0; i < kRows * kPackets; ++i) {
      sums[i] = packets::pmadd(multiple, sums[i], packets::ploadu<Packet<T>>(place(i)));
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kPackets; ++i) packets::pstoreu(place(i), sums[i]);
}

// Fewer rows take wider tiles, to keep enough independent sums in flight.
template <typename T, int kRows>
void MultiplyTilesOf(const Strip<T>& strip) {
  constexpr int kWide = kRows == 1 ? 8 : kRows <= 3 ? 6 - kRows : 2;
  const int64_t columns = strip.result.columns;
  int64_t column = 0;
  for (; columns - column > (kWide - 1) * kLanes<T>; column += kWide * kLanes<T>) {
    MultiplyTile<T, kRows, kWide>(strip, column);
  }
  if constexpr (kWide > 2) {
    for (; columns - column > kLanes<T>; column += 2 * kLanes<T>) {
      MultiplyTile<T, kRows, 2>(strip, column);
    }
  }
  if (column < columns) MultiplyTile<T, kRows, 1>(strip, column);
}

template <typename T>
void MultiplyTiles(const Strip<T>& strip) {
  static constexpr std::array kByRows = {&MultiplyTilesOf<T, 1>, &MultiplyTilesOf<T, 2>,
                                         &MultiplyTilesOf<T, 3>, &MultiplyTilesOf<T, 4>,
                                         &MultiplyTilesOf<T, 5>, &MultiplyTilesOf<T, 6>};
  static_assert(kByRows.size() == kStripRows);
  kByRows[strip.left.rows - 1](strip);
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_TILE_H_
