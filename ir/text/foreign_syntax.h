// Recognizes the syntax of other languages, such as `%x * 2` and `if`, and says what to write here.

#ifndef HYPHA_IR_TEXT_FOREIGN_SYNTAX_H_
#define HYPHA_IR_TEXT_FOREIGN_SYNTAX_H_

#include <optional>
#include <string>
#include <string_view>

namespace hypha::ir {

struct ForeignSyntax {
  std::string message;
  std::string hint;
};

// `value` is the text of an expression, and `rest` is all that follows it, from the next token on.
std::optional<ForeignSyntax> ForeignSyntaxAfter(std::string_view value, std::string_view rest);

// `rest` is the text from where an expression should start.
std::optional<ForeignSyntax> ForeignSyntaxAt(std::string_view rest);

// What to write for a word such as `while`, or an empty string. These words are not reserved, so
// ask only once the text is known to be wrong.
std::string_view HintForKeyword(std::string_view word);

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_FOREIGN_SYNTAX_H_
