// What a user gives for an input or a weight: its name, and a number for its value.

#ifndef HYPHA_IR_INPUTS_H_
#define HYPHA_IR_INPUTS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/module.h"

namespace hypha::ir {

struct InputPosition {
  bool is_weight = false;
  int index = 0;  // Among the entry's parameters, or the module's weights.
};

// `name` is that of a parameter of `entry` or of a weight, or a parameter's position. The error
// lists the right names.
absl::StatusOr<InputPosition> FindInput(const Module& module, GraphId entry, std::string_view name);

// Whether the scalar `number` keeps its value in `dtype`, but for rounding. Requires that `dtype`
// is of the number's kind (bool, integer, float) or a higher one.
bool IsInRange(const Literal& number, DType dtype);

}  // namespace hypha::ir

#endif  // HYPHA_IR_INPUTS_H_
