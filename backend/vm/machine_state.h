// The virtual machine during one run: its registers, its calls, and how it fails. machine.cc has
// the loop that dispatches instructions.

#ifndef HYPHA_BACKEND_VM_MACHINE_STATE_H_
#define HYPHA_BACKEND_VM_MACHINE_STATE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/type_check.h"
#include "backend/runtime/value.h"
#include "backend/vm/backtrace.h"
#include "backend/vm/code.h"
#include "backend/vm/machine.h"
#include "backend/vm/memos.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/registers.h"
#include "backend/vm/stack.h"
#include "ir/status_macros.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {

inline uintptr_t AddressOf(const Value* value) { return reinterpret_cast<uintptr_t>(value); }

inline Value& At(uintptr_t base, Slot offset) { return *reinterpret_cast<Value*>(base + offset); }
inline Value& At(const Value* base, Slot offset) { return At(AddressOf(base), offset); }

// Each step that is not written out in Dispatch returns the next instruction. One that fails sets
// `failure_` and returns null.
class Machine {
 public:
  Machine(const Code& code, Context& context, TypeCheck& types, Caches& caches, Memos& memos)
      : code_(code),
        start_(code.instructions.data()),
        context_(context),
        heap_(context.heap()),
        types_(types),
        caches_(caches),
        sites_(caches.sites.data()),
        memos_(memos) {}

  absl::StatusOr<Value> Run(int32_t start, std::span<const Value> inputs) {
    context_.deferral() = code_.deferral;
    if (!Reserve(start_, code_.largest_frame)) return failure_;
    std::ranges::copy(inputs, frame_);
    if (!Dispatch(start_ + start))
      return WithCallers(failure_, code_, failed_at_, {calls_.begin(), top_});
    if (!Succeeds(start_, Materialize(heap_, frame_[0]))) return failure_;
    return std::move(frame_[0]);
  }

 private:
  [[gnu::noinline]] bool Dispatch(const Instruction* at);

  ssa::Position PositionOf(const Instruction* at) const { return code_.positions[at - start_]; }

  std::nullptr_t Fail(ssa::Position position, const absl::Status& failure) {
    failure_ = Placed(failure, *code_.module->source, position.location);
    failed_at_ = position;
    return nullptr;
  }

  std::nullptr_t Fail(const Instruction* at, const absl::Status& failure) {
    return Fail(PositionOf(at), failure);
  }

  std::nullptr_t FailAt(const ssa::Instruction& origin, const absl::Status& failure) {
    if (origin.primitive == nullptr) return Fail(origin.position, failure);
    return Fail(origin.position, Attributed(failure, origin.primitive->name));
  }

  // Returns the next instruction if a check has passed. A failure has its place already.
  const Instruction* PassIfOk(const Instruction* at, absl::Status status) {
    if (status.ok()) return at + 1;
    failure_ = std::move(status);
    failed_at_ = PositionOf(at);
    return nullptr;
  }

  bool Succeeds(const Instruction* at, const absl::Status& status) {
    if (!status.ok()) Fail(at, status);
    return status.ok();
  }

  int JumpsUntilCheck() const { return code_.native.compiles_everything ? 1 : kJumpsBetweenChecks; }

  bool CheckLimits(const Instruction* at, int& steps) {
    steps = JumpsUntilCheck();
    return IsWithinLimits(at);
  }

  [[gnu::noinline]] bool IsWithinLimits(const Instruction* at) {
    return Succeeds(at, context_.CheckLimits());
  }

  Value& Find(Slot slot) const {
    const Value* base = (slot & kInConstants) != 0 ? code_.constants.data()
                        : (slot & kInWeights) != 0 ? context_.weights().data()
                                                   : frame_;
    return At(base, slot & -kSlotBytes);
  }

  void Take(Value& to, Slot slot) const {
    if ((slot & kLastUse) != 0) {
      Registers::Move(to, At(frame_, slot - kLastUse));
    } else {
      Registers::Copy(to, Find(slot));
    }
  }

  Value Take(Slot slot) const {
    Value value;
    Take(value, slot);
    return value;
  }

  // Makes room for `count` registers from the start of the frame. There is always room for any
  // function that a tail call may enter.
  bool Reserve(const Instruction* at, int64_t count) {
    return registers_.end() - frame_ >= count || GrowRegisters(at, count);
  }

  [[gnu::noinline]] bool GrowRegisters(const Instruction* at, int64_t count) {
    return Succeeds(at, registers_.Grow(frame_, count, heap_));
  }

  // Starts the frame of a call.
  bool Push(const Instruction* call) {
    // Nothing is live across a call with a tag, so its callee's frame starts where this one does.
    if (call->tag != 0 && top_[-1]->tag == call->tag) [[unlikely]]
      return true;
    frame_ = &At(frame_, call->a);
    if (top_ == room_ && !MakeRoomForCall(call)) [[unlikely]]
      return false;
    *top_++ = call;
    return Reserve(call, code_.largest_frame);
  }

  int64_t MostCalls() const { return std::max<int64_t>(context_.options().max_call_depth, 0); }

  [[gnu::noinline]] bool MakeRoomForCall(const Instruction* call) {
    // The entry's own call does not count.
    if (top_ - calls_.begin() > MostCalls())
      return Succeeds(call, context_.TooDeep(code_.module->functions[CalleeOf(*call)].name));
    return Succeeds(call, GrowCalls(1));
  }

  absl::Status GrowCalls(int64_t count) {
    HYPHA_RETURN_IF_ERROR(calls_.Grow(top_, count, heap_));
    room_ = calls_.begin() + std::min(calls_.end() - calls_.begin() - 1, MostCalls()) + 1;
    return absl::OkStatus();
  }

  // The function that a call enters, once the call's frame has been started.
  ssa::FunctionId CalleeOf(const Instruction& call) const {
    if (call.opcode == Opcode::kCall) return call.table;
    const Value& closure = frame_[call.c];
    return code_.methods[(closure.is_shared() ? closure.items()[0] : closure).id() + call.table];
  }

  // Ends a frame whose first registers hold the results.
  const Instruction* Pop() {
    const Instruction* call = *--top_;
    frame_ = &At(frame_, -call->a);
    return call + 1;
  }

  // Enters a method of the closure that follows the arguments in the current frame. The captures
  // are put in front of the arguments.
  [[gnu::noinline]] const Instruction* Enter(const Instruction* at) {
    const ssa::FunctionId method = CalleeOf(*at);
    Value closure;
    Registers::Move(closure, frame_[at->c]);
    if (closure.is_shared()) {
      const int64_t captures = std::ssize(closure.items()) - 1;
      for (int64_t i = at->c - 1; i >= 0; --i) Registers::Move(frame_[i + captures], frame_[i]);
      if (closure.is_unique()) {
        for (int64_t i = 0; i < captures; ++i) {
          Registers::Move(frame_[i], closure.mutable_items()[i + 1]);
        }
      } else {
        for (int64_t i = 0; i < captures; ++i) Registers::Copy(frame_[i], closure.items()[i + 1]);
      }
    }
    return start_ + code_.function_starts[method];
  }

  const Instruction* Assert(const Instruction* at) {
    return Registers::Read<bool>(Find(at->a)) ? at + 1 : Fail(at, code_.failures[at->table]);
  }

  const Instruction* Size(const Instruction* at) {
    const int64_t size = Find(at->a).size(at->table);
    if ((at->a & kLastUse) != 0) Registers::Drop(Find(at->a));
    Registers::Write(At(frame_, at->out), at->tag, size);
    return at + 1;
  }

  const Instruction* RunGroup(const Instruction* at) {
    SiteState& state = sites_[at->a];
    if (state.replay == nullptr || !state.replay->Run(heap_, frame_, at->out))
      return PlanAndRunGroup(at);
    ++state.hits;
    return at + 1;
  }

  const std::unique_ptr<NativeLoop>* NativeTable() const {
    return context_.options().native_code ? caches_.native.table() : nullptr;
  }

  // These are defined in machine_steps.cc.
  const Instruction* Store(const Instruction* at, absl::StatusOr<Value> result);
  const Instruction* RunBuiltin(const Instruction* at);
  const Instruction* PlanAndRunGroup(const Instruction* at);
  const Instruction* Recall(const Instruction* at);
  const Instruction* RunLoop(const Instruction* at);
  const Instruction* Select(const Instruction* at);
  // The row-major position that some indices name, or -1 after a failure.
  int64_t PositionIn(const Instruction* at, const Value& tensor, const Slot* indices);
  void FailOutOfRange(const Instruction* at, int64_t index, int64_t size);
  const Instruction* GetElement(const Instruction* at);
  const Instruction* UpdateElement(const Instruction* at);
  const Instruction* Record(const Instruction* at);
  const Instruction* Recorded(const Instruction* at);
  const Instruction* Save(const Instruction* at);
  const Instruction* Restore(const Instruction* at);
  absl::StatusOr<Value> ZerosOf(const Value& shape, ir::DType dtype);
  // The instructions that make, read or check shared values.
  const Instruction* RunSlow(const Instruction* at);

  // These are defined in machine_native.cc.
  // Runs an instruction that machine code has left to the machine.
  const Instruction* Step(const Instruction* at);
  static Machine& MachineIn(NativeHost* host, Value* frame);
  // Runs machine code for as long as it can go, and then takes up the calls that it has entered.
  const Instruction* RunNative(const Instruction* at, const NativeLoop& loop);
  int64_t RegistersFor(const NativeCode& native) const;
  bool MakeRoomForNative(const NativeCode& native);

  const Code& code_;
  const Instruction* const start_;
  Context& context_;
  Heap& heap_;
  TypeCheck& types_;
  Caches& caches_;
  SiteState* const sites_;
  Memos& memos_;
  std::unique_ptr<Machine> inner_;  // It runs the memoized functions, which call no others.

  Stack<Value> registers_;
  Value* frame_ = nullptr;
  Stack<const Instruction*> calls_;  // Those that have not returned.
  const Instruction** top_ = nullptr;
  const Instruction** room_ = nullptr;  // Where `top_` meets the end, or the limit on depth.
  std::vector<Value> arguments_;
  std::vector<const Value*> pointers_;
  absl::Status failure_;
  ssa::Position failed_at_;
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_MACHINE_STATE_H_
