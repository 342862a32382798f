// Reads the text form that docs/language.md describes.

#ifndef HYPHA_IR_TEXT_PARSER_H_
#define HYPHA_IR_TEXT_PARSER_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::ir {

// The module passes Verify. `path` is only for messages. Any word that the grammar does not
// reserve is taken for the name of a primitive.
absl::StatusOr<Module> ParseModule(std::string text, std::string path = "");

// These read the whole of `text`. `f32` is both a type and a literal. `origin` stands in messages
// where a path would.
absl::StatusOr<Type> ParseType(std::string_view text, std::string_view origin = "");
absl::StatusOr<Literal> ParseLiteral(std::string_view text, std::string_view origin = "");
// A condition on named sizes, such as `N == 8` or `H >= 2*K+1`.
absl::StatusOr<SizeCondition> ParseCondition(std::string_view text);

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_PARSER_H_
