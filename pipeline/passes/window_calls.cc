#include "pipeline/passes/window_calls.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"
#include "pipeline/passes/block_editor.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Instruction;
using ssa::Operand;
using Ints = std::vector<int64_t>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool IsF32(const Operand& value, int rank) {
  return value.type.Is(ssa::Kind::kTensor) && value.type.dtype() == ir::DType::kF32 &&
         value.type.shape().has_rank() && value.type.shape().rank() == rank;
}

// Sets `numbers` to the last `count` numbers of an option, or to `count` copies of its only one.
// Returns false if they are not known.
bool ReadOption(const Operand& option, int count, Ints& numbers) {
  const std::optional<Ints> given = KnownInts(option);
  if (!given) return false;
  numbers =
      given->size() == 1 ? Ints(count, given->front()) : Ints(given->end() - count, given->end());
  return true;
}

// Works out the padding that a mode stands for.
bool ApplyPadMode(const Operand& mode, const ir::Shape& result, WindowCall& call) {
  if (!mode.type.constant()) return false;
  if (ops::PadModeNamed(mode.type.constant()->text()) != ops::PadMode::kSame) return true;
  for (const int axis : {0, 1}) {
    const ir::Dim input = call.x.type.shape()[2 + axis];
    if (!input.is_constant() || !result[2 + axis].is_constant()) return false;
    const int64_t reach = (result[2 + axis].value() - 1) * call.stride[axis] +
                          (call.taps[axis] - 1) * call.dilation[axis] + 1;
    const int64_t total = std::max<int64_t>(reach - input.value(), 0);
    call.pad[2 * axis] = total / 2;
    call.pad[2 * axis + 1] = total - total / 2;
  }
  return true;
}

// Adds a step to the call if it is one that may come next, and gives the instruction that ends it.
const Instruction* TakeStep(const BlockEditor& editor, const Instruction& step,
                            ConvolutionCall& call) {
  const Operand y = call.last->results[0];
  if (step.primitive == nullptr || step.may_fail || step.operands[0] != y) return nullptr;
  const bool is_linear = call.low == -kInfinity && call.high == kInfinity && call.norm == nullptr;
  if (is_linear && step.Calls("BatchNorm")) {
    const Instruction* item = editor.SoleUserOf(step.results[0]);
    if (item == nullptr || StoredNormOf(editor, *item) != &step) return nullptr;
    call.norm = &step;
    return item;
  }
  if (step.results[0].type.type() != y.type.type()) return nullptr;
  if (is_linear && !call.bias && step.Calls("BiasAdd")) {
    call.bias = step.operands[1];
    return &step;
  }
  const bool is_bounded = step.Calls("Maximum") || step.Calls("Minimum");
  const double bound = is_bounded ? KnownNumber(step.operands[1]).value_or(NAN) : 0;
  if (std::isnan(bound)) return nullptr;
  const auto raise = [&] {
    call.low = std::max(call.low, bound);
    call.high = std::max(call.high, bound);
  };
  if (step.Calls("Minimum")) {
    call.high = std::min(call.high, bound);
  } else if (step.Calls("Maximum") || step.Calls("ReLU")) {
    raise();
  } else if (step.Calls("ReLU6")) {
    raise();
    call.high = std::min(call.high, 6.0);
  } else {
    return nullptr;
  }
  return &step;
}

// A value on the way may have its shape read, but only once the last step has given the result.
ConvolutionCall WithSteps(const BlockEditor& editor, ConvolutionCall call) {
  const Instruction* first_shape = std::to_address(editor.instructions().end());
  while (true) {
    const Operand y = call.last->results[0];
    const Instruction* step = nullptr;
    int others = editor.UseCount(y);
    for (const Instruction* user : editor.UsersOf(y)) {
      if (user->Calls(ssa::PrimitiveId::kShape)) {
        first_shape = std::min(first_shape, user);
        --others;
      } else {
        step = user;
      }
    }
    ConvolutionCall longer = call;
    longer.last = step != nullptr && others == 1 ? TakeStep(editor, *step, longer) : nullptr;
    if (longer.last == nullptr || longer.last > first_shape) return call;
    longer.on_the_way.push_back(y);
    call = std::move(longer);
  }
}

// The amounts before and after each axis of a Pad.
std::optional<Ints> KnownPaddings(const Instruction& pad) {
  const ssa::Type pairs = pad.operands[1].type;
  if (!pairs.Is(ssa::Kind::kTuple) || pairs.items().size() != 4) return std::nullopt;
  Ints amounts;
  for (const ssa::Type pair : pairs.items()) {
    const std::optional<Ints> both = KnownInts({pair});
    if (!both || both->size() != 2) return std::nullopt;
    amounts.insert(amounts.end(), both->begin(), both->end());
  }
  return amounts;
}

// ONNX's MaxPool pads as `Select(Pad(trues), Pad(x), -inf)`.
void TakePadding(const BlockEditor& editor, WindowCall& call) {
  const Instruction* select = editor.SafeCallOf("Select", call.x);
  if (select == nullptr || KnownNumber(select->operands[2]) != -kInfinity) return;
  const Instruction* mask = editor.SafeCallOf("Pad", select->operands[0]);
  const Instruction* padded = editor.SafeCallOf("Pad", select->operands[1]);
  if (mask == nullptr || padded == nullptr || !IsImage(padded->operands[0].type)) return;
  const Instruction* fill = editor.DefinitionOf(mask->operands[0]);
  const std::optional<Ints> pad = KnownPaddings(*padded);
  const bool is_true = fill != nullptr ? fill->Calls("Fill") && KnownNumber(fill->operands[2]) == 1
                                       : ssa::IsFilledWith(mask->operands[0], 1);
  if (!is_true || !pad || pad != KnownPaddings(*mask) ||
      std::count(pad->begin(), pad->begin() + 4, 0) != 4 ||
      padded->results[0].type.type() != call.x.type.type()) {
    return;
  }
  call.x = padded->operands[0];
  call.pad.assign(pad->begin() + 4, pad->end());
}

}  // namespace

bool IsImage(ssa::Type type) { return IsF32({type}, 4); }

bool IsPlanarConvolution(const Instruction& instruction) {
  return (instruction.Calls("Conv") || instruction.Calls("Conv2D")) &&
         IsImage(instruction.operands[0].type) && IsImage(instruction.results[0].type);
}

const Instruction* StoredNormOf(const BlockEditor& editor, const Instruction& item) {
  if (!item.Calls(ssa::PrimitiveId::kTupleGetItem) || KnownNumber(item.operands[1]) != 0)
    return nullptr;
  const Instruction* norm = editor.SafeCallOf("BatchNorm", item.operands[0]);
  const bool is_stored = norm != nullptr && IsImage(norm->operands[ops::kBatchNorm.x].type) &&
                         IsF32(norm->operands[ops::kBatchNorm.scale], 1) &&
                         KnownNumber(norm->operands[ops::kBatchNorm.is_training]) == 0 &&
                         KnownNumber(norm->operands[ops::kBatchNorm.epsilon]);
  return is_stored ? norm : nullptr;
}

std::optional<ConvolutionCall> ReadConvolution(const BlockEditor& editor, const Instruction& call) {
  if (!IsPlanarConvolution(call) || call.may_fail) return std::nullopt;
  const ssa::Operands& operands = call.operands;
  if (!IsImage(operands[1].type) || !operands[1].type.shape().is_static()) return std::nullopt;
  const Ints w = operands[1].type.shape().Sizes();
  ConvolutionCall found = {{.x = operands[0], .taps = {w[2], w[3]}}, operands[1]};
  found.last = &call;
  const auto read = [&](const auto& options, int group) {
    found.group = static_cast<int64_t>(KnownNumber(operands[group]).value_or(0));
    return ReadOption(operands[options.stride], 2, found.stride) &&
           ReadOption(operands[options.pad], 4, found.pad) &&
           ReadOption(operands[options.dilation], 2, found.dilation);
  };
  const ops::ConvolutionOptions& options = ops::kConv2D.options;
  const bool is_known = call.Calls("Conv") ? read(ops::kConv.options, ops::kConv.group)
                                           : read(options, options.group) &&
                                                 ApplyPadMode(operands[options.pad_mode],
                                                              call.results[0].type.shape(), found);
  const bool is_depthwise = w[1] == 1 && found.group == w[0];
  if (!is_known || std::ranges::count(w, 0) > 0 || (found.group != 1 && !is_depthwise))
    return std::nullopt;
  // The kernel copies a padded image, which should not be much larger than the image itself.
  constexpr int64_t kMostPadding = 64;
  if (std::ranges::max(found.pad) > kMostPadding) return std::nullopt;
  return WithSteps(editor, std::move(found));
}

std::optional<WindowCall> ReadPooling(const BlockEditor& editor, const Instruction& call) {
  const ops::PoolOptions& options = ops::kPool.options;
  if ((!call.Calls("MaxPool") && !call.Calls("AvgPool")) || !IsImage(call.operands[0].type))
    return std::nullopt;
  WindowCall found = {.x = call.operands[ops::kPool.x]};
  if (!ReadOption(call.operands[options.kernel_size], 2, found.taps) ||
      !ReadOption(call.operands[options.strides], 2, found.stride) ||
      !ApplyPadMode(call.operands[options.pad_mode], call.results[0].type.shape(), found)) {
    return std::nullopt;
  }
  if (call.Calls("MaxPool") && std::ranges::max(found.pad) == 0) TakePadding(editor, found);
  return found;
}

}  // namespace hypha::pipeline
