#include "pipeline/bind.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "pipeline/fit.h"

namespace hypha::pipeline {
namespace {

template <typename... Parts>
absl::Status Error(const RunInterface& interface, ir::Location location, const Parts&... parts) {
  return ir::ErrorAt(*interface.source, location, absl::StrCat(parts...));
}

absl::StatusOr<size_t> PositionOf(const RunInterface& interface, const std::string& name) {
  const std::vector<Input>& inputs = interface.inputs;
  const auto found = std::ranges::find(inputs, name, &Input::name);
  if (found != inputs.end()) return found - inputs.begin();
  if (size_t position = 0; absl::SimpleAtoi(name, &position) && position < inputs.size()) {
    return position;
  }
  std::vector<std::string> names;
  for (const Input& input : inputs) names.push_back(input.name);
  const bool is_weight = std::ranges::count(interface.weights, name, &ir::Weight::name) > 0;
  return ir::ErrorAt(*interface.source, {},
                     absl::StrCat("no input is called ", ir::QuoteString(name), ": ",
                                  names.empty() ? "there are none" : "the inputs are ",
                                  absl::StrJoin(names, ", ")),
                     is_weight ? "that is a weight, which Weights::Set replaces" : "");
}

// `given` is null when the caller left the input out.
absl::StatusOr<Literal> ValueFor(const RunInterface& interface, const Input& input,
                                 const Literal* given) {
  if (given == nullptr && !input.value) {
    return Error(interface, input.location, "the run needs a value for the input ", input.name);
  }
  absl::StatusOr<Literal> value =
      ConvertPlainNumbers(given != nullptr ? *given : *input.value, *input.type);
  if (value.ok()) return value;
  return Error(interface, input.location, input.name, ": ", value.status().message());
}

// Where an input's default is a number that fills a tensor, the other inputs give the sizes.
absl::StatusOr<std::vector<Literal>> WithTensorsFilled(const RunInterface& interface,
                                                       std::vector<Literal> values) {
  const auto is_filled = [&](const Input& input) {
    return input.value && FillsTensor(*input.value, *input.type) &&
           FillsTensor(values[input.position], *input.type);
  };
  if (std::ranges::none_of(interface.inputs, is_filled)) return values;
  NamedSizes sizes;
  for (const Input& input : interface.inputs) {
    const Type actual = values[input.position].type();
    if (FitsButForNames(actual, *input.type)) sizes.Observe(input.name, actual, *input.type);
  }
  HYPHA_ASSIGN_OR_RETURN(const ir::SizeBindings bindings, sizes.Solve());
  for (const Input& input : interface.inputs) {
    if (!is_filled(input)) continue;
    absl::StatusOr<Literal> tensor = FilledTensor(values[input.position], *input.type, bindings);
    if (!tensor.ok()) {
      return Error(interface, input.location, input.name, ": ", tensor.status().message());
    }
    values[input.position] = *std::move(tensor);
  }
  return values;
}

}  // namespace

absl::StatusOr<std::vector<Literal>> BindInputs(const RunInterface& interface,
                                                const NamedValues& named,
                                                std::span<const Literal> first) {
  std::vector<const Literal*> given(interface.inputs.size());
  if (first.size() > given.size()) {
    return Error(interface, {}, "the program takes ", ir::CountOf(std::ssize(given), "input"),
                 ", but was given ", first.size());
  }
  for (size_t i = 0; i < first.size(); ++i) given[i] = &first[i];
  for (const auto& [name, value] : named) {
    HYPHA_ASSIGN_OR_RETURN(const size_t position, PositionOf(interface, name));
    if (std::exchange(given[position], &value) != nullptr) {
      const Input& input = interface.inputs[position];
      return Error(interface, input.location, input.name, " is given two values");
    }
  }
  std::vector<Literal> values;
  for (const Input& input : interface.inputs) {
    HYPHA_ASSIGN_OR_RETURN(values.emplace_back(),
                           ValueFor(interface, input, given[input.position]));
  }
  return WithTensorsFilled(interface, std::move(values));
}

absl::StatusOr<std::vector<Literal>> WithDefaults(const RunInterface& interface,
                                                  std::vector<Literal> first) {
  for (const Input& input : std::span(interface.inputs).subspan(first.size())) {
    HYPHA_ASSIGN_OR_RETURN(first.emplace_back(), ValueFor(interface, input, nullptr));
  }
  return WithTensorsFilled(interface, std::move(first));
}

absl::Status CheckConstants(const RunInterface& interface, std::span<const Literal> inputs) {
  constexpr int kElementsShown = 16;
  for (const int position : interface.constants) {
    const Input& input = interface.inputs[position];
    if (inputs[position] == *input.value) continue;
    return Error(interface, input.location, "the input ", input.name,
                 " was compiled as the constant ", input.value->ToString(kElementsShown),
                 " but is ", inputs[position].ToString(kElementsShown));
  }
  return absl::OkStatus();
}

}  // namespace hypha::pipeline
