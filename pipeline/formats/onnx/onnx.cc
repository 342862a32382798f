#include "pipeline/formats/onnx/onnx.h"

#include <utility>
#include <vector>

#include "ir/binding.h"
#include "ir/onnx/reader.h"
#include "ir/status_macros.h"
#include "ops/composite/library.h"
#include "pipeline/formats/onnx/exporter.h"

namespace hypha::pipeline {
namespace {

auto FinderIn(ops::CompositeLibrary& library) {
  return [&library](std::string_view name) -> const std::vector<ir::Parameter>* {
    const ops::Composite* composite = library.FindOperator(name);
    return composite != nullptr ? &composite->graph().signature : nullptr;
  };
}

}  // namespace

absl::StatusOr<ir::Module> LoadOnnx(const std::string& path) {
  ops::CompositeLibrary library;
  return ir::onnx::ReadModel(path, FinderIn(library));
}

absl::StatusOr<ir::Module> ParseOnnx(std::string_view bytes, const std::string& path) {
  ops::CompositeLibrary library;
  return ir::onnx::ParseModel(bytes, path, FinderIn(library));
}

absl::StatusOr<ir::onnx::ModelFiles> WriteOnnx(const ssa::Module& module,
                                               const std::string& data_name) {
  HYPHA_ASSIGN_OR_RETURN(ir::onnx::proto::Graph graph, onnx::Exporter(module).Run());
  return ir::onnx::WriteModel(std::move(graph), data_name);
}

}  // namespace hypha::pipeline
