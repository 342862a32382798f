#include <cstdint>
#include <type_traits>

#include "Eigen/Core"
#include "backend/kernels/math/loops.h"
#include "ir/dtype.h"
#include "ops/math/scalar_math.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace hypha::backend {
namespace {

template <typename T>
using Array = Eigen::Array<T, Eigen::Dynamic, 1>;

template <typename T, auto kExpression>
bool Unary(void* out, int64_t count, const void* x, const void*, const void*) {
  const Eigen::Map<const Array<T>> xs(static_cast<const T*>(x), count);
  Eigen::Map<Array<T>>(static_cast<T*>(out), count) = kExpression(xs);
  return true;
}

bool Pow(void* out, int64_t count, const void* x, const void* y, const void*) {
  const Eigen::Map<const Array<float>> xs(static_cast<const float*>(x), count);
  const Eigen::Map<const Array<float>> ys(static_cast<const float*>(y), count);
  Eigen::Map<Array<float>>(static_cast<float*>(out), count) = xs.pow(ys);
  return true;
}

template <typename T>
Loop LoopOn(Operation operation) {
  switch (operation) {
    case Operation::kSqrt:
      return Unary<T, [](const auto& x) { return x.sqrt(); }>;
    case Operation::kRsqrt:
      return Unary<T, [](const auto& x) { return T{1} / x.sqrt(); }>;
    case Operation::kExp:
      return Unary<T, [](const auto& x) { return x.exp(); }>;
    case Operation::kLog:
      return Unary<T, [](const auto& x) { return x.log(); }>;
    case Operation::kSin:
      return Unary<T, [](const auto& x) { return x.sin(); }>;
    case Operation::kCos:
      return Unary<T, [](const auto& x) { return x.cos(); }>;
    case Operation::kTanh:
      return Unary<T, [](const auto& x) { return x.tanh(); }>;
    case Operation::kErf:
      // It is 1 to the last bit long before 28, and Eigen's form for f64 gives NaN at infinity.
      return Unary<T, [](const auto& x) {
        return x.template min<Eigen::PropagateNaN>(T{28})
            .template max<Eigen::PropagateNaN>(T{-28})
            .erf();
      }>;
    case Operation::kSigmoid:
      return Unary<T, [](const auto& x) { return x.logistic(); }>;
    case Operation::kGeLU:
      return Unary<T, [](const auto& x) {
        constexpr auto kScale = static_cast<T>(2 * ops::scalar::kGeluScale);
        constexpr auto kCubic = static_cast<T>(ops::scalar::kGeluCubic);
        return x * (kScale * (x + kCubic * x.cube())).logistic();
      }>;
    case Operation::kPow:
      return std::is_same_v<T, float> ? Pow : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace

Loop TranscendentalLoop(Operation operation, ir::DType dtype) {
  if (dtype == ir::DType::kF32) return LoopOn<float>(operation);
  if (dtype == ir::DType::kF64) return LoopOn<double>(operation);
  return nullptr;
}

}  // namespace hypha::backend
