#include "backend/vm/native/x86_replays.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "backend/kernels/math/fused_loop.h"
#include "backend/kernels/plan.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/native/region.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_frame.h"
#include "backend/vm/native/x86_small_work.h"
#include "backend/vm/native/x86_tensors.h"
#include "backend/vm/registers.h"
#include "backend/vm/replay.h"

namespace hypha::backend::vm::x86 {
namespace {

using Label = Assembler::Label;

// Holds the payload of the result. It is a register that calls preserve.
constexpr Register kResult = kR12;
constexpr Memory kSpareWord = {kRsp};

bool IsShared(uint16_t tag) { return static_cast<Kind>(tag) >= Kind::kTensor; }

Object* NewTensor(Heap* heap, const Heap::Form* form) {
  return Registers::GiveUp(heap->Tensor(*form));
}

Object* NewCopy(Heap* heap, const Heap::Form* form, const std::byte* elements) {
  Value tensor = heap->Tensor(*form);
  std::memcpy(tensor.mutable_data(), elements, tensor.byte_size());
  return Registers::GiveUp(std::move(tensor));
}

bool RunSmallKernel(std::byte* output, const Plan* plan, const Value* const* inputs, size_t) {
  return plan->small.run(inputs, output);
}

bool RunFusedLoop(std::byte* output, const Plan* plan, const Value* const* inputs, size_t count) {
  plan->fused_loop->RunWhole({inputs, count}, output);
  return true;
}

}  // namespace

class ReplayWriter {
 public:
  ReplayWriter(Assembler& out, const Code& code, const RegionNode& node, Replay& replay,
               Label failure)
      : out_(out),
        code_(code),
        node_(node),
        slots_(code.InputsOf(code.sites[node.at->table])),
        replay_(replay),
        failure_(failure) {}

  void Run() {
    for (const Replay::Guard& guard : replay_.guards_) Test(guard);
    uint16_t tag = Registers::TagOf(replay_.result_);
    if (replay_.action_ == Replay::Action::kBrief) {
      tag = Compute();
    } else {
      if (replay_.keeps_result()) {
        out_.LoadNumber(kResult, replay_.result_.id());
      } else {
        tag = *TagOfInput(0, -1);
        out_.Emit(kLoad, kResult, Frame::Payload(InRegion(slots_[0])));
        if ((slots_[0] & kLastUse) != 0) taken_ = 0;
      }
      if (IsShared(tag) && !taken_) {
        out_.Emit(kLoad, kRsi, kResult);
        AddShare(out_);
      }
    }
    for (int i = 0; i < std::ssize(slots_); ++i) {
      if ((slots_[i] & kLastUse) != 0 && IsShared(*TagOfInput(i, -1))) Drop(i);
    }
    out_.EmitWithNumber(kStoreNumber, Frame::Tag(InRegion(node_.at->out)), tag);
    out_.Emit(kStore, kResult, Frame::Payload(InRegion(node_.at->out)));
  }

 private:
  Slot InRegion(Slot slot) const { return IsRegister(slot) ? node_.frame_offset + slot : slot; }

  const Value* ConstantAt(int input) const {
    return IsRegister(slots_[input]) ? nullptr : &code_.constants[IndexOf(slots_[input])];
  }

  // Nothing for an item of a tuple that is known only by its address.
  std::optional<uint16_t> TagOfInput(int input, int item) const {
    if (const Value* constant = ConstantAt(input))
      return Registers::TagOf(item < 0 ? *constant : constant->items()[item]);
    for (const Replay::Guard& guard : replay_.guards_) {
      if (guard.input == input && guard.item == item) return guard.tag;
    }
    return std::nullopt;
  }

  // It uses rax.
  void Require(Memory place, int64_t number) {
    if (number == static_cast<int32_t>(number)) {
      out_.EmitWithNumber(
          number == static_cast<int8_t>(number) ? kCompareNumber : kCompareLongNumber, place,
          static_cast<int32_t>(number));
    } else {
      out_.LoadNumber(kRax, number);
      out_.Emit(kCompare, kRax, place);
    }
    out_.JumpIf(kNotEqual, failure_);
  }

  // The guards of a tuple's items follow its own, which leaves it in rdx.
  void Test(const Replay::Guard& guard) {
    using enum Replay::Guard::Test;
    const Memory value =
        guard.item < 0 ? Frame::Tag(InRegion(guard.slot)) : ItemOf(kRdx, guard.item);
    const Memory payload = PayloadOf(value);
    Require(value, guard.tag);
    if (guard.test == kType) return;
    if (guard.test == kPayload) return Require(payload, guard.words[0]);
    out_.Emit(kLoad, kRsi, payload);
    Require(FieldOf(&Object::count), guard.words[0]);
    if (guard.test == kItemCount) return out_.Emit(kLoad, kRdx, kRsi);
    out_.EmitWithNumber(kCompareNumber8, FieldOf(&Object::rank), guard.rank);
    out_.JumpIf(kNotEqual, failure_);
    for (int axis = 1; axis < guard.rank; ++axis) Require(TensorSize(axis), guard.words[axis]);
    if (guard.test == kSizes) return;
    out_.EmitWithNumber(kCompareNumber, FieldOf(&TensorObject::data), 0);
    out_.JumpIf(kEqual, failure_);
  }

  void LoadElements(Register to, int input, int item) {
    if (const Value* constant = ConstantAt(input)) {
      const Value& value = item < 0 ? *constant : constant->items()[item];
      return out_.LoadNumber(to, reinterpret_cast<uintptr_t>(value.data()));
    }
    Memory payload = Frame::Payload(InRegion(slots_[input]));
    if (item >= 0) {
      out_.Emit(kLoad, to, payload);
      payload = PayloadOf(ItemOf(to, item));
    }
    if (!IsShared(*TagOfInput(input, item))) return out_.Emit(kAddress, to, payload);
    out_.Emit(kLoad, to, payload);
    out_.Emit(kLoad, to, Memory{to, FieldOf(&TensorObject::data).offset});
  }

  // Gives the result a share of its own in an input that it may lie on top of, or else a new block.
  void FindRoom() {
    const Label done = out_.NewLabel();
    for (const Slot slot : replay_.overwritten_) {
      const Label is_shared = out_.NewLabel();
      out_.Emit(kLoad, kResult, Frame::Payload(InRegion(slot)));
      out_.Emit(kLoad, kRsi, kResult);
      RequireUnique(out_, is_shared);
      out_.Emit(kIncrement32, Memory{kResult, FieldOf(&Object::shares).offset});
      out_.Jump(done);
      out_.Bind(is_shared);
    }
    if (replay_.form_) {
      const std::optional<int> start = replay_.plan_->starts_from;
      out_.Emit(kLoad, kRdi, HostField(offsetof(NativeHost, heap)));
      out_.LoadNumber(kRsi, reinterpret_cast<uintptr_t>(&*replay_.form_));
      if (start) LoadElements(kRdx, *start, -1);
      start ? CallFunction(out_, NewCopy) : CallFunction(out_, NewTensor);
      out_.Emit(kLoad, kResult, kRax);
    } else {
      out_.Jump(failure_);
    }
    out_.Bind(done);
  }

  // Requires the elements of the result in rdi.
  void CallKernel(decltype(RunSmallKernel)* function) {
    out_.LoadNumber(kRsi, reinterpret_cast<uintptr_t>(replay_.plan_.get()));
    out_.LoadNumber(kRdx, reinterpret_cast<uintptr_t>(replay_.inputs_.data()));
    for (int32_t i = 0; i < std::ssize(slots_); ++i) {
      if (ConstantAt(i) != nullptr) continue;
      out_.Emit(kAddress, kRax, Frame::Tag(InRegion(slots_[i])));
      out_.Emit(kStore, kRax, Memory{kRdx, i * static_cast<int32_t>(sizeof(void*))});
    }
    out_.LoadNumber(kRcx, slots_.size());
    CallFunction(out_, function);
  }

  // Gives the tag of the result.
  uint16_t Compute() {
    const Plan& plan = *replay_.plan_;
    const bool is_number = replay_.result_.is_numeric();
    if (!is_number) {
      FindRoom();
    } else if (plan.starts_from) {
      out_.Emit(kLoad, kRax, Frame::Payload(InRegion(slots_[*plan.starts_from])));
      out_.Emit(kStore, kRax, kSpareWord);
    } else {
      out_.EmitWithNumber(kStoreNumber, kSpareWord, 0);
    }
    const auto find_output = [&] {
      is_number ? out_.Emit(kAddress, kRdi, kSpareWord)
                : out_.Emit(kLoad, kRdi, Memory{kResult, FieldOf(&TensorObject::data).offset});
    };
    const auto load = [this](Register to, int input, int item) { LoadElements(to, input, item); };
    const auto constant = [this](int input) { return ConstantAt(input); };
    const auto is_known = [&](const SmallKernel::Copy& copy) {
      return copy.argument < 0 || TagOfInput(copy.argument, copy.item).has_value();
    };
    if (plan.small) {
      find_output();
      if (!plan.small.copies || !std::ranges::all_of(*plan.small.copies, is_known) ||
          !WriteCopies(out_, *plan.small.copies, {load, constant})) {
        CallKernel(RunSmallKernel);
        out_.EmitWithNumber(kCompareNumber8, kRax, 0);
        out_.JumpIf(kEqual, is_number ? failure_ : GiveUpResult());
      }
    }
    if (plan.fused_loop) {
      find_output();
      const std::optional<FusedLoop::PlainChain> chain = plan.fused_loop->AsPlainChain();
      if (!chain || !WriteChain(out_, *chain, {load, constant})) CallKernel(RunFusedLoop);
    }
    if (!is_number) return TagOf(Kind::kTensor, plan.parts[0].dtype);
    out_.Emit(kLoad, kResult, kSpareWord);
    return Registers::TagOf(replay_.result_);
  }

  Label GiveUpResult() {
    return out_.Defer([&out = out_, failure = failure_] {
      out.Emit(kLoad, kRdi, kResult);
      CallFunction(out, Registers::DropObject);
      out.Jump(failure);
    });
  }

  void Drop(int input) {
    const Slot slot = InRegion(slots_[input]);
    out_.EmitWithNumber(kStoreNumber, Frame::Tag(slot), 0);
    if (taken_ == input) return;
    const Label done = out_.NewLabel();
    out_.Emit(kLoad, kRsi, Frame::Payload(slot));
    DropShare(out_, out_.Defer([&out = out_, done] {
      out.Emit(kLoad, kRdi, kRsi);
      CallFunction(out, Registers::DropObject);
      out.Jump(done);
    }));
    out_.Bind(done);
  }

  Assembler& out_;
  const Code& code_;
  const RegionNode& node_;
  const std::span<const Slot> slots_;
  Replay& replay_;
  const Label failure_;
  std::optional<int> taken_;  // The input whose share has passed to the result.
};

void WriteReplay(Assembler& out, const Code& code, const RegionNode& node, SiteState& site,
                 Label failure) {
  ReplayWriter(out, code, node, *site.replay, failure).Run();
  out.LoadNumber(kRax, reinterpret_cast<uintptr_t>(&site.hits));
  out.Emit(kIncrement32, Memory{kRax});
}

}  // namespace hypha::backend::vm::x86
