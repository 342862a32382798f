#include "ir/text/foreign_syntax.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/spelling.h"

namespace hypha::ir {

namespace {

// A spelling comes before any that it starts with.
constexpr std::pair<std::string_view, std::string_view> kOperators[] = {{"+", "Add"},
                                                                        {"-", "Sub"},
                                                                        {"**", "Pow"},
                                                                        {"*", "Mul"},
                                                                        {"//", "FloorDiv"},
                                                                        {"/", "Div"},
                                                                        {"% ", "Mod"},
                                                                        {"@ ", "MatMul"},
                                                                        {"==", "Equal"},
                                                                        {"!=", "NotEqual"},
                                                                        {"<=", "LessEqual"},
                                                                        {">=", "GreaterEqual"},
                                                                        {"<", "Less"},
                                                                        {">", "Greater"},
                                                                        {"&&", "LogicalAnd"},
                                                                        {"||", "LogicalOr"},
                                                                        {"and %", "LogicalAnd"},
                                                                        {"or %", "LogicalOr"}};

constexpr std::string_view kBranchHint =
    "write each branch as a graph and call the chosen one: Switch(%condition, @on_true, "
    "@on_false)()";

std::string_view OrEllipsis(std::string_view text) {
  constexpr size_t kLongestShown = 40;
  const bool is_shown =
      !text.empty() && text.size() <= kLongestShown && text.find_first_of("#\r\n") == text.npos;
  return is_shown ? text : "...";
}

// The name or number that `text` starts with, if it is a whole operand, or else `...`.
std::string_view SimpleOperand(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  const size_t sigil = text.starts_with('%') || text.starts_with('-') ? 1 : 0;
  const size_t length = sigil + NameLength(text.substr(sigil));
  const size_t next = text.find_first_not_of(" \t", length);
  const bool is_whole =
      next == text.npos || std::string_view(",)]}#\r\n").find(text[next]) != text.npos;
  return OrEllipsis(is_whole && length > sigil ? text.substr(0, length) : "");
}

ForeignSyntax Subscript(std::string_view value, std::string_view inside) {
  const size_t end = inside.find_first_of("]:,\r\n");
  if (end != inside.npos && inside[end] != ']') {
    return {"the language has no subscripts",
            absl::StrCat("write StridedSlice(", value, ", begin, end, strides)")};
  }
  const std::string arguments = absl::StrCat("(", value, ", ", SimpleOperand(inside), ")");
  return {"the language has no subscripts",
          absl::StrCat("write TupleGetItem", arguments, " for a tuple, or Gather", arguments,
                       " for a tensor")};
}

}  // namespace

std::optional<ForeignSyntax> ForeignSyntaxAfter(std::string_view value, std::string_view rest) {
  value = OrEllipsis(absl::StripTrailingAsciiWhitespace(value));
  if (absl::ConsumePrefix(&rest, "[")) return Subscript(value, rest);
  if (rest.starts_with('?'))
    return ForeignSyntax{"the language has no operator ?", std::string(kBranchHint)};
  if (rest.starts_with("->")) return std::nullopt;
  for (const auto& [start, primitive] : kOperators) {
    if (!rest.starts_with(start)) continue;
    const std::string_view symbol = start.substr(0, start.find(' '));
    return ForeignSyntax{absl::StrCat("the language has no operator ", symbol),
                         absl::StrCat("write ", primitive, "(", value, ", ",
                                      SimpleOperand(rest.substr(symbol.size())), ")",
                                      symbol == "//" ? "; a comment starts with #" : "")};
  }
  if (rest.starts_with("if %"))
    return ForeignSyntax{"the language has no if", std::string(kBranchHint)};
  return std::nullopt;
}

std::optional<ForeignSyntax> ForeignSyntaxAt(std::string_view rest) {
  if (rest.starts_with("-%")) {
    return ForeignSyntax{"the language has no operator -",
                         absl::StrCat("write Neg(", SimpleOperand(rest.substr(1)), ")")};
  }
  if (rest.starts_with('!')) {
    return ForeignSyntax{"the language has no operator !",
                         absl::StrCat("write LogicalNot(", SimpleOperand(rest.substr(1)), ")")};
  }
  return std::nullopt;
}

std::string_view HintForKeyword(std::string_view word) {
  if (word == "if" || word == "elif" || word == "else") return kBranchHint;
  if (word == "while" || word == "for") {
    return "write a loop as a graph that calls itself, in one branch of Switch(%condition, @again, "
           "@done)()";
  }
  if (word == "def" || word == "lambda")
    return "write a function as graph @name(%x) { return ... }";
  if (word == "let" || word == "var") return "write %name = ...";
  return word == "not" ? "write LogicalNot(...)" : "";
}

}  // namespace hypha::ir
