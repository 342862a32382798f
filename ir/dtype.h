// Element types, and how two of them promote.

#ifndef HYPHA_IR_DTYPE_H_
#define HYPHA_IR_DTYPE_H_

#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>

namespace hypha::ir {

// The order of these means nothing. To add one, give it a row in the table below: the compiler then
// points out each switch that lacks it.
enum class DType : uint8_t {
  kBool,
  kU8,
  kI8,
  kI16,
  kI32,
  kI64,
  kF16,
  kF32,
  kF64,
  kU16,
  kU32,
  kU64,
  kBF16
};

enum class DTypeKind : uint8_t { kBool, kUnsigned, kSigned, kFloat };

namespace internal {

struct DTypeRow {
  DType dtype;
  std::string_view name;
  DTypeKind kind;
  int byte_size;
};

inline constexpr DTypeRow kDTypeTable[] = {
    {DType::kBool, "bool", DTypeKind::kBool, 1},    //
    {DType::kU8, "u8", DTypeKind::kUnsigned, 1},    //
    {DType::kI8, "i8", DTypeKind::kSigned, 1},      //
    {DType::kI16, "i16", DTypeKind::kSigned, 2},    //
    {DType::kI32, "i32", DTypeKind::kSigned, 4},    //
    {DType::kI64, "i64", DTypeKind::kSigned, 8},    //
    {DType::kF16, "f16", DTypeKind::kFloat, 2},     //
    {DType::kF32, "f32", DTypeKind::kFloat, 4},     //
    {DType::kF64, "f64", DTypeKind::kFloat, 8},     //
    {DType::kU16, "u16", DTypeKind::kUnsigned, 2},  //
    {DType::kU32, "u32", DTypeKind::kUnsigned, 4},  //
    {DType::kU64, "u64", DTypeKind::kUnsigned, 8},  //
    {DType::kBF16, "bf16", DTypeKind::kFloat, 2},
};

constexpr const DTypeRow& RowOf(DType dtype) { return kDTypeTable[static_cast<int>(dtype)]; }

// Lists the dtypes, in the order of the table.
struct DTypeList {
  constexpr DTypeList() {
    for (const DTypeRow& row : kDTypeTable) dtypes[static_cast<int>(row.dtype)] = row.dtype;
  }
  DType dtypes[std::size(kDTypeTable)] = {};
};
inline constexpr DTypeList kDTypeList;

}  // namespace internal

inline constexpr const auto& kAllDTypes = internal::kDTypeList.dtypes;

constexpr DTypeKind KindOf(DType dtype) { return internal::RowOf(dtype).kind; }
constexpr bool IsFloat(DType dtype) { return KindOf(dtype) == DTypeKind::kFloat; }
constexpr bool IsInteger(DType dtype) {
  return KindOf(dtype) == DTypeKind::kSigned || KindOf(dtype) == DTypeKind::kUnsigned;
}
constexpr int ByteSize(DType dtype) { return internal::RowOf(dtype).byte_size; }
// Whether it is a float that is only stored, and is computed on as an f32.
constexpr bool IsNarrowFloat(DType dtype) { return IsFloat(dtype) && ByteSize(dtype) < 4; }

std::string_view DTypeName(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);

// The result of an operation on two tensors, or on two scalars.
DType Promote(DType a, DType b);

// The result of an operation on a tensor and a scalar.
DType PromoteBesideTensor(DType tensor, DType scalar);

}  // namespace hypha::ir

#endif  // HYPHA_IR_DTYPE_H_
