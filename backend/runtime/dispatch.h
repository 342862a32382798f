// The C++ type of each dtype, and calls of a generic lambda on it:
//
//   DispatchDType(x.dtype(), [&]<typename T>() { Use(x.data<T>()); });

#ifndef HYPHA_BACKEND_RUNTIME_DISPATCH_H_
#define HYPHA_BACKEND_RUNTIME_DISPATCH_H_

#include <cstdint>
#include <type_traits>

#include "ir/bfloat16.h"
#include "ir/dtype.h"
#include "ir/dtype_of.h"

namespace hypha::backend {

// The compiler's own binary16: static_cast converts it, rounding to nearest even.
using Half = _Float16;

// The type in which to compute on a T.
template <typename T>
using Widened = std::conditional_t<ir::IsNarrowFloat(ir::DTypeOf<T>()), float, T>;

using ir::DTypeOf;  // NOLINT(misc-unused-using-decls)

// Ends the process. A dtype that reaches code which was not written for it is a bug in Hypha.
[[noreturn]] void DieOfDType(ir::DType dtype);

// The one place that gives each dtype its C++ type. It has no default, so that the compiler asks
// for the type of a new dtype.
template <typename Function>
decltype(auto) DispatchDType(ir::DType dtype, const Function& function) {
  switch (dtype) {
    case ir::DType::kBool:
      return function.template operator()<bool>();
    case ir::DType::kU8:
      return function.template operator()<uint8_t>();
    case ir::DType::kI8:
      return function.template operator()<int8_t>();
    case ir::DType::kI16:
      return function.template operator()<int16_t>();
    case ir::DType::kI32:
      return function.template operator()<int32_t>();
    case ir::DType::kI64:
      return function.template operator()<int64_t>();
    case ir::DType::kF16:
      return function.template operator()<Half>();
    case ir::DType::kF32:
      return function.template operator()<float>();
    case ir::DType::kF64:
      return function.template operator()<double>();
    case ir::DType::kU16:
      return function.template operator()<uint16_t>();
    case ir::DType::kU32:
      return function.template operator()<uint32_t>();
    case ir::DType::kU64:
      return function.template operator()<uint64_t>();
    case ir::DType::kBF16:
      return function.template operator()<ir::BFloat16>();
  }
  DieOfDType(dtype);
}

// Compiles `function` only for the listed types. Requires that `dtype` is one of them.
template <typename First, typename... Rest, typename Function>
decltype(auto) DispatchAmong(ir::DType dtype, const Function& function) {
  if (dtype == DTypeOf<First>()) return function.template operator()<First>();
  if constexpr (sizeof...(Rest) > 0) {
    return DispatchAmong<Rest...>(dtype, function);
  } else {
    DieOfDType(dtype);
  }
}

// Requires a float dtype.
template <typename Function>
decltype(auto) DispatchFloat(ir::DType dtype, const Function& function) {
  using Result = decltype(function.template operator()<float>());
  return DispatchDType(dtype, [&]<typename T>() -> Result {
    if constexpr (ir::IsFloat(DTypeOf<T>())) {
      return function.template operator()<T>();
    } else {
      DieOfDType(dtype);
    }
  });
}

// For code that only moves elements: T is the unsigned integer of the dtype's width.
template <typename Function>
decltype(auto) DispatchWidth(ir::DType dtype, const Function& function) {
  const int width = ir::ByteSize(dtype);
  if (width == 4) return function.template operator()<uint32_t>();
  if (width == 8) return function.template operator()<uint64_t>();
  if (width == 2) return function.template operator()<uint16_t>();
  if (width == 1) return function.template operator()<uint8_t>();
  DieOfDType(dtype);
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_DISPATCH_H_
