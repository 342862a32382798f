// The formats of saved models, whose operators are translated on the way in and out. Each has a
// folder here, and an entry in the table of formats.cc.

#ifndef HYPHA_PIPELINE_FORMATS_FORMATS_H_
#define HYPHA_PIPELINE_FORMATS_FORMATS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/module.h"

namespace hypha::pipeline {

struct ModelFormat {
  std::string_view extension;
  // The module passes ir::Verify.
  absl::StatusOr<ir::Module> (*load)(const std::string& path);
  // The contents of a file, for a module that the compiler made. Null if it can only be read.
  absl::StatusOr<std::string> (*write)(const ir::Module& module);
};

// The format that the extension of the path names, or null.
const ModelFormat* FindModelFormat(std::string_view path);

// Reads a saved model, or else a program in text form. The module passes ir::Verify.
absl::StatusOr<ir::Module> LoadModule(const std::string& path);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_FORMATS_FORMATS_H_
