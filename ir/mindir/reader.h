// Reads a model that MindSpore saved, of any release from 1.1 on.

#ifndef HYPHA_IR_MINDIR_READER_H_
#define HYPHA_IR_MINDIR_READER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::ir::mindir {

// The module passes ir::Verify, and MindSpore's operators in it are spelled as Hypha's primitives.
// Weights that are stored apart are read from the folder that holds `path`.
absl::StatusOr<Module> ReadModel(const std::string& path);

// The same for a model in memory, which must hold its own weights. Errors name it as `path`.
absl::StatusOr<Module> ParseModel(std::string_view bytes, const std::string& path);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_READER_H_
