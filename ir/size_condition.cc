// What can be proved of a Dim, whatever its names stand for. dim.cc has the arithmetic.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dim_expression.h"

namespace hypha::ir {
namespace {

// The sum of `terms` with `value` in the place of `factor`.
Dim Replaced(const Monomials& terms, const Factor& factor, const Dim& value) {
  Dim sum = 0;
  for (Monomial term : terms) {
    auto power = std::erase(term.factors, factor);
    Dim product = SumOf({std::move(term)});
    while (power-- > 0) product = product * value;
    sum = sum + product;
  }
  return sum;
}

int64_t OccurrencesOf(const Factor& factor, const Monomials& terms) {
  int64_t count = 0;
  for (const Monomial& term : terms) count += std::ranges::count(term.factors, factor);
  return count;
}

// A factor max(e,0) of some term that is added, or of one that is subtracted.
const Factor* FindPositivePart(const Monomials& terms, bool is_added) {
  for (const Monomial& term : terms) {
    const auto part = std::ranges::find(term.factors, Factor::Kind::kPositivePart, &Factor::kind);
    if (part != term.factors.end() && (term.coefficient > 0) == is_added) return &*part;
  }
  return nullptr;
}

// max(e,0) is either 0 or e, so a bound for both cases holds. It is also at least each of them, so
// where it is only added, a bound for either case will do.
std::optional<int64_t> BoundByCases(const Monomials& terms, const Factor& part, bool is_added) {
  const std::optional<int64_t> at_zero = Replaced(terms, part, 0).LowerBound();
  const std::optional<int64_t> above = Replaced(terms, part, part.operand).LowerBound();
  // An empty optional compares below every number.
  return is_added && OccurrencesOf(part, terms) == 1 ? std::max(at_zero, above)
                                                     : std::min(at_zero, above);
}

// A simpler `difference` that is negative for the same names as this one.
Dim SimplifyInequality(const Dim& difference) {
  if (!difference.is_symbolic()) return difference;
  const Monomials terms = TermsOf(difference);
  if (const int64_t common = CommonDivisor(terms); common > 1) {
    return SimplifyInequality(DivideCoefficients(terms, common));
  }
  for (const Monomial& term : terms) {
    if (!term.Is(Factor::Kind::kQuotient) || (term.coefficient != 1 && term.coefficient != -1))
      continue;
    const int64_t slack = term.coefficient < 0 ? term.factors[0].divisor - 1 : 0;
    const Dim simpler = Unrounded(difference, term) + slack;
    if (!simpler.is_unknown()) return SimplifyInequality(simpler);
  }
  for (const Monomial& term : terms) {
    if (!term.Is(Factor::Kind::kPositivePart)) continue;
    // The difference is the larger of two cases, or the smaller. One of them may never matter.
    const Factor& part = term.factors[0];
    const Dim cases[] = {Replaced(terms, part, 0), Replaced(terms, part, part.operand)};
    if (OccurrencesOf(part, terms) > 1 || cases[1].is_unknown()) continue;
    for (const int side : {0, 1}) {
      const Dim margin = term.coefficient > 0 ? -1 - cases[side] : cases[side];
      if (margin.LowerBound().value_or(-1) >= 0) return SimplifyInequality(cases[1 - side]);
    }
  }
  return difference;
}

// A simpler `difference` that is zero for the same names as this symbolic one.
Dim SimplifyEquation(const Dim& difference) {
  const Monomials terms = TermsOf(difference);
  const int64_t common = CommonDivisor(terms);
  const int64_t divisor = ConstantOf(terms) % common == 0 ? common : 1;
  return DivideCoefficients(terms, terms[0].coefficient < 0 ? -divisor : divisor);
}

}  // namespace

std::optional<int64_t> Dim::LowerBound() const {
  if (is_constant()) return value_;
  if (is_unknown()) return std::nullopt;
  const Monomials& terms = SymbolicTermsOf(*this);
  const auto falls = [](const Monomial& term) {
    return term.coefficient < 0 && !term.factors.empty();
  };
  if (std::ranges::none_of(terms, falls)) return ConstantOf(terms);
  for (const bool is_added : {false, true}) {
    if (const Factor* part = FindPositivePart(terms, is_added)) {
      return BoundByCases(terms, *part, is_added);
    }
  }

  // In `N-N//2` the terms cancel once the rounding is replaced by its worst case.
  const auto division = std::ranges::find_if(
      terms, [](const Monomial& term) { return term.Is(Factor::Kind::kQuotient); });
  if (division == terms.end()) return std::nullopt;
  const int64_t divisor = division->factors[0].divisor;
  const Dim loss = Dim(std::max<int64_t>(division->coefficient, 0)) * (divisor - 1);
  const auto scaled = (Unrounded(*this, *division) - loss + (divisor - 1)).LowerBound();
  if (!scaled) return std::nullopt;
  return FloorDiv(Dim(*scaled), divisor).value();
}

std::optional<bool> SizeCondition::Decide() const {
  if (left.is_constant() && right.is_constant()) {
    return relation == Relation::kEqual ? left == right : left.value() >= right.value();
  }
  const Dim difference = left - right;
  if (difference.is_unknown()) return std::nullopt;
  if ((Dim(0) - difference).LowerBound().value_or(0) > 0) return false;
  const int64_t lower = difference.LowerBound().value_or(-1);
  if (relation == Relation::kAtLeast) return lower >= 0 ? std::optional(true) : std::nullopt;
  if (difference.is_constant()) return difference == 0;
  const Monomials terms = TermsOf(difference);
  if (lower > 0 || ConstantOf(terms) % CommonDivisor(terms) != 0) return false;
  return std::nullopt;
}

SizeCondition SizeCondition::Simplified() const {
  Dim difference = left - right;
  if (!difference.is_symbolic()) return *this;
  difference =
      relation == Relation::kEqual ? SimplifyEquation(difference) : SimplifyInequality(difference);
  Monomials rising = TermsOf(difference);
  const int64_t constant = ConstantOf(rising);
  std::erase_if(rising,
                [](const Monomial& term) { return term.coefficient < 0 || term.factors.empty(); });
  const Dim new_left = rising.empty() ? Dim(constant) : SumOf(std::move(rising));
  return {.left = new_left, .relation = relation, .right = new_left - difference};
}

std::string SizeCondition::ToString() const {
  return absl::StrCat(left.ToString(),
                      relation == Relation::kEqual ? " == " : " >= ", right.ToString());
}

}  // namespace hypha::ir
