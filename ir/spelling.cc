#include "ir/spelling.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "ir/dtype.h"
#include "ir/element.h"

namespace hypha::ir {
namespace {

// The spaces, punctuation and symbols that editors and input methods put in place of ASCII ones.
// Inside a name they would hide a typing mistake.
bool IsPunctuation(char32_t code) {
  static constexpr std::pair<char32_t, char32_t> kRanges[] = {
      {0x80, 0xB4},     {0xB6, 0xBF},     {0xD7, 0xD7},     {0xF7, 0xF7},
      {0x2000, 0x200B}, {0x200E, 0x206F}, {0x2190, 0x2BFF}, {0x3000, 0x3004},
      {0x3008, 0x3020}, {0xFEFF, 0xFF65}, {0xFFF0, 0xFFFF}};
  return std::ranges::any_of(
      kRanges, [code](const auto& range) { return range.first <= code && code <= range.second; });
}

template <typename... Arguments>
std::string Digits(Arguments... arguments) {
  char buffer[32];
  return {buffer, std::to_chars(buffer, std::end(buffer), arguments...).ptr};
}

// The double with the fewest digits that rounds to the same narrow float as `value`.
double Shortest(double value, DType dtype) {
  for (int precision = 0;; ++precision) {
    const std::string digits = Digits(value, std::chars_format::scientific, precision);
    double rounded = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), rounded);
    if (ElementFromDouble(rounded, dtype) == ElementFromDouble(value, dtype)) return rounded;
  }
}

}  // namespace

Character FirstCharacter(std::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<uint8_t>(text[0]);
  const int length = std::countl_one(lead);
  if (length == 0) return {.code = lead, .length = 1};
  if (length == 1 || length > 4 || std::cmp_less(text.size(), length)) return {};
  char32_t code = lead & (0x7F >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    code = code << 6 | (next & 0x3F);
  }
  static constexpr char32_t kSmallest[] = {0x80, 0x800, 0x10000};
  if (code < kSmallest[length - 2] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) {
    return {};
  }
  return {.code = code, .length = length};
}

size_t NameLength(std::string_view text) {
  size_t length = 0;
  while (length < text.size()) {
    const char next = text[length];
    if (absl::ascii_isalnum(next) || next == '_' || next == '.') {
      ++length;
      continue;
    }
    if (absl::ascii_isascii(next)) break;
    const Character character = FirstCharacter(text.substr(length));
    if (character.length == 0 || IsPunctuation(character.code)) break;
    length += character.length;
  }
  return length;
}

bool IsWord(std::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) && text[0] != '.' &&
         NameLength(text) == text.size();
}

bool IsReservedWord(std::string_view word) {
  static constexpr std::string_view kWords[] = {"graph", "weight", "return", "true", "false",
                                                "none",  "monad",  "inf",    "nan"};
  return std::ranges::count(kWords, word) > 0 || DTypeNamed(word).has_value();
}

std::string QuoteString(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const auto [code, length] = FirstCharacter(text);
    if (length == 0 || code == '"' || code == '\\' || absl::ascii_iscntrl(text[0])) {
      quoted += absl::CEscape(text.substr(0, 1));
    } else {
      quoted += text.substr(0, length);
    }
    text.remove_prefix(std::max(length, 1));
  }
  return quoted + '"';
}

std::string SpellWord(std::string_view text) {
  return IsWord(text) ? std::string(text) : QuoteString(text);
}

std::string SpellName(char sigil, std::string_view name) {
  const bool is_plain = !name.empty() && NameLength(name) == name.size();
  return sigil + (is_plain ? std::string(name) : QuoteString(name));
}

std::string SpellFloat(double value, DType dtype) {
  if (std::isnan(value)) return "nan";
  if (dtype == DType::kF32) return Digits(static_cast<float>(value));
  return Digits(IsNarrowFloat(dtype) ? Shortest(value, dtype) : value);
}

std::string CountOf(int64_t count, std::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace hypha::ir
