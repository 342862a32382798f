// The dtype of each C++ type.

#ifndef HYPHA_IR_DTYPE_OF_H_
#define HYPHA_IR_DTYPE_OF_H_

#include <cstdint>
#include <type_traits>

#include "ir/bfloat16.h"
#include "ir/dtype.h"

namespace hypha::ir {

template <typename T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<T, bool>) return DType::kBool;
  if constexpr (std::is_same_v<T, uint8_t>) return DType::kU8;
  if constexpr (std::is_same_v<T, int8_t>) return DType::kI8;
  if constexpr (std::is_same_v<T, int16_t>) return DType::kI16;
  if constexpr (std::is_same_v<T, int32_t>) return DType::kI32;
  if constexpr (std::is_same_v<T, int64_t>) return DType::kI64;
  if constexpr (std::is_same_v<T, _Float16>) return DType::kF16;
  if constexpr (std::is_same_v<T, float>) return DType::kF32;
  if constexpr (std::is_same_v<T, double>) return DType::kF64;
  if constexpr (std::is_same_v<T, uint16_t>) return DType::kU16;
  if constexpr (std::is_same_v<T, uint32_t>) return DType::kU32;
  if constexpr (std::is_same_v<T, uint64_t>) return DType::kU64;
  if constexpr (std::is_same_v<T, BFloat16>) return DType::kBF16;
}

}  // namespace hypha::ir

#endif  // HYPHA_IR_DTYPE_OF_H_
