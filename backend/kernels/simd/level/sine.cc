// The sine and cosine of f64, in loops that the compiler vectorizes.

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "backend/kernels/simd/independent.h"
#include "backend/kernels/simd/level/routines.h"

namespace hypha::backend::HYPHA_LEVEL {
namespace {

// The reduction below needs fused multiply-adds, which are slow unless the processor has them.
#ifdef FP_FAST_FMA
constexpr bool kHasFastFma = true;
#else
constexpr bool kHasFastFma = false;
#endif

// Three doubles whose sum is pi / 2 to 160 bits.
constexpr double kQuarterTurn[] = {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54,
                                   -0x1.f1976b7ed8fbcp-110};
// Past this, the C library takes over.
constexpr double kLargestReduced = 1e9;
// Adding this rounds a number to an integer, which then lies in the sum's lowest bits.
constexpr double kRoundingShift = 0x1.8p52;

// The Taylor coefficients of both series, 1 / n! with signs in pairs. On [-pi / 4, pi / 4] the next
// term is below 1e-19.
constexpr auto kCoefficients = [] {
  std::array<double, 19> coefficients = {1};
  double factorial = 1;
  for (int n = 1; n < std::ssize(coefficients); ++n) {
    factorial *= n;
    coefficients[n] = (n % 4 < 2 ? 1 : -1) / factorial;
  }
  return coefficients;
}();

// The sum of coefficient `kFirst + 2 * i` times `square` to the power `i`.
template <int kFirst>
[[gnu::always_inline]] inline double Series(double square) {
  if constexpr (kFirst + 2 < std::ssize(kCoefficients)) {
    return std::fma(Series<kFirst + 2>(square), square, kCoefficients[kFirst]);
  } else {
    return kCoefficients[kFirst];
  }
}

// The sine of `x` plus some quarter turns. It has no branches, so that a loop of it is vectorized.
template <int kTurns>
[[gnu::always_inline]] inline double ShiftedSine(double x) {
  const double shifted = std::fma(x, 2 * std::numbers::inv_pi, kRoundingShift);
  const double turns = shifted - kRoundingShift;
  double rest = x;
  for (const double part : kQuarterTurn) rest = std::fma(-turns, part, rest);
  const double square = rest * rest;
  const double sine = std::fma(Series<3>(square) * square, rest, rest);
  const double cosine = Series<0>(square);
  const uint64_t quadrant = std::bit_cast<uint64_t>(shifted) + kTurns;
  const double magnitude = (quadrant & 1) == 0 ? sine : cosine;
  const double result = (quadrant & 2) == 0 ? magnitude : -magnitude;
  return kTurns == 0 && x == 0 ? x : result;  // The sine of -0 is -0.
}

bool IsReducible(double x) { return kHasFastFma && std::fabs(x) <= kLargestReduced; }

template <int kTurns>
bool ShiftedSines(double* results, int64_t count, const double* xs) {
  int64_t reducible = 0;
  for (int64_t i = 0; i < count; ++i) reducible += IsReducible(xs[i]) ? 1 : 0;
  if (reducible == count) {
    HYPHA_INDEPENDENT_TRIPS
    for (int64_t i = 0; i < count; ++i) results[i] = ShiftedSine<kTurns>(xs[i]);
    return true;
  }
  for (int64_t i = 0; i < count; ++i) {
    const double x = xs[i];
    results[i] = IsReducible(x) ? ShiftedSine<kTurns>(x) : kTurns == 0 ? std::sin(x) : std::cos(x);
  }
  return true;
}

}  // namespace

bool SinOfF64(void* out, int64_t count, const void* x, const void*, const void*) {
  return ShiftedSines<0>(static_cast<double*>(out), count, static_cast<const double*>(x));
}

bool CosOfF64(void* out, int64_t count, const void* x, const void*, const void*) {
  return ShiftedSines<1>(static_cast<double*>(out), count, static_cast<const double*>(x));
}

}  // namespace hypha::backend::HYPHA_LEVEL
