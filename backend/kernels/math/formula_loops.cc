#include "backend/kernels/math/formula_loops.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "backend/kernels/math/loops.h"
#include "backend/kernels/simd/independent.h"
#include "backend/kernels/simd/levels.h"
#include "ops/math/binary_functions.h"
#include "ops/math/elementwise.h"
#include "ops/math/unary_functions.h"

namespace hypha::backend {
namespace {

// The pointer `y` is not followed for a formula of one operand.
template <typename Formula, typename T>
bool Apply(void* out, int64_t count, const void* x, const void* y, const void*) {
  auto* results = static_cast<Stored<decltype(ops::Evaluate<Formula>(T(), T()))>*>(out);
  const auto* xs = static_cast<const Stored<T>*>(x);
  const auto* ys = static_cast<const Stored<T>*>(std::is_invocable_v<Formula, T> ? x : y);
  HYPHA_INDEPENDENT_TRIPS
  for (int64_t i = 0; i < count; ++i) results[i] = ops::Evaluate<Formula, T>(xs[i], ys[i]);
  return true;
}

template <typename Formula, typename T>
bool Divide(void* out, int64_t count, const void* x, const void* y, const void* z) {
  const auto* divisors = static_cast<const T*>(y);
  return std::find(divisors, divisors + count, 0) == divisors + count &&
         Apply<Formula, T>(out, count, x, y, z);
}

template <typename Formula, typename T>
Loop LoopOn(bool divides) {
  if constexpr (!ops::Takes<Formula, T>) {
    return nullptr;
  } else if constexpr (ops::Integer<T>) {
    return divides ? Divide<Formula, T> : AtBestLevel<Apply<Formula, T>>();
  } else {
    return AtBestLevel<Apply<Formula, T>>();
  }
}

struct LoopTable {
  template <typename Formula>
  void Unary(const ops::UnaryFunction& function, Formula) {
    Add<Formula>(function.name, 1, function.cost, /*divides=*/false);
  }
  template <typename Formula>
  void Binary(const ops::BinaryFunction& function, Formula) {
    Add<Formula>(function.name, 2, function.cost, function.divides);
  }

  template <typename Formula>
  void Add(const char* name, int operand_count, double cost, bool divides) {
    const FormulaLoops loops = {
        LoopOn<Formula, bool>(divides),    LoopOn<Formula, int32_t>(divides),
        LoopOn<Formula, int64_t>(divides), LoopOn<Formula, uint64_t>(divides),
        LoopOn<Formula, float>(divides),   LoopOn<Formula, double>(divides)};
    formulas.push_back({name, operand_count, cost, ops::kYieldsBool<Formula>, divides, loops});
  }

  std::vector<CompiledFormula> formulas;
};

}  // namespace

std::vector<CompiledFormula> CompiledFormulas() {
  LoopTable table;
  ops::DefineUnaryFunctions(table);
  ops::DefineBinaryFunctions(table);
  return table.formulas;
}

}  // namespace hypha::backend
