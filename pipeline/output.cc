#include "pipeline/output.h"

#include <algorithm>
#include <cstdint>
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
#include "pipeline/formats/formats.h"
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

absl::StatusOr<std::string> SerializeModel(const Module& module,
                                           const pipeline::ModelFormat& format) {
  if (IsSpecialized(module)) return format.write(module);
  HYPHA_ASSIGN_OR_RETURN(Analysis analysis, Analyze(module));
  HYPHA_ASSIGN_OR_RETURN(const auto specialized,
                         pipeline::Specialized::From(std::move(analysis), {}));
  return format.write(specialized->module());
}

absl::StatusOr<std::string> SerializeForPath(const Module& module, const std::string& path) {
  if (absl::EndsWithIgnoreCase(path, ".anf")) return SerializeModule(module);
  if (absl::EndsWithIgnoreCase(path, ".dot"))
    return SerializeModule(module, {.format = Format::kDot});
  const pipeline::ModelFormat* format = pipeline::FindModelFormat(path);
  if (format != nullptr && format->write != nullptr) return SerializeModel(module, *format);
  return ir::ErrorAt({.path = path}, {},
                     "the extension of this file names no format that can be written",
                     "end the path in .anf, .dot or .mindir");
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
      return SerializeModel(module, *pipeline::FindModelFormat(".mindir"));
    case Format::kText:
      break;
  }
  return ir::PrintModule(module, {.max_elements = options.max_elements});
}

absl::Status SaveModule(const Module& module, const std::string& path, PendingFiles* files) {
  HYPHA_ASSIGN_OR_RETURN(const std::string contents, SerializeForPath(module, path));
  return Save(path, contents, files);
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
