// Reads the calls of convolutions and poolings that have a form for images with their channels
// last. Such a call cannot fail, works on f32 images, and has options that are known.

#ifndef HYPHA_PIPELINE_PASSES_WINDOW_CALLS_H_
#define HYPHA_PIPELINE_PASSES_WINDOW_CALLS_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "pipeline/passes/block_editor.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// The options are by axis, and `pad` has the amounts before and after for each.
struct WindowCall {
  ssa::Operand x;
  std::vector<int64_t> taps;
  std::vector<int64_t> stride;
  std::vector<int64_t> pad = {0, 0, 0, 0};
  std::vector<int64_t> dilation = {1, 1};
};

// A convolution, and the steps after it that its kernel can take too. See ops::kPixelConv.
struct ConvolutionCall : WindowCall {
  ssa::Operand w;
  int64_t group = 1;
  ssa::Operand bias;                       // Or null.
  const ssa::Instruction* norm = nullptr;  // A BatchNorm with stored statistics.
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  const ssa::Instruction* last = nullptr;  // The step that gives the final result.
  std::vector<ssa::Operand> on_the_way;    // The results of the other steps.
};

bool IsImage(ssa::Type type);
bool IsPlanarConvolution(const ssa::Instruction& instruction);
// The BatchNorm whose result this instruction takes, if that normalizes by stored statistics.
const ssa::Instruction* StoredNormOf(const BlockEditor& editor, const ssa::Instruction& item);

std::optional<ConvolutionCall> ReadConvolution(const BlockEditor& editor,
                                               const ssa::Instruction& call);
// If the operand of a MaxPool was padded with minus infinity, the call takes over that padding.
std::optional<WindowCall> ReadPooling(const BlockEditor& editor, const ssa::Instruction& call);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_WINDOW_CALLS_H_
