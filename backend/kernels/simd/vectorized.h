// All that the kernels ask of Eigen's packets, on one thread. The folder level/ defines it, and is
// compiled once for each level of vector instructions.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_H_
#define HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "backend/kernels/simd/chain.h"
#include "backend/kernels/simd/images.h"
#include "backend/kernels/simd/levels.h"
#include "backend/kernels/simd/matrix.h"

namespace hypha::backend {

// Six rows of two packets, two packets of the right operand and an element of the left fill the
// sixteen vector registers of AVX2. Twice the registers hold rows of four packets.
inline constexpr int kStripRows = 6;
// No packet has more elements, and no row of a tile.
inline constexpr int64_t kMaxLanes = 16;
inline constexpr int64_t kMaxTileColumns = 4 * kMaxLanes;

// How many of the remaining rows the next strip takes. It leaves no thin strip for the end.
constexpr int64_t NextStripRows(int64_t remaining) {
  if (remaining <= kStripRows) return remaining;
  return remaining >= 3 * kStripRows ? kStripRows : EvenPiece(remaining, kStripRows);
}

// A product of a few rows. The rows of its right operand are found through a table, so that they
// can be the overlapping windows of an image.
template <typename T>
struct Strip {
  Matrix<const T> left;  // Of 1 to kStripRows rows.
  // Its rows are read up to the end of a packet.
  const T* right = nullptr;
  const int64_t* offsets = nullptr;  // From `right` to the start of each row.
  Matrix<T> result;
};

// A row-major matrix of 8-bit integers, from which a zero point is subtracted.
struct QuantizedMatrix {
  Matrix<const uint8_t> bytes;
  bool is_signed = false;
  // One for a left operand, and one for each column of a right one.
  const int32_t* zero_points = nullptr;
};

template <typename T>
struct FloatRoutines {
  void (*multiply)(const Product<T>& product);
  void (*multiply_strip)(const Strip<T>& strip);
  void (*run_chain)(const Chain& chain, int64_t count);
  void (*softmax)(T* row, int64_t count);

  // `to` may be `from`.
  void (*exp)(const T* from, T* to, int64_t count);
  void (*expm1)(const T* from, T* to, int64_t count);
  void (*tanh)(const T* from, T* to, int64_t count);
  void (*sigmoid)(const T* from, T* to, int64_t count);
};

struct Routines {
  FloatRoutines<float> f32;
  FloatRoutines<double> f64;
  // Sums wrap around.
  void (*multiply_quantized)(const QuantizedMatrix& left, const QuantizedMatrix& right,
                             const Matrix<int32_t>& result);
  void (*convolve_depthwise)(const DepthwiseTask& task);
  // `filters` has a row for each channel of the panel, in which an input's taps lie together.
  void (*pack_filters)(const Matrix<const float>& filters, int64_t taps, int64_t panel_width,
                       float* panel);
  void (*convolve_pixels)(const PixelsTask& task);
  void (*convolve_pixels_depthwise)(const PixelsTask& task);
  // These two give false if they met a number that is not finite, which spoils its neighbours.
  bool (*convolve_by_winograd)(const WinogradTask& task);
  bool (*find_filters_by_winograd)(const WinogradTask& task);
  // A faster loop for a primitive whose formula calls the C library, which the compiler cannot
  // vectorize, or null. It agrees with the formula within the errors that docs/accuracy.md lists.
  Loop (*find_loop)(std::string_view primitive, bool is_f64);
};

// Requires that the build and the processor have the level.
const Routines& RoutinesAt(VectorLevel level = BestVectorLevel());

template <typename T>
const FloatRoutines<T>& Vectorized() {
  if constexpr (std::is_same_v<T, float>) {
    return RoutinesAt().f32;
  } else {
    return RoutinesAt().f64;
  }
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_SIMD_VECTORIZED_H_
