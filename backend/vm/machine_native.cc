// Defines how the virtual machine hands a run to machine code, helps it, and takes the run back.

#include <cstdint>

#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/machine_state.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/registers.h"

namespace hypha::backend::vm {

const Instruction* Machine::Step(const Instruction* at) {
  switch (at->opcode) {
    case Opcode::kLoop:
      return RunLoop(at);
    case Opcode::kAssert:
      return Assert(at);
    case Opcode::kSize:
      return Size(at);
    case Opcode::kGetElement:
      return GetElement(at);
    case Opcode::kSetElement:
    case Opcode::kAddElement:
      return UpdateElement(at);
    case Opcode::kRecord:
      return Record(at);
    case Opcode::kRecorded:
      return Recorded(at);
    case Opcode::kGroup:
      return RunGroup(at);
    case Opcode::kCopy:
      Registers::Copy(At(frame_, at->out), Find(at->a));
      return at + 1;
    case Opcode::kDrop:
      Registers::Drop(At(frame_, at->a));
      return at + 1;
    default:
      return RunSlow(at);
  }
}

Machine& Machine::MachineIn(NativeHost* host, Value* frame) {
  Machine& machine = *static_cast<Machine*>(host->machine);
  machine.frame_ = frame;
  return machine;
}

const Instruction* Machine::RunNative(const Instruction* at, const NativeLoop& loop) {
  // Near a limit the machine goes on by itself, so that it fails just where it would have.
  if (!MakeRoomForNative(loop.code())) return at;
  NativeHost host = {
      .step = [](NativeHost* host, const Instruction* at,
                 Value* frame) { return MachineIn(host, frame).Step(at) != nullptr; },
      .check_limits = [](NativeHost* host, const Instruction* at,
                         Value* frame) { return MachineIn(host, frame).IsWithinLimits(at); },
      .machine = this,
      .heap = &heap_,
      .frame = frame_,
      .top = top_,
      .highest_frame = registers_.end() - RegistersFor(loop.code()),
      .highest_top = room_ - loop.code().most_calls};
  const NativeExit& exit = loop.Run(host);
  frame_ = host.frame;
  top_ = host.top;
  for (const Instruction* call : exit.calls) {
    frame_ = &At(frame_, call->a);
    *top_++ = call;
  }
  return exit.next;
}

int64_t Machine::RegistersFor(const NativeCode& native) const {
  return native.deepest_frame + code_.largest_frame;
}

bool Machine::MakeRoomForNative(const NativeCode& native) {
  if (top_ - calls_.begin() + native.most_calls > context_.options().max_call_depth) return false;
  const int64_t registers = RegistersFor(native);
  if (registers_.end() - frame_ < registers && !registers_.Grow(frame_, registers, heap_).ok())
    return false;
  return room_ - top_ >= native.most_calls || GrowCalls(native.most_calls).ok();
}

}  // namespace hypha::backend::vm
