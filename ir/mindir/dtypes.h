// The numbers that MindIR has for element types and for what is unknown.

#ifndef HYPHA_IR_MINDIR_DTYPES_H_
#define HYPHA_IR_MINDIR_DTYPES_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "ir/dtype.h"
#include "ir/mindir/mindir.pb.h"

namespace hypha::ir::mindir {

// In the sizes of a tensor type.
inline constexpr int64_t kUnknownSize = -1;
inline constexpr int64_t kUnknownRank = -2;

using DTypeTag = std::pair<DType, proto::Tag>;

// The tag of each dtype on a tensor or an attribute, in the order of DType. Operators such as Cast
// number the dtypes in another way, which the composites in ops/composite translate.
inline constexpr DTypeTag kDTypeTags[] = {
    {DType::kBool, proto::BOOL},     {DType::kU8, proto::UINT8},   {DType::kI8, proto::INT8},
    {DType::kI16, proto::INT16},     {DType::kI32, proto::INT32},  {DType::kI64, proto::INT64},
    {DType::kF16, proto::FLOAT16},   {DType::kF32, proto::FLOAT},  {DType::kF64, proto::DOUBLE},
    {DType::kU16, proto::UINT16},    {DType::kU32, proto::UINT32}, {DType::kU64, proto::UINT64},
    {DType::kBF16, proto::BFLOAT16},
};

static_assert(std::ranges::equal(kDTypeTags, kAllDTypes, {}, &DTypeTag::first),
              "each dtype needs its row");

constexpr proto::Tag TagOf(DType dtype) { return kDTypeTags[static_cast<int>(dtype)].second; }

constexpr std::optional<DType> DTypeOfTag(int tag) {
  for (const auto& [dtype, known] : kDTypeTags) {
    if (known == tag) return dtype;
  }
  return std::nullopt;
}

}  // namespace hypha::ir::mindir

#endif  // HYPHA_IR_MINDIR_DTYPES_H_
