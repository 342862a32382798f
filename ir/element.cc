#include "ir/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>

#include "ir/bfloat16.h"
#include "ir/dtype.h"
#include "ir/spelling.h"

namespace hypha::ir {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint16_t kHalfSign = 0x8000;
constexpr uint16_t kHalfInfinity = 0x7c00;
constexpr uint16_t kHalfNan = 0x7e00;
constexpr int kHalfFractionBits = 10;
constexpr int kHalfMinExponent = -14;
constexpr double kHalfOverflow = 65520;  // Halfway from the largest value to 2^16.

int64_t BitsOf(double value) {
  return std::bit_cast<int64_t>(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN()
                                                  : value);
}

int UnusedBits(DType dtype) { return 64 - (8 * ByteSize(dtype)); }

int64_t Saturate(double value, DType dtype) {
  if (std::isnan(value)) return 0;
  const bool is_signed = KindOf(dtype) == DTypeKind::kSigned;
  const uint64_t highest = UINT64_MAX >> (UnusedBits(dtype) + (is_signed ? 1 : 0));
  if (value >= static_cast<double>(highest)) return static_cast<int64_t>(highest);
  if (value >= 0) return static_cast<int64_t>(static_cast<uint64_t>(value));
  const int64_t lowest = is_signed ? -static_cast<int64_t>(highest) - 1 : 0;
  return value <= static_cast<double>(lowest) ? lowest : static_cast<int64_t>(value);
}

}  // namespace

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

int64_t ElementFromInt(int64_t value, DType dtype) {
  switch (KindOf(dtype)) {
    case DTypeKind::kBool:
      return static_cast<int64_t>(value != 0);
    case DTypeKind::kUnsigned:
      return static_cast<int64_t>(value & (UINT64_MAX >> UnusedBits(dtype)));
    case DTypeKind::kSigned:
      return value << UnusedBits(dtype) >> UnusedBits(dtype);
    case DTypeKind::kFloat:
      break;
  }
  // Going through a double would round twice.
  if (dtype == DType::kF32) return BitsOf(static_cast<float>(value));
  if (dtype == DType::kBF16) return BitsOf(BFloat16(value));
  return ElementFromDouble(static_cast<double>(value), dtype);
}

int64_t ElementFromDouble(double value, DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return static_cast<int64_t>(value != 0);
    case DType::kF16:
      return BitsOf(DoubleFromHalfBits(HalfBitsFromDouble(value)));
    case DType::kBF16:
      return BitsOf(BFloat16(value));
    case DType::kF32:
      return BitsOf(static_cast<float>(value));
    case DType::kF64:
      return BitsOf(value);
    case DType::kU8:
    case DType::kI8:
    case DType::kI16:
    case DType::kI32:
    case DType::kI64:
    case DType::kU16:
    case DType::kU32:
    case DType::kU64:
      break;
  }
  return Saturate(value, dtype);
}

double ElementToDouble(int64_t element, DType dtype) {
  if (dtype == DType::kU64) return static_cast<double>(static_cast<uint64_t>(element));
  return IsFloat(dtype) ? std::bit_cast<double>(element) : static_cast<double>(element);
}

int64_t LoadElement(const std::byte* bytes, DType dtype) {
  int64_t stored = 0;
  std::memcpy(&stored, bytes, ByteSize(dtype));
  switch (dtype) {
    case DType::kF16:
      return BitsOf(DoubleFromHalfBits(static_cast<uint16_t>(stored)));
    case DType::kBF16:
      return BitsOf(std::bit_cast<BFloat16>(static_cast<uint16_t>(stored)));
    case DType::kF32:
      return BitsOf(std::bit_cast<float>(static_cast<uint32_t>(stored)));
    case DType::kF64:
      return BitsOf(std::bit_cast<double>(stored));
    case DType::kBool:
    case DType::kU8:
    case DType::kI8:
    case DType::kI16:
    case DType::kI32:
    case DType::kI64:
    case DType::kU16:
    case DType::kU32:
    case DType::kU64:
      break;
  }
  return ElementFromInt(stored, dtype);
}

void AppendElement(int64_t element, DType dtype, std::string& bytes) {
  const double value = ElementToDouble(element, dtype);
  switch (dtype) {
    case DType::kF16:
      element = HalfBitsFromDouble(value);
      break;
    case DType::kBF16:
      element = std::bit_cast<uint16_t>(BFloat16(value));
      break;
    case DType::kF32:
      element = std::bit_cast<uint32_t>(static_cast<float>(value));
      break;
    case DType::kF64:
    case DType::kBool:
    case DType::kU8:
    case DType::kI8:
    case DType::kI16:
    case DType::kI32:
    case DType::kI64:
    case DType::kU16:
    case DType::kU32:
    case DType::kU64:
      break;
  }
  bytes.append(reinterpret_cast<const char*>(&element), ByteSize(dtype));
}

std::string SpellElement(int64_t element, DType dtype) {
  if (dtype == DType::kBool) return element != 0 ? "true" : "false";
  if (dtype == DType::kU64) return std::to_string(static_cast<uint64_t>(element));
  return IsFloat(dtype) ? SpellFloat(ElementToDouble(element, dtype), dtype)
                        : std::to_string(element);
}

}  // namespace hypha::ir
