// All that the kernels of this package ask of Eigen, on one thread. Only vectorized_f32.cc and
// vectorized_f64.cc compile it, so that a kernel does not pay for Eigen's templates.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_H_
#define HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_H_

#include <cstdint>
#include <optional>

#include "backend/kernels/simd/matrix.h"

namespace hypha::backend {

// Six rows of two packets, two packets of the right operand and an element of the left fill the
// sixteen vector registers of AVX2.
inline constexpr int kStripRows = 6;
// No packet has more elements.
inline constexpr int64_t kMaxLanes = 16;

// How many of the remaining rows the next strip takes. It leaves no thin strip for the end.
constexpr int64_t NextStripRows(int64_t remaining) {
  return remaining >= 3 * kStripRows ? kStripRows : EvenPiece(remaining, kStripRows);
}

// A product of a few rows. The rows of its right operand are found through a table, so that they
// can be the overlapping windows of an image.
template <typename T>
struct Strip {
  Matrix<const T> left;  // Of 1 to kStripRows rows.
  const T* right = nullptr;
  const int64_t* offsets = nullptr;  // From `right` to the start of each row.
  // Rows of the result, and of the right operand, are touched up to the end of a packet.
  Matrix<T> result;
  std::optional<T> accumulation;
};

template <typename T>
struct Vectorized {
  static void Multiply(const Product<T>& product);
  static void MultiplyStrip(const Strip<T>& strip);

  // `to` may be `from`.
  static void Exp(const T* from, T* to, int64_t count);
  static void Expm1(const T* from, T* to, int64_t count);
  static void Tanh(const T* from, T* to, int64_t count);
  static void Sigmoid(const T* from, T* to, int64_t count);
};

extern template struct Vectorized<float>;
extern template struct Vectorized<double>;

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_H_
