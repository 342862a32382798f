// The part of the grammar that needs no scope: types, sizes and literals.

#ifndef HYPHA_IR_TEXT_VALUE_PARSER_H_
#define HYPHA_IR_TEXT_VALUE_PARSER_H_

#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/literal.h"
#include "ir/text/lexer.h"
#include "ir/type.h"

namespace hypha::ir {

// `depth` counts the brackets that are open. After a failure the result means nothing.
Type ReadType(Lexer& lexer, int depth = 0);
Literal ReadLiteral(Lexer& lexer, int depth = 0);
Dim ReadSizeExpression(Lexer& lexer, int depth = 0);
SizeCondition ReadCondition(Lexer& lexer, int depth = 0);

// Parses the items of a tuple, from its `(` to its `)`.
template <typename ParseItem>
void ReadTupleItems(Lexer& lexer, int depth, ParseItem parse_item) {
  if (!lexer.CanNest(depth)) return;
  const Location location = lexer.Take().location;
  int count = 0;
  const bool ends_in_comma = lexer.ParseList(")", [&] {
    parse_item();
    ++count;
  });
  if (count == 1 && !ends_in_comma) {
    lexer.Fail(location, "a tuple of one item needs a comma", "write (x,), or x alone");
  }
}

}  // namespace hypha::ir

#endif  // HYPHA_IR_TEXT_VALUE_PARSER_H_
