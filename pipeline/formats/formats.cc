#include "pipeline/formats/formats.h"

#include <string>
#include <string_view>

#include "absl/strings/match.h"
#include "ir/load/load.h"
#include "pipeline/formats/mindir/mindir.h"

namespace hypha::pipeline {
namespace {

constexpr ModelFormat kFormats[] = {
    {".mindir", LoadMindIr, WriteMindIr},
    {".onnx", LoadMindIr, nullptr},  // The MindIR reader recognizes ONNX, and refuses it by name.
};

}  // namespace

const ModelFormat* FindModelFormat(std::string_view path) {
  for (const ModelFormat& format : kFormats) {
    if (absl::EndsWithIgnoreCase(path, format.extension)) return &format;
  }
  return nullptr;
}

absl::StatusOr<ir::Module> LoadModule(const std::string& path) {
  const ModelFormat* format = FindModelFormat(path);
  return format != nullptr ? format->load(path) : ir::LoadText(path);
}

}  // namespace hypha::pipeline
