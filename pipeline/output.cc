#include "pipeline/output.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/dot/dot.h"
#include "ir/npy/npy.h"
#include "ir/status_macros.h"
#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "pipeline/formats/mindir/mindir.h"
#include "pipeline/formats/onnx/onnx.h"
#include "pipeline/pipeline.h"
#include "pipeline/stages.h"

namespace hypha {
namespace {

// A module is specialized if its types are proved. A reader gives only declared types and hints.
bool IsSpecialized(const Module& module) {
  return std::ranges::any_of(module.graphs, [](const ir::Graph& graph) {
    return graph.result_annotation.role == ir::TypeRole::kProven;
  });
}

absl::StatusOr<std::shared_ptr<const pipeline::Specialized>> Specialize(const Module& module) {
  HYPHA_ASSIGN_OR_RETURN(Analysis analysis, Analyze(module));
  return pipeline::Specialized::From(std::move(analysis), {});
}

// A writer goes by names, so it would take such a primitive for the standard one of its name.
absl::Status RefuseCustomPrimitives(const Module& module, std::string_view format) {
  if (module.custom_primitives.empty()) return absl::OkStatus();
  for (const ir::Node& node : module.nodes) {
    if (node.is_parameter || node.callee.kind != ir::OperandKind::kPrimitive) continue;
    const std::string& name = module.primitives[node.callee.index];
    if (std::ranges::count(module.custom_primitives, name) == 0) continue;
    return ir::ErrorAt(*module.source, node.location,
                       absl::StrCat(name, " is a custom primitive, which ", format, " cannot hold"),
                       "write it as a graph of standard primitives");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> SerializeMindIr(const Module& module) {
  HYPHA_RETURN_IF_ERROR(RefuseCustomPrimitives(module, "MindIR"));
  if (IsSpecialized(module)) return pipeline::WriteMindIr(module);
  HYPHA_ASSIGN_OR_RETURN(const auto specialized, Specialize(module));
  return pipeline::WriteMindIr(specialized->module());
}

// The writer reads SSA, so even a module that was raised from that form is compiled again.
absl::StatusOr<ir::onnx::ModelFiles> SerializeOnnx(const Module& module,
                                                   const std::string& data_name) {
  HYPHA_RETURN_IF_ERROR(RefuseCustomPrimitives(module, "ONNX"));
  HYPHA_ASSIGN_OR_RETURN(const auto specialized, Specialize(module));
  return pipeline::WriteOnnx(*specialized->code(), data_name);
}

absl::Status Save(const std::string& path, std::string_view contents, PendingFiles* files) {
  if (files != nullptr) return files->Add(path, contents);
  PendingFiles alone;
  HYPHA_RETURN_IF_ERROR(alone.Add(path, contents));
  return alone.Commit();
}

ir::Tensor RankZero(const Literal& scalar) {
  const double real = scalar.AsDouble();
  const int64_t integer = scalar.AsInt();
  return ir::IsFloat(scalar.dtype()) ? ir::Tensor::FromDoubles(scalar.dtype(), {}, {&real, 1})
                                     : ir::Tensor::FromInts(scalar.dtype(), {}, {&integer, 1});
}

}  // namespace

absl::StatusOr<std::string> SerializeModule(const Module& module, const SerializeOptions& options) {
  if (!IsSpecialized(module)) HYPHA_RETURN_IF_ERROR(ir::Verify(module));
  switch (options.format) {
    case Format::kDot:
      return ir::PrintDot(module);
    case Format::kMindIr:
      return SerializeMindIr(module);
    case Format::kOnnx: {
      HYPHA_ASSIGN_OR_RETURN(ir::onnx::ModelFiles contents, SerializeOnnx(module, ""));
      return std::move(contents.model);
    }
    case Format::kText:
      break;
  }
  return ir::PrintModule(module, {.max_elements = options.max_elements});
}

absl::Status SaveModule(const Module& module, const std::string& path, PendingFiles* files) {
  constexpr std::pair<std::string_view, Format> kExtensions[] = {{".anf", Format::kText},
                                                                 {".dot", Format::kDot},
                                                                 {".mindir", Format::kMindIr},
                                                                 {".onnx", Format::kOnnx}};
  for (const auto& [extension, format] : kExtensions) {
    if (absl::EndsWithIgnoreCase(path, extension)) return SaveModuleAs(module, format, path, files);
  }
  return ir::ErrorAt({.path = path}, {},
                     "the extension of this file names no format that can be written",
                     "end the path in .anf, .dot, .onnx or .mindir");
}

absl::Status SaveModuleAs(const Module& module, Format format, const std::string& path,
                          PendingFiles* files) {
  if (format != Format::kOnnx) {
    HYPHA_ASSIGN_OR_RETURN(const std::string contents, SerializeModule(module, {.format = format}));
    return Save(path, contents, files);
  }
  const std::string data_path = path + ".data";
  HYPHA_ASSIGN_OR_RETURN(const ir::onnx::ModelFiles contents,
                         SerializeOnnx(module, std::filesystem::path(data_path).filename()));
  PendingFiles own;
  PendingFiles& both = files != nullptr ? *files : own;
  if (!contents.data.empty()) HYPHA_RETURN_IF_ERROR(both.Add(data_path, contents.data));
  HYPHA_RETURN_IF_ERROR(both.Add(path, contents.model));
  return own.Commit();
}

absl::Status SaveTensor(const Literal& tensor, const std::string& path, PendingFiles* files) {
  if (tensor.kind() == ir::LiteralKind::kScalar) {
    return Save(path, ir::SerializeNpy(RankZero(tensor)), files);
  }
  if (tensor.kind() != ir::LiteralKind::kTensor) {
    return ir::ErrorAt({.path = path}, {},
                       "a .npy file holds a tensor, not " + tensor.type().ToShortString());
  }
  // A few bytes of text can stand for more elements than memory holds.
  constexpr int64_t kMostRepeats = int64_t{1} << 28;
  if (tensor.tensor().is_splat() && tensor.tensor().element_count() > kMostRepeats) {
    return ir::ErrorAt(
        {.path = path}, {},
        absl::StrCat("one element fills all of ", tensor.type().ToShortString(),
                     ", and the limit on writing one out is ", kMostRepeats, " times"));
  }
  return Save(path, ir::SerializeNpy(tensor.tensor()), files);
}

}  // namespace hypha
