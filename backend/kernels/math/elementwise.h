// The element-wise primitives, and the dtypes in which each does its work.

#ifndef HYPHA_BACKEND_KERNELS_MATH_ELEMENTWISE_H_
#define HYPHA_BACKEND_KERNELS_MATH_ELEMENTWISE_H_

#include <array>
#include <span>
#include <string_view>

#include "backend/kernels/math/loops.h"
#include "ir/dtype.h"
#include "ir/type.h"

namespace hypha::backend {

inline constexpr int kMaxOperands = 3;

struct Elementwise {
  std::string_view name;
  Operation operation;
  int operand_count;   // Any further arguments are options.
  double cost = 0.25;  // Roughly, in cycles for one f32 element.
  // The second operand is a vector that lies along axis 1, rather than along the last.
  bool has_bias = false;
};

// Null for any other primitive.
const Elementwise* FindElementwise(std::string_view name);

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
