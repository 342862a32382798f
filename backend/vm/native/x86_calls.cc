#include "backend/vm/native/x86_calls.h"

#include <cstddef>
#include <cstdint>

#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/native/region.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_frame.h"
#include "backend/vm/native/x86_tensors.h"
#include "backend/vm/registers.h"

namespace hypha::backend::vm::x86 {
namespace {

constexpr Memory kTop = HostField(offsetof(NativeHost, top));
constexpr int32_t kCallBytes = sizeof(void*);

// The slot of one of the callee's registers.
Slot InCallee(const RegionNode& node, int index) {
  return node.frame_offset + (node.at->opcode == Opcode::kTailInvoke ? 0 : node.at->a) +
         SlotAt(index);
}

int32_t BytesPushed(const RegionNode& node) {
  return kCallBytes * static_cast<int32_t>(node.calls.size() + 1);
}

}  // namespace

void TestReturn(Assembler& out, const RegionNode& node, Assembler::Label wrong) {
  out.Emit(kLoad, kRax, kTop);
  out.LoadNumber(kRcx, reinterpret_cast<uintptr_t>(node.guessed_call));
  out.Emit(kCompare, kRcx, Memory{kRax, -kCallBytes});
  out.JumpIf(kNotEqual, wrong);
}

void TestMethod(Assembler& out, const Code& code, const RegionNode& node, Assembler::Label wrong) {
  const Slot closure = InCallee(node, node.at->c);
  const bool has_captures = code.module->CaptureCount(node.guessed_method) > 0;
  out.EmitWithNumber(kCompareNumber8, Frame::Tag(closure),
                     static_cast<int>(has_captures ? Kind::kClosure : Kind::kGraph));
  out.JumpIf(kNotEqual, wrong);
  if (has_captures) {
    out.Emit(kLoad, kRsi, Frame::Payload(closure));
    out.EmitWithNumber(kCompareNumber32, FieldOf(&Object::shares), 1);
    out.JumpIf(kNotEqual, wrong);
  }
  out.LoadNumber(kRax,
                 code.method_starts[code.module->functions[node.guessed_method].closure_kind]);
  out.Emit(kCompare, kRax, has_captures ? PayloadOf(ItemOf(kRsi, 0)) : Frame::Payload(closure));
  out.JumpIf(kNotEqual, wrong);
}

void UnpackClosure(Assembler& out, const Code& code, const RegionNode& node) {
  const int captures = code.module->CaptureCount(node.guessed_method);
  if (captures == 0) return;
  out.Emit(kLoad, kRsi, Frame::Payload(InCallee(node, node.at->c)));
  // An argument has just been written in two halves, which one wide read would have to wait for.
  for (int i = node.at->c - 1; i >= 0; --i) {
    for (const auto half : {Frame::Tag, Frame::Payload}) {
      out.Emit(kLoad, kRax, half(InCallee(node, i)));
      out.Emit(kStore, kRax, half(InCallee(node, i + captures)));
    }
  }
  for (int i = 0; i < captures; ++i) {
    out.Emit(kLoad128, kXmm0, ItemOf(kRsi, i + 1));
    out.Emit(kStore128, kXmm0, Frame::Tag(InCallee(node, i)));
  }
  out.Emit(kLoad, kRdi, kRsi);
  CallFunction(out, Registers::DropEmptied);
}

void TestRoom(Assembler& out, const RegionNode& node, Assembler::Label full) {
  out.Emit(kLoad, kRax, kTop);
  out.Emit(kAddress, kRax, Memory{kRax, BytesPushed(node)});
  out.Emit(kCompare, kRax, HostField(offsetof(NativeHost, highest_top)));
  out.JumpIf(kAbove, full);
  out.Emit(kAddress, kRax, Frame::Tag(InCallee(node, 0)));
  out.Emit(kCompare, kRax, HostField(offsetof(NativeHost, highest_frame)));
  out.JumpIf(kAbove, full);
}

void PushCalls(Assembler& out, const RegionNode& node) {
  out.Emit(kLoad, kRax, kTop);
  for (size_t i = 0; i <= node.calls.size(); ++i) {
    out.LoadNumber(kRcx,
                   reinterpret_cast<uintptr_t>(i < node.calls.size() ? node.calls[i] : node.at));
    out.Emit(kStore, kRcx, Memory{kRax, kCallBytes * static_cast<int32_t>(i)});
  }
  out.Emit(kAddress, kRax, Memory{kRax, BytesPushed(node)});
  out.Emit(kStore, kRax, kTop);
  out.Emit(kAddress, kFrame, Frame::Tag(InCallee(node, 0)));
}

void PopCall(Assembler& out, const RegionNode& node) {
  out.EmitWithNumber(kAddNumber, kTop, -kCallBytes);
  out.Emit(kAddress, kFrame, Memory{kFrame, -node.guessed_call->a});
}

}  // namespace hypha::backend::vm::x86
