// Chooses a reader by the extension of a file. Each format of saved models has a folder here.

#ifndef HYPHA_PIPELINE_FORMATS_FORMATS_H_
#define HYPHA_PIPELINE_FORMATS_FORMATS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::pipeline {

// Reads a saved model, or else a program in text form. The module passes ir::Verify.
absl::StatusOr<ir::Module> LoadModule(const std::string& path);
// The same for the contents of such a file.
absl::StatusOr<ir::Module> ParseModel(std::string_view bytes, const std::string& path);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_FORMATS_FORMATS_H_
