// The formulas of the element-wise primitives in //ops, compiled into loops.

#ifndef HYPHA_BACKEND_KERNELS_MATH_FORMULA_LOOPS_H_
#define HYPHA_BACKEND_KERNELS_MATH_FORMULA_LOOPS_H_

#include <string_view>
#include <vector>

#include "backend/kernels/math/loops.h"

namespace hypha::backend {

// A formula has loops only for the dtypes that it is computed in. The others are null.
struct FormulaLoops {
  Loop on_bool = nullptr;
  Loop on_i32 = nullptr;
  Loop on_i64 = nullptr;
  Loop on_u64 = nullptr;
  Loop on_f32 = nullptr;
  Loop on_f64 = nullptr;
};

struct CompiledFormula {
  std::string_view name;
  int operand_count;
  double cost;
  bool yields_bool;
  bool divides;
  FormulaLoops loops;
};

std::vector<CompiledFormula> CompiledFormulas();

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_MATH_FORMULA_LOOPS_H_
