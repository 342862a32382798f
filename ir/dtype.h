// Element types, and how two of them promote.

#ifndef HYPHA_IR_DTYPE_H_
#define HYPHA_IR_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace hypha::ir {

// In order of promotion.
enum class DType : uint8_t { kBool, kU8, kI8, kI16, kI32, kI64, kF16, kF32, kF64 };

inline constexpr DType kAllDTypes[] = {DType::kBool, DType::kU8,  DType::kI8,
                                       DType::kI16,  DType::kI32, DType::kI64,
                                       DType::kF16,  DType::kF32, DType::kF64};

constexpr bool IsFloat(DType dtype) { return dtype >= DType::kF16; }
constexpr bool IsInteger(DType dtype) { return dtype != DType::kBool && !IsFloat(dtype); }

constexpr int ByteSize(DType dtype) {
  constexpr int kSizes[] = {1, 1, 1, 2, 4, 8, 2, 4, 8};
  return kSizes[static_cast<int>(dtype)];
}

std::string_view DTypeName(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);

// The result of an operation on two tensors, or on two scalars.
DType Promote(DType a, DType b);

// The result of an operation on a tensor and a scalar.
DType PromoteBesideTensor(DType tensor, DType scalar);

}  // namespace hypha::ir

#endif  // HYPHA_IR_DTYPE_H_
