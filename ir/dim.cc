#include "ir/dim.h"

#include <algorithm>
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
#include "ir/dim_expression.h"
#include "ir/limits.h"

namespace hypha::ir {
namespace {

int64_t RoundDown(int64_t a, int64_t b) {
  return (a / b) - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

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

  static const Monomials& Of(const Dim& dim) { return dim.expression_->terms; }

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

Monomials TermsOf(const Dim& dim) {
  if (dim.is_symbolic()) return SymbolicTermsOf(dim);
  return dim == 0 ? Monomials() : Monomials{{.coefficient = dim.value()}};
}

const Monomials& SymbolicTermsOf(const Dim& dim) { return Dim::Expression::Of(dim); }
Dim SumOf(Monomials terms) { return Dim::Expression::Sum(std::move(terms)); }

int64_t ConstantOf(const Monomials& terms) {
  return !terms.empty() && terms.back().factors.empty() ? terms.back().coefficient : 0;
}

int64_t CommonDivisor(const Monomials& terms) {
  int64_t divisor = 0;
  for (const Monomial& term : terms) {
    if (!term.factors.empty()) divisor = std::gcd(divisor, term.coefficient);
  }
  return divisor;
}

Dim DivideCoefficients(Monomials terms, int64_t divisor) {
  for (Monomial& term : terms) term.coefficient = RoundDown(term.coefficient, divisor);
  return SumOf(std::move(terms));
}

Dim Unrounded(const Dim& sum, const Monomial& division) {
  const Factor& factor = division.factors[0];
  return factor.operand * division.coefficient + (sum - SumOf({division})) * factor.divisor;
}

namespace {

// Requires a symbolic `numerator` whose coefficients lie between 0 and `divisor`.
Dim DivideRemainder(const Dim& numerator, int64_t divisor) {
  const Monomials terms = TermsOf(numerator);
  if (const int64_t common = std::gcd(CommonDivisor(terms), divisor); common > 1) {
    return FloorDiv(DivideCoefficients(terms, common), divisor / common);
  }
  for (const Monomial& term : terms) {
    if (term.Is(Factor::Kind::kQuotient) && term.coefficient == 1) {
      return FloorDiv(Unrounded(numerator, term), Dim(divisor) * term.factors[0].divisor);
    }
  }
  const std::string text = numerator.ToString();
  const Factor factor = {
      .kind = Factor::Kind::kQuotient,
      .text = absl::StrCat(numerator.name() ? text : absl::StrCat("(", text, ")"), "//", divisor),
      .operand = numerator,
      .divisor = divisor,
      .length = LengthOf(terms) + 1};
  return SumOf({{.coefficient = 1, .factors = {factor}}});
}

bool IsNeverNegative(const Dim& dim) { return dim.LowerBound().value_or(-1) >= 0; }

// The larger of `dim` and 0.
Dim PositivePart(const Dim& dim) {
  // Finding a bound tries both cases of each such factor, so an expression has room for only a few.
  constexpr int kLength = 4;
  if (dim.is_unknown() || IsNeverNegative(dim)) return dim;
  if (dim.is_constant() || IsNeverNegative(0 - dim)) return 0;
  const Monomials terms = TermsOf(dim);
  for (const Monomial& term : terms) {
    if (!term.Is(Factor::Kind::kPositivePart) || term.coefficient < 0) continue;
    // This makes max(N-2,0) of max(max(N-1,0)-1,0).
    const Dim rest = dim - SumOf({term});
    if (IsNeverNegative(0 - rest)) {
      return PositivePart(rest + term.factors[0].operand * term.coefficient);
    }
  }
  if (terms[0].coefficient < 0) return dim + PositivePart(0 - dim);
  if (const int64_t common = std::gcd(CommonDivisor(terms), ConstantOf(terms)); common > 1) {
    return PositivePart(DivideCoefficients(terms, common)) * common;
  }
  const Factor factor = {.kind = Factor::Kind::kPositivePart,
                         .text = absl::StrCat("max(", dim.ToString(), ",0)"),
                         .operand = dim,
                         .length = LengthOf(terms) + kLength};
  return SumOf({{.coefficient = 1, .factors = {factor}}});
}

// Spells `N-max(N-512,0)` as `min(N,512)`.
std::optional<std::string> AsExtremum(const Dim& dim, const Monomials& terms) {
  const auto is_part = [](const Monomial& term) { return term.Is(Factor::Kind::kPositivePart); };
  if (std::ranges::count_if(terms, is_part) != 1) return std::nullopt;
  const Monomial& part = *std::ranges::find_if(terms, is_part);
  if (part.coefficient != 1 && part.coefficient != -1) return std::nullopt;
  const Dim rest = dim - SumOf({part});
  const Dim other = rest + part.factors[0].operand * part.coefficient;
  if (other.is_unknown()) return std::nullopt;
  return part.coefficient == 1 ? absl::StrCat("max(", other.ToString(), ",", rest.ToString(), ")")
                               : absl::StrCat("min(", rest.ToString(), ",", other.ToString(), ")");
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
    const bool is_bare = factor.kind != Factor::Kind::kQuotient || is_alone;
    absl::StrAppend(&text, separator, is_bare ? "" : "(", factor.text, is_bare ? "" : ")");
    separator = "*";
  }
}

}  // namespace

Dim Dim::Named(std::string_view name) {
  return SumOf({{.coefficient = 1, .factors = {{.text = std::string(name)}}}});
}

std::optional<std::string_view> Dim::name() const {
  if (!is_symbolic() || expression_->terms.size() != 1) return std::nullopt;
  const Monomial& term = expression_->terms[0];
  if (term.coefficient != 1 || !term.Is(Factor::Kind::kName)) return std::nullopt;
  return term.factors[0].text;
}

std::vector<std::string> Dim::Names() const {
  std::vector<std::string> names;
  if (!is_symbolic()) return names;
  for (const Monomial& term : expression_->terms) {
    for (const Factor& factor : term.factors) {
      if (factor.kind == Factor::Kind::kName) names.push_back(factor.text);
      std::ranges::move(factor.operand.Names(), std::back_inserter(names));
    }
  }
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  return names;
}

Dim ReplaceNames(const Dim& dim, absl::FunctionRef<Dim(const std::string&)> value) {
  if (!dim.is_symbolic()) return dim;
  const auto replaced = [&](const Factor& factor) {
    if (factor.kind == Factor::Kind::kName) return value(factor.text);
    const Dim operand = ReplaceNames(factor.operand, value);
    return factor.kind == Factor::Kind::kQuotient ? FloorDiv(operand, factor.divisor)
                                                  : PositivePart(operand);
  };
  Dim sum = 0;
  for (const Monomial& term : SymbolicTermsOf(dim)) {
    Dim product = term.coefficient;
    for (const Factor& factor : term.factors) product = product * replaced(factor);
    sum = sum + product;
  }
  return sum;
}

Dim Dim::Substitute(const SizeBindings& bindings) const {
  return ReplaceNames(*this, [&](const std::string& name) {
    const auto bound = bindings.find(name);
    return bound == bindings.end() ? Named(name) : Dim(bound->second);
  });
}

std::string Dim::ToString() const {
  if (is_constant()) return absl::StrCat(value_);
  if (is_unknown()) return "?";
  if (std::optional<std::string> text = AsExtremum(*this, expression_->terms)) return *text;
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
  return SumOf(std::move(terms));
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
  return SumOf(std::move(products));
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

Dim Max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  return b + PositivePart(a - b);
}

Dim Min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  return a - PositivePart(a - b);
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
    const Dim step = SumOf({term});
    quotient = quotient + step;
    remainder = remainder - step * b;
    if (quotient.is_unknown() || remainder.is_unknown()) return std::nullopt;
  }
  return quotient;
}

}  // namespace hypha::ir
