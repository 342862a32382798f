// Defines the short functions of pipeline.h. The others are in stages.cc, signature.cc,
// differentiate.cc and weight_files.cc.

#include "pipeline/pipeline.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/load/load.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"
#include "ir/verifier.h"
#include "ops/composite/library.h"
#include "ops/definition/registry.h"
#include "pipeline/formats/formats.h"
#include "pipeline/options.h"
#include "pipeline/rebatch/rebatch.h"

namespace hypha {
namespace {

std::string ParameterText(const ir::Parameter& parameter) {
  const char* stars = parameter.kind == ir::ParameterKind::kRest       ? "*"
                      : parameter.kind == ir::ParameterKind::kKeywords ? "**"
                                                                       : "";
  if (!parameter.default_value) return stars + parameter.name;
  return absl::StrCat(parameter.name, "=", parameter.default_value->ToString());
}

}  // namespace

absl::StatusOr<Module> LoadModule(const std::string& path) { return pipeline::LoadModule(path); }

absl::StatusOr<Module> ParseModel(std::string_view bytes, const std::string& path) {
  return pipeline::ParseModel(bytes, path);
}

absl::StatusOr<Literal> LoadTensor(const std::string& path) {
  HYPHA_ASSIGN_OR_RETURN(ir::Tensor tensor, ir::LoadTensor(path));
  return Literal::OfTensor(std::move(tensor));
}

absl::StatusOr<Module> ParseModule(std::string text, std::string path) {
  return ir::ParseModule(std::move(text), std::move(path));
}

absl::StatusOr<Literal> ParseLiteral(std::string_view text) { return ir::ParseLiteral(text); }

absl::StatusOr<Type> ParseType(std::string_view text) { return ir::ParseType(text); }

absl::StatusOr<Rebatched> Rebatch(const Module& module, const ir::Dim& size,
                                  const Options& options) {
  if (size.name() && !ir::IsWord(*size.name())) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a batch size is a positive number or a name, not ", ir::QuoteString(*size.name())));
  }
  HYPHA_RETURN_IF_ERROR(ir::Verify(module));
  HYPHA_ASSIGN_OR_RETURN(const ir::GraphId entry, ir::FindEntry(module, options.entry));
  HYPHA_ASSIGN_OR_RETURN(const ops::Registry registry, pipeline::RegistryWith(options.primitives));
  HYPHA_ASSIGN_OR_RETURN(pipeline::Rebatched done,
                         pipeline::Rebatch(module, entry, size, registry));
  return Rebatched{.module = std::move(done.module), .warnings = std::move(done.warnings)};
}

std::string PrintPrimitives() {
  const ops::Registry registry = ops::StandardRegistry();
  const std::vector<ops::Primitive> composites =
      ops::CompositeLibrary().DescribeStandardOperators();
  std::vector<const ops::Primitive*> all = registry.All();
  for (const ops::Primitive& composite : composites) all.push_back(&composite);
  std::ranges::sort(all, {}, &ops::Primitive::name);
  std::string text;
  for (const ops::Primitive* primitive : all) {
    std::vector<std::string> parameters;
    for (const ir::Parameter& parameter : primitive->params) {
      parameters.push_back(ParameterText(parameter));
    }
    absl::StrAppend(&text, primitive->name, "(", absl::StrJoin(parameters, ", "), ")  # ",
                    primitive->summary, "\n");
  }
  return text;
}

}  // namespace hypha
