// The parts of a symbolic Dim, for code that has to take one apart.

#ifndef HYPHA_IR_DIM_EXPRESSION_H_
#define HYPHA_IR_DIM_EXPRESSION_H_

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ir/dim.h"

namespace hypha::ir {

// No factor is ever negative, whatever the names stand for.
struct Factor {
  enum class Kind : uint8_t {
    kName,
    kQuotient,      // `operand // divisor`. The operand's coefficients lie below the divisor.
    kPositivePart,  // `max(operand, 0)`. The operand's first coefficient is positive.
  };

  Kind kind = Kind::kName;
  std::string text;  // As printed. The form is canonical, so this identifies the factor.
  Dim operand;
  int64_t divisor = 0;
  int length = 1;  // What it counts against kMaxSizeFactors.

  friend bool operator==(const Factor& a, const Factor& b) { return a.text == b.text; }
  friend auto operator<=>(const Factor& a, const Factor& b) { return a.text <=> b.text; }
};

struct Monomial {
  int64_t coefficient = 0;      // Never INT64_MIN in an expression, so it can be negated.
  std::vector<Factor> factors;  // Sorted.

  // Whether it is a multiple of one factor, of this kind.
  bool Is(Factor::Kind kind) const { return factors.size() == 1 && factors[0].kind == kind; }
  friend bool operator==(const Monomial&, const Monomial&) = default;
};

using Monomials = std::vector<Monomial>;

// Requires that `dim` is not unknown. A constant term comes last.
Monomials TermsOf(const Dim& dim);
// The same without a copy, for a `dim` that is symbolic.
const Monomials& SymbolicTermsOf(const Dim& dim);
Dim SumOf(Monomials terms);

int64_t ConstantOf(const Monomials& terms);
// The greatest common divisor of the coefficients, leaving out the constant term.
int64_t CommonDivisor(const Monomials& terms);
// Each coefficient is rounded down.
Dim DivideCoefficients(Monomials terms, int64_t divisor);
// For `sum` = k * (n // d) + rest, gives k * n + d * rest: d times `sum` without the rounding.
Dim Unrounded(const Dim& sum, const Monomial& division);

// `dim` with each name replaced by what `value` gives for it.
Dim ReplaceNames(const Dim& dim, absl::FunctionRef<Dim(const std::string&)> value);

// These print as `max(a,b)` and `min(a,b)`, unless one operand is always the answer.
Dim Max(const Dim& a, const Dim& b);
Dim Min(const Dim& a, const Dim& b);

}  // namespace hypha::ir

#endif  // HYPHA_IR_DIM_EXPRESSION_H_
