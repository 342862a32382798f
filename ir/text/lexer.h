// Splits text into tokens, and ends the stream at the first syntax error.

#ifndef HYPHA_IR_TEXT_LEXER_H_
#define HYPHA_IR_TEXT_LEXER_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "ir/diagnostic.h"
#include "ir/error_list.h"

namespace hypha::ir {

enum class TokenKind : uint8_t { kEnd, kSymbol, kWord, kNumber, kString, kValueName, kGraphName };

struct Token {
  TokenKind kind = TokenKind::kEnd;
  bool starts_line = false;
  Location location;
  std::string_view text;  // With no sigil, quotes or escapes. Valid as long as the lexer.
};

// After a syntax error every token is kEnd, so a parser unwinds without checking each step.
class Lexer {
 public:
  // `text` is that of the source which `errors` points into.
  Lexer(std::string_view text, ErrorList& errors);

  const Token& token() const { return token_; }
  Token Take();

  // These match a symbol or a word.
  bool At(std::string_view text) const {
    return token_.text == text &&
           (token_.kind == TokenKind::kSymbol || token_.kind == TokenKind::kWord);
  }
  bool Accept(std::string_view text) {
    if (!At(text)) return false;
    Advance();
    return true;
  }
  void Expect(std::string_view text);
  // Whether the current token is a `(` that continues the line, as that of a call does.
  bool AtArguments() const { return At("(") && !token_.starts_line; }
  // The first character of the token after the current one.
  char PeekCharacter() const;
  // The same after the `)` that closes the current token, which is a `(`.
  char PeekAfterParentheses() const;
  // The text from `start` up to the current token, and the text from that token on.
  std::string_view TextSince(Location start) const {
    return text_.substr(start.index, token_.location.index - start.index);
  }
  std::string_view Rest() const { return text_.substr(token_.location.index); }

  // Parses `item { "," item } [ "," ] closer` or `closer`, and tells whether a comma came last.
  template <typename ParseItem>
  bool ParseList(std::string_view closer, ParseItem parse_item) {
    bool ends_in_comma = false;
    while (!has_failed_ && !Accept(closer)) {
      parse_item();
      ends_in_comma = Accept(",");
      if (!ends_in_comma && !At(closer)) FailExpecting("',' or '" + std::string(closer) + "'");
    }
    return ends_in_comma;
  }

  void Fail(Location location, std::string message, std::string hint = "");
  void FailExpecting(std::string_view wanted, std::string hint = "");
  // Whether another level may open inside `depth` levels. Fails if not.
  bool CanNest(int depth);
  bool has_failed() const { return has_failed_; }

 private:
  void Advance();
  size_t SkipBlanks(size_t position, bool& saw_line_end) const;
  void ScanName(TokenKind kind);
  void ScanNumber();
  void ScanString(TokenKind kind);
  void ScanSymbol();
  void FailAtCharacter();
  void Consume(TokenKind kind, size_t length);

  std::string_view text_;
  ErrorList& errors_;
  size_t position_ = 0;  // Just after the current token.
  Token token_;
  bool has_failed_ = false;
  std::deque<std::string> unescaped_;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_LEXER_H_
