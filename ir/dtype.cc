#include "ir/dtype.h"

#include <algorithm>
#include <optional>
#include <string_view>

namespace hypha::ir {
namespace {

// Bool, integer or float, in rising order.
int KindOf(DType dtype) { return IsFloat(dtype) ? 2 : static_cast<int>(IsInteger(dtype)); }

}  // namespace

std::string_view DTypeName(DType dtype) {
  static constexpr std::string_view kNames[] = {"bool", "u8",  "i8",  "i16", "i32",
                                                "i64",  "f16", "f32", "f64"};
  return kNames[static_cast<int>(dtype)];
}

std::optional<DType> DTypeNamed(std::string_view name) {
  for (const DType dtype : kAllDTypes) {
    if (DTypeName(dtype) == name) return dtype;
  }
  return std::nullopt;
}

DType Promote(DType a, DType b) {
  if (std::min(a, b) == DType::kU8 && std::max(a, b) == DType::kI8) return DType::kI16;
  return std::max(a, b);
}

DType PromoteBesideTensor(DType tensor, DType scalar) {
  if (KindOf(scalar) <= KindOf(tensor)) return tensor;
  return IsFloat(scalar) ? DType::kF32 : DType::kI64;
}

}  // namespace hypha::ir
