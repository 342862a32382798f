#include "pipeline/formats/formats.h"

#include <string>

#include "absl/strings/match.h"
#include "ir/load/load.h"
#include "pipeline/formats/mindir/mindir.h"
#include "pipeline/formats/onnx/onnx.h"

namespace hypha::pipeline {

absl::StatusOr<ir::Module> LoadModule(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".onnx")) return LoadOnnx(path);
  if (absl::EndsWithIgnoreCase(path, ".mindir")) return LoadMindIr(path);
  return ir::LoadText(path);
}

}  // namespace hypha::pipeline
