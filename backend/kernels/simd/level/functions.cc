// Eigen's vectorized forms of the functions that the C library computes one element at a time.

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string_view>

#include "Eigen/Core"
#include "backend/kernels/simd/chain.h"
#include "backend/kernels/simd/level/packets.h"
#include "backend/kernels/simd/level/routines.h"
#include "ops/math/scalar_math.h"
#include "unsupported/Eigen/SpecialFunctions"

namespace hypha::backend::HYPHA_LEVEL {
namespace {

struct Loops {
  Loop on_f32 = nullptr;
  Loop on_f64 = nullptr;
};

template <typename T, typename Function>
bool Unary(void* out, int64_t count, const void* x, const void*, const void*) {
  ApplyByPackets(static_cast<T*>(out), count, Function(), static_cast<const T*>(x));
  return true;
}

template <typename Function>
constexpr Loops OnF32(Function) {
  return {.on_f32 = Unary<float, Function>};
}

template <typename Function>
constexpr Loops OnFloats(Function) {
  return {.on_f32 = Unary<float, Function>, .on_f64 = Unary<double, Function>};
}

constexpr Loops With(Loops loops, Loop on_f64) {
  loops.on_f64 = on_f64;
  return loops;
}

bool Pow(void* out, int64_t count, const void* x, const void* y, const void*) {
  // Squares and cubes are multiplied out, which is much faster than the general power. The pass
  // RecognizeFormulas does so only for a constant exponent, and a saved model may keep its exponent
  // in a weight. That pass is still needed, since it also serves f64 and lets a chain of arithmetic
  // stay in registers.
  const auto power = []<typename Array>(const Array& base, const Array& exponent) -> Array {
    const Array product = base.square() * (exponent == 3).select(base, 1);
    const auto is_product = exponent == 2 || exponent == 3;
    if (is_product.all()) return product;
    return is_product.select(product, Array(base.pow(exponent)));
  };
  ApplyByPackets(static_cast<float*>(out), count, power, static_cast<const float*>(x),
                 static_cast<const float*>(y));
  return true;
}

// Erf is 1 to the last bit long before 28, and Eigen's form for f64 gives NaN for a huge operand.
constexpr auto kErf = []<typename Array>(const Array& x) {
  constexpr typename Array::Scalar kBound = 28;
  return x.template min<Eigen::PropagateNaN>(kBound)
      .template max<Eigen::PropagateNaN>(-kBound)
      .erf();
};

constexpr auto kGeLU = []<typename Array>(const Array& x) {
  constexpr auto kScale = static_cast<Array::Scalar>(2 * ops::scalar::kGeluScale);
  constexpr auto kCubic = static_cast<Array::Scalar>(ops::scalar::kGeluCubic);
  return x * (kScale * (x + kCubic * x.cube())).logistic();
};

struct Entry {
  std::string_view primitive;
  Loops loops;
};

// Where a dtype is missing, Eigen has no vectorized form of the function.
constexpr Entry kEntries[] = {
    {"Exp", OnFloats([](const auto& x) { return x.exp(); })},
    {"Expm1", OnF32([](const auto& x) { return x.expm1(); })},
    {"Log", OnFloats([](const auto& x) { return x.log(); })},
    {"Log1p", OnF32([](const auto& x) { return x.log1p(); })},
    {"Erf", OnFloats(kErf)},
    {"Erfc", OnFloats([](const auto& x) { return x.erfc(); })},
    {"Sin", With(OnF32([](const auto& x) { return x.sin(); }), SinOfF64)},
    {"Cos", With(OnF32([](const auto& x) { return x.cos(); }), CosOfF64)},
    {"Atan", OnFloats([](const auto& x) { return x.atan(); })},
    {"Tanh", OnFloats([](const auto& x) { return x.tanh(); })},
    {"Sigmoid", OnFloats([](const auto& x) { return x.logistic(); })},
    {"Softplus", OnF32([](const auto& x) { return x.max(0.0F) + (-x.abs()).exp().log1p(); })},
    {"GeLU", OnFloats(kGeLU)},
    {"Pow", {.on_f32 = Pow}},
};

}  // namespace

Loop FindLoop(std::string_view primitive, bool is_f64) {
  const auto* found = std::ranges::find(kEntries, primitive, &Entry::primitive);
  if (found == std::end(kEntries)) return nullptr;
  return is_f64 ? found->loops.on_f64 : found->loops.on_f32;
}

}  // namespace hypha::backend::HYPHA_LEVEL
