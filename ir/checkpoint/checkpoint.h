// Reads MindSpore's .ckpt files.

#ifndef HYPHA_IR_CHECKPOINT_CHECKPOINT_H_
#define HYPHA_IR_CHECKPOINT_CHECKPOINT_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/tensor.h"

namespace hypha::ir {

// By name. An entry that is no tensor of one of our dtypes, such as a string, holds an error, which
// matters only to a reader that wants that entry.
using NamedTensors = std::map<std::string, absl::StatusOr<Tensor>>;

// `path` is only for messages.
absl::StatusOr<NamedTensors> ParseCheckpoint(std::string_view contents, const std::string& path);

}  // namespace hypha::ir

#endif  // HYPHA_IR_CHECKPOINT_CHECKPOINT_H_
