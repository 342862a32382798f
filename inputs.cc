#include "inputs.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/literals.h"
#include "ir/diagnostic.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"

namespace hypha::internal {
namespace {

std::string ListNames(std::string_view what, std::span<const std::string> names) {
  constexpr size_t kMostListed = 40;
  if (names.empty()) return absl::StrCat("there are no ", what);
  const size_t listed = std::min(names.size(), kMostListed);
  std::string list = absl::StrCat("the ", what, " are ", absl::StrJoin(names.first(listed), ", "));
  if (listed < names.size()) absl::StrAppend(&list, " and ", names.size() - listed, " more");
  return list;
}

}  // namespace

absl::StatusOr<InputPosition> FindInput(const ir::Module& module, ir::GraphId entry,
                                        std::string_view name) {
  const ir::Graph& graph = module.graphs[entry];
  const int parameter_count = static_cast<int>(graph.parameters.size());
  std::vector<std::string> names;
  for (const ir::Parameter& parameter : graph.signature) names.push_back(parameter.name);
  for (const ir::Weight& weight : module.weights) names.push_back(weight.name);

  if (const auto found = std::ranges::find(names, name); found != names.end()) {
    const int index = static_cast<int>(found - names.begin());
    if (index < parameter_count) return InputPosition{.index = index};
    return InputPosition{.is_weight = true, .index = index - parameter_count};
  }
  if (int index = 0; absl::SimpleAtoi(name, &index) && index >= 0 && index < parameter_count) {
    return InputPosition{.index = index};
  }
  const std::span<const std::string> all = names;
  const std::string closest = ir::ClosestName(name, names);
  return ir::ErrorAt(*module.source, graph.location,
                     absl::StrCat("no input or weight is called ", ir::QuoteString(name), ": ",
                                  ListNames("inputs", all.first(parameter_count)), "; ",
                                  ListNames("weights", all.subspan(parameter_count))),
                     closest.empty() ? "" : absl::StrCat("did you mean ", closest, "?"));
}

absl::StatusOr<std::vector<backend::Value>> InputValues(std::span<const ir::Literal> inputs,
                                                        int64_t max_memory) {
  std::vector<backend::Value> values;
  values.reserve(inputs.size());
  for (const ir::Literal& input : inputs) {
    HYPHA_ASSIGN_OR_RETURN(values.emplace_back(), backend::FromLiteral(input, max_memory));
  }
  return values;
}

absl::StatusOr<std::vector<backend::Value>> WeightValues(const ir::Module& module,
                                                         int64_t max_memory) {
  std::vector<backend::Value> values;
  for (const ir::Weight& weight : module.weights) {
    absl::StatusOr<backend::Value> value = backend::Value();
    if (weight.value) value = backend::FromTensor(*weight.value, max_memory);
    if (!value.ok()) {
      return ir::ErrorAt(*module.source, weight.location, std::string(value.status().message()), "",
                         value.status().code());
    }
    values.push_back(*std::move(value));
  }
  return values;
}

}  // namespace hypha::internal
