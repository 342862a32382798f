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
#include "backend/kernels/simd/chain.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::backend {
namespace {

// All the intermediates of one block fit in the first-level cache.
constexpr int64_t kBufferBytes = 24 << 10;
constexpr int64_t kLongestBlock = 1536;
constexpr int64_t kBlockMultiple = 16;
// A broadcast along a shorter axis is copied into the buffer, which costs less than short blocks.
constexpr int64_t kShortestRun = 128;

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
  if (conversions.loop != nullptr && element_count_ > 1 && ir::IsFloat(conversions.working[0])) {
    instructions_.back().in_chain = primitive.in_chain;
    instructions_.back().operand_count = primitive.operand_count;
  }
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

  MakeChains();
  PlaceSlots();
}

// Replaces each run of instructions that can be steps of one chain by that chain.
void FusedLoop::MakeChains() {
  std::array<int, kMaxSlots> uses = {};
  std::array<bool, kMaxSlots> is_read_by_loop = {};
  const auto is_step = [](const Instruction& x) {
    return x.in_chain.from_first != ChainOperation::kNone;
  };
  for (const Instruction& instruction : instructions_) {
    for (const int operand : instruction.operands) {
      ++uses[operand];
      is_read_by_loop[operand] |= !is_step(instruction);
    }
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    const bool is_broadcast = slot.source == Slot::Source::kBroadcast;
    if (is_broadcast && slot.axes[0].size >= kShortestRun &&
        (run_ == 0 || run_ == slot.axes[0].size)) {
      slot.is_one_element = slot.axes[0].stride == 0 && !is_read_by_loop[i];
      slot.is_in_place = slot.axes[0].stride != 0 || slot.is_one_element;
      if (slot.is_in_place) run_ = slot.axes[0].size;
    }
    if (slot.source == Slot::Source::kUniform && !is_read_by_loop[i]) {
      slot.is_one_element = true;
      const Loop copy = CastLoop(slot.dtype, slot.dtype);
      slot.is_in_place = slot.conversions[0] == copy && slot.conversions[1] == copy;
    }
  }

  std::vector<Instruction> merged;
  int held = -1;  // The slot whose elements the accumulator holds.
  const auto add = [&](ChainOperation operation, int slot) {
    chain_steps_.push_back({operation, slots_[slot].is_one_element, static_cast<int16_t>(slot)});
    merged.back().chain_end = static_cast<int>(chain_steps_.size());
  };
  for (const Instruction& instruction : instructions_) {
    if (!is_step(instruction)) {
      merged.push_back(instruction);
      held = -1;
      continue;
    }
    const auto [x, y, unused] = instruction.operands;
    if (held < 0 || slots_[held].dtype != slots_[x].dtype) {
      merged.push_back(
          {.out = instruction.out, .chain_begin = static_cast<int>(chain_steps_.size())});
    }
    const bool is_second = held != x && held == y && instruction.operand_count == 2 &&
                           instruction.in_chain.from_second != ChainOperation::kNone;
    if (held != x && !is_second) {
      add(ChainOperation::kLoad, x);
    } else if (uses[held] == 1) {
      chain_steps_.pop_back();  // Nothing else reads what was just stored.
    }
    add(is_second ? instruction.in_chain.from_second : instruction.in_chain.from_first,
        is_second ? x : y);
    add(ChainOperation::kStore, held = instruction.out);
  }
  instructions_ = std::move(merged);
}

void FusedLoop::PlaceSlots() {
  int64_t element_bytes = 0;
  for (const Slot& slot : slots_)
    element_bytes += slot.is_buffered() ? ir::ByteSize(slot.dtype) : 0;
  static_assert(kMaxSlots * sizeof(double) * kBlockMultiple <= kBufferBytes);
  block_ =
      element_bytes == 0
          ? ir::kMaxElements
          : std::min(kLongestBlock, kBufferBytes / element_bytes / kBlockMultiple * kBlockMultiple);
  int64_t offset = 0;
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (slot.source != Slot::Source::kComputed && slot.source != Slot::Source::kUniform) {
      moving_slots_.push_back(static_cast<int>(i));
    }
    if (!slot.is_buffered()) continue;
    slot.offset = offset;
    offset += block_ * ir::ByteSize(slot.dtype);
  }
}

const std::byte* FusedLoop::ElementOf(const Slot& slot, const std::byte* input, int64_t position) {
  for (const Axis& axis : slot.axes) {
    input += position % axis.size * axis.stride * ir::ByteSize(slot.dtype);
    position /= axis.size;
  }
  return input;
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
  for (size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    blocks[i] = buffer + slot.offset;
    if (slot.source != Slot::Source::kUniform) continue;
    if (slot.is_in_place) {
      blocks[i] = const_cast<std::byte*>(inputs[slot.input]->data());
      continue;
    }
    alignas(8) std::byte promoted[8];
    alignas(8) std::byte element[8];
    slot.conversions[0](promoted, 1, inputs[slot.input]->data(), nullptr, nullptr);
    slot.conversions[1](slot.is_one_element ? blocks[i] : element, 1, promoted, nullptr, nullptr);
    if (!slot.is_one_element)
      FillElements(slot.dtype, element, blocks[i], std::min(block_, end - begin));
  }
  for (int64_t start = begin, count = 0; start < end; start += count) {
    count = std::min({block_, end - start, run_ == 0 ? block_ : run_ - start % run_});
    for (const int i : moving_slots_) {
      const Slot& slot = slots_[i];
      if (i == kOutputSlot) {
        blocks[i] = output + (start - begin) * ir::ByteSize(slot.dtype);
        continue;
      }
      const std::byte* const whole = inputs[slot.input]->data();
      if (slot.source == Slot::Source::kDirect) {
        blocks[i] = const_cast<std::byte*>(whole) + start * ir::ByteSize(slot.dtype);
      } else if (slot.is_in_place) {
        blocks[i] = const_cast<std::byte*>(ElementOf(slot, whole, start));
      } else {
        Broadcast(slot, whole, start, count, blocks[i]);
      }
    }
    for (const Instruction& each : instructions_) {
      if (each.loop == nullptr) {
        const Chain chain = {
            {&chain_steps_[each.chain_begin], chain_steps_.data() + each.chain_end}, blocks.data()};
        const bool is_f32 = slots_[each.out].dtype == ir::DType::kF32;
        (is_f32 ? Vectorized<float>().run_chain : Vectorized<double>().run_chain)(chain, count);
      } else if (const auto [x, y, z] = each.operands;
                 !each.loop(blocks[each.out], count, blocks[x], blocks[y], blocks[z])) {
        return each.step;
      }
    }
  }
  return std::nullopt;
}

}  // namespace hypha::backend
