#include "ir/type.h"

#include <algorithm>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/spelling.h"

namespace hypha::ir {
namespace {

// What is left out: items that would start past `length`, and whatever lies below `depth` levels.
struct Budget {
  size_t length = SIZE_MAX;
  int depth = INT_MAX;
};

constexpr Budget kShort = {.length = 100, .depth = 8};

void AppendType(const Type& type, Budget budget, std::string& text);

void AppendPart(const Type& part, Budget budget, std::string& text) {
  if (budget.depth == 0) {
    text += "...";
    return;
  }
  AppendType(part, {.length = budget.length, .depth = budget.depth - 1}, text);
}

void AppendItems(const std::vector<Type>& items, Budget budget, std::string& text) {
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) text += ", ";
    if (text.size() >= budget.length || budget.depth == 0) {
      text += "<" + std::to_string(items.size() - i) + " more>";
      return;
    }
    AppendPart(items[i], budget, text);
  }
}

void AppendType(const Type& type, Budget budget, std::string& text) {
  switch (type.kind()) {
    case TypeKind::kScalar:
      text += DTypeName(type.dtype());
      return;
    case TypeKind::kTensor:
      text.append(DTypeName(type.dtype())).append(type.shape().ToString());
      return;
    case TypeKind::kRef:
      text.append("ref<").append(DTypeName(type.dtype())).append(type.shape().ToString()) += '>';
      return;
    case TypeKind::kTuple:
      text += '(';
      AppendItems(type.items(), budget, text);
      text += type.items().size() == 1 ? ",)" : ")";
      return;
    case TypeKind::kSignature:
      text += "fn(";
      AppendItems(type.items(), budget, text);
      text += ") -> ";
      AppendPart(type.inner(), budget, text);
      return;
    case TypeKind::kTagged:
      text += "j<";
      AppendPart(type.inner(), budget, text);
      text += '>';
      return;
    case TypeKind::kIntTuple:
      text += "(i64, ...)";
      return;
    default:
      text += std::ranges::find(kTypeWords, type.kind(), &TypeWord::kind)->word;
  }
}

// Remembers the tuples found equal: types share items, so a small one can spell a huge tree.
using EqualItems = std::set<std::pair<const void*, const void*>>;

bool AreEqual(const Type& a, const Type& b, int depth, EqualItems& known) {
  constexpr int kDepthWorthRemembering = 2;
  if (a.kind() != b.kind()) return false;
  if (a.kind() == TypeKind::kUndetermined || &a.items() == &b.items()) return true;
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (depth >= kDepthWorthRemembering && !a.items().empty() &&
      !known.emplace(&a.items(), &b.items()).second) {
    return true;
  }
  const auto equal = [&](const Type& x, const Type& y) { return AreEqual(x, y, depth + 1, known); };
  const bool has_inner = a.kind() == TypeKind::kSignature || a.kind() == TypeKind::kTagged;
  return std::ranges::equal(a.items(), b.items(), equal) &&
         (!has_inner || equal(a.inner(), b.inner()));
}

}  // namespace

Shape Shape::Of(std::span<const int64_t> sizes) {
  return Shape(std::vector<Dim>(sizes.begin(), sizes.end()));
}

Shape Shape::UnknownRank() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

bool Shape::is_static() const { return has_rank_ && std::ranges::all_of(dims_, &Dim::is_constant); }

std::vector<int64_t> Shape::Sizes() const {
  std::vector<int64_t> sizes(dims_.size());
  std::ranges::transform(dims_, sizes.begin(), &Dim::value);
  return sizes;
}

Dim Shape::ElementCount() const {
  if (!has_rank_) return Dim::Unknown();
  Dim count = 1;
  for (const Dim& dim : dims_) {
    if (dim == 0) return 0;
    count = count * dim;
  }
  return count;
}

std::string Shape::ToString() const {
  if (!has_rank_) return "[*]";
  std::string text = "[";
  for (const Dim& dim : dims_) {
    if (text.size() > 1) text += ',';
    text += dim.ToString();
  }
  return text + "]";
}

size_t Shape::Hash() const {
  size_t hash = absl::HashOf(has_rank_);
  for (const Dim& dim : dims_) hash = absl::HashOf(hash, dim.Hash());
  return hash;
}

Type Type::Scalar(DType dtype) { return Type({.kind = TypeKind::kScalar, .dtype = dtype}); }

Type Type::Tensor(DType dtype, Shape shape) {
  return Type({.kind = TypeKind::kTensor, .dtype = dtype, .shape = std::move(shape)});
}

Type Type::Tuple(std::vector<Type> items) {
  return Type({.kind = TypeKind::kTuple, .items = std::move(items)});
}

Type Type::Ref(DType dtype, Shape shape) {
  return Type({.kind = TypeKind::kRef, .dtype = dtype, .shape = std::move(shape)});
}

Type Type::Signature(std::vector<Type> parameters, Type result) {
  return Type(
      {.kind = TypeKind::kSignature, .items = std::move(parameters), .inner = {std::move(result)}});
}

Type Type::Tagged(Type inner) {
  return Type({.kind = TypeKind::kTagged, .inner = {std::move(inner)}});
}

Type Type::Of(TypeKind kind) {
  if (kind == TypeKind::kSignature) return Signature({}, Type());
  if (kind == TypeKind::kTagged) return Tagged(Type());
  return Type(Parts{.kind = kind});
}

std::string Type::ToString() const {
  std::string text;
  AppendType(*this, {}, text);
  return text;
}

std::string Type::ToShortString() const {
  std::string text;
  AppendType(*this, kShort, text);
  return text;
}

bool operator==(const Type& a, const Type& b) {
  EqualItems known;
  return AreEqual(a, b, 0, known);
}

}  // namespace hypha::ir
