// Finds an input or a weight by the name that a user gives.

#ifndef HYPHA_IR_INPUTS_H_
#define HYPHA_IR_INPUTS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::ir {

struct InputPosition {
  bool is_weight = false;
  int index = 0;  // Among the entry's parameters, or the module's weights.
};

// `name` is that of a parameter of `entry` or of a weight, or a parameter's position. The error
// lists the right names.
absl::StatusOr<InputPosition> FindInput(const Module& module, GraphId entry, std::string_view name);

}  // namespace hypha::ir

#endif  // HYPHA_IR_INPUTS_H_
