#include "backend/kernels/math/fused_loop.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/loops.h"
#include "backend/kernels/simd/chain.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/limits.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/views.h"

namespace hypha::backend {
namespace {

// All the intermediates of one block fit in the first-level cache.
constexpr int64_t kBufferBytes = 24 << 10;
constexpr int64_t kLongestBlock = 1536;
constexpr int64_t kBlockMultiple = 16;
// An operand with a shorter innermost axis is copied into the buffer, which costs less than short
// blocks.
constexpr int64_t kShortestRun = 128;

constexpr double kPassCost = 0.25;

// The slots of a simple loop lie close together, each with room for the widest dtype.
constexpr int64_t kSimpleBufferBytes = 3 << 10;
int64_t SimpleSlotBytes(int64_t count) { return (count + 7) / 8 * 64; }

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

// The view broadcasts to the result.
std::vector<FusedLoop::Axis> FusedLoop::AxesOf(const ops::View& view) const {
  std::vector<Axis> axes;
  auto own = std::ssize(view.sizes);
  for (const int64_t size : std::views::reverse(sizes_)) {
    const int64_t stride = --own >= 0 && view.sizes[own] != 1 ? view.strides[own] : 0;
    if (size == 1) continue;
    if (!axes.empty() && stride == axes.back().stride * axes.back().size) {
      axes.back().size *= size;
    } else {
      axes.push_back({size, stride});
    }
  }
  return axes;
}

int FusedLoop::Load(const Operand& term, bool is_bias, ir::DType promoted, ir::DType working) {
  const ir::DType dtype = term.type.dtype();
  int slot = term.slot;
  if (slot == kOutputSlot) slots_[slot].dtype = dtype;
  if (term.input >= 0 && element_count_ == 0) {
    slot = AddSlot({Slot::Source::kDirect, dtype, term.input});
  } else if (term.input >= 0) {
    ops::View view = term.part ? *term.part : ops::WholeView(term.type.shape().Sizes());
    if (is_bias) {
      view.sizes.resize(sizes_.size() - 1, 1);
      view.strides.resize(view.sizes.size());
    }
    const int64_t first_byte = view.first * ir::ByteSize(dtype);
    std::vector<Axis> axes = AxesOf(view);
    if (axes.empty() || (axes.size() == 1 && axes[0].stride == 1)) {
      slot = AddSlot({Slot::Source::kDirect, dtype, term.input, first_byte});
    } else if (axes.size() == 1 && axes[0].stride == 0) {
      return AddSlot({Slot::Source::kUniform,
                      working,
                      term.input,
                      first_byte,
                      {CastLoop(dtype, promoted), CastLoop(promoted, working)}});
    } else {
      slot = AddSlot({Slot::Source::kStrided, dtype, term.input, first_byte, {}, std::move(axes)});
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

  FindSlotsInPlace();
  MakeChains();
  PlaceSlots();
}

void FusedLoop::FindSlotsInPlace() {
  std::array<bool, kMaxSlots> is_read_by_loop = {};
  for (const Instruction& instruction : instructions_) {
    for (const int operand : instruction.operands)
      is_read_by_loop[operand] |= !instruction.is_step();
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (slot.source == Slot::Source::kStrided && slot.axes[0].size >= kShortestRun &&
        (run_ == 0 || run_ == slot.axes[0].size)) {
      slot.is_one_element = slot.axes[0].stride == 0 && !is_read_by_loop[i];
      slot.is_in_place = slot.axes[0].stride == 1 || slot.is_one_element;
      if (slot.is_in_place) run_ = slot.axes[0].size;
    }
    if (slot.source == Slot::Source::kUniform && !is_read_by_loop[i]) {
      slot.is_one_element = true;
      const Loop copy = CastLoop(slot.dtype, slot.dtype);
      slot.is_in_place = slot.conversions[0] == copy && slot.conversions[1] == copy;
    }
  }
}

// Replaces each run of instructions that can be steps of one chain by that chain.
void FusedLoop::MakeChains() {
  std::array<int, kMaxSlots> uses = {};
  for (const Instruction& instruction : instructions_) {
    for (const int operand : instruction.operands) ++uses[operand];
  }
  std::vector<Instruction> merged;
  int held = -1;  // The slot whose elements the accumulator holds.
  const auto add = [&](ChainOperation operation, int slot) {
    chain_steps_.push_back({operation, slots_[slot].is_one_element, static_cast<int16_t>(slot)});
    merged.back().chain_end = static_cast<int>(chain_steps_.size());
  };
  for (const Instruction& instruction : instructions_) {
    if (!instruction.is_step()) {
      merged.push_back(instruction);
      held = -1;
      continue;
    }
    const auto [x, y, unused] = instruction.operands;
    if (held < 0 || slots_[held].dtype != slots_[x].dtype) {
      const bool is_f32 = slots_[instruction.out].dtype == ir::DType::kF32;
      merged.push_back(
          {.chain_begin = static_cast<int>(chain_steps_.size()),
           .run_chain = is_f32 ? Vectorized<float>().run_chain : Vectorized<double>().run_chain});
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
  output_width_ = ir::ByteSize(slots_[kOutputSlot].dtype);
  int64_t offset = 0;
  for (int i = 0; i < std::ssize(slots_); ++i) {
    Slot& slot = slots_[i];
    const int width = ir::ByteSize(slot.dtype);
    if (slot.source == Slot::Source::kDirect) {
      direct_slots_.push_back({i, slot.input, slot.first_byte, width});
    } else if (slot.source == Slot::Source::kUniform && slot.is_in_place) {
      direct_slots_.push_back({i, slot.input, slot.first_byte, 0});
    } else if (slot.source == Slot::Source::kStrided) {
      strided_slots_.push_back(i);
    }
    if (!slot.is_buffered()) continue;
    buffered_slots_.push_back(i);
    slot.offset = offset;
    offset += block_ * width;
  }
  is_simple_ =
      element_count_ > 0 && element_count_ <= kLongestBlock && run_ == 0 &&
      std::ssize(buffered_slots_) * SimpleSlotBytes(element_count_) <= kSimpleBufferBytes &&
      std::ranges::none_of(buffered_slots_,
                           [this](int i) { return slots_[i].source == Slot::Source::kUniform; });
}

std::optional<FusedLoop::PlainChain> FusedLoop::AsPlainChain() const {
  if (instructions_.size() != 1 || instructions_[0].run_chain == nullptr || !strided_slots_.empty())
    return std::nullopt;
  PlainChain chain = {slots_[kOutputSlot].dtype, element_count_, chain_steps_};
  for (const Slot& slot : slots_) {
    chain.operands.push_back({slot.input, slot.first_byte, slot.conversions,
                              slot.source == Slot::Source::kUniform && !slot.is_in_place});
  }
  return chain;
}

const std::byte* FusedLoop::StartOfRun(const Slot& slot, const std::byte* first, int64_t run) {
  int64_t position = 0;
  for (size_t axis = 1; axis + 1 < slot.axes.size(); ++axis) {
    position += run % slot.axes[axis].size * slot.axes[axis].stride;
    run /= slot.axes[axis].size;
  }
  return first + (position + run * slot.axes.back().stride) * ir::ByteSize(slot.dtype);
}

void FusedLoop::Gather(const Slot& slot, const std::byte* first, int64_t begin, int64_t count,
                       std::byte* out) {
  const auto [length, stride] = slot.axes[0];
  const int width = ir::ByteSize(slot.dtype);
  // Along the second axis each run follows from the last, which saves dividing for short ones.
  const Axis outer = slot.axes.size() > 1 ? slot.axes[1] : Axis{1, 0};
  int64_t run = 0;
  int64_t runs_left = outer.size;
  const std::byte* from = first;
  if (begin >= length) {
    run = begin / length;
    runs_left -= run % outer.size;
    from = StartOfRun(slot, first, run);
  }
  for (int64_t start = begin - run * length;; start = 0) {
    const int64_t taken = std::min(count, length - start);
    if (stride == 0) {
      FillElements(slot.dtype, from, out, taken);
    } else if (stride == 1) {
      std::memcpy(out, from + start * width, taken * width);
    } else {
      DispatchWidth(slot.dtype, [&, stride = stride]<typename T>() {
        const T* const elements = reinterpret_cast<const T*>(from) + start * stride;
        for (int64_t i = 0; i < taken; ++i) reinterpret_cast<T*>(out)[i] = elements[i * stride];
      });
    }
    out += taken * width;
    if ((count -= taken) == 0) return;
    ++run;
    if (--runs_left > 0) {
      from += outer.stride * width;
    } else {
      from = StartOfRun(slot, first, run);
      runs_left = outer.size;
    }
  }
}

[[gnu::always_inline]] inline const FusedLoop::Instruction* FusedLoop::RunInstructions(
    std::byte* const* blocks, int64_t count) const {
  for (const Instruction& each : instructions_) {
    if (each.run_chain != nullptr) {
      each.run_chain(
          {{&chain_steps_[each.chain_begin], chain_steps_.data() + each.chain_end}, blocks}, count);
    } else if (const auto [x, y, z] = each.operands;
               !each.loop(blocks[each.out], count, blocks[x], blocks[y], blocks[z])) {
      return &each;
    }
  }
  return nullptr;
}

std::optional<int> FusedLoop::Run(std::span<const Value* const> inputs, std::byte* output,
                                  int64_t begin, int64_t end) const {
  alignas(64) std::byte buffer[kBufferBytes];
  std::array<std::byte*, kMaxSlots> blocks;
  const auto first_of = [&](const auto& slot) {
    return const_cast<std::byte*>(inputs[slot.input]->data()) + slot.first_byte;
  };
  for (const int i : buffered_slots_) {
    const Slot& slot = slots_[i];
    blocks[i] = buffer + slot.offset;
    if (slot.source != Slot::Source::kUniform) continue;
    alignas(8) std::byte promoted[8];
    alignas(8) std::byte element[8];
    slot.conversions[0](promoted, 1, first_of(slot), nullptr, nullptr);
    slot.conversions[1](slot.is_one_element ? blocks[i] : element, 1, promoted, nullptr, nullptr);
    if (!slot.is_one_element)
      FillElements(slot.dtype, element, blocks[i], std::min(block_, end - begin));
  }
  for (int64_t start = begin, count = 0; start < end; start += count) {
    const int64_t run = run_ == 0 ? 0 : start / run_;
    const int64_t place = start - run * run_;
    count = std::min({block_, end - start, run_ == 0 ? block_ : run_ - place});
    blocks[kOutputSlot] = output + (start - begin) * output_width_;
    for (const Direct& slot : direct_slots_)
      blocks[slot.slot] = first_of(slot) + start * slot.width;
    for (const int i : strided_slots_) {
      const Slot& slot = slots_[i];
      if (slot.is_in_place) {
        blocks[i] = const_cast<std::byte*>(StartOfRun(slot, first_of(slot), run)) +
                    place * slot.axes[0].stride * ir::ByteSize(slot.dtype);
      } else {
        Gather(slot, first_of(slot), start, count, blocks[i]);
      }
    }
    if (const Instruction* failed = RunInstructions(blocks.data(), count)) return failed->step;
  }
  return std::nullopt;
}

void FusedLoop::RunWhole(std::span<const Value* const> inputs, std::byte* output) const {
  if (!is_simple_) {
    Run(inputs, output, 0, element_count_);
    return;
  }
  alignas(64) std::byte buffer[kSimpleBufferBytes];
  std::array<std::byte*, kMaxSlots> blocks;
  blocks[kOutputSlot] = output;
  for (const Direct& slot : direct_slots_)
    blocks[slot.slot] = const_cast<std::byte*>(inputs[slot.input]->data()) + slot.first_byte;
  std::byte* free = buffer;
  for (const int i : buffered_slots_)
    blocks[i] = std::exchange(free, free + SimpleSlotBytes(element_count_));
  for (const int i : strided_slots_) {
    const Slot& slot = slots_[i];
    Gather(slot, inputs[slot.input]->data() + slot.first_byte, 0, element_count_, blocks[i]);
  }
  RunInstructions(blocks.data(), element_count_);
}

}  // namespace hypha::backend
