// Lays out the methods of closures. A function value of the language is called in one way only, so
// a closure with several methods becomes a tuple of functions, and each call picks its slot.

#ifndef HYPHA_PIPELINE_SSA_SLOTS_H_
#define HYPHA_PIPELINE_SSA_SLOTS_H_

#include <vector>

#include "pipeline/ssa/module.h"

namespace hypha::ssa {

struct Slots {
  // By kind of closure: the function in each slot, or none. Kinds that meet have equal lengths.
  std::vector<std::vector<FunctionId>> of_kind;
  // By callee set: its slot, or none when its closures have only one.
  std::vector<int> of_callee_set;
};

Slots AssignSlots(const Module& module);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_SLOTS_H_
