// Machine code for a hot loop of the virtual machine.
//
// The code does arithmetic, element access, calls and replays itself, and has the machine run each
// other instruction. That includes every one that fails, so errors are the machine's own. Whenever
// the machine takes over, it finds its live registers in its frame.

#ifndef HYPHA_BACKEND_VM_NATIVE_NATIVE_LOOP_H_
#define HYPHA_BACKEND_VM_NATIVE_NATIVE_LOOP_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/replay.h"

namespace hypha::backend::vm {

// What machine code shares with the machine. Each callback gives false after a failure.
struct NativeHost {
  using Callback = bool (*)(NativeHost* host, const Instruction* at, Value* frame);

  Callback step;  // Runs an instruction that is no jump, call or return.
  Callback check_limits;
  void* machine;
  Heap* heap;

  // The tops of the two stacks, which the code moves, and how far it may move them.
  Value* frame;
  const Instruction** top;
  const Value* highest_frame;
  const Instruction* const* highest_top;
};

// A place where machine code hands the run back.
struct NativeExit {
  const Instruction* next = nullptr;      // Null after a failure.
  std::vector<const Instruction*> calls;  // Those that it has entered in place, outermost first.
};

struct NativeCode {
  // A function that takes a NativeHost* and gives an index in `exits`. Empty if none was made.
  std::vector<uint8_t> bytes;
  std::vector<NativeExit> exits;
  std::vector<std::shared_ptr<Replay>> replays;  // Those that it points into.
  int32_t deepest_frame = 0;  // In registers, from the frame that it is entered with.
  int32_t most_calls = 0;
};

class NativeLoop {
 public:
  // Null if too little would be gained from `start` on, or if this processor or system cannot run
  // such code.
  static std::unique_ptr<NativeLoop> Compile(const Code& code, std::span<SiteState> sites,
                                             const Instruction* start);

  NativeLoop(const NativeLoop&) = delete;
  NativeLoop& operator=(const NativeLoop&) = delete;
  ~NativeLoop();

  const NativeCode& code() const { return code_; }
  const NativeExit& Run(NativeHost& host) const {
    return code_.exits[reinterpret_cast<int32_t (*)(NativeHost*)>(memory_)(&host)];
  }

 private:
  NativeLoop(NativeCode code, void* memory) : code_(std::move(code)), memory_(memory) {}

  NativeCode code_;
  void* memory_;
};

// The loops that have been compiled, by the instruction that each starts at. Not thread-safe.
class NativeLoops {
 public:
  // An entry for each instruction, or null while there are no loops at all.
  const std::unique_ptr<NativeLoop>* table() const {
    return loops_.empty() ? nullptr : loops_.data();
  }
  // Notes that a run was found at this instruction. The second time shows that it is hot, and it is
  // then compiled if it can be.
  void Sample(const Code& code, std::span<SiteState> sites, int32_t instruction);
  // The code for a replay that has been replaced is right but slow, so a later run starts afresh.
  void NoteStaleReplay() { is_stale_ = true; }
  void StartRun();

 private:
  std::vector<std::unique_ptr<NativeLoop>> loops_;
  std::vector<uint8_t> samples_;  // By instruction.
  int count_ = 0;
  bool is_stale_ = false;
  int64_t runs_ = 0;      // Since it last started afresh.
  int64_t patience_ = 1;  // The fewest runs between fresh starts, which doubles at each.
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_NATIVE_NATIVE_LOOP_H_
