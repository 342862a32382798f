#include "backend/kernels/math/elementwise.h"

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "backend/kernels/families.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/kernel.h"
#include "ir/dtype.h"
#include "ir/type.h"

namespace hypha::backend {
namespace {

using enum Operation;

constexpr Elementwise kPrimitives[] = {
    {"Add", kAdd, 2},
    {"Sub", kSub, 2},
    {"Mul", kMul, 2},
    {"Div", kDiv, 2, 0.5},
    {"FloorDiv", kFloorDiv, 2, 20},
    {"Mod", kMod, 2, 20},
    {"Pow", kPow, 2, 10},
    {"Maximum", kMaximum, 2},
    {"Minimum", kMinimum, 2},
    {"Less", kLess, 2},
    {"LessEqual", kLessEqual, 2},
    {"Greater", kGreater, 2},
    {"GreaterEqual", kGreaterEqual, 2},
    {"Equal", kEqual, 2},
    {"NotEqual", kNotEqual, 2},
    {"LogicalAnd", kLogicalAnd, 2},
    {"LogicalOr", kLogicalOr, 2},
    {"LogicalNot", kLogicalNot, 1},
    {"Neg", kNeg, 1},
    {"Abs", kAbs, 1},
    {"Square", kSquare, 1},
    {"ReLU", kReLU, 1},
    {"ReLU6", kReLU6, 1},
    {"Sqrt", kSqrt, 1, 1},
    {"Rsqrt", kRsqrt, 1, 1.5},
    {"Exp", kExp, 1, 2},
    {"Log", kLog, 1, 2},
    {"Sin", kSin, 1, 2},
    {"Cos", kCos, 1, 2},
    {"Tanh", kTanh, 1, 1.5},
    {"Erf", kErf, 1, 2},
    {"Sigmoid", kSigmoid, 1, 2},
    {"GeLU", kGeLU, 1, 3},
    {"Select", kSelect, 3},
    {"Cast", kCast, 1},
    {"ScalarToTensor", kCast, 1},
    {"TensorToScalar", kCast, 1},
    {.name = "BiasAdd", .operation = kAdd, .operand_count = 2, .has_bias = true},
};

ir::DType Promoted(const ir::Type& x, const ir::Type& y) {
  if (x.kind() == y.kind()) return ir::Promote(x.dtype(), y.dtype());
  return x.kind() == ir::TypeKind::kScalar ? ir::PromoteBesideTensor(y.dtype(), x.dtype())
                                           : ir::PromoteBesideTensor(x.dtype(), y.dtype());
}

}  // namespace

const Elementwise* FindElementwise(std::string_view name) {
  const auto* found = std::ranges::find(kPrimitives, name, &Elementwise::name);
  return found == std::end(kPrimitives) ? nullptr : found;
}

void AddElementwise(KernelRegistry& kernels) {
  for (const Elementwise& primitive : kPrimitives) {
    kernels.Add({.name = std::string(primitive.name), .elementwise = &primitive});
  }
}

Conversions ConversionsFor(const Elementwise& primitive, std::span<const ir::Type> operands,
                           ir::DType result) {
  const Operation operation = primitive.operation;
  const ir::DType promoted = IsComparison(operation) ? Promoted(operands[0], operands[1]) : result;
  const ir::DType working = WorkingDType(operation, promoted);
  Conversions conversions = {.promoted = {promoted, promoted, promoted},
                             .working = {working, working, working},
                             .computed = IsComparison(operation) ? ir::DType::kBool : working,
                             .loop = operation == kCast ? nullptr : FindLoop(operation, working)};
  if (operation == kSelect) conversions.promoted[0] = conversions.working[0] = ir::DType::kBool;
  const auto is_one_number = [](const ir::Type& type) { return type.shape().rank() == 0; };
  if (const Loop loop = LibraryLoop(operation, working);
      loop != nullptr && std::ranges::all_of(operands, is_one_number)) {
    conversions.loop = loop;
  }
  return conversions;
}

}  // namespace hypha::backend
