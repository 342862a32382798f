// Writes a specialized program as a model that MindSpore loads.

#ifndef HYPHA_IR_MINDIR_WRITER_H_
#define HYPHA_IR_MINDIR_WRITER_H_

#include <string>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::ir::mindir {

// The bytes of a .mindir file. `module` is one that the compiler made, and each weight needs a
// value. What the format or MindSpore's operators cannot express is an error that names it.
absl::StatusOr<std::string> WriteModel(const Module& module);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_WRITER_H_
