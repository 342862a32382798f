// The linear maps of Winograd's F(4, 3) along one axis, and their transposes for the gradient.
//
// They evaluate polynomials at 0, ±kA, ±kB and infinity. These points round several times less
// than the usual 1 and 2 do.

#ifndef HYPHA_BACKEND_KERNELS_SIMD_LEVEL_WINOGRAD_TRANSFORMS_H_
#define HYPHA_BACKEND_KERNELS_SIMD_LEVEL_WINOGRAD_TRANSFORMS_H_

#include <array>

#include "backend/kernels/simd/level/pixels.h"

namespace hypha::backend::HYPHA_LEVEL::winograd {

constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;
// The denominators of Lagrange's interpolation.
constexpr float kOver0 = 1 / (kA2 * kB2);
constexpr float kOverA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr float kOverB = 1 / (2 * kB2 * (kB2 - kA2));

template <int kCount>
using Line = std::array<Pixel, kCount>;

EIGEN_ALWAYS_INLINE Line<6> FromInputs(const Line<6>& d) {
  const Pixel even_a = d[4] - kB2 * d[2];
  const Pixel odd_a = d[3] - kB2 * d[1];
  const Pixel even_b = d[4] - kA2 * d[2];
  const Pixel odd_b = d[3] - kA2 * d[1];
  return {kA2 * kB2 * d[0] + (d[4] - (kA2 + kB2) * d[2]),
          even_a + kA * odd_a,
          even_a - kA * odd_a,
          even_b + kB * odd_b,
          even_b - kB * odd_b,
          kA2 * kB2 * d[1] + (d[5] - (kA2 + kB2) * d[3])};
}

EIGEN_ALWAYS_INLINE Line<6> FromFilter(const Line<3>& g) {
  const Pixel even_a = kOverA * g[0] + kOverA * kA2 * g[2];
  const Pixel even_b = kOverB * g[0] + kOverB * kB2 * g[2];
  return {kOver0 * g[0],
          even_a + kOverA * kA * g[1],
          even_a - kOverA * kA * g[1],
          even_b + kOverB * kB * g[1],
          even_b - kOverB * kB * g[1],
          g[2]};
}

EIGEN_ALWAYS_INLINE Line<4> ToOutputs(const Line<6>& m) {
  const Pixel even_a = m[1] + m[2];
  const Pixel odd_a = m[1] - m[2];
  const Pixel even_b = m[3] + m[4];
  const Pixel odd_b = m[3] - m[4];
  return {m[0] + even_a + even_b, kA * odd_a + kB * odd_b, kA2 * even_a + kB2 * even_b,
          m[5] + kA * kA2 * odd_a + kB * kB2 * odd_b};
}

// The transpose of ToOutputs.
EIGEN_ALWAYS_INLINE Line<6> FromOutputs(const Line<4>& y) {
  const Pixel even_a = y[0] + kA2 * y[2];
  const Pixel odd_a = y[1] + kA2 * y[3];
  const Pixel even_b = y[0] + kB2 * y[2];
  const Pixel odd_b = y[1] + kB2 * y[3];
  return {y[0], even_a + kA * odd_a, even_a - kA * odd_a, even_b + kB * odd_b, even_b - kB * odd_b,
          y[3]};
}

// The transpose of FromFilter.
EIGEN_ALWAYS_INLINE Line<3> ToFilter(const Line<6>& u) {
  const Pixel even_a = kOverA * (u[1] + u[2]);
  const Pixel even_b = kOverB * (u[3] + u[4]);
  return {kOver0 * u[0] + even_a + even_b,
          kOverA * kA * (u[1] - u[2]) + kOverB * kB * (u[3] - u[4]),
          u[5] + kA2 * even_a + kB2 * even_b};
}

// A square of pixels in memory.
struct Grid {
  Pixel& operator()(int row, int column) const { return corner[row * down + column * across]; }

  Pixel* corner;
  int64_t down;
  int64_t across = 1;
};

// Applies a map along the columns of a square, and then along its rows. Gives the sum of the
// results, which is finite only if each of them is.
template <int kFrom, int kTo, Line<kTo> (*kMap)(const Line<kFrom>&)>
EIGEN_ALWAYS_INLINE Pixel Transform(const Grid& from, const Grid& to) {
  Line<kTo> columns[kFrom];
  Line<kFrom> line;
#pragma GCC unroll 6
  for (int column = 0; column < kFrom; ++column) {
#pragma GCC unroll 6
    for (int row = 0; row < kFrom; ++row) line[row] = from(row, column);
    columns[column] = kMap(line);
  }
  Pixel sum = Splat(0.0F);
#pragma GCC unroll 6
  for (int row = 0; row < kTo; ++row) {
#pragma GCC unroll 6
    for (int column = 0; column < kFrom; ++column) line[column] = columns[column][row];
    const Line<kTo> mapped = kMap(line);
    Pixel row_sum = mapped[0];
#pragma GCC unroll 6
    for (int column = 0; column < kTo; ++column) {
      to(row, column) = mapped[column];
      if (column > 0) row_sum += mapped[column];
    }
    sum += row_sum;
  }
  return sum;
}

}  // namespace hypha::backend::HYPHA_LEVEL::winograd

#endif  // HYPHA_BACKEND_KERNELS_SIMD_LEVEL_WINOGRAD_TRANSFORMS_H_
