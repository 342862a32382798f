#include "backend/kernels/math/loops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>

#include "backend/runtime/dispatch.h"
#include "ir/dtype.h"
#include "ops/math/scalar_math.h"

namespace hypha::backend {
namespace {

namespace scalar = ops::scalar;

// The compiler vectorizes loops on bytes, but not those on bools.
template <typename T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <typename T, auto kFunction>
bool Unary(void* out, int64_t count, const void* x, const void*, const void*) {
  auto* results = static_cast<Stored<decltype(kFunction(T{}))>*>(out);
  const auto* xs = static_cast<const T*>(x);
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) results[i] = kFunction(xs[i]);
  return true;
}

template <typename T, auto kFunction>
bool Binary(void* out, int64_t count, const void* x, const void* y, const void*) {
  auto* results = static_cast<Stored<decltype(kFunction(T{}, T{}))>*>(out);
  const auto* xs = static_cast<const T*>(x);
  const auto* ys = static_cast<const T*>(y);
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) results[i] = kFunction(xs[i], ys[i]);
  return true;
}

template <typename T, auto kFunction>
bool Division(void* out, int64_t count, const void* x, const void* y, const void* z) {
  const auto* divisors = static_cast<const T*>(y);
  if (std::is_integral_v<T> && std::find(divisors, divisors + count, 0) != divisors + count) {
    return false;
  }
  return Binary<T, kFunction>(out, count, x, y, z);
}

template <typename T>
bool Select(void* out, int64_t count, const void* x, const void* y, const void* z) {
  const auto* conditions = static_cast<const uint8_t*>(x);
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) {
    const T if_true = static_cast<const T*>(y)[i];
    const T if_false = static_cast<const T*>(z)[i];
    static_cast<T*>(out)[i] = conditions[i] != 0 ? if_true : if_false;
  }
  return true;
}

template <int kWidth>
bool Copy(void* out, int64_t count, const void* x, const void*, const void*) {
  if (out != x) std::memcpy(out, x, count * kWidth);
  return true;
}

template <typename To, typename From>
To Convert(From x) {
  return scalar::Cast<To>(static_cast<Widened<From>>(x));
}

template <typename T>
Loop ArithmeticLoop(Operation operation) {
  switch (operation) {
    case Operation::kAdd:
      return Binary<T, scalar::Add<T>>;
    case Operation::kSub:
      return Binary<T, scalar::Sub<T>>;
    case Operation::kMul:
      return Binary<T, scalar::Mul<T>>;
    case Operation::kFloorDiv:
      return Division<T, scalar::FloorDiv<T>>;
    case Operation::kMod:
      return Division<T, scalar::Mod<T>>;
    case Operation::kPow:
      return Binary<T, scalar::Pow<T>>;
    case Operation::kMaximum:
      return Binary<T, scalar::Maximum<T>>;
    case Operation::kMinimum:
      return Binary<T, scalar::Minimum<T>>;
    case Operation::kLess:
      return Binary<T, std::less<T>{}>;
    case Operation::kLessEqual:
      return Binary<T, std::less_equal<T>{}>;
    case Operation::kGreater:
      return Binary<T, std::greater<T>{}>;
    case Operation::kGreaterEqual:
      return Binary<T, std::greater_equal<T>{}>;
    case Operation::kEqual:
      return Binary<T, std::equal_to<T>{}>;
    case Operation::kNotEqual:
      return Binary<T, std::not_equal_to<T>{}>;
    case Operation::kNeg:
      return Unary<T, scalar::Neg<T>>;
    case Operation::kAbs:
      return Unary<T, scalar::Abs<T>>;
    case Operation::kSquare:
      return Unary<T, scalar::Square<T>>;
    case Operation::kReLU:
      return Unary<T, scalar::ReLU<T>>;
    case Operation::kReLU6:
      return Unary<T, scalar::ReLU6<T>>;
    default:
      if constexpr (std::is_floating_point_v<T>) return Binary<T, std::divides<T>{}>;
      return nullptr;
  }
}

template <typename T>
Loop LibraryLoopOn(Operation operation) {
  switch (operation) {
    case Operation::kSqrt:
      return Unary<T, [](T x) { return std::sqrt(x); }>;
    case Operation::kRsqrt:
      return Unary<T, scalar::Rsqrt<T>>;
    case Operation::kExp:
      return Unary<T, [](T x) { return std::exp(x); }>;
    case Operation::kLog:
      return Unary<T, [](T x) { return std::log(x); }>;
    case Operation::kSin:
      return Unary<T, [](T x) { return std::sin(x); }>;
    case Operation::kCos:
      return Unary<T, [](T x) { return std::cos(x); }>;
    case Operation::kTanh:
      return Unary<T, [](T x) { return std::tanh(x); }>;
    case Operation::kErf:
      return Unary<T, [](T x) { return std::erf(x); }>;
    case Operation::kSigmoid:
      return Unary<T, scalar::Sigmoid<T>>;
    case Operation::kGeLU:
      return Unary<T, scalar::GeLU<T>>;
    case Operation::kPow:
      return Binary<T, scalar::Pow<T>>;
    default:
      return nullptr;
  }
}

}  // namespace

Loop LibraryLoop(Operation operation, ir::DType dtype) {
  if (dtype == ir::DType::kF32) return LibraryLoopOn<float>(operation);
  return dtype == ir::DType::kF64 ? LibraryLoopOn<double>(operation) : nullptr;
}

ir::DType WorkingDType(Operation operation, ir::DType dtype) {
  if (IsLogical(operation)) return ir::DType::kBool;
  if (operation == Operation::kSelect || operation == Operation::kCast) return dtype;
  return ir::Promote(dtype, ir::IsFloat(dtype) ? ir::DType::kF32 : ir::DType::kI32);
}

Loop FindLoop(Operation operation, ir::DType dtype) {
  if (operation == Operation::kLogicalAnd) return Binary<uint8_t, std::bit_and<uint8_t>{}>;
  if (operation == Operation::kLogicalOr) return Binary<uint8_t, std::bit_or<uint8_t>{}>;
  if (operation == Operation::kLogicalNot) return Unary<uint8_t, std::logical_not<uint8_t>{}>;
  if (operation == Operation::kSelect) {
    return DispatchWidth(dtype, []<typename T>() -> Loop { return Select<T>; });
  }
  if (const Loop loop = TranscendentalLoop(operation, dtype)) return loop;
  if (dtype == ir::DType::kF32) return ArithmeticLoop<float>(operation);
  if (dtype == ir::DType::kF64) return ArithmeticLoop<double>(operation);
  if (dtype == ir::DType::kI32) return ArithmeticLoop<int32_t>(operation);
  return ArithmeticLoop<int64_t>(operation);
}

Loop CastLoop(ir::DType from, ir::DType to) {
  return DispatchDType(from, [to]<typename From>() {
    return DispatchDType(to, []<typename To>() -> Loop {
      if constexpr (std::is_same_v<Stored<From>, To> || std::is_same_v<From, To>) {
        return Copy<sizeof(To)>;
      } else {
        return Unary<Stored<From>, Convert<To, Stored<From>>>;
      }
    });
  });
}

void FillElements(ir::DType dtype, const void* element, void* out, int64_t count) {
  DispatchWidth(dtype, [&]<typename T>() {
    T bits;
    std::memcpy(&bits, element, sizeof bits);
    std::fill_n(static_cast<T*>(out), count, bits);
  });
}

}  // namespace hypha::backend
