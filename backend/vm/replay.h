// Repeats a call on small tensors at little cost. A loop mostly makes each call with the types and
// options of the last time, so a few comparisons can stand in for finding its plan.

#ifndef HYPHA_BACKEND_VM_REPLAY_H_
#define HYPHA_BACKEND_VM_REPLAY_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"

namespace hypha::backend::vm {

// The addresses of the results that replays have kept.
using KeptResults = absl::flat_hash_set<int64_t>;

namespace x86 {
class ReplayWriter;
}

class Replay {
 public:
  // Gives null if the call does not suit. With `may_keep`, a result that follows from sizes,
  // numbers and kept results alone is itself kept. `slots` says where the call's inputs lie.
  static std::unique_ptr<Replay> Record(Context& context, GroupRunner& runner, GroupCall call,
                                        std::span<const Slot> slots, bool may_keep,
                                        KeptResults& kept);

  bool keeps_result() const { return action_ == Action::kKeep; }
  // Makes the call as the virtual machine would, or changes nothing and gives false.
  bool Run(Heap& heap, Value* frame, Slot out);

 private:
  friend class x86::ReplayWriter;  // It does in machine code what Run does.

  enum class Action : uint8_t {
    kKeep,       // It gives the result that was kept.
    kPassFirst,  // It gives its first input.
    kBrief,      // It computes the result with Plan::RunBriefly.
  };

  // What an input, or an item of one, must be like.
  struct Guard {
    enum class Test : uint8_t { kType, kPayload, kItemCount, kSizes, kSizesWithElements };

    bool Holds(const Value& value) const;

    Slot slot = 0;
    int16_t input = 0;
    int16_t item = -1;
    uint16_t tag = 0;
    Test test = Test::kType;
    uint8_t rank = 0;
    // The first is the payload, or the count of items or elements. The rest are a tensor's sizes
    // after its first.
    std::array<int64_t, Heap::Form::kMostAxes> words = {};
  };
  // What the guards of one input must tell apart.
  enum class Detail : uint8_t { kSizes, kData, kOptions, kEverything };

  bool AddGuards(const GroupCall& call, std::span<const Slot> slots, const KeptResults* kept);
  bool AddGuard(Guard guard, const Value& value, Detail detail, const KeptResults* kept);
  bool Compute(Heap& heap, Value* frame, Value& result);

  Action action_ = Action::kBrief;
  absl::InlinedVector<Guard, 3> guards_;
  absl::InlinedVector<Slot, 4> dropped_;      // The registers that are at their last use.
  absl::InlinedVector<Slot, 4> overwritten_;  // Those of them that the result may lie on top of.
  absl::InlinedVector<const Value*, 10> inputs_;
  std::shared_ptr<const Plan> plan_;
  std::optional<Heap::Form> form_;  // Of a result that is small, and has axes.
  Value result_;                    // The one that is kept, or else a zero of rank 0.
  std::vector<Value> held_;         // The inputs that are known by their addresses.
};

// What one site has learned. A miss is a call that no replay served, and the site records a new
// replay after `patience` of them. It doubles that number whenever a replay has had too few hits.
struct SiteState {
  static constexpr int32_t kLeastPatience = 8;

  bool IsDueToRecord() { return ++misses >= patience; }
  void Record(Context& context, GroupRunner& runner, const GroupCall& call,
              std::span<const Slot> slots, KeptResults& kept);

  std::shared_ptr<Replay> replay;  // Machine code that was made from it holds it too.
  std::shared_ptr<const Plan> plan;
  uint32_t hits = 0;
  int16_t misses = 0;
  int16_t patience : 15 = kLeastPatience;
  bool may_keep : 1 = true;
};

}  // namespace hypha::backend::vm

#endif  // HYPHA_BACKEND_VM_REPLAY_H_
