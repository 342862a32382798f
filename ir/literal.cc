#include "ir/literal.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/spelling.h"
#include "ir/tensor.h"
#include "ir/type.h"

namespace hypha::ir {
namespace {

std::string SpellScalar(int64_t element, DType dtype) {
  std::string text = SpellElement(element, dtype);
  if (dtype == DType::kBool || dtype == DType::kI64) return text;
  if (dtype != DType::kF64) return absl::StrCat(DTypeName(dtype), "(", text, ")");
  if (text.find_first_not_of("-0123456789") == std::string::npos) text += ".0";
  return text;
}

std::string SpellTensor(const Tensor& tensor, int64_t max_elements) {
  const int64_t stored = tensor.is_splat() ? 1 : tensor.element_count();
  const DType dtype = tensor.dtype();
  std::string text = tensor.type().ToString() + "{";
  if (stored > max_elements) return text + "...}";
  for (int64_t i = 0; i < stored; ++i) {
    if (i > 0) text += ", ";
    text += SpellElement(LoadElement(tensor.bytes().data() + (i * ByteSize(dtype)), dtype), dtype);
  }
  text += '}';
  return text;
}

}  // namespace

Literal Literal::Monad() {
  Literal literal;
  literal.kind_ = LiteralKind::kMonad;
  return literal;
}

Literal Literal::Bool(bool value) { return Int(static_cast<int64_t>(value), DType::kBool); }

Literal Literal::Int(int64_t value, DType dtype) {
  Literal literal;
  literal.kind_ = LiteralKind::kScalar;
  literal.dtype_ = dtype;
  literal.bits_ = ElementFromInt(value, dtype);
  return literal;
}

Literal Literal::Float(double value, DType dtype) {
  Literal literal = Int(0, dtype);
  literal.bits_ = ElementFromDouble(value, dtype);
  return literal;
}

Literal Literal::String(std::string text) {
  Literal literal;
  literal.kind_ = LiteralKind::kString;
  literal.payload_ = std::make_shared<const std::string>(std::move(text));
  return literal;
}

Literal Literal::OfDType(DType dtype) {
  Literal literal;
  literal.kind_ = LiteralKind::kDType;
  literal.dtype_ = dtype;
  return literal;
}

Literal Literal::OfTensor(Tensor tensor) {
  Literal literal;
  literal.kind_ = LiteralKind::kTensor;
  literal.dtype_ = tensor.dtype();
  literal.payload_ = std::make_shared<const Tensor>(std::move(tensor));
  return literal;
}

Literal Literal::Tuple(std::vector<Literal> items) {
  Literal literal;
  literal.kind_ = LiteralKind::kTuple;
  literal.payload_ = std::make_shared<const std::vector<Literal>>(std::move(items));
  return literal;
}

Literal Literal::Ints(std::span<const int64_t> values) {
  std::vector<Literal> items;
  items.reserve(values.size());
  for (const int64_t value : values) items.push_back(Int(value));
  return Tuple(std::move(items));
}

int64_t Literal::AsInt() const {
  return IsFloat(dtype_) ? ElementFromDouble(AsDouble(), DType::kI64) : bits_;
}

double Literal::AsDouble() const { return ElementToDouble(bits_, dtype_); }

bool Literal::AsBool() const { return AsDouble() != 0; }

Type Literal::type() const {
  switch (kind_) {
    case LiteralKind::kNone:
      return Type::Of(TypeKind::kNone);
    case LiteralKind::kMonad:
      return Type::Of(TypeKind::kMonad);
    case LiteralKind::kScalar:
      return Type::Scalar(dtype_);
    case LiteralKind::kString:
      return Type::Of(TypeKind::kString);
    case LiteralKind::kDType:
      return Type::Of(TypeKind::kDType);
    case LiteralKind::kTensor:
      return tensor().type();
    case LiteralKind::kTuple:
      break;
  }
  std::vector<Type> types(items().size());
  std::ranges::transform(items(), types.begin(), &Literal::type);
  return Type::Tuple(std::move(types));
}

std::string Literal::ToString(int64_t max_elements) const {
  switch (kind_) {
    case LiteralKind::kNone:
      return "none";
    case LiteralKind::kMonad:
      return "monad";
    case LiteralKind::kScalar:
      return SpellScalar(bits_, dtype_);
    case LiteralKind::kString:
      return QuoteString(text());
    case LiteralKind::kDType:
      return std::string(DTypeName(dtype_));
    case LiteralKind::kTensor:
      return SpellTensor(tensor(), max_elements);
    case LiteralKind::kTuple:
      break;
  }
  std::string spelled = "(";
  for (const Literal& item : items()) {
    if (spelled.size() > 1) spelled += ", ";
    spelled += item.ToString(max_elements);
  }
  spelled += items().size() == 1 ? ",)" : ")";
  return spelled;
}

size_t Literal::Hash() const {
  if (kind_ == LiteralKind::kString) return absl::HashOf(text());
  if (kind_ == LiteralKind::kTensor) return tensor().Hash();
  size_t hash = absl::HashOf(kind_, dtype_, bits_);
  if (kind_ == LiteralKind::kTuple) {
    for (const Literal& item : items()) hash = absl::HashOf(hash, item.Hash());
  }
  return hash;
}

bool operator==(const Literal& a, const Literal& b) {
  if (a.kind_ != b.kind_ || a.dtype_ != b.dtype_ || a.bits_ != b.bits_) return false;
  if (a.payload_ == b.payload_) return true;
  if (a.kind_ == LiteralKind::kString) return a.text() == b.text();
  return a.kind_ == LiteralKind::kTensor ? a.tensor() == b.tensor() : a.items() == b.items();
}

}  // namespace hypha::ir
