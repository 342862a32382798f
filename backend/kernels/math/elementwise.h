// The element-wise primitives, and the dtypes in which each does its work.

#ifndef HYPHA_BACKEND_KERNELS_MATH_ELEMENTWISE_H_
#define HYPHA_BACKEND_KERNELS_MATH_ELEMENTWISE_H_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "backend/kernels/math/formula_loops.h"
#include "backend/kernels/math/loops.h"
#include "backend/kernels/simd/chain.h"
#include "ir/dtype.h"
#include "ir/type.h"

namespace hypha::backend {

inline constexpr int kMaxOperands = 3;

// The primitives that the backend treats specially, as by giving them instructions of their own.
enum class Operation : uint8_t {
  kOther,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kEqual,
  kNotEqual,
  kSelect,
  kCast,
};

constexpr bool IsComparison(Operation operation) {
  return operation >= Operation::kLess && operation <= Operation::kNotEqual;
}

// A primitive as a step of a chain, when the accumulator is its first operand and when its second.
struct ChainForm {
  std::string_view primitive;
  ChainOperation from_first = ChainOperation::kNone;
  ChainOperation from_second = ChainOperation::kNone;
};

// Any arguments after the first `operand_count` are options. Select and the casts have no loops
// here.
struct Elementwise : CompiledFormula {
  Operation operation = Operation::kOther;
  FormulaLoops vectorized;
  ChainForm in_chain;
  // The second operand is a vector that lies along axis 1, rather than along the last.
  bool has_bias = false;
};

// Each operand is converted to `promoted` and then to `working`; the loop gives `computed`, which
// is converted to the result's dtype.
struct Conversions {
  std::array<ir::DType, kMaxOperands> promoted;
  std::array<ir::DType, kMaxOperands> working;
  ir::DType computed;
  Loop loop;  // Null for a cast, which is nothing but its conversion.
};

// The types are scalars or tensors that the primitive's rule has accepted.
Conversions ConversionsFor(const Elementwise& primitive, std::span<const ir::Type> operands,
                           ir::DType result);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_MATH_ELEMENTWISE_H_
