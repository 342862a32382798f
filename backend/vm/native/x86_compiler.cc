#include "backend/vm/native/x86_compiler.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "backend/vm/code.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/native/x86_assembler.h"
#include "backend/vm/native/x86_instructions.h"

namespace hypha::backend::vm::x86 {
namespace {

using Label = Assembler::Label;

constexpr Register kHost = kRbp;
constexpr Register kJumpsLeft = kR15;
// With one more for the return address and one that is spare, calls find the stack aligned.
constexpr Register kSaved[] = {kFrame, kConstants, kHost, kJumpsLeft, kRcx};

// Past these, the code hands the run back.
constexpr size_t kMostInstructions = 4096;
constexpr size_t kMostCalls = 24;

// An instruction, inside the calls that have been written in place.
struct Place {
  const Instruction* at;
  std::vector<const Instruction*> calls;

  Slot FrameOffset() const {
    Slot offset = 0;
    for (const Instruction* call : calls) offset += call->a;
    return offset;
  }
  friend auto operator<=>(const Place&, const Place&) = default;
};

class Compiler {
 public:
  explicit Compiler(const Code& code) : code_(code) {}

  NativeCode Run(const Instruction* start) && {
    for (const Register saved : kSaved) out_.Push(saved);
    out_.Emit(kLoad, kFrame, kRdi);
    out_.Emit(kLoad, kHost, kRsi);
    out_.LoadNumber(kConstants, reinterpret_cast<uintptr_t>(code_.constants.data()));
    out_.LoadNumber(kJumpsLeft, kJumpsBetweenChecks);
    start_ = {start};
    Follow(start_);
    while (!later_.empty()) {
      const auto [label, write] = std::move(later_.back());
      later_.pop_back();
      out_.Bind(label);
      write();
    }
    if (!has_loop_ && !code_.native.compiles_everything) return {};
    out_.Bind(end_);
    for (size_t i = std::size(kSaved); i-- > 0;) out_.Pop(kSaved[i]);
    out_.Return();
    const std::span<const uint8_t> bytes = out_.Finish();
    native_.bytes.assign(bytes.begin(), bytes.end());
    return std::move(native_);
  }

 private:
  // Code that is written after the path that is being followed, and so lies out of its way.
  Label Later(std::function<void()> write) {
    return later_.emplace_back(out_.NewLabel(), std::move(write)).first;
  }

  void Exit(const Place& place) {
    out_.LoadNumber(kRax, native_.exits.size());
    out_.Jump(end_);
    native_.exits.push_back({place.at, place.calls});
  }

  void CallHost(size_t callback, const Place& place) {
    out_.Emit(kLoad, kRdi, kHost);
    out_.LoadNumber(kRsi, reinterpret_cast<uintptr_t>(place.at));
    out_.Emit(kAddress, kRdx, Memory{kFrame, place.FrameOffset()});
    out_.Emit(kCall, Memory{kHost, static_cast<int32_t>(callback)});
    out_.EmitWithNumber(kCompareNumber8, kRax, 0);
    out_.JumpIf(kEqual, Later([this, calls = place.calls] { Exit({nullptr, calls}); }));
  }

  // Every loop has a jump to code that is written already, so the limits are checked there.
  void JumpBack(const Place& place, Label target) {
    has_loop_ |= place == start_;
    out_.Emit(kDecrement, kJumpsLeft);
    out_.JumpIf(kNotEqual, target);
    out_.LoadNumber(kJumpsLeft, kJumpsBetweenChecks);
    CallHost(offsetof(NativeHost, check_limits), place);
    out_.Jump(target);
  }

  // Writes the code from a place on, until it meets code that is written or hands the run back.
  void Follow(Place place) {
    while (true) {
      if (const auto found = labels_.find(place); found != labels_.end())
        return JumpBack(place, found->second);
      if (labels_.size() >= kMostInstructions) return Exit(place);
      out_.Bind(labels_[place] = out_.NewLabel());
      if (!Advance(place)) return Exit(place);
    }
  }

  // Writes one instruction and moves on, unless it is one for the machine.
  bool Advance(Place& place) {
    const Instruction& at = *place.at;
    const Instruction* const first = code_.instructions.data();
    InstructionWriter writer(out_, code_, place.FrameOffset());
    if (IsBranch(at.opcode)) {
      writer.JumpUnless(at,
                        Later([this, other = Place{first + at.c, place.calls}] { Follow(other); }));
      place.at = first + at.out;
      return true;
    }
    switch (at.opcode) {
      case Opcode::kJump:
        place.at = first + at.out;
        return true;
      case Opcode::kCall:
        if (at.tag != 0 || place.calls.size() == kMostCalls ||
            std::ranges::count(place.calls, &at) > 0)
          return false;
        place.calls.push_back(&at);
        place.at = first + at.out;
        native_.deepest_frame = std::max(native_.deepest_frame, IndexOf(place.FrameOffset()));
        native_.most_calls = std::max<int32_t>(native_.most_calls, std::ssize(place.calls));
        return true;
      case Opcode::kReturn:
      case Opcode::kReturnFrame:
        if (place.calls.empty()) return false;
        if (at.opcode == Opcode::kReturn && !writer.Take(0, at.a)) return false;
        place.at = place.calls.back() + 1;
        place.calls.pop_back();
        return true;
      case Opcode::kInvoke:
      case Opcode::kTailInvoke:
      case Opcode::kHalt:
        return false;
      default:
        WriteWork(place, writer);
        ++place.at;
        return true;
    }
  }

  void WriteWork(const Place& place, InstructionWriter& writer) {
    const Label done = out_.NewLabel();
    const auto by_machine = [&] {
      return Later([this, place, done] {
        CallHost(offsetof(NativeHost, step), place);
        out_.Jump(done);
      });
    };
    if (!writer.Write(*place.at, by_machine)) CallHost(offsetof(NativeHost, step), place);
    out_.Bind(done);
  }

  const Code& code_;
  Assembler out_;
  const Label end_ = out_.NewLabel();
  NativeCode native_;
  Place start_;
  bool has_loop_ = false;
  std::map<Place, Label> labels_;
  std::vector<std::pair<Label, std::function<void()>>> later_;
};

}  // namespace

NativeCode Compile(const Code& code, const Instruction* start) { return Compiler(code).Run(start); }

}  // namespace hypha::backend::vm::x86
