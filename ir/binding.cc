#include "ir/binding.h"

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/diagnostic.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"

namespace hypha::ir {
namespace {

bool IsPlain(const Parameter& parameter) { return parameter.kind == ParameterKind::kPlain; }
bool IsRequired(const Parameter& parameter) {
  return IsPlain(parameter) && !parameter.default_value;
}

bool Has(std::span<const Parameter> parameters, ParameterKind kind) {
  return std::ranges::find(parameters, kind, &Parameter::kind) != parameters.end();
}

// The parameters that can be given by position: those before any `*` or `**`.
std::span<const Parameter> Positional(std::span<const Parameter> parameters) {
  return {parameters.begin(), std::ranges::find_if_not(parameters, IsPlain)};
}

std::string WrongCount(std::string_view callee, std::span<const Parameter> parameters, int given) {
  const std::span<const Parameter> positional = Positional(parameters);
  const auto least = std::ranges::count_if(positional, IsRequired);
  std::string takes = CountOf(std::ssize(positional), "argument");
  if (Has(parameters, ParameterKind::kRest)) {
    takes = absl::StrCat("at least ", CountOf(least, "argument"));
  } else if (least < std::ssize(positional)) {
    takes = absl::StrCat(least, " to ", positional.size(), " arguments");
  }
  return absl::StrCat(callee, " takes ", takes, " but was given ", given);
}

absl::Status UnknownKeyword(std::string_view callee, std::span<const Parameter> parameters,
                            std::string_view keyword) {
  std::vector<std::string> names;
  for (const Parameter& parameter : parameters) {
    if (IsPlain(parameter)) names.push_back(parameter.name);
  }
  std::string message = absl::StrCat(callee, " has no parameter named ", keyword);
  if (const std::string closest = ClosestName(keyword, names); !closest.empty()) {
    absl::StrAppend(&message, "; did you mean ", closest, "?");
  } else if (!names.empty()) {
    absl::StrAppend(&message, "; it has ", absl::StrJoin(names, ", "));
  }
  return absl::InvalidArgumentError(message);
}

absl::Status BindKeywords(std::string_view callee, std::span<const Parameter> parameters,
                          int position, std::span<const std::string> keywords, Binding& binding) {
  constexpr int kTaken = -1;
  absl::flat_hash_map<std::string_view, int> indices;
  for (int i = 0; i < std::ssize(parameters); ++i) {
    if (!IsPlain(parameters[i])) continue;
    indices.emplace(parameters[i].name, binding.sources[i] == Binding::kDefault ? i : kTaken);
  }
  const bool takes_any = Has(parameters, ParameterKind::kKeywords);
  for (const std::string& keyword : keywords) {
    const auto [entry, is_unknown] = indices.emplace(keyword, kTaken);
    if (is_unknown) {
      if (!takes_any) return UnknownKeyword(callee, parameters, keyword);
      binding.keywords.push_back(position++);
    } else if (entry->second == kTaken) {
      return absl::InvalidArgumentError(
          absl::StrCat(callee, " was given two values for ", keyword));
    } else {
      binding.sources[std::exchange(entry->second, kTaken)] = position++;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Binding> BindArguments(std::string_view callee,
                                      std::span<const Parameter> parameters, int argument_count,
                                      std::span<const std::string> keywords) {
  const int given = argument_count - static_cast<int>(keywords.size());
  const int taken = std::min(given, static_cast<int>(Positional(parameters).size()));
  if (given > taken && !Has(parameters, ParameterKind::kRest)) {
    return absl::InvalidArgumentError(WrongCount(callee, parameters, given));
  }
  Binding binding = {.sources = std::vector<int>(parameters.size(), Binding::kDefault),
                     .rest = std::vector<int>(given - taken)};
  std::iota(binding.sources.begin(), binding.sources.begin() + taken, 0);
  std::iota(binding.rest.begin(), binding.rest.end(), taken);
  if (!keywords.empty()) {
    HYPHA_RETURN_IF_ERROR(BindKeywords(callee, parameters, given, keywords, binding));
  }
  for (size_t i = taken; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    if (parameter.kind == ParameterKind::kRest) binding.sources[i] = Binding::kRest;
    if (parameter.kind == ParameterKind::kKeywords) binding.sources[i] = Binding::kKeywords;
    if (!IsRequired(parameter) || binding.sources[i] != Binding::kDefault) continue;
    const bool is_miscounted = keywords.empty() && i < Positional(parameters).size();
    return absl::InvalidArgumentError(
        is_miscounted ? absl::StrCat(WrongCount(callee, parameters, given), ": ", parameter.name,
                                     " is missing")
                      : absl::StrCat(callee, " was given no value for ", parameter.name));
  }
  return binding;
}

}  // namespace hypha::ir
