// What a composite may ask about its arguments while it is expanded. Each answer is a constant, and
// leaves no statement in the program. docs/composites.md lists the questions.

#ifndef HYPHA_OPS_COMPOSITE_QUESTIONS_H_
#define HYPHA_OPS_COMPOSITE_QUESTIONS_H_

#include <optional>
#include <span>
#include <string_view>

#include "abstract/value.h"
#include "ir/literal.h"

namespace hypha::ops {

// Gives nothing when it needs a constant and the argument is not one.
using Question = std::optional<ir::Literal> (*)(std::span<const abstract::Value> arguments);

// Null when no question has this name.
Question FindQuestion(std::string_view name);

}  // namespace hypha::ops

#endif  // HYPHA_OPS_COMPOSITE_QUESTIONS_H_
