// What the API and the command line share: the names of a module's inputs, and their values.

#ifndef HYPHA_INPUTS_H_
#define HYPHA_INPUTS_H_

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/value.h"
#include "ir/literal.h"
#include "ir/module.h"

namespace hypha::internal {

struct InputPosition {
  bool is_weight = false;
  int index = 0;  // Among the entry's parameters, or the module's weights.
};

// `name` is that of a parameter of `entry` or of a weight, or a parameter's position. The error
// lists the right names.
absl::StatusOr<InputPosition> FindInput(const ir::Module& module, ir::GraphId entry,
                                        std::string_view name);

absl::StatusOr<std::vector<backend::Value>> InputValues(std::span<const ir::Literal> inputs,
                                                        int64_t max_memory);

// A weight that has no value is none.
absl::StatusOr<std::vector<backend::Value>> WeightValues(const ir::Module& module,
                                                         int64_t max_memory);

}  // namespace hypha::internal

#endif  // HYPHA_INPUTS_H_
