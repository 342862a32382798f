#include "ir/dtype.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace hypha::ir {
namespace {

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7c00;
constexpr uint16_t kHalfNan = 0x7e00;
constexpr int kHalfFractionBits = 10;
constexpr int kHalfMinExponent = -14;
constexpr double kHalfOverflow = 65520;  // Halfway from the largest value to 2^16.

// Bool, integer or float, in rising order.
int KindOf(DType dtype) { return IsFloat(dtype) ? 2 : static_cast<int>(IsInteger(dtype)); }

}  // namespace

std::string_view DTypeName(DType dtype) {
  static constexpr std::string_view kNames[] = {"bool", "u8",  "i8",  "i16", "i32",
                                                "i64",  "f16", "f32", "f64"};
  return kNames[static_cast<int>(dtype)];
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (DTypeName(dtype) == name) return dtype;
  }
  return std::nullopt;
}

DType Promote(DType a, DType b) {
  if (std::min(a, b) == DType::kU8 && std::max(a, b) == DType::kI8) return DType::kI16;
  return std::max(a, b);
}

DType PromoteBesideTensor(DType tensor, DType scalar) {
  if (KindOf(scalar) <= KindOf(tensor)) return tensor;
  return IsFloat(scalar) ? DType::kF32 : DType::kI64;
}

uint16_t HalfBitsFromDouble(double value) {
  if (std::isnan(value)) return kHalfNan;
  const uint16_t sign = std::signbit(value) ? kHalfSign : 0;
  const double magnitude = std::abs(value);
  if (magnitude == 0) return sign;
  if (magnitude >= kHalfOverflow) return sign | kHalfInfinity;
  const int exponent = std::max(std::ilogb(magnitude), kHalfMinExponent);
  const int units =
      static_cast<int>(std::rint(std::ldexp(magnitude, kHalfFractionBits - exponent)));
  // The leading one of `units` carries into the exponent field.
  return sign | (((exponent - kHalfMinExponent) << kHalfFractionBits) + units);
}

double DoubleFromHalfBits(uint16_t bits) {
  const int magnitude = bits & ~kHalfSign;
  if (magnitude > kHalfInfinity) return std::numeric_limits<double>::quiet_NaN();
  const double sign = (bits & kHalfSign) != 0 ? -1 : 1;
  if (magnitude == kHalfInfinity) return sign * std::numeric_limits<double>::infinity();
  const int steps = std::max((magnitude >> kHalfFractionBits) - 1, 0);
  const int units = magnitude - (steps << kHalfFractionBits);
  return sign * std::ldexp(units, steps + kHalfMinExponent - kHalfFractionBits);
}

}  // namespace hypha::ir
