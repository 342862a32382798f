// Primitives on f32 images whose axes are [N,H,W,C]. Only lowering writes them, in place of calls
// that cannot fail, so they are no part of the language and their rules check nothing.

#ifndef HYPHA_OPS_NN_CHANNELS_LAST_H_
#define HYPHA_OPS_NN_CHANNELS_LAST_H_

#include <algorithm>
#include <cstdint>

#include "ops/definition/registry.h"
#include "ops/definition/signature.h"
#include "ops/nn/signatures.h"

namespace hypha::ops {

// Turns filters [O,I,H,W] into panels [P,H,W,I,PanelWidth(O)], the last filled up with zeros.
inline constexpr char kPackFiltersName[] = "hypha.PackFilters";

// Panels are as even as they can be, of at most 64 output channels and a multiple of 16.
constexpr int64_t PanelWidth(int64_t outputs) {
  const int64_t panels = (outputs + 63) / 64;
  return (outputs + 16 * panels - 1) / (16 * panels) * 16;
}

// Winograd's method transforms the filters as they are, so packing them would be wasted.
constexpr bool MaySuitWinograd(int64_t inputs, int64_t outputs) {
  return std::min(inputs, outputs) >= 32;
}

// Gives `(Conv(x, w) + bias) * gain + shift`, held between `low` and `high`. The vectors `bias`,
// `gain` and `shift` may each be none, and so may `packed`, which is PackFilters(w). `group` is 1,
// or else the number of both the input and the output channels.
inline constexpr char kPixelConvName[] = "hypha.PixelConv";
struct PixelConvSignature : Signature {
  int x = Add("x");
  int w = Add("w");
  int packed = Add("packed");
  int bias = Add("bias");
  int gain = Add("gain");
  int shift = Add("shift");
  int low = Add("low");
  int high = Add("high");
  WindowOptions options = AddWindowOptions(*this);
  int group = Add("group");
};
inline constexpr PixelConvSignature kPixelConv;

// The largest or the mean of each window. Padding does not count.
inline constexpr char kPixelPoolName[] = "hypha.PixelPool";
struct PixelPoolSignature : Signature {
  int x = Add("x");
  int is_max = Add("is_max");
  int kernel_size = Add("kernel_size");
  WindowOptions options = AddWindowOptions(*this);
};
inline constexpr PixelPoolSignature kPixelPool;

// Adds the three primitives. Their window options must be written in full: four numbers for `pad`,
// and a pair for each of the others.
Registry WithChannelsLast(Registry registry);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_NN_CHANNELS_LAST_H_
