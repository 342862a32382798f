// Arithmetic on one element as the language defines it, where that differs from what C++ does. The
// formulas of element-wise primitives are written in these, and rules and kernels use them too.
//
// `T` is bool, an integer, float or double. A narrower float is computed as a float and rounded.
// Arithmetic on bools is that of the integers 0 and 1, with any result but 0 being true.

#ifndef HYPHA_OPS_MATH_SCALAR_MATH_H_
#define HYPHA_OPS_MATH_SCALAR_MATH_H_

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>
#include <utility>

namespace hypha::ops::scalar {

// The type in which arithmetic on `T` wraps rather than overflows.
template <typename T>
using Wrapping = std::conditional_t<std::floating_point<T>, T,
                                    std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>>;

template <typename T>
constexpr T Add(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) + static_cast<Wrapping<T>>(y));
}

template <typename T>
constexpr T Sub(T x, T y) {
  return static_cast<T>(static_cast<Wrapping<T>>(x) - static_cast<Wrapping<T>>(y));
}

template <typename T>
constexpr T Mul(T x, T y) {
  if constexpr (std::same_as<T, bool>) {
    return x && y;
  } else {
    return static_cast<T>(static_cast<Wrapping<T>>(x) * static_cast<Wrapping<T>>(y));
  }
}

template <typename T>
constexpr T Neg(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <typename T>
constexpr T Square(T x) {
  return Mul(x, x);
}

template <typename T>
T Abs(T x) {
  if constexpr (std::floating_point<T>) {
    return std::fabs(x);
  } else if constexpr (std::is_signed_v<T>) {
    return x < 0 ? Neg(x) : x;
  } else {
    return x;
  }
}

// Has the sign of `y`, as in Python. An integer `y` must not be zero.
template <typename T>
T Mod(T x, T y) {
  if constexpr (std::floating_point<T>) {
    const T remainder = std::fmod(x, y);
    if (remainder == 0) return std::copysign(T{0}, y);
    return (remainder < 0) != (y < 0) ? remainder + y : remainder;
  } else if constexpr (std::is_signed_v<T>) {
    if (y == -1) return 0;  // The least integer would trap.
    const auto remainder = static_cast<T>(x % y);
    return remainder != 0 && (remainder < 0) != (y < 0) ? Add(remainder, y) : remainder;
  } else {
    return static_cast<T>(x % y);
  }
}

// Rounds down, as in Python. An integer `y` must not be zero.
template <typename T>
T FloorDiv(T x, T y) {
  if constexpr (std::floating_point<T>) {
    if (y == 0) return x / y;
    // Not floor(x / y), whose quotient may round up to a whole number and so disagree with Mod.
    const T remainder = std::fmod(x, y);
    const bool overshoots = remainder != 0 && (remainder < 0) != (y < 0);
    const T quotient = std::round((x - remainder) / y) - (overshoots ? 1 : 0);
    return quotient == 0 ? std::copysign(T{0}, x / y) : quotient;
  } else if constexpr (std::is_signed_v<T>) {
    if (y == -1) return Neg(x);  // The least integer would trap.
    return static_cast<T>(x / y - (x % y != 0 && (x < 0) != (y < 0) ? 1 : 0));
  } else {
    return static_cast<T>(x / y);
  }
}

// An integer `y` must not be zero.
template <typename T>
T TruncateDiv(T x, T y) {
  if constexpr (std::floating_point<T>) {
    return std::trunc(x / y);
  } else {
    return std::cmp_equal(y, -1) ? Neg(x) : x / y;  // The least integer would trap.
  }
}

// Has the sign of `x`. An integer `y` must not be zero.
template <typename T>
T TruncateMod(T x, T y) {
  if constexpr (std::floating_point<T>) {
    return std::fmod(x, y);
  } else {
    return std::cmp_equal(y, -1) ? 0 : x % y;  // The least integer would trap.
  }
}

// A zero keeps its sign, and NaN stays NaN.
template <typename T>
constexpr T Sign(T x) {
  return x > 0 ? 1 : x < 0 ? -1 : x;
}

// These four leave an integer as it is, where the standard library would make a double of it.
template <typename T>
T Floor(T x) {
  return std::floating_point<T> ? static_cast<T>(std::floor(x)) : x;
}

template <typename T>
T Ceil(T x) {
  return std::floating_point<T> ? static_cast<T>(std::ceil(x)) : x;
}

template <typename T>
T Trunc(T x) {
  return std::floating_point<T> ? static_cast<T>(std::trunc(x)) : x;
}

template <typename T>
T Round(T x) {
  return std::floating_point<T> ? static_cast<T>(std::nearbyint(x)) : x;
}

// In both shifts, a negative count acts as a huge one.
template <std::integral T>
constexpr T ShiftLeft(T x, T count) {
  const auto places = static_cast<Wrapping<T>>(count);
  return places < 8 * sizeof(T) ? static_cast<T>(static_cast<Wrapping<T>>(x) << places) : 0;
}

template <std::integral T>
constexpr T ShiftRight(T x, T count) {
  const auto places = static_cast<Wrapping<T>>(count);
  if (std::unsigned_integral<T> && places >= 8 * sizeof(T)) return 0;
  return x >> std::min<Wrapping<T>>(places, 8 * sizeof(T) - 1);
}

// A negative power of an integer is truncated: it is 0 unless `x` is 1 or -1.
template <typename T>
T Pow(T x, T y) {
  if constexpr (std::floating_point<T>) {
    return std::pow(x, y);
  } else {
    if constexpr (std::is_signed_v<T>) {
      if (y < 0 && x != 1 && x != -1) return 0;
    }
    T power = 1;
    for (auto bits = static_cast<uint64_t>(static_cast<int64_t>(y)); bits != 0; bits >>= 1) {
      if ((bits & 1) != 0) power = Mul(power, x);
      x = Square(x);
    }
    return power;
  }
}

// Written without std::isnan so that it serves integers too, and vectorizes.
template <typename T>
constexpr bool IsNan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

// NaN when either is.
template <typename T>
constexpr T Maximum(T x, T y) {
  return x > y || IsNan(x) ? x : y;
}

template <typename T>
constexpr T Minimum(T x, T y) {
  return x < y || IsNan(x) ? x : y;
}

template <typename T>
constexpr T ReLU(T x) {
  return Maximum(x, T{0});
}

template <typename T>
constexpr T ReLU6(T x) {
  return Minimum(ReLU(x), static_cast<T>(6));
}

template <std::floating_point T>
T Sigmoid(T x) {
  const T small = std::exp(-std::fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

// GeLU(x) = x * (1 + tanh(kGeluScale * (x + kGeluCubic * x^3))) / 2.
inline constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double kGeluCubic = 0.044715;

template <std::floating_point T>
T GeLU(T x) {
  // (1 + tanh(u)) / 2 is Sigmoid(2 * u), which does not cancel for a negative x.
  return x * Sigmoid(static_cast<T>(2 * kGeluScale) * (x + static_cast<T>(kGeluCubic) * x * x * x));
}

// Integers wrap. A float made an integer is truncated and saturates, with NaN as 0.
template <typename To, typename From>
constexpr To Cast(From x) {
  if constexpr (std::same_as<To, bool>) {
    return x != From{0};
  } else if constexpr (std::floating_point<From> && std::integral<To>) {
    using Limits = std::numeric_limits<To>;
    if (IsNan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
    return static_cast<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace hypha::ops::scalar

#endif  // HYPHA_OPS_MATH_SCALAR_MATH_H_
