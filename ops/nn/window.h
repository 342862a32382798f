// Where the windows of a convolution or a pooling lie, for rules and kernels alike.

#ifndef HYPHA_OPS_NN_WINDOW_H_
#define HYPHA_OPS_NN_WINDOW_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/strings/match.h"

namespace hypha::ops {

enum class PadMode : uint8_t { kValid, kSame, kExplicit };

// The largest kernel size, stride, dilation or padding, so that no product of two overflows.
inline constexpr int64_t kMaxWindowOption = INT32_MAX;

inline std::optional<PadMode> PadModeNamed(std::string_view name) {
  if (absl::EqualsIgnoreCase(name, "valid")) return PadMode::kValid;
  if (absl::EqualsIgnoreCase(name, "same")) return PadMode::kSame;
  if (absl::EqualsIgnoreCase(name, "pad")) return PadMode::kExplicit;
  return std::nullopt;
}

// Height and width, from one number for both, from the two, or from all four axes.
template <typename Size>
std::array<Size, 2> HeightAndWidth(std::span<const Size> sizes) {
  return {sizes[sizes.size() == 1 ? 0 : sizes.size() - 2], sizes.back()};
}

// The positions from `begin` up to, but not including, `end`.
struct Interval {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

// Those of `count` steps from `first` that land in [0, limit).
inline Interval StepsInside(int64_t first, int64_t step, int64_t count, int64_t limit) {
  const auto steps_to_reach = [&](int64_t position) {
    return std::min(count, (std::max<int64_t>(position - first, 0) + step - 1) / step);
  };
  return {steps_to_reach(0), steps_to_reach(limit)};
}

// The windows along one axis of an image.
struct WindowAxis {
  int64_t input = 0;
  int64_t output = 0;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  // Before the first element.

  // What "same" asks for. An odd element of padding goes after the last element.
  int64_t SamePadding() const {
    return std::max<int64_t>(0, (output - 1) * stride + (taps - 1) * dilation + 1 - input) / 2;
  }
  // The input position that a tap of a window reads. Outside [0, input) it is padding.
  int64_t Source(int64_t window, int64_t tap) const {
    return window * stride + tap * dilation - padding;
  }
  Interval WindowsInside(int64_t tap) const {
    return StepsInside(Source(0, tap), stride, output, input);
  }
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_NN_WINDOW_H_
