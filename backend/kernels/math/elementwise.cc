#include "backend/kernels/math/elementwise.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "backend/kernels/families.h"
#include "backend/kernels/math/formula_loops.h"
#include "backend/kernels/math/loops.h"
#include "backend/kernels/simd/chain.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/math/elementwise.h"

namespace hypha::backend {
namespace {

using enum Operation;

constexpr std::pair<std::string_view, Operation> kOperations[] = {
    {"Add", kAdd},         {"Sub", kSub},
    {"Mul", kMul},         {"Div", kDiv},
    {"Less", kLess},       {"LessEqual", kLessEqual},
    {"Greater", kGreater}, {"GreaterEqual", kGreaterEqual},
    {"Equal", kEqual},     {"NotEqual", kNotEqual},
};

// Maximum and Minimum have no form with the operands exchanged, because their order decides which
// of two NaNs or two zeros is the result.
constexpr ChainForm kChainForms[] = {
    {"Add", ChainOperation::kAdd, ChainOperation::kAdd},
    {"Sub", ChainOperation::kSub, ChainOperation::kSubFrom},
    {"Mul", ChainOperation::kMul, ChainOperation::kMul},
    {"Div", ChainOperation::kDiv, ChainOperation::kDivInto},
    {"Maximum", ChainOperation::kMaximum},
    {"Minimum", ChainOperation::kMinimum},
    {"ReLU", ChainOperation::kReLU},
    {"Square", ChainOperation::kSquare},
    {"Neg", ChainOperation::kNeg},
};

std::vector<Elementwise> MakePrimitives() {
  std::vector<Elementwise> primitives;
  for (const CompiledFormula& formula : CompiledFormulas()) {
    const auto vectorized = [&](bool is_f64) {
      return RoutinesAt().find_loop(formula.name, is_f64);
    };
    Elementwise primitive = {
        formula, kOther, {.on_f32 = vectorized(false), .on_f64 = vectorized(true)}};
    for (const ChainForm& form : kChainForms) {
      if (form.primitive == formula.name) primitive.in_chain = form;
    }
    for (const auto& [name, operation] : kOperations) {
      if (name == formula.name) primitive.operation = operation;
    }
    primitives.push_back(primitive);
    if (primitive.operation != kAdd) continue;
    primitive.name = "BiasAdd";
    primitive.has_bias = true;
    primitives.push_back(primitive);
  }
  primitives.push_back({{.name = "Select", .operand_count = 3, .cost = ops::kLeastCost}, kSelect});
  for (const char* name : {"Cast", "ScalarToTensor", "TensorToScalar"}) {
    primitives.push_back({{.name = name, .operand_count = 1, .cost = ops::kLeastCost}, kCast});
  }
  return primitives;
}

const std::vector<Elementwise>& Primitives() {
  static const auto* const kPrimitives = new std::vector(MakePrimitives());
  return *kPrimitives;
}

// A narrow dtype is widened to one that has loops and holds each of its values.
ir::DType WorkingDType(const Elementwise& primitive, ir::DType dtype) {
  if (primitive.loops.on_bool != nullptr) return ir::DType::kBool;
  if (primitive.operation == kSelect || primitive.operation == kCast) return dtype;
  if (dtype == ir::DType::kU64) return dtype;
  return ir::Promote(dtype, ir::IsFloat(dtype) ? ir::DType::kF32 : ir::DType::kI32);
}

Loop LoopOn(const FormulaLoops& loops, ir::DType working) {
  if (working == ir::DType::kBool) return loops.on_bool;
  if (working == ir::DType::kU64) return loops.on_u64;
  return DispatchAmong<int32_t, int64_t, float, double>(working, [&]<typename T>() {
    if (std::is_integral_v<T>) return sizeof(T) == 4 ? loops.on_i32 : loops.on_i64;
    return sizeof(T) == 4 ? loops.on_f32 : loops.on_f64;
  });
}

// On one number the formula itself is quicker than a packet, and it is what folding computes.
Loop FindLoop(const Elementwise& primitive, ir::DType working, bool is_one_number) {
  if (primitive.operation == kCast) return nullptr;
  if (primitive.operation == kSelect) return SelectLoop(working);
  const Loop vectorized = is_one_number ? nullptr : LoopOn(primitive.vectorized, working);
  return vectorized != nullptr ? vectorized : LoopOn(primitive.loops, working);
}

ir::DType Promoted(const ir::Type& x, const ir::Type& y) {
  if (x.kind() == y.kind()) return ir::Promote(x.dtype(), y.dtype());
  return x.kind() == ir::TypeKind::kScalar ? ir::PromoteBesideTensor(y.dtype(), x.dtype())
                                           : ir::PromoteBesideTensor(x.dtype(), y.dtype());
}

}  // namespace

void AddElementwise(KernelRegistry& kernels) {
  for (const Elementwise& primitive : Primitives()) {
    kernels.Add({.name = std::string(primitive.name), .elementwise = &primitive});
  }
}

Conversions ConversionsFor(const Elementwise& primitive, std::span<const ir::Type> operands,
                           ir::DType result) {
  const ir::DType promoted =
      primitive.yields_bool ? Promoted(operands.front(), operands.back()) : result;
  const bool is_logical = primitive.loops.on_bool != nullptr;
  const ir::DType working = WorkingDType(primitive, promoted);
  // A logical operand goes straight to bool, since 256 would be 0 as a u8.
  const ir::DType first = is_logical ? ir::DType::kBool : promoted;
  const auto is_one_number = [](const ir::Type& type) { return type.shape().rank() == 0; };
  Conversions conversions = {
      .promoted = {first, first, first},
      .working = {working, working, working},
      .computed = primitive.yields_bool ? ir::DType::kBool : working,
      .loop = FindLoop(primitive, working, std::ranges::all_of(operands, is_one_number))};
  if (primitive.operation == kSelect) {
    conversions.promoted[0] = conversions.working[0] = ir::DType::kBool;
  }
  return conversions;
}

}  // namespace hypha::backend
