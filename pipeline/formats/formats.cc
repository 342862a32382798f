#include "pipeline/formats/formats.h"

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "ir/load/load.h"
#include "ir/text/parser.h"
#include "pipeline/formats/mindir/mindir.h"
#include "pipeline/formats/onnx/onnx.h"

namespace hypha::pipeline {

absl::StatusOr<ir::Module> LoadModule(const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".onnx")) return LoadOnnx(path);
  if (absl::EndsWithIgnoreCase(path, ".mindir")) return LoadMindIr(path);
  return ir::LoadText(path);
}

absl::StatusOr<ir::Module> ParseModel(std::string_view bytes, const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".onnx")) return ParseOnnx(bytes, path);
  if (absl::EndsWithIgnoreCase(path, ".mindir")) return ParseMindIr(bytes, path);
  return ir::ParseModule(std::string(bytes), path);
}

}  // namespace hypha::pipeline
