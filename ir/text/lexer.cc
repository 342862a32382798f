#include "ir/text/lexer.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "ir/error_list.h"
#include "ir/limits.h"
#include "ir/spelling.h"
#include "ir/text/foreign_syntax.h"

namespace hypha::ir {
namespace {

bool IsLineEnd(char character) { return character == '\n' || character == '\r'; }

char CharacterAt(std::string_view text, size_t position) {
  return position < text.size() ? text[position] : '\0';
}

size_t SkipDigits(std::string_view text, size_t position) {
  while (absl::ascii_isdigit(CharacterAt(text, position))) ++position;
  return position;
}

bool LooksLikeUtf16(std::string_view text) {
  return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
         (text.size() >= 4 && ((text[0] == 0 && text[2] == 0) != (text[1] == 0 && text[3] == 0)));
}

// What to type in place of a character that has no meaning here.
std::string HintFor(char32_t code) {
  if (code == '\'' || (code >= 0x2018 && code <= 0x201F)) return "quote with a plain \"";
  if (code == 0x2212 || (code >= 0x2010 && code <= 0x2015)) return "write a plain -";
  if (code == 0xA0 || code == 0x3000 || code == 0xFEFF || (code >= 0x2000 && code <= 0x200F)) {
    return "this is an unusual space: replace it with a plain one";
  }
  constexpr char32_t kFullWidthOffset = 0xFEE0;
  if (code >= 0xFF01 && code <= 0xFF5E) {
    return std::string("write a plain ") + static_cast<char>(code - kFullWidthOffset);
  }
  return "";
}

}  // namespace

Lexer::Lexer(std::string_view text, ErrorList& errors) : text_(text), errors_(errors) {
  if (text.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
  if (std::ssize(text) > kMaxTextBytes) {
    Fail({}, "the text is longer than the limit of 2 GiB", "give large weights as .npy files");
  } else if (LooksLikeUtf16(text)) {
    Fail({}, "the text is in UTF-16 or another wide encoding", "save it as UTF-8");
  }
  Advance();
}

Token Lexer::Take() {
  const Token taken = token_;
  Advance();
  return taken;
}

void Lexer::Expect(std::string_view text) {
  if (!Accept(text)) FailExpecting(absl::StrCat("'", text, "'"));
}

char Lexer::PeekCharacter() const {
  bool saw_line_end = false;
  return CharacterAt(text_, SkipBlanks(position_, saw_line_end));
}

char Lexer::PeekAfterParentheses() const {
  bool saw_line_end = false;
  size_t position = SkipBlanks(position_, saw_line_end);
  for (size_t open = 1; open > 0 && position < text_.size();
       position = SkipBlanks(position + 1, saw_line_end)) {
    if (text_[position] == '(') ++open;
    if (text_[position] == ')') --open;
    if (text_[position] != '"') continue;
    while (++position < text_.size() && text_[position] != '"')
      position += text_[position] == '\\' ? 1 : 0;
  }
  return CharacterAt(text_, position);
}

void Lexer::Fail(Location location, std::string message, std::string hint) {
  if (has_failed_) return;
  errors_.Add(location, std::move(message), std::move(hint));
  has_failed_ = true;
  token_ = {};
}

void Lexer::FailExpecting(std::string_view wanted, std::string hint) {
  constexpr size_t kLongestShown = 60;
  if (has_failed_) return;
  const std::string_view spelled =
      text_.substr(token_.location.index, position_ - token_.location.index);
  std::string found = absl::StrCat("'", spelled, "'");
  if (spelled.size() > kLongestShown) found = "something else";
  if (token_.kind == TokenKind::kEnd) found = "the end of the text";
  if (hint.empty() && token_.kind == TokenKind::kWord) hint = HintForKeyword(token_.text);
  if (At("/")) hint = "a comment starts with #, and a size is divided with //";
  if (At("%") || At("@")) hint = absl::StrCat("put no space between ", spelled, " and a name");
  Fail(token_.location, absl::StrCat("expected ", wanted, " but found ", found), std::move(hint));
}

bool Lexer::CanNest(int depth) {
  if (depth < kMaxNesting) return true;
  Fail(token_.location, absl::StrCat("this is nested more than ", kMaxNesting, " deep"),
       "give some of the inner values a statement of their own");
  return false;
}

size_t Lexer::SkipBlanks(size_t position, bool& saw_line_end) const {
  bool in_comment = false;
  for (; position < text_.size(); ++position) {
    const char next = text_[position];
    if (IsLineEnd(next)) {
      saw_line_end = true;
      in_comment = false;
    } else if (next == '#') {
      in_comment = true;
    } else if (!in_comment && !absl::ascii_isspace(next)) {
      break;
    }
  }
  return position;
}

void Lexer::Consume(TokenKind kind, size_t length) {
  token_.kind = kind;
  token_.text = text_.substr(position_, length);
  position_ += length;
}

void Lexer::Advance() {
  if (has_failed_) return;
  token_.starts_line = false;
  position_ = SkipBlanks(position_, token_.starts_line);
  token_.location = {static_cast<uint32_t>(position_)};
  const char first = CharacterAt(text_, position_);
  if (position_ == text_.size()) {
    Consume(TokenKind::kEnd, 0);
  } else if ((first == '%' || first == '@') && CharacterAt(text_, position_ + 1) != ' ') {
    ++position_;
    ScanName(first == '%' ? TokenKind::kValueName : TokenKind::kGraphName);
  } else if (first == '"') {
    ScanString(TokenKind::kString);
  } else if (absl::ascii_isdigit(first == '.' ? CharacterAt(text_, position_ + 1) : first)) {
    ScanNumber();
  } else if (const size_t length = first == '.' ? 0 : NameLength(text_.substr(position_))) {
    Consume(TokenKind::kWord, length);
  } else {
    ScanSymbol();
  }
}

void Lexer::ScanName(TokenKind kind) {
  const char first = CharacterAt(text_, position_);
  if (first == '"') {
    ScanString(kind);
  } else if (const size_t length = NameLength(text_.substr(position_))) {
    Consume(kind, length);
  } else if (absl::ascii_isascii(first)) {
    Fail(token_.location, absl::StrCat("expected a name after ", text_.substr(position_ - 1, 1)),
         "a name is letters, digits, _ and . or a quoted string");
  } else {
    FailAtCharacter();
  }
}

void Lexer::ScanNumber() {
  size_t end = SkipDigits(text_, position_);
  if (CharacterAt(text_, end) == '.') end = SkipDigits(text_, end + 1);
  if (absl::ascii_tolower(CharacterAt(text_, end)) == 'e') {
    const char sign = CharacterAt(text_, end + 1);
    const size_t digits = end + (sign == '+' || sign == '-' ? 2 : 1);
    if (absl::ascii_isdigit(CharacterAt(text_, digits))) end = SkipDigits(text_, digits);
  }
  Consume(TokenKind::kNumber, end - position_);
  if (NameLength(text_.substr(end)) > 0) {
    Fail(token_.location, "this is not a number", "write 3, -2.5e-3, f32(1.5) or, in a size, 2*N");
  }
}

void Lexer::ScanString(TokenKind kind) {
  size_t end = ++position_;
  for (; CharacterAt(text_, end) != '"'; ++end) {
    if (CharacterAt(text_, end) == '\\') ++end;
    if (end >= text_.size() || IsLineEnd(text_[end])) {
      Fail(token_.location, "this string has no closing \" on its line");
      return;
    }
  }
  Consume(kind, end - position_);
  ++position_;
  if (token_.text.find('\\') == std::string_view::npos) return;
  if (absl::CUnescape(token_.text, &unescaped_.emplace_back())) {
    token_.text = unescaped_.back();
  } else {
    Fail(token_.location, "this string has an escape that C does not have",
         R"(write \\ for a backslash)");
  }
}

void Lexer::ScanSymbol() {
  const std::string_view rest = text_.substr(position_);
  switch (rest[0]) {
    case '(':
    case ')':
    case '[':
    case ']':
    case '{':
    case '}':
    case '<':
    case '>':
    case ',':
    case ':':
    case ';':
    case '=':
    case '?':
    case '+':
      Consume(TokenKind::kSymbol, 1);
      return;
    default:
      break;
  }
  // The grammar has no use for those from "/" on. They are tokens so that the parser can say what
  // to write in their place.
  for (const std::string_view symbol :
       {"->", "-", "**", "*", "//", "...", "/", "%", "@", "!", "&&", "||"}) {
    if (!rest.starts_with(symbol)) continue;
    Consume(TokenKind::kSymbol, symbol.size());
    return;
  }
  FailAtCharacter();
}

void Lexer::FailAtCharacter() {
  const Location location = {static_cast<uint32_t>(position_)};
  const auto [code, length] = FirstCharacter(text_.substr(position_));
  if (length == 0) {
    Fail(location, "this is not UTF-8 text", "save the file as UTF-8");
    return;
  }
  const std::string number = absl::StrCat(absl::Hex(static_cast<uint32_t>(code), absl::kZeroPad4));
  Fail(location,
       absl::StrCat("unexpected character ", QuoteString(text_.substr(position_, length)), " (U+",
                    absl::AsciiStrToUpper(number), ")"),
       HintFor(code));
}

}  // namespace hypha::ir
