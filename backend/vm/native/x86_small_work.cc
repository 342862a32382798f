#include "backend/vm/native/x86_small_work.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "backend/kernels/math/fused_loop.h"
#include "backend/runtime/kernel.h"
#include "backend/vm/native/x86_assembler.h"
#include "ir/dtype.h"

namespace hypha::backend::vm::x86 {
namespace {

constexpr int32_t kPacketBytes = 16;
// On more than this, the wider vectors of the kernels make up for the cost of calling them.
constexpr int64_t kMostChainBytes = 192;
constexpr int64_t kFurthestByte = INT32_MAX / 2;

constexpr Register kPointers[] = {kRsi, kRdx, kRcx, kR8, Register{9}, Register{10}, Register{11}};

// The accumulator is xmm0, and xmm1 takes each operand that lies in memory.
class ChainWriter {
 public:
  ChainWriter(Assembler& out, const FusedLoop::PlainChain& chain, const SmallInputs& inputs)
      : out_(out), chain_(chain), inputs_(inputs), width_(ir::ByteSize(chain.dtype)) {}

  bool Run() {
    if (chain_.count * width_ > kMostChainBytes || !AssignRegisters()) return false;
    for (const ChainStep& step : chain_.steps) {
      if (HasOperand(step) && step.is_uniform) LoadUniform(step.operand);
    }
    if (floats_.contains(kSign)) {
      out_.LoadNumber(kRax, uint64_t{1} << (8 * width_ - 1));
      out_.Emit(kBitsToFloat, floats_[kSign], kRax);
      Spread(floats_[kSign]);
    }
    for (const auto& [input, pointer] : pointers_) inputs_.load_elements(pointer, input, -1);
    const auto bytes = static_cast<int32_t>(chain_.count * width_);
    for (int32_t offset = 0; offset < bytes;) {
      const bool is_packet = bytes - offset >= kPacketBytes;
      for (const ChainStep& step : chain_.steps) Write(step, offset, is_packet);
      offset += is_packet ? kPacketBytes : width_;
    }
    return true;
  }

 private:
  static constexpr int kOutput = 0;
  static constexpr int kSign = -1;

  static bool HasOperand(const ChainStep& step) { return step.operation < ChainOperation::kReLU; }

  bool AssignRegisters() {
    using enum ChainOperation;
    const auto keep = [&](int operand) {
      floats_.try_emplace(operand, static_cast<Register>(kXmm1 + 1 + floats_.size()));
    };
    for (const ChainStep& step : chain_.steps) {
      if (step.operation == kMaximum || step.operation == kMinimum || step.operation == kReLU)
        return false;
      if (step.operation == kNeg) keep(kSign);
      if (!HasOperand(step) || step.operand == kOutput) continue;
      const auto& operand = chain_.operands[step.operand];
      if (operand.first_byte > kFurthestByte ||
          (operand.needs_conversion && inputs_.constant(operand.input) == nullptr)) {
        return false;
      }
      if (operand.input < 0 || step.is_uniform) {
        keep(step.operand);
      } else if (!pointers_.contains(operand.input)) {
        if (pointers_.size() == std::size(kPointers)) return false;
        pointers_.emplace(operand.input, kPointers[pointers_.size()]);
      }
    }
    return floats_.size() <= kXmm15 - kXmm1;
  }

  void Spread(Register reg) {
    if (width_ == 4) out_.Emit(OnPackets(kFloatInterleave, /*is_double=*/false), reg, reg);
    out_.Emit(OnPackets(kFloatInterleave, /*is_double=*/true), reg, reg);
  }

  void LoadUniform(int slot) {
    const auto& operand = chain_.operands[slot];
    if (const Value* constant = inputs_.constant(operand.input)) {
      uint64_t promoted = 0;
      uint64_t element = 0;
      operand.conversions[0](&promoted, 1, constant->data() + operand.first_byte, nullptr, nullptr);
      operand.conversions[1](&element, 1, &promoted, nullptr, nullptr);
      out_.LoadNumber(kRax, element);
      out_.Emit(kBitsToFloat, floats_[slot], kRax);
    } else {
      inputs_.load_elements(kRax, operand.input, -1);
      out_.Emit(OnFloats(kFloatLoad, width_ == 8), floats_[slot],
                Memory{kRax, static_cast<int32_t>(operand.first_byte)});
    }
    Spread(floats_[slot]);
  }

  Memory PlaceOf(int slot, int32_t offset) const {
    const auto& operand = chain_.operands[slot];
    return {slot == kOutput ? kRdi : pointers_.at(operand.input),
            offset + static_cast<int32_t>(operand.first_byte)};
  }

  void Write(const ChainStep& step, int32_t offset, bool is_packet) {
    const auto form = [&](FloatOpcode opcode) {
      return (is_packet ? OnPackets : OnFloats)(opcode, width_ == 8);
    };
    const bool is_held = floats_.contains(step.operand);
    const auto load = [&](Register to) {
      is_held ? out_.Emit(kFloatCopy, to, floats_[step.operand])
              : out_.Emit(form(kFloatLoad), to, PlaceOf(step.operand, offset));
    };
    const auto apply = [&](FloatOpcode opcode) {
      if (!is_held) load(kXmm1);
      out_.Emit(form(opcode), kXmm0, is_held ? floats_[step.operand] : kXmm1);
    };
    const auto apply_reversed = [&](FloatOpcode opcode) {
      load(kXmm1);
      out_.Emit(form(opcode), kXmm1, kXmm0);
      out_.Emit(kFloatCopy, kXmm0, kXmm1);
    };
    using enum ChainOperation;
    // clang-format off
    switch (step.operation) {
      case kLoad: return load(kXmm0);
      case ChainOperation::kAdd: return apply(kFloatAdd);
      case kSub: return apply(kFloatSubtract);
      case kSubFrom: return apply_reversed(kFloatSubtract);
      case kMul: return apply(kFloatMultiply);
      case kDiv: return apply(kFloatDivide);
      case kDivInto: return apply_reversed(kFloatDivide);
      case kSquare: return out_.Emit(form(kFloatMultiply), kXmm0, kXmm0);
      case kNeg: return out_.Emit(kFloatXor, kXmm0, floats_[kSign]);
      // clang-format on
      default:
        return is_held ? out_.Emit(kFloatCopy, floats_[step.operand], kXmm0)
                       : out_.Emit(form(kFloatStore), kXmm0, PlaceOf(step.operand, offset));
    }
  }

  Assembler& out_;
  const FusedLoop::PlainChain& chain_;
  const SmallInputs& inputs_;
  const int width_;
  std::map<int, Register> pointers_;  // By input.
  std::map<int, Register> floats_;    // By operand, for those that stay in a register.
};

}  // namespace

bool WriteCopies(Assembler& out, std::span<const SmallKernel::Copy> copies,
                 const SmallInputs& inputs) {
  const auto is_far = [](const auto& copy) { return std::max(copy.from, copy.to) > kFurthestByte; };
  if (std::ranges::any_of(copies, is_far)) return false;
  std::pair<int, int> loaded = {-1, -1};
  for (const auto& [argument, item, from, to, bytes] : copies) {
    if (argument < 0) {
      out.Emit(kFloatXor, kXmm0, kXmm0);
      out.LoadNumber(kRax, 0);
    } else if (std::exchange(loaded, {argument, item}) != std::pair(argument, item)) {
      inputs.load_elements(kRsi, argument, item);
    }
    for (int32_t done = 0, width = 0; done < bytes; done += width) {
      width = static_cast<int32_t>(std::bit_floor(std::min<uint64_t>(bytes - done, kPacketBytes)));
      const bool is_packet = width == kPacketBytes;
      if (argument >= 0) {
        out.Emit(is_packet ? kLoad128 : LoadOfWidth(width), kRax,
                 Memory{kRsi, static_cast<int32_t>(from) + done});
      }
      // In the forms for packets, the number of rax is that of xmm0.
      out.Emit(is_packet ? kStore128 : StoreOfWidth(width), kRax,
               Memory{kRdi, static_cast<int32_t>(to) + done});
    }
  }
  return true;
}

bool WriteChain(Assembler& out, const FusedLoop::PlainChain& chain, const SmallInputs& inputs) {
  return ChainWriter(out, chain, inputs).Run();
}

}  // namespace hypha::backend::vm::x86
