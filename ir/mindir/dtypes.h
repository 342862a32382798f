// The numbers that MindIR has for element types and for what is unknown.

#ifndef HYPHA_IR_MINDIR_DTYPES_H_
#define HYPHA_IR_MINDIR_DTYPES_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "ir/dtype.h"
#include "ir/mindir/mindir.pb.h"

namespace hypha::ir::mindir {

// In the sizes of a tensor type.
inline constexpr int64_t kUnknownSize = -1;
inline constexpr int64_t kUnknownRank = -2;

struct DTypeNumbers {
  DType dtype;
  proto::Tag tag;   // On a tensor or an attribute.
  int64_t type_id;  // As the argument of an operator such as Cast.
};

// In the order of DType.
inline constexpr DTypeNumbers kDTypeNumbers[] = {
    {DType::kBool, proto::BOOL, 30},     {DType::kU8, proto::UINT8, 37},
    {DType::kI8, proto::INT8, 32},       {DType::kI16, proto::INT16, 33},
    {DType::kI32, proto::INT32, 34},     {DType::kI64, proto::INT64, 35},
    {DType::kF16, proto::FLOAT16, 42},   {DType::kF32, proto::FLOAT, 43},
    {DType::kF64, proto::DOUBLE, 44},    {DType::kU16, proto::UINT16, 38},
    {DType::kU32, proto::UINT32, 39},    {DType::kU64, proto::UINT64, 40},
    {DType::kBF16, proto::BFLOAT16, 45},
};

static_assert(std::ranges::equal(kDTypeNumbers, kAllDTypes, {}, &DTypeNumbers::dtype),
              "each dtype needs its row");

constexpr const DTypeNumbers& NumbersOf(DType dtype) {
  return kDTypeNumbers[static_cast<int>(dtype)];
}

constexpr std::optional<DType> DTypeOfTag(int tag) {
  for (const DTypeNumbers& numbers : kDTypeNumbers) {
    if (numbers.tag == tag) return numbers.dtype;
  }
  return std::nullopt;
}

constexpr std::optional<DType> DTypeOfTypeId(int64_t type_id) {
  for (const DTypeNumbers& numbers : kDTypeNumbers) {
    if (numbers.type_id == type_id) return numbers.dtype;
  }
  return std::nullopt;
}

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_DTYPES_H_
