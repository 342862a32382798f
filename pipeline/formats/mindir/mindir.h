// Reads and writes MindIR, with its operators translated by composites.

#ifndef HYPHA_PIPELINE_FORMATS_MINDIR_MINDIR_H_
#define HYPHA_PIPELINE_FORMATS_MINDIR_MINDIR_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::pipeline {

// Reads a saved model, and any weights that are stored beside it. The module passes ir::Verify.
absl::StatusOr<ir::Module> LoadMindIr(const std::string& path);

// Reads a saved model from memory, so it must hold its own weights. Errors name it as `path`.
absl::StatusOr<ir::Module> ParseMindIr(std::string_view bytes, const std::string& path);

// The bytes of a .mindir file. `module` is one that the compiler made, and each weight needs a
// value. What the format or MindSpore's operators cannot express is an error that names it.
absl::StatusOr<std::string> WriteMindIr(const ir::Module& module);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_FORMATS_MINDIR_MINDIR_H_
