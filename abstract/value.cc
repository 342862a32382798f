#include "abstract/value.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "abstract/elements.h"
#include "ir/dim.h"
#include "ir/dtype.h"

namespace hypha::abstract {
namespace {

constexpr int64_t kMaxLeavesShown = 64;
constexpr int64_t kMaxElementsShown = 8;

std::string JoinItems(Value value) {
  std::string text;
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0) text += ", ";
    if (value.Is(Kind::kDict)) absl::StrAppend(&text, value.parts().names[i], ": ");
    text += value.items()[i].ToString();
  }
  return text;
}

}  // namespace

ir::Dim Value::AsDim() const {
  if (!Is(Kind::kScalar) || !ir::IsInteger(dtype())) return ir::Dim::Unknown();
  if (!constant()) return parts_->size;
  const bool has_wrapped = dtype() == ir::DType::kU64 && constant()->AsInt() < 0;
  return has_wrapped ? ir::Dim::Unknown() : ir::Dim(constant()->AsInt());
}

std::string Value::ToString() const {
  if (parts_->leaves > kMaxLeavesShown) return Brief();
  switch (kind()) {
    case Kind::kBottom:
      return "never";
    case Kind::kPoison:
      return "error";
    case Kind::kTuple:
      return absl::StrCat("(", JoinItems(*this), items().size() == 1 ? ",)" : ")");
    case Kind::kDict:
      return absl::StrCat("dict{", JoinItems(*this), "}");
    case Kind::kFunction:
      return absl::StrCat(Brief(), "{", absl::StrJoin(functions(), ", "), "}");
    default:
      break;
  }
  if (IsKnownInPart(*this)) {
    const auto spell = [](std::string* text, Value item) { *text += item.AsDim().ToString(); };
    return absl::StrCat(Brief(), "{", absl::StrJoin(items(), ", ", spell), "}");
  }
  if (identity() != kUnknownIdentity) return absl::StrCat(Brief(), " #", identity());
  if (parts_->size.is_symbolic()) return absl::StrCat(Brief(), " = ", parts_->size.ToString());
  if (!constant() || Is(Kind::kNone) || Is(Kind::kMonad)) return Brief();
  const std::string literal = constant()->ToString(kMaxElementsShown);
  return Is(Kind::kTensor) ? literal : absl::StrCat(Brief(), " = ", literal);
}

}  // namespace hypha::abstract
