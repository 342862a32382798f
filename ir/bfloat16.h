// The C++ type of a bf16 element.

#ifndef HYPHA_IR_BFLOAT16_H_
#define HYPHA_IR_BFLOAT16_H_

#include <bit>
#include <concepts>
#include <cstdint>

namespace hypha::ir {

// The upper half of an f32. It only stores a number: arithmetic is done on the float that it gives.
class BFloat16 {
 public:
  BFloat16() = default;
  // These round to the nearest value, and a tie to the even one.
  constexpr explicit BFloat16(float value) : bits_(Rounded(std::bit_cast<uint32_t>(value))) {}
  constexpr explicit BFloat16(double value) : bits_(Rounded(RoundedToOdd(value))) {}
  constexpr explicit BFloat16(std::integral auto value) : BFloat16(ToOddDouble(value)) {}

  // NOLINTNEXTLINE(google-explicit-constructor): it widens as the built-in floats do.
  constexpr operator float() const { return std::bit_cast<float>(uint32_t{bits_} << 16); }

 private:
  static constexpr uint16_t Rounded(uint32_t bits) {
    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return is_nan ? 0x7fc0 : static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }

  // Gives the bits of an f32 whose last bit says whether anything was cut off. Rounding that once
  // more cannot mistake a value that is near a tie for the tie itself.
  static constexpr uint32_t RoundedToOdd(double value) {
    const auto nearest = static_cast<float>(value);
    const auto bits = std::bit_cast<uint32_t>(nearest);
    const bool is_too_large = value < 0 ? nearest < value : nearest > value;
    return nearest == value ? bits : (is_too_large ? bits - 1 : bits) | 1;
  }

  // The same for an integer that has more bits than a double holds.
  template <std::integral T>
  static constexpr double ToOddDouble(T value) {
    const auto nearest = static_cast<double>(value);
    if constexpr (sizeof(T) == 8) {
      constexpr T kLastBit = 1 << 11;
      const T low = value & (kLastBit - 1);
      if (low != 0 && (nearest >= 0x1p53 || nearest <= -0x1p53)) {
        return static_cast<double>((value - low) | kLastBit);
      }
    }
    return nearest;
  }

  uint16_t bits_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_BFLOAT16_H_
