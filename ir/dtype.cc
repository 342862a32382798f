#include "ir/dtype.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hypha::ir {
namespace {

static_assert(std::ranges::equal(internal::kDTypeTable, kAllDTypes, {}, &internal::DTypeRow::dtype),
              "the rows of the table must be in the order of the enum");

// When two categories meet, the result has the later one.
enum class Category : uint8_t { kBool, kInteger, kFloat };

Category CategoryOf(DType dtype) {
  if (IsFloat(dtype)) return Category::kFloat;
  return IsInteger(dtype) ? Category::kInteger : Category::kBool;
}

// Whether `wide` is of the same category as `narrow`, and has each of its values.
bool Holds(DType wide, DType narrow) {
  const bool keeps_sign =
      KindOf(wide) == KindOf(narrow) ||
      (KindOf(wide) == DTypeKind::kSigned && KindOf(narrow) == DTypeKind::kUnsigned);
  return wide == narrow || (keeps_sign && ByteSize(wide) > ByteSize(narrow));
}

}  // namespace

std::string_view DTypeName(DType dtype) { return internal::RowOf(dtype).name; }

std::optional<DType> DTypeNamed(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (DTypeName(dtype) == name) return dtype;
  }
  return std::nullopt;
}

DType Promote(DType a, DType b) {
  if (a == b) return a;
  if (CategoryOf(a) != CategoryOf(b)) return CategoryOf(a) > CategoryOf(b) ? a : b;
  // The result is the narrowest dtype that holds both, such as i16 for u8 and i8. As in NumPy, it
  // is f64 if none does.
  std::optional<DType> narrowest;
  for (const DType dtype : kAllDTypes) {
    if (!Holds(dtype, a) || !Holds(dtype, b)) continue;
    if (!narrowest || ByteSize(dtype) < ByteSize(*narrowest)) narrowest = dtype;
  }
  return narrowest.value_or(DType::kF64);
}

DType PromoteBesideTensor(DType tensor, DType scalar) {
  if (CategoryOf(scalar) <= CategoryOf(tensor)) return tensor;
  return IsFloat(scalar) ? DType::kF32 : DType::kI64;
}

}  // namespace hypha::ir
