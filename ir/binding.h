// Binds the arguments of a call to parameters as Python does, for graphs and primitives alike.

#ifndef HYPHA_IR_BINDING_H_
#define HYPHA_IR_BINDING_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/literal.h"

namespace hypha::ir {

enum class ParameterKind : uint8_t { kPlain, kRest, kKeywords };  // %x, *%x, **%x

struct Parameter {
  // NOLINTNEXTLINE(google-explicit-constructor): lets a signature read as {"x", {"axis", ...}}.
  Parameter(const char* name) : name(name) {}
  Parameter(std::string name, std::optional<Literal> default_value,
            ParameterKind kind = ParameterKind::kPlain)
      : name(std::move(name)), default_value(std::move(default_value)), kind(kind) {}
  static Parameter Rest(std::string name) {
    return {std::move(name), std::nullopt, ParameterKind::kRest};
  }

  std::string name;
  std::optional<Literal> default_value;
  ParameterKind kind = ParameterKind::kPlain;
};

// Where each parameter's value comes from, as positions among the call's arguments.
struct Binding {
  static constexpr int kDefault = -1;
  static constexpr int kRest = -2;
  static constexpr int kKeywords = -3;

  std::vector<int> sources;   // For each parameter: a position, or one of the above.
  std::vector<int> rest;      // What `*` takes.
  std::vector<int> keywords;  // What `**` takes, in the order written.
};

// `keywords` names the last arguments. `callee` is for the message, which has no place:
// "@pair takes 2 arguments but was given 3".
absl::StatusOr<Binding> BindArguments(std::string_view callee,
                                      std::span<const Parameter> parameters, int argument_count,
                                      std::span<const std::string> keywords);

}  // namespace hypha::ir

#endif  // HYPHA_IR_BINDING_H_
