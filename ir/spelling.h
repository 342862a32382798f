// How names, strings and numbers are spelled in the text form, and so in messages.

#ifndef HYPHA_IR_SPELLING_H_
#define HYPHA_IR_SPELLING_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ir/dtype.h"
#include "ir/type.h"

namespace hypha::ir {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The types that are one word.
struct TypeWord {
  std::string_view word;
  TypeKind kind;
};
inline constexpr TypeWord kTypeWords[] = {
    {"fn", TypeKind::kFunction}, {"env", TypeKind::kEnv},
    {"key", TypeKind::kKey},     {"refkey", TypeKind::kRefKey},
    {"none", TypeKind::kNone},   {"str", TypeKind::kString},
    {"dtype", TypeKind::kDType}, {"dict", TypeKind::kDict},
    {"monad", TypeKind::kMonad}, {"undetermined", TypeKind::kUndetermined},
};

struct Character {
  char32_t code = 0;
  int length = 0;  // In bytes. 0 when the text is empty, or does not start with valid UTF-8.
};
Character FirstCharacter(std::string_view text);

// How many bytes at the start of `text` are letters of any script, digits, `_` or `.`.
size_t NameLength(std::string_view text);
// A name that does not start as a number does: what may name a size or a keyword argument.
bool IsWord(std::string_view text);
// A word of the grammar, which therefore cannot name a primitive.
bool IsReservedWord(std::string_view word);

// In double quotes, with control characters and bytes that are not UTF-8 escaped.
std::string QuoteString(std::string_view text);
// The text itself if it is a word, and otherwise the text in quotes.
std::string SpellWord(std::string_view text);
// `%x`, or `%"Default/conv1:0"` for a name that needs quotes.
std::string SpellName(char sigil, std::string_view name);
// The shortest digits that read back as `value` in the float type `dtype`.
std::string SpellFloat(double value, DType dtype);
// "1 argument", "2 arguments".
std::string CountOf(int64_t count, std::string_view noun);

}  // namespace hypha::ir

#endif  // HYPHA_IR_SPELLING_H_
