// The C++ type of each dtype, and calls of a generic lambda on it:
//
//   DispatchDType(x.dtype(), [&]<typename T>() { Use(x.data<T>()); });

#ifndef HYPHA_BACKEND_RUNTIME_DISPATCH_H_
#define HYPHA_BACKEND_RUNTIME_DISPATCH_H_

#include <cstdint>
#include <type_traits>

#include "ir/dtype.h"
#include "ir/dtype_of.h"

namespace hypha::backend {

// The compiler's own binary16: static_cast converts it, rounding to nearest even.
using Half = _Float16;

template <typename T>
inline constexpr bool kIsFloat = std::is_floating_point_v<T> || std::is_same_v<T, Half>;

// The type in which to compute on a T.
template <typename T>
using Widened = std::conditional_t<std::is_same_v<T, Half>, float, T>;

using ir::DTypeOf;  // NOLINT(misc-unused-using-decls)

// Requires a float dtype.
template <typename Function>
decltype(auto) DispatchFloat(ir::DType dtype, const Function& function) {
  if (dtype == ir::DType::kF32) return function.template operator()<float>();
  if (dtype == ir::DType::kF64) return function.template operator()<double>();
  return function.template operator()<Half>();
}

// Requires an integer dtype.
template <typename Function>
decltype(auto) DispatchInteger(ir::DType dtype, const Function& function) {
  if (dtype == ir::DType::kI64) return function.template operator()<int64_t>();
  if (dtype == ir::DType::kI32) return function.template operator()<int32_t>();
  if (dtype == ir::DType::kI16) return function.template operator()<int16_t>();
  if (dtype == ir::DType::kI8) return function.template operator()<int8_t>();
  return function.template operator()<uint8_t>();
}

template <typename Function>
decltype(auto) DispatchDType(ir::DType dtype, const Function& function) {
  if (ir::IsFloat(dtype)) return DispatchFloat(dtype, function);
  if (ir::IsInteger(dtype)) return DispatchInteger(dtype, function);
  return function.template operator()<bool>();
}

// For code that only moves elements: T is the unsigned integer of the dtype's width.
template <typename Function>
decltype(auto) DispatchWidth(ir::DType dtype, const Function& function) {
  const int width = ir::ByteSize(dtype);
  if (width == 4) return function.template operator()<uint32_t>();
  if (width == 8) return function.template operator()<uint64_t>();
  if (width == 2) return function.template operator()<uint16_t>();
  return function.template operator()<uint8_t>();
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_DISPATCH_H_
