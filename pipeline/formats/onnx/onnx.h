// Reads ONNX models, whose operators become calls of the composites in ops/composite/onnx, and
// writes programs as such models.

#ifndef HYPHA_PIPELINE_FORMATS_ONNX_ONNX_H_
#define HYPHA_PIPELINE_FORMATS_ONNX_ONNX_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/module.h"
#include "ir/onnx/writer.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

absl::StatusOr<ir::Module> LoadOnnx(const std::string& path);

// For a model with no external data. `path` is only for messages.
absl::StatusOr<ir::Module> ParseOnnx(std::string_view bytes, const std::string& path = "");

// Requires that no transform is pending. `data_name` is as for ir::onnx::WriteModel.
absl::StatusOr<ir::onnx::ModelFiles> WriteOnnx(const ssa::Module& module,
                                               const std::string& data_name);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_FORMATS_ONNX_ONNX_H_
