// The numbers that ONNX has for element types.

#ifndef HYPHA_IR_ONNX_DTYPES_H_
#define HYPHA_IR_ONNX_DTYPES_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "ir/dtype.h"

namespace hypha::ir::onnx {

using DTypeNumber = std::pair<DType, int32_t>;

// In the order of DType.
inline constexpr DTypeNumber kDTypeNumbers[] = {
    {DType::kBool, 9}, {DType::kU8, 2},   {DType::kI8, 3},   {DType::kI16, 5},  {DType::kI32, 6},
    {DType::kI64, 7},  {DType::kF16, 10}, {DType::kF32, 1},  {DType::kF64, 11}, {DType::kU16, 4},
    {DType::kU32, 12}, {DType::kU64, 13}, {DType::kBF16, 16}};

static_assert(std::ranges::equal(kDTypeNumbers, kAllDTypes, {}, &DTypeNumber::first),
              "each dtype needs its row");

constexpr int32_t NumberOf(DType dtype) { return kDTypeNumbers[static_cast<int>(dtype)].second; }

constexpr std::optional<DType> DTypeNumbered(int64_t number) {
  for (const auto& [dtype, known] : kDTypeNumbers) {
    if (known == number) return dtype;
  }
  return std::nullopt;
}

}  // namespace hypha::ir::onnx

#endif  // HYPHA_IR_ONNX_DTYPES_H_
