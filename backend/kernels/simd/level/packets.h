// Eigen's packets, and the few things that it does not offer for them.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_LEVEL_PACKETS_H_
#define HYPHA_BACKEND_KERNELS_SIMD_LEVEL_PACKETS_H_

#include <cstdint>
#include <utility>

#include "Eigen/Core"
#include "backend/kernels/simd/vectorized.h"

namespace hypha::backend::HYPHA_LEVEL {

namespace packets = Eigen::internal;

// For floats this is the compiler's own vector, so the arithmetic operators work on it.
template <typename T>
using Packet = typename packets::packet_traits<T>::type;

template <typename T>
constexpr int64_t kLanes = packets::packet_traits<T>::size;
static_assert(kLanes<float> <= kMaxLanes);

#if defined(EIGEN_VECTORIZE_AVX512) || EIGEN_ARCH_ARM64
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

template <typename T>
EIGEN_ALWAYS_INLINE Packet<T> Splat(T x) {
  return packets::pset1<Packet<T>>(x);
}

template <typename T>
EIGEN_ALWAYS_INLINE Packet<T> Load(const T* from) {
  return packets::ploadu<Packet<T>>(from);
}

template <typename T>
EIGEN_ALWAYS_INLINE void Store(T* to, const Packet<T>& x) {
  packets::pstoreu(to, x);
}

// These two touch only the first `count` elements, from 0 to a whole packet. The rest read as 0.
#ifdef EIGEN_VECTORIZE_AVX512

template <typename T>
EIGEN_ALWAYS_INLINE __mmask16 MaskOfWords(int64_t count) {
  return static_cast<__mmask16>((1U << (count * sizeof(T) / 4)) - 1);
}

template <typename T>
EIGEN_ALWAYS_INLINE Packet<T> Load(const T* from, int64_t count) {
  return reinterpret_cast<Packet<T>>(_mm512_maskz_loadu_epi32(MaskOfWords<T>(count), from));
}

template <typename T>
EIGEN_ALWAYS_INLINE void Store(T* to, const Packet<T>& x, int64_t count) {
  _mm512_mask_storeu_epi32(to, MaskOfWords<T>(count), reinterpret_cast<__m512i>(x));
}

#else

template <typename T>
EIGEN_ALWAYS_INLINE Packet<T> Load(const T* from, int64_t count) {
  if (count == kLanes<T>) return Load(from);
  T elements[kLanes<T>];
  for (int i = 0; i < kLanes<T>; ++i) elements[i] = i < count ? from[i] : 0;
  return Load<T>(elements);
}

template <typename T>
EIGEN_ALWAYS_INLINE void Store(T* to, const Packet<T>& x, int64_t count) {
  if (count == kLanes<T>) return Store(to, x);
  T elements[kLanes<T>];
  Store<T>(elements, x);
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i < count) to[i] = elements[i];
  }
}

#endif

// A square of elements, as a packet for each row.
template <typename T>
using Square = packets::PacketBlock<Packet<T>, kLanes<T>>;

#ifdef EIGEN_VECTORIZE_AVX512
// AVX-512 can interleave two whole packets in one instruction, which Eigen's form does not use.
template <typename T>
EIGEN_ALWAYS_INLINE void Transpose(Square<T>& square) {
  constexpr int kHalf = kLanes<T> / 2;
  const auto interleave = []<int kFirst, int... kI>(std::integer_sequence<int, kI...>, Packet<T> x,
                                                    Packet<T> y) {
    return __builtin_shufflevector(x, y, (kFirst + kI / 2 + kI % 2 * kLanes<T>)...);
  };
  constexpr auto kAll = std::make_integer_sequence<int, kLanes<T>>();
#pragma GCC unroll 4
  for (int round = 1; round < kLanes<T>; round *= 2) {
    const Square<T> old = square;
#pragma GCC unroll 8
    for (int i = 0; i < kHalf; ++i) {
      square.packet[2 * i] =
          interleave.template operator()<0>(kAll, old.packet[i], old.packet[i + kHalf]);
      square.packet[2 * i + 1] =
          interleave.template operator()<kHalf>(kAll, old.packet[i], old.packet[i + kHalf]);
    }
  }
}
#else
template <typename T>
EIGEN_ALWAYS_INLINE void Transpose(Square<T>& square) {
  packets::ptranspose(square);
}
#endif

// Gives the columns of some rows. What lies outside `rows` and `columns` reads as 0.
template <typename T>
EIGEN_ALWAYS_INLINE Square<T> LoadTransposed(const T* from, int64_t stride, int64_t rows,
                                             int64_t columns) {
  Square<T> square;
#pragma GCC unroll 16
  for (int i = 0; i < kLanes<T>; ++i) {
    square.packet[i] = i < rows ? Load(from + i * stride, columns) : Splat<T>(0);
  }
  Transpose<T>(square);
  return square;
}

// Applies one of Eigen's functions of arrays. Eigen would leave the elements after the last whole
// packet to the C library, which rounds differently; here no result depends on its place. `to` may
// be one of the operands.
template <typename T, typename Function, typename... Operands>
void ApplyByPackets(T* to, int64_t count, const Function& function, const Operands*... from) {
  using Array = Eigen::Array<T, kLanes<T>, 1>;
  int64_t done = 0;
  for (; done + kLanes<T> <= count; done += kLanes<T>) {
    Array::Map(to + done) = function(Array(Array::Map(from + done))...);
  }
  if (done == count) return;
  const int rest = static_cast<int>(count - done);
  const auto padded = [&](const T* operand) {
    Array array;
    for (int i = 0; i < kLanes<T>; ++i) array[i] = i < rest ? operand[done + i] : 1;
    return array;
  };
  const Array last = function(padded(from)...);
  Store(to + done, Load(last.data()), rest);
}

}  // namespace hypha::backend::HYPHA_LEVEL

#endif  // HYPHA_BACKEND_KERNELS_SIMD_LEVEL_PACKETS_H_
