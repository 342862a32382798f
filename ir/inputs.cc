#include "ir/inputs.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/diagnostic.h"
#include "ir/spelling.h"

namespace hypha::ir {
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

absl::StatusOr<InputPosition> FindInput(const Module& module, GraphId entry,
                                        std::string_view name) {
  const Graph& graph = module.graphs[entry];
  const int parameter_count = static_cast<int>(graph.parameters.size());
  std::vector<std::string> names;
  for (const Parameter& parameter : graph.signature) names.push_back(parameter.name);
  for (const Weight& weight : module.weights) names.push_back(weight.name);

  if (const auto found = std::ranges::find(names, name); found != names.end()) {
    const int index = static_cast<int>(found - names.begin());
    if (index < parameter_count) return InputPosition{.index = index};
    return InputPosition{.is_weight = true, .index = index - parameter_count};
  }
  if (int index = 0; absl::SimpleAtoi(name, &index) && index >= 0 && index < parameter_count) {
    return InputPosition{.index = index};
  }
  const std::span<const std::string> all = names;
  const std::string closest = ClosestName(name, names);
  return ErrorAt(*module.source, graph.location,
                 absl::StrCat("no input or weight is called ", QuoteString(name), ": ",
                              ListNames("inputs", all.first(parameter_count)), "; ",
                              ListNames("weights", all.subspan(parameter_count))),
                 closest.empty() ? "" : absl::StrCat("did you mean ", closest, "?"));
}

bool IsInRange(const Literal& number, DType dtype) {
  const double value = number.AsDouble();
  if (!IsFloat(dtype)) {
    // The bits alone would take -1 for the largest u64.
    const Literal converted = Literal::Int(number.AsInt(), dtype);
    return converted.AsInt() == number.AsInt() && (converted.AsDouble() < 0) == (value <= -1);
  }
  return std::isinf(Literal::Float(value, dtype).AsDouble()) == std::isinf(value);
}

}  // namespace hypha::ir
