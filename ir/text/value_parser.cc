#include "ir/text/value_parser.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/charconv.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/dim_expression.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/spelling.h"
#include "ir/tensor.h"
#include "ir/text/lexer.h"
#include "ir/type.h"

namespace hypha::ir {
namespace {

struct Number {
  Location location;
  bool is_negative = false;
  std::string_view digits;  // Or `inf` or `nan`.

  bool is_whole() const { return std::ranges::all_of(digits, absl::ascii_isdigit); }
  std::string ToString() const { return absl::StrCat(is_negative ? "-" : "", digits); }
};

bool AtMagnitude(const Lexer& lexer) {
  return lexer.token().kind == TokenKind::kNumber || lexer.At("inf") || lexer.At("nan");
}

Number ReadNumber(Lexer& lexer) {
  Number number = {.location = lexer.token().location, .is_negative = lexer.Accept("-")};
  if (!number.is_negative) lexer.Accept("+");
  if (!AtMagnitude(lexer)) lexer.FailExpecting("a number");
  number.digits = lexer.Take().text;
  return number;
}

void FailOutOfRange(Lexer& lexer, const Number& number, DType dtype) {
  lexer.Fail(number.location,
             absl::StrCat(number.ToString(), " does not fit in ", DTypeName(dtype)));
}

int64_t ToIntegerElement(Lexer& lexer, const Number& number, DType dtype) {
  int64_t value = 0;
  if (!number.is_whole()) {
    lexer.Fail(number.location,
               absl::StrCat("expected a whole number but found ", number.ToString()));
  } else if (dtype == DType::kU64) {
    uint64_t bits = 0;
    if (!absl::SimpleAtoi(number.ToString(), &bits)) FailOutOfRange(lexer, number, dtype);
    value = static_cast<int64_t>(bits);
  } else if (!absl::SimpleAtoi(number.ToString(), &value) ||
             ElementFromInt(value, dtype) != value) {
    FailOutOfRange(lexer, number, dtype);
  }
  return value;
}

template <typename Float>
double Magnitude(std::string_view digits) {
  Float value = 0;
  const bool is_out_of_range =
      absl::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc();
  return is_out_of_range && value > 1 ? std::numeric_limits<double>::infinity() : value;
}

int64_t ToFloatElement(Lexer& lexer, const Number& number, DType dtype) {
  // Going through a double would round an f32 twice.
  const double magnitude =
      dtype == DType::kF32 ? Magnitude<float>(number.digits) : Magnitude<double>(number.digits);
  const int64_t element = ElementFromDouble(number.is_negative ? -magnitude : magnitude, dtype);
  if (std::isinf(ElementToDouble(element, dtype)) && number.digits != "inf") {
    FailOutOfRange(lexer, number, dtype);
  }
  return element;
}

int64_t ToElement(Lexer& lexer, const Number& number, DType dtype) {
  if (lexer.has_failed()) return 0;
  return IsFloat(dtype) ? ToFloatElement(lexer, number, dtype)
                        : ToIntegerElement(lexer, number, dtype);
}

int64_t ReadElement(Lexer& lexer, DType dtype) {
  if (lexer.Accept("true")) return ElementFromInt(1, dtype);
  if (lexer.Accept("false")) return 0;
  return ToElement(lexer, ReadNumber(lexer), dtype);
}

Literal ScalarOf(int64_t element, DType dtype) {
  return IsFloat(dtype) ? Literal::Float(ElementToDouble(element, dtype), dtype)
                        : Literal::Int(element, dtype);
}

Dim ReadSum(Lexer& lexer, int depth);

// A name, `max(a,b)` or `min(a,b)`.
Dim ReadWord(Lexer& lexer, int depth) {
  const std::string_view word = lexer.Take().text;
  if ((word != "max" && word != "min") || !lexer.Accept("(")) return Dim::Named(word);
  if (!lexer.CanNest(depth)) return {};
  const Dim first = ReadSum(lexer, depth + 1);
  lexer.Expect(",");
  const Dim second = ReadSum(lexer, depth + 1);
  lexer.Expect(")");
  return word == "max" ? Max(first, second) : Min(first, second);
}

Dim ReadFactor(Lexer& lexer, int depth) {
  if (lexer.token().kind == TokenKind::kWord) return ReadWord(lexer, depth);
  if (lexer.token().kind == TokenKind::kNumber) {
    return ToElement(lexer, ReadNumber(lexer), DType::kI64);
  }
  if (!lexer.CanNest(depth)) return {};
  if (lexer.Accept("-")) return Dim(0) - ReadFactor(lexer, depth + 1);
  if (!lexer.Accept("(")) lexer.FailExpecting("a size, such as 3, ? or N,");
  if (lexer.has_failed()) return {};
  Dim inner = ReadSum(lexer, depth + 1);
  lexer.Expect(")");
  return inner;
}

Dim ReadProduct(Lexer& lexer, int depth) {
  Dim product = ReadFactor(lexer, depth);
  while (lexer.At("*") || lexer.At("//")) {
    const Token operation = lexer.Take();
    const Dim factor = ReadFactor(lexer, depth);
    if (operation.text == "*") {
      product = product * factor;
    } else if (factor.is_constant() && factor != 0) {
      product = FloorDiv(product, factor);
    } else {
      lexer.Fail(operation.location, "a size can be divided only by a number other than 0");
    }
  }
  return product;
}

Dim ReadSum(Lexer& lexer, int depth) {
  Dim sum = ReadProduct(lexer, depth);
  while (lexer.At("+") || lexer.At("-")) {
    const bool adds = lexer.Take().text == "+";
    const Dim product = ReadProduct(lexer, depth);
    sum = adds ? sum + product : sum - product;
  }
  return sum;
}

Dim ReadSize(Lexer& lexer) {
  if (lexer.Accept("?")) return Dim::Unknown();
  const Location location = lexer.token().location;
  Dim size = ReadSum(lexer, 0);
  if (size.is_unknown()) {
    lexer.Fail(location, absl::StrCat("this size overflows, or has more than ", kMaxSizeFactors,
                                      " names and divisions"));
  } else if (size.is_constant() && size.value() < 0) {
    lexer.Fail(location, "a size cannot be negative", "write ? for a size that is not known");
  }
  return size;
}

Shape ReadShape(Lexer& lexer) {
  const Location location = lexer.token().location;
  lexer.Expect("[");
  if (lexer.Accept("*")) {
    lexer.Expect("]");
    return Shape::UnknownRank();
  }
  std::vector<Dim> dims;
  std::vector<int64_t> known_sizes;
  lexer.ParseList("]", [&] {
    dims.push_back(ReadSize(lexer));
    if (dims.back().is_constant()) known_sizes.push_back(dims.back().value());
    if (dims.size() > kMaxRank) {
      lexer.Fail(location, absl::StrCat("this shape passes the limit of rank ", kMaxRank));
    }
  });
  if (!CheckedElementCount(known_sizes)) {
    lexer.Fail(location, absl::StrCat("this shape has more than ", kMaxElements, " elements"));
  }
  return Shape(std::move(dims));
}

std::optional<DType> AcceptDType(Lexer& lexer) {
  if (lexer.token().kind != TokenKind::kWord) return std::nullopt;
  const std::optional<DType> dtype = DTypeNamed(lexer.token().text);
  if (dtype) lexer.Take();
  return dtype;
}

Type ReadTupleType(Lexer& lexer, int depth) {
  std::vector<Type> items;
  bool is_open_ended = false;
  ReadTupleItems(lexer, depth, [&] {
    if (items.size() == 1 && items[0] == Type::Scalar(DType::kI64) && lexer.Accept("...")) {
      is_open_ended = true;
      if (!lexer.At(")")) lexer.Expect(")");
    } else {
      items.push_back(ReadType(lexer, depth + 1));
    }
  });
  return is_open_ended ? Type::Of(TypeKind::kIntTuple) : Type::Tuple(std::move(items));
}

Type ReadSignature(Lexer& lexer, int depth) {
  if (!lexer.CanNest(depth)) return {};
  lexer.Expect("(");
  std::vector<Type> parameters;
  lexer.ParseList(")", [&] { parameters.push_back(ReadType(lexer, depth + 1)); });
  lexer.Expect("->");
  return Type::Signature(std::move(parameters), ReadType(lexer, depth + 1));
}

Type ReadRefType(Lexer& lexer) {
  lexer.Expect("<");
  const std::optional<DType> dtype = AcceptDType(lexer);
  if (!dtype) lexer.FailExpecting("a tensor type");
  Type type = Type::Ref(dtype.value_or(DType::kF32), ReadShape(lexer));
  lexer.Expect(">");
  return type;
}

Type ReadTaggedType(Lexer& lexer, int depth) {
  if (!lexer.CanNest(depth)) return {};
  lexer.Expect("<");
  Type type = Type::Tagged(ReadType(lexer, depth + 1));
  lexer.Expect(">");
  return type;
}

std::string HintForType() {
  std::string hint = "types look like f32[2,?,N], i64 or (f32[], bool); the dtypes are";
  for (const DType dtype : kAllDTypes) absl::StrAppend(&hint, " ", DTypeName(dtype));
  return hint;
}

Literal ReadTensor(Lexer& lexer, DType dtype, Location location) {
  const Shape shape = ReadShape(lexer);
  lexer.Expect("{");
  if (!shape.is_static()) lexer.Fail(location, "a tensor literal needs a number for each size");
  if (lexer.At("...")) {
    lexer.Fail(location, "the elements of this tensor were left out when it was printed",
               "print the program with no limit on elements");
  }
  std::string bytes;
  lexer.ParseList("}", [&] { AppendElement(ReadElement(lexer, dtype), dtype, bytes); });
  if (lexer.has_failed()) return {};
  const int64_t given = std::ssize(bytes) / ByteSize(dtype);
  if (const int64_t count = shape.ElementCount().value(); given != count && given != 1) {
    lexer.Fail(location,
               absl::StrCat(DTypeName(dtype), shape.ToString(), " has ", CountOf(count, "element"),
                            " but was given ", given),
               "give every element, or one to fill the tensor");
    return {};
  }
  return Literal::OfTensor(Tensor(dtype, shape.Sizes(), std::move(bytes)));
}

// A dtype, and the typed scalar or tensor that it may start.
Literal ReadAfterDType(Lexer& lexer, DType dtype, Location location) {
  if (lexer.At("[")) return ReadTensor(lexer, dtype, location);
  if (!lexer.AtArguments()) return Literal::OfDType(dtype);
  lexer.Take();
  if (lexer.token().kind == TokenKind::kValueName) {
    lexer.FailExpecting("a number",
                        absl::StrCat("convert a value with Cast(x, ", DTypeName(dtype), ")"));
  }
  const int64_t element = ReadElement(lexer, dtype);
  lexer.Expect(")");
  return ScalarOf(element, dtype);
}

}  // namespace

Type ReadType(Lexer& lexer, int depth) {
  if (const std::optional<DType> dtype = AcceptDType(lexer)) {
    return lexer.At("[") ? Type::Tensor(*dtype, ReadShape(lexer)) : Type::Scalar(*dtype);
  }
  if (lexer.At("(")) return ReadTupleType(lexer, depth);
  if (lexer.Accept("ref")) return ReadRefType(lexer);
  if (lexer.Accept("j")) return ReadTaggedType(lexer, depth);
  for (const auto& [word, kind] : kTypeWords) {
    if (!lexer.Accept(word)) continue;
    return kind == TypeKind::kFunction && lexer.At("(") ? ReadSignature(lexer, depth)
                                                        : Type::Of(kind);
  }
  lexer.FailExpecting("a type", HintForType());
  return {};
}

Literal ReadLiteral(Lexer& lexer, int depth) {
  const Location location = lexer.token().location;
  if (AtMagnitude(lexer) || lexer.At("-") || lexer.At("+")) {
    const Number number = ReadNumber(lexer);
    const DType dtype = number.is_whole() ? DType::kI64 : DType::kF64;
    return ScalarOf(ToElement(lexer, number, dtype), dtype);
  }
  if (lexer.token().kind == TokenKind::kString)
    return Literal::String(std::string(lexer.Take().text));
  if (const std::optional<DType> dtype = AcceptDType(lexer)) {
    return ReadAfterDType(lexer, *dtype, location);
  }
  if (lexer.At("(")) {
    std::vector<Literal> items;
    ReadTupleItems(lexer, depth, [&] { items.push_back(ReadLiteral(lexer, depth + 1)); });
    return Literal::Tuple(std::move(items));
  }
  if (lexer.At("true") || lexer.At("false")) return Literal::Bool(lexer.Take().text == "true");
  if (lexer.Accept("monad")) return Literal::Monad();
  if (!lexer.Accept("none")) {
    lexer.FailExpecting(
        "a value", lexer.At("[") ? "write a tuple as (1, 2), and a tensor as f32[2]{1, 2}" : "");
  }
  return {};
}

Dim ReadSizeExpression(Lexer& lexer, int depth) { return ReadSum(lexer, depth); }

SizeCondition ReadCondition(Lexer& lexer, int depth) {
  const Location location = lexer.token().location;
  SizeCondition condition = {.left = ReadSum(lexer, depth)};
  if (lexer.Accept(">")) {
    condition.relation = SizeCondition::Relation::kAtLeast;
  } else {
    lexer.Expect("=");
  }
  lexer.Expect("=");
  condition.right = ReadSum(lexer, depth);
  if (condition.left.is_unknown() || condition.right.is_unknown()) {
    lexer.Fail(location, "a side of this condition overflows, or is too long");
  }
  return condition;
}

}  // namespace hypha::ir
