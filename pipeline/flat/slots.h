// Lays out the methods of closures. A function value of the language is called in one way only, so
// a closure with several methods becomes a tuple of functions, and each call picks its slot.

#ifndef HYPHA_PIPELINE_FLAT_SLOTS_H_
#define HYPHA_PIPELINE_FLAT_SLOTS_H_

#include <vector>

#include "pipeline/flat/program.h"

namespace hypha::pipeline::flat {

struct Slots {
  // By kind of closure: the routine in each slot, or none. Kinds that meet have equal lengths.
  std::vector<std::vector<RoutineId>> of_kind;
  // By family: its slot, or none when its closures have only one.
  std::vector<int> of_family;
};

Slots AssignSlots(const Program& program);

}  // namespace hypha::pipeline::flat

#endif  // HYPHA_PIPELINE_FLAT_SLOTS_H_
