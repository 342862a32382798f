#include "ir/dim.h"

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "ir/limits.h"

namespace hypha::ir {
namespace {

// A name, or `numerator // divisor`. Every coefficient of the numerator lies between 0 and the
// divisor, so no factor is ever negative, and all are 0 when all names are.
struct Factor {
  std::string text;  // As printed. The form is canonical, so this identifies the factor.
  Dim numerator;
  int64_t divisor = 0;
  int length = 1;  // What it counts against kMaxSizeFactors.

  bool is_name() const { return divisor == 0; }
  friend bool operator==(const Factor& a, const Factor& b) { return a.text == b.text; }
  friend auto operator<=>(const Factor& a, const Factor& b) { return a.text <=> b.text; }
};

struct Monomial {
  int64_t coefficient = 0;      // Never INT64_MIN in an expression, so it can be negated.
  std::vector<Factor> factors;  // Sorted.

  bool is_division() const { return factors.size() == 1 && !factors[0].is_name(); }
  friend bool operator==(const Monomial&, const Monomial&) = default;
};

using Monomials = std::vector<Monomial>;

// Graded lexicographic order: multiplication keeps it, which long division relies on.
bool ComesBefore(const Monomial& a, const Monomial& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return a.factors < b.factors;
}

int LengthOf(const Monomials& terms) {
  int length = 0;
  for (const Monomial& term : terms) {
    for (const Factor& factor : term.factors) length += factor.length;
  }
  return length;
}

}  // namespace

// A sum of terms in the order of ComesBefore, with a name in at least one.
struct Dim::Expression {
  Monomials terms;

  static Monomials Of(const Dim& dim) {
    if (dim.is_symbolic()) return dim.expression_->terms;
    return dim.value_ == 0 ? Monomials() : Monomials{{.coefficient = dim.value_}};
  }

  static Dim Sum(Monomials terms) {
    std::ranges::sort(terms, ComesBefore);
    Monomials merged;
    for (Monomial& term : terms) {
      if (merged.empty() || merged.back().factors != term.factors) {
        merged.push_back(std::move(term));
        continue;
      }
      int64_t& sum = merged.back().coefficient;
      if (__builtin_add_overflow(sum, term.coefficient, &sum)) return {};
    }
    std::erase_if(merged, [](const Monomial& term) { return term.coefficient == 0; });
    if (merged.empty()) return 0;
    if (merged[0].factors.empty()) return merged[0].coefficient;
    const auto is_extreme = [](const Monomial& term) { return term.coefficient == INT64_MIN; };
    if (LengthOf(merged) > kMaxSizeFactors || std::ranges::any_of(merged, is_extreme)) return {};
    Dim dim;
    dim.expression_ = std::make_shared<const Expression>(Expression{std::move(merged)});
    return dim;
  }
};

namespace {

Monomials TermsOf(const Dim& dim) { return Dim::Expression::Of(dim); }
Dim Sum(Monomials terms) { return Dim::Expression::Sum(std::move(terms)); }

int64_t RoundDown(int64_t a, int64_t b) {
  return (a / b) - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

int64_t ConstantOf(const Monomials& terms) {
  return !terms.empty() && terms.back().factors.empty() ? terms.back().coefficient : 0;
}

// The greatest common divisor of the coefficients, but for the constant.
int64_t CommonDivisor(const Monomials& terms) {
  int64_t divisor = 0;
  for (const Monomial& term : terms) {
    if (!term.factors.empty()) divisor = std::gcd(divisor, term.coefficient);
  }
  return divisor;
}

Dim DivideCoefficients(Monomials terms, int64_t divisor) {
  for (Monomial& term : terms) term.coefficient = RoundDown(term.coefficient, divisor);
  return Sum(std::move(terms));
}

// For `sum` = k * (n // d) + rest, gives k * n + d * rest: d times `sum` without the rounding.
Dim Unrounded(const Dim& sum, const Monomial& division) {
  const Factor& factor = division.factors[0];
  return factor.numerator * division.coefficient + (sum - Sum({division})) * factor.divisor;
}

// Requires a symbolic `numerator` whose coefficients lie between 0 and `divisor`.
Dim DivideRemainder(const Dim& numerator, int64_t divisor) {
  const Monomials terms = TermsOf(numerator);
  if (const int64_t common = std::gcd(CommonDivisor(terms), divisor); common > 1) {
    return FloorDiv(DivideCoefficients(terms, common), divisor / common);
  }
  for (const Monomial& term : terms) {
    if (term.is_division() && term.coefficient == 1) {
      return FloorDiv(Unrounded(numerator, term), Dim(divisor) * term.factors[0].divisor);
    }
  }
  const std::string text = numerator.ToString();
  const Factor factor = {
      .text = absl::StrCat(numerator.name() ? text : absl::StrCat("(", text, ")"), "//", divisor),
      .numerator = numerator,
      .divisor = divisor,
      .length = LengthOf(terms) + 1};
  return Sum({{.coefficient = 1, .factors = {factor}}});
}

void AppendTerm(const Monomial& term, std::string& text) {
  const bool leads_with_minus = text.empty() && term.coefficient < 0;
  if (!text.empty() || leads_with_minus) text += term.coefficient < 0 ? '-' : '+';
  const int64_t magnitude = std::max(term.coefficient, -term.coefficient);
  const bool is_alone = term.factors.size() == 1 && magnitude == 1 && !leads_with_minus;
  std::string_view separator;
  if (magnitude != 1 || term.factors.empty()) {
    absl::StrAppend(&text, magnitude);
    separator = "*";
  }
  for (const Factor& factor : term.factors) {
    const bool is_bare = factor.is_name() || is_alone;
    absl::StrAppend(&text, separator, is_bare ? "" : "(", factor.text, is_bare ? "" : ")");
    separator = "*";
  }
}

// A simpler `difference` that is negative for the same names as this one.
Dim SimplifyInequality(const Dim& difference) {
  if (!difference.is_symbolic()) return difference;
  const Monomials terms = TermsOf(difference);
  if (const int64_t common = CommonDivisor(terms); common > 1) {
    return SimplifyInequality(DivideCoefficients(terms, common));
  }
  for (const Monomial& term : terms) {
    if (!term.is_division() || (term.coefficient != 1 && term.coefficient != -1)) continue;
    const int64_t slack = term.coefficient < 0 ? term.factors[0].divisor - 1 : 0;
    const Dim simpler = Unrounded(difference, term) + slack;
    if (!simpler.is_unknown()) return SimplifyInequality(simpler);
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

Dim Dim::Named(std::string_view name) {
  return Sum({{.coefficient = 1, .factors = {{.text = std::string(name)}}}});
}

std::optional<std::string_view> Dim::name() const {
  if (!is_symbolic() || expression_->terms.size() != 1) return std::nullopt;
  const Monomial& term = expression_->terms[0];
  if (term.coefficient != 1 || term.factors.size() != 1 || term.is_division()) return std::nullopt;
  return term.factors[0].text;
}

std::vector<std::string> Dim::Names() const {
  std::vector<std::string> names;
  if (!is_symbolic()) return names;
  for (const Monomial& term : expression_->terms) {
    for (const Factor& factor : term.factors) {
      if (factor.is_name()) names.push_back(factor.text);
      std::ranges::move(factor.numerator.Names(), std::back_inserter(names));
    }
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Dim Dim::Substitute(const SizeBindings& bindings) const {
  if (!is_symbolic()) return *this;
  Dim sum = 0;
  for (const Monomial& term : expression_->terms) {
    Dim product = term.coefficient;
    for (const Factor& factor : term.factors) {
      if (!factor.is_name()) {
        product = product * FloorDiv(factor.numerator.Substitute(bindings), factor.divisor);
        continue;
      }
      const auto bound = bindings.find(factor.text);
      product = product * (bound == bindings.end() ? Named(factor.text) : Dim(bound->second));
    }
    sum = sum + product;
  }
  return sum;
}

std::optional<int64_t> Dim::LowerBound() const {
  if (is_constant()) return value_;
  if (is_unknown()) return std::nullopt;
  const Monomials& terms = expression_->terms;
  const auto falls = [](const Monomial& term) {
    return term.coefficient < 0 && !term.factors.empty();
  };
  if (std::ranges::none_of(terms, falls)) return ConstantOf(terms);

  // In `N-N//2` the terms cancel once the rounding is replaced by its worst case.
  const auto division = std::ranges::find_if(terms, &Monomial::is_division);
  if (division == terms.end()) return std::nullopt;
  const int64_t divisor = division->factors[0].divisor;
  const Dim loss = Dim(std::max<int64_t>(division->coefficient, 0)) * (divisor - 1);
  const auto scaled = (Unrounded(*this, *division) - loss + (divisor - 1)).LowerBound();
  if (!scaled) return std::nullopt;
  return RoundDown(*scaled, divisor);
}

std::string Dim::ToString() const {
  if (is_constant()) return absl::StrCat(value_);
  if (is_unknown()) return "?";
  std::string text;
  for (const bool is_positive : {true, false}) {
    for (const Monomial& term : expression_->terms) {
      if ((term.coefficient > 0) == is_positive) AppendTerm(term, text);
    }
  }
  return text;
}

size_t Dim::Hash() const {
  size_t hash = absl::HashOf(is_constant_, value_);
  if (!is_symbolic()) return hash;
  for (const Monomial& term : expression_->terms) {
    hash = absl::HashOf(hash, term.coefficient);
    for (const Factor& factor : term.factors) hash = absl::HashOf(hash, factor.text);
  }
  return hash;
}

bool Dim::SameExpression(const Dim& a, const Dim& b) {
  return a.expression_ == b.expression_ || a.expression_->terms == b.expression_->terms;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is_constant() && b.is_constant()) {
    int64_t sum = 0;
    return __builtin_add_overflow(a.value(), b.value(), &sum) ? Dim() : Dim(sum);
  }
  Monomials terms = TermsOf(a);
  std::ranges::move(TermsOf(b), std::back_inserter(terms));
  return Sum(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) {
  if (!a.is_constant() || !b.is_constant()) return a + b * -1;
  int64_t difference = 0;
  return __builtin_sub_overflow(a.value(), b.value(), &difference) ? Dim() : Dim(difference);
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return {};
  if (a.is_constant() && b.is_constant()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.value(), b.value(), &product) ? Dim() : Dim(product);
  }
  Monomials products;
  const Monomials right_terms = TermsOf(b);
  for (const Monomial& left : TermsOf(a)) {
    for (const Monomial& right : right_terms) {
      Monomial& term = products.emplace_back();
      if (__builtin_mul_overflow(left.coefficient, right.coefficient, &term.coefficient)) return {};
      std::ranges::merge(left.factors, right.factors, std::back_inserter(term.factors));
    }
  }
  return Sum(std::move(products));
}

Dim FloorDiv(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return {};
  if (b.is_symbolic()) return ExactDiv(a, b).value_or(Dim());
  if (b == -1) return Dim(0) - a;
  if (a.is_constant()) return RoundDown(a.value(), b.value());
  if (b.value() < 0) return FloorDiv(Dim(0) - a, Dim(0) - b);
  const Dim quotient = DivideCoefficients(TermsOf(a), b.value());
  const Dim remainder = a - quotient * b;
  if (remainder.is_unknown()) return {};
  return remainder.is_constant() ? quotient : quotient + DivideRemainder(remainder, b.value());
}

std::optional<Dim> ExactDiv(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return std::nullopt;
  if (a.is_constant() && b.is_constant()) {
    const Dim quotient = FloorDiv(a, b);
    return quotient * b == a ? std::optional(quotient) : std::nullopt;
  }
  const Monomial divisor = TermsOf(b)[0];
  Dim quotient = 0;
  for (Dim remainder = a; remainder != 0;) {
    const Monomial leading = TermsOf(remainder)[0];
    const std::optional<Dim> ratio = ExactDiv(Dim(leading.coefficient), Dim(divisor.coefficient));
    if (!ratio || !std::ranges::includes(leading.factors, divisor.factors)) return std::nullopt;
    Monomial term = {.coefficient = ratio->value()};
    std::ranges::set_difference(leading.factors, divisor.factors, std::back_inserter(term.factors));
    const Dim step = Sum({term});
    quotient = quotient + step;
    remainder = remainder - step * b;
    if (quotient.is_unknown() || remainder.is_unknown()) return std::nullopt;
  }
  return quotient;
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
  const Dim new_left = rising.empty() ? Dim(constant) : Sum(std::move(rising));
  return {.left = new_left, .relation = relation, .right = new_left - difference};
}

std::string SizeCondition::ToString() const {
  return absl::StrCat(left.ToString(),
                      relation == Relation::kEqual ? " == " : " >= ", right.ToString());
}

}  // namespace hypha::ir
