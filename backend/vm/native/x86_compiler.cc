#include "backend/vm/native/x86_compiler.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "backend/vm/code.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/native/region.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_calls.h"
#include "backend/vm/native/x86_frame.h"
#include "backend/vm/native/x86_instructions.h"
#include "backend/vm/native/x86_replays.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm::x86 {
namespace {

using Label = Assembler::Label;

constexpr Register kJumpsLeft = kR15;
constexpr Register kSaved[] = {kFrame, kConstants, kHost, kJumpsLeft, kR12, kR13};
// The stack holds a spare word and the rows. Together with kSaved and the return address, this is a
// multiple of 16 bytes, as calls require.
constexpr int32_t kStackBytes = 8 + Row::kMost * Row::kBytes;

// What the processor's registers hold, by the node.
using Frames = std::map<int, Frame>;

class Compiler {
 public:
  // Where paths meet, the registers are to hold what `hints` says, or else what the first path has.
  // With hints, only the rows that last until such a place are kept.
  Compiler(const Code& code, std::span<SiteState> sites, std::span<const RegionNode> nodes,
           const Frames* hints)
      : code_(code),
        sites_(sites),
        nodes_(nodes),
        has_hints_(hints != nullptr),
        hints_(has_hints_ ? *hints : Frames()) {
    for (const auto& [index, frame] : hints_) {
      for (const Row& row : frame.rows()) lasting_rows_.insert(row.origin);
    }
  }

  NativeCode Run() {
    for (const Register saved : kSaved) out_.Push(saved);
    out_.Emit(kAddress, kRsp, Memory{kRsp, -kStackBytes});
    out_.Emit(kLoad, kHost, kRdi);
    out_.Emit(kLoad, kFrame, HostField(offsetof(NativeHost, frame)));
    out_.LoadNumber(kConstants, reinterpret_cast<uintptr_t>(code_.constants.data()));
    out_.LoadNumber(kJumpsLeft, kJumpsBetweenChecks);
    Follow(0, Frame(out_));
    out_.WriteDeferred();
    out_.Bind(end_);
    out_.Emit(kStore, kFrame, HostField(offsetof(NativeHost, frame)));
    out_.Emit(kAddress, kRsp, Memory{kRsp, kStackBytes});
    for (size_t i = std::size(kSaved); i-- > 0;) out_.Pop(kSaved[i]);
    out_.Return();
    const std::span<const uint8_t> bytes = out_.Finish();
    native_.bytes.assign(bytes.begin(), bytes.end());
    return std::move(native_);
  }

  // What the last path to each meeting place had. For a loop, that is what one trip leaves the
  // next.
  const Frames& last_arrivals() const { return last_arrivals_; }

 private:
  struct Join {
    Label label;
    Frame frame;
  };

  void Exit(const Instruction* next, const RegionNode& node) {
    out_.LoadNumber(kRax, native_.exits.size());
    out_.Jump(end_);
    native_.exits.push_back({next, node.calls});
  }

  void CallHost(size_t callback, const RegionNode& node, Frame frame) {
    frame.Flush();
    out_.Emit(kLoad, kRdi, kHost);
    out_.LoadNumber(kRsi, reinterpret_cast<uintptr_t>(node.at));
    out_.Emit(kAddress, kRdx, Memory{kFrame, node.frame_offset});
    out_.Emit(kCall, HostField(callback));
    out_.EmitWithNumber(kCompareNumber8, kRax, 0);
    out_.JumpIf(kEqual, out_.Defer([this, &node] { Exit(nullptr, node); }));
  }

  // Every loop has a jump to code that is written already, so the limits are checked there.
  void JumpBack(const RegionNode& node, const Join& join) {
    out_.Emit(kDecrement, kJumpsLeft);
    out_.JumpIf(kNotEqual, join.label);
    out_.LoadNumber(kJumpsLeft, kJumpsBetweenChecks);
    CallHost(offsetof(NativeHost, check_limits), node, join.frame);
    join.frame.Reload();
    out_.Jump(join.label);
  }

  // Gives false if the code from there on is written already.
  bool Meet(int index, Frame& frame) {
    last_arrivals_.insert_or_assign(index, frame);
    if (const auto found = joins_.find(index); found != joins_.end()) {
      frame.Become(found->second.frame);
      JumpBack(nodes_[index], found->second);
      return false;
    }
    const auto hint = hints_.find(index);
    const Join join = {out_.NewLabel(), (hint != hints_.end() ? hint->second : frame).AtJoin(out_)};
    frame.Become(join.frame);
    out_.Bind(join.label);
    joins_.emplace(index, join);
    return true;
  }

  // Writes the code from a node on, until it meets code that is written or hands the run back.
  void Follow(int index, Frame frame) {
    for (;; index = nodes_[index].next) {
      const RegionNode& node = nodes_[index];
      native_.deepest_frame = std::max(native_.deepest_frame, IndexOf(node.frame_offset));
      native_.most_calls = std::max<int32_t>(native_.most_calls, std::ssize(node.calls));
      frame.KeepOnly(node.live_before);
      if (node.entries > 1 && !Meet(index, frame)) return;
      if (node.is_exit()) {
        frame.Flush();
        return Exit(node.at, node);
      }
      const Opcode opcode = node.at->opcode;
      InstructionWriter writer(out_, code_, node, frame,
                               !has_hints_ || lasting_rows_.contains(&node));
      if (IsBranch(opcode)) {
        writer.JumpUnlessTaken(Otherwise(node, frame));
      } else if (node.changes_frame()) {
        WriteTransfer(node, writer, frame);
      } else if (opcode == Opcode::kReturn) {
        writer.Return();
      } else if (opcode != Opcode::kJump && opcode != Opcode::kCall &&
                 opcode != Opcode::kReturnFrame) {
        WriteWork(node, writer, frame);
      }
    }
  }

  Label Otherwise(const RegionNode& node, const Frame& frame) {
    return out_.Defer([this, &node, frame] { Follow(node.otherwise, frame); });
  }

  void WriteTransfer(const RegionNode& node, InstructionWriter& writer, Frame& frame) {
    if (node.guessed_call != nullptr) {
      TestReturn(out_, node, Otherwise(node, frame));
      if (node.at->opcode == Opcode::kReturn) writer.Return();
    }
    frame.Flush();
    frame.Forget();
    if (node.guessed_call != nullptr) return PopCall(out_, node);
    const bool is_method = node.guessed_method != ssa::kNone;
    if (is_method) TestMethod(out_, code_, node, Otherwise(node, frame));
    if (node.is_pushed) TestRoom(out_, node, out_.Defer([this, &node] { Exit(node.at, node); }));
    if (is_method) UnpackClosure(out_, code_, node);
    if (node.is_pushed) PushCalls(out_, node);
  }

  void WriteWork(const RegionNode& node, InstructionWriter& writer, Frame& frame) {
    const Label done = out_.NewLabel();
    std::shared_ptr<Frame> after;
    const auto by_machine = [&] {
      if (after == nullptr) after = std::make_shared<Frame>(out_);
      return out_.Defer([this, &node, before = frame, after, done] {
        CallHost(offsetof(NativeHost, step), node, before);
        after->Reload();
        out_.Jump(done);
      });
    };
    // The first try only finds out what stays in registers, and a replay keeps nothing there.
    if (has_hints_ && node.at->opcode == Opcode::kGroup && sites_[node.at->a].replay != nullptr) {
      frame.Flush();
      frame.Forget();
      native_.replays.push_back(sites_[node.at->a].replay);
      WriteReplay(out_, code_, node, sites_[node.at->a], by_machine());
    } else if (!writer.Write(by_machine)) {
      CallHost(offsetof(NativeHost, step), node, frame);
      frame.Forget();
    }
    if (after != nullptr) *after = frame;
    out_.Bind(done);
  }

  const Code& code_;
  const std::span<SiteState> sites_;
  const std::span<const RegionNode> nodes_;
  const bool has_hints_;
  const Frames hints_;
  std::set<const RegionNode*> lasting_rows_;  // By origin.
  Assembler out_;
  const Label end_ = out_.NewLabel();
  NativeCode native_;
  std::map<int, Join> joins_;
  Frames last_arrivals_;
};

}  // namespace

NativeCode Compile(const Code& code, std::span<SiteState> sites, const Instruction* start) {
  const std::vector<RegionNode> nodes = FindRegion(code, start);
  if (!IsWorthCompiling(nodes) && !code.native.compiles_everything) return {};
  // The first try only finds out what the loops keep in registers.
  Compiler first(code, sites, nodes, nullptr);
  first.Run();
  return Compiler(code, sites, nodes, &first.last_arrivals()).Run();
}

}  // namespace hypha::backend::vm::x86
