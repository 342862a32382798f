#include "backend/kernels/math/fused_loop.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::backend {
namespace {

// All the intermediates of one block fit in the first-level cache.
constexpr int64_t kBufferBytes = 24 << 10;
constexpr int64_t kLongestBlock = 1024;
constexpr int64_t kBlockMultiple = 16;

constexpr double kPassCost = 0.25;

}  // namespace

FusedLoop::FusedLoop(std::vector<int64_t> sizes)
    : sizes_(std::move(sizes)),
      element_count_(ir::CheckedElementCount(sizes_).value_or(0)),
      slots_{{.source = Slot::Source::kOutput}} {}

int FusedLoop::AddSlot(Slot slot) {
  slots_.push_back(std::move(slot));
  return static_cast<int>(slots_.size()) - 1;
}

int FusedLoop::Emit(Loop loop, std::array<int, kMaxOperands> operands, ir::DType dtype, int step) {
  const int out = AddSlot({.dtype = dtype});
  instructions_.push_back({loop, out, operands, step});
  return out;
}

int FusedLoop::Convert(int slot, ir::DType dtype) {
  if (slots_[slot].dtype == dtype) return slot;
  cost_ += kPassCost;
  return Emit(CastLoop(slots_[slot].dtype, dtype), {slot}, dtype, /*step=*/0);
}

std::vector<FusedLoop::Axis> FusedLoop::BroadcastAxes(std::vector<int64_t> input_sizes) const {
  input_sizes.insert(input_sizes.begin(), sizes_.size() - input_sizes.size(), 1);
  std::vector<Axis> axes;
  int64_t stride = 1;
  for (int axis = static_cast<int>(sizes_.size()) - 1; axis >= 0; --axis) {
    if (sizes_[axis] == 1) continue;
    const bool moves = input_sizes[axis] != 1;
    if (!axes.empty() && (axes.back().stride != 0) == moves) {
      axes.back().size *= sizes_[axis];
    } else {
      axes.push_back({sizes_[axis], moves ? stride : 0});
    }
    stride *= input_sizes[axis];
  }
  return axes;
}

int FusedLoop::Load(const Operand& term, bool is_bias, ir::DType promoted, ir::DType working) {
  const ir::DType dtype = term.type.dtype();
  int slot = term.slot;
  if (slot == kOutputSlot) slots_[slot].dtype = dtype;
  if (term.input >= 0) {
    std::vector<int64_t> sizes = term.type.shape().Sizes();
    const int64_t count = ir::CheckedElementCount(sizes).value_or(0);
    if (count == element_count_ || element_count_ == 0) {
      slot = AddSlot({Slot::Source::kDirect, dtype, term.input});
    } else if (count == 1) {
      return AddSlot({Slot::Source::kUniform,
                      working,
                      term.input,
                      {CastLoop(dtype, promoted), CastLoop(promoted, working)}});
    } else {
      if (is_bias) sizes.resize(sizes_.size() - 1, 1);
      slot = AddSlot({Slot::Source::kBroadcast, dtype, term.input, {}, BroadcastAxes(sizes)});
      cost_ += kPassCost;
    }
  }
  return Convert(Convert(slot, promoted), working);
}

FusedLoop::Operand FusedLoop::Append(const Elementwise& primitive,
                                     std::span<const Operand> operands, ir::Type result, int step) {
  std::vector<ir::Type> types;
  for (const Operand& operand : operands) types.push_back(operand.type);
  const Conversions conversions = ConversionsFor(primitive, types, result.dtype());
  std::array<int, kMaxOperands> slots = {};
  for (int i = 0; i < primitive.operand_count; ++i) {
    slots[i] = Load(operands[i], primitive.has_bias && i == 1, conversions.promoted[i],
                    conversions.working[i]);
  }
  cost_ += primitive.cost * std::max(1, ir::ByteSize(conversions.working[1]) / 4);
  const int computed = conversions.loop == nullptr
                           ? slots[0]
                           : Emit(conversions.loop, slots, conversions.computed, step);
  const int slot = Convert(computed, result.dtype());
  return {.type = std::move(result), .slot = slot};
}

void FusedLoop::Finish(const Operand& result) {
  const ir::DType dtype = result.type.dtype();
  if (instructions_.empty() || instructions_.back().out != result.slot) {
    Emit(CastLoop(dtype, dtype), {result.slot}, dtype, /*step=*/0);
  }
  slots_.pop_back();
  instructions_.back().out = kOutputSlot;
  slots_[kOutputSlot].dtype = dtype;

  int64_t element_bytes = 0;
  for (const Slot& slot : slots_)
    element_bytes += slot.is_buffered() ? ir::ByteSize(slot.dtype) : 0;
  static_assert(kMaxSlots * sizeof(double) * kBlockMultiple <= kBufferBytes);
  block_ =
      element_bytes == 0
          ? ir::kMaxElements
          : std::min(kLongestBlock, kBufferBytes / element_bytes / kBlockMultiple * kBlockMultiple);
  int64_t offset = 0;
  for (Slot& slot : slots_) {
    if (!slot.is_buffered()) continue;
    slot.offset = offset;
    offset += block_ * ir::ByteSize(slot.dtype);
  }
}

void FusedLoop::Broadcast(const Slot& slot, const std::byte* input, int64_t begin, int64_t count,
                          std::byte* out) {
  const std::span<const Axis> axes = slot.axes;
  std::array<int64_t, ir::kMaxRank> index;
  int64_t position = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    index[axis] = begin % axes[axis].size;
    begin /= axes[axis].size;
    if (axis > 0) position += index[axis] * axes[axis].stride;
  }
  const int width = ir::ByteSize(slot.dtype);
  for (int64_t start = index[0]; count > 0; start = 0) {
    const int64_t run = std::min(count, axes[0].size - start);
    if (axes[0].stride == 0) {
      FillElements(slot.dtype, input + position * width, out, run);
    } else {
      std::memcpy(out, input + (position + start) * width, run * width);
    }
    out += run * width;
    count -= run;
    for (size_t axis = 1; axis < axes.size(); ++axis) {
      position += axes[axis].stride;
      if (++index[axis] < axes[axis].size) break;
      position -= axes[axis].size * axes[axis].stride;
      index[axis] = 0;
    }
  }
}

std::optional<int> FusedLoop::Run(std::span<const Value* const> inputs, std::byte* output,
                                  int64_t begin, int64_t end) const {
  alignas(64) std::byte buffer[kBufferBytes];
  std::array<std::byte*, kMaxSlots> blocks;
  for (int64_t start = begin; start < end; start += block_) {
    const int64_t count = std::min(block_, end - start);
    for (size_t i = 0; i < slots_.size(); ++i) {
      const Slot& slot = slots_[i];
      blocks[i] = buffer + slot.offset;
      if (slot.source == Slot::Source::kOutput) {
        blocks[i] = output + start * ir::ByteSize(slot.dtype);
      } else if (slot.source == Slot::Source::kDirect) {
        blocks[i] =
            const_cast<std::byte*>(inputs[slot.input]->data()) + start * ir::ByteSize(slot.dtype);
      } else if (slot.source == Slot::Source::kBroadcast) {
        Broadcast(slot, inputs[slot.input]->data(), start, count, blocks[i]);
      } else if (slot.source == Slot::Source::kUniform && start == begin) {
        alignas(8) std::byte promoted[8];
        alignas(8) std::byte element[8];
        slot.conversions[0](promoted, 1, inputs[slot.input]->data(), nullptr, nullptr);
        slot.conversions[1](element, 1, promoted, nullptr, nullptr);
        FillElements(slot.dtype, element, blocks[i], count);
      }
    }
    for (const auto& [loop, out, operands, step] : instructions_) {
      if (!loop(blocks[out], count, blocks[operands[0]], blocks[operands[1]],
                blocks[operands[2]])) {
        return step;
      }
    }
  }
  return std::nullopt;
}

}  // namespace hypha::backend
