// Writes a specialized program as a model that MindSpore loads.

#ifndef HYPHA_IR_MINDIR_WRITER_H_
#define HYPHA_IR_MINDIR_WRITER_H_

#include <string>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::ir::mindir {

// The bytes of a .mindir file. `lowered` calls MindSpore's operators, with keyword arguments for
// their attributes, and each of its weights needs a value. pipeline::WriteMindIr makes such a
// module.
absl::StatusOr<std::string> WriteModel(const Module& lowered);

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_WRITER_H_
