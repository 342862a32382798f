// Decides what each forward function stores on a tape, and how the backward code finds its way.
//
// The recorders that tail calls connect form a *region*, such as a loop. Its forward functions run
// one after another, so its backward functions must do the same in reverse. Where several functions
// can have come before, a *gate* reads a tag from the tape to learn which one did.

#ifndef HYPHA_PIPELINE_PASSES_TAPE_PLAN_H_
#define HYPHA_PIPELINE_PASSES_TAPE_PLAN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "pipeline/passes/recorders.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

struct Gate {
  std::vector<const Pullback*> ways;  // A function's tag is its position here.
  // The call that enters the region leads here too. That needs no tag, since the tape is then where
  // it was at the start: at the region's *base*.
  bool is_entry = false;
};

// How the backward code gets a value of a forward function without the tape: it is an argument of
// the tail call, less a constant.
struct Derivation {
  int32_t parameter;
  int64_t less = 0;
};

struct TapePlan {
  struct Set {
    const Recorder* recorder = nullptr;
    ssa::CalleeSetId entry = ssa::kNone;  // The recorder by which its region is entered.
    // For each seed of its pullbacks, the position of that seed among those of the entry.
    std::vector<int32_t> seeds;
    // Its parameters that the backward code passes on, since every trip can derive them.
    std::vector<int32_t> carried;
    Gate before;  // The ways into it.
    Gate exits;   // Of an entry: the functions of its region that make no tail call.
  };

  // The recorder that a function tail-calls, or none.
  ssa::CalleeSetId NextOf(const Pullback& member) const;
  // The gate that leads to a function's backward code.
  const Gate& GateOf(const Pullback& member, ssa::CalleeSetId own) const;
  // The derivation of each variable of the forward function that has one.
  std::map<int32_t, Derivation> DerivationsIn(const ssa::Module& module,
                                              const Pullback& member) const;

  std::map<ssa::CalleeSetId, Set> sets;
  std::map<ssa::FunctionId, ssa::CalleeSetId> tail_calls;  // By forward function.
};

// Gives nothing if a region never ends, or if the regions are too entangled to tell apart quickly.
std::optional<TapePlan> PlanTapes(const ssa::Module& module, const Recorders& recorders);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_TAPE_PLAN_H_
