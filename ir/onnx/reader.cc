#include "ir/onnx/reader.h"

#include "absl/status/status.h"
#include "ir/diagnostic.h"
#include "ir/onnx/container.h"
#include "ir/onnx/importer.h"

namespace hypha::ir::onnx {
namespace {

absl::StatusOr<Module> Import(const absl::Status& opened, Container& container,
                              const std::string& path, CompositeFinder find) {
  if (opened.ok()) return Importer(container, path, find).Run();
  return ErrorAt({.path = path}, {}, std::string(opened.message()), "", opened.code());
}

}  // namespace

absl::StatusOr<Module> ReadModel(const std::string& path, CompositeFinder find) {
  Container container;
  return Import(container.Load(path), container, path, find);
}

absl::StatusOr<Module> ParseModel(std::string_view bytes, const std::string& path,
                                  CompositeFinder find) {
  Container container;
  return Import(container.Parse(bytes), container, path, find);
}

}  // namespace hypha::ir::onnx
