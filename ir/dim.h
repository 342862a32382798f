// Sizes that may be a number, unknown (`?`) or an expression in named sizes (`2*N+1`).

#ifndef HYPHA_IR_DIM_H_
#define HYPHA_IR_DIM_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hypha::ir {

using SizeBindings = std::map<std::string, int64_t, std::less<>>;

// An integer as far as it is known. Expressions are kept in one canonical form, so equal
// polynomials compare equal. Names stand for integers that are not negative; a Dim itself may be
// negative, as the -1 given to Reshape is. Arithmetic that overflows, involves an unknown or
// outgrows the bound on expressions gives an unknown.
class Dim {
 public:
  Dim() = default;                                           // Unknown.
  Dim(int64_t value) : value_(value), is_constant_(true) {}  // NOLINT(google-explicit-constructor)
  static Dim Unknown() { return {}; }
  static Dim Named(std::string_view name);

  bool is_constant() const { return is_constant_; }
  bool is_symbolic() const { return expression_ != nullptr; }
  bool is_unknown() const { return !is_constant_ && expression_ == nullptr; }
  int64_t value() const { return value_; }  // Requires is_constant().

  // The name, when the expression is one name alone.
  std::optional<std::string_view> name() const;
  // Every name in the expression, sorted.
  std::vector<std::string> Names() const;
  // Replaces the names that are bound.
  Dim Substitute(const SizeBindings& bindings) const;
  // A bound that holds whatever the names stand for, when there is one.
  std::optional<int64_t> LowerBound() const;

  std::string ToString() const;
  size_t Hash() const;

  // Structural: two unknowns compare equal, though they need not be the same size.
  friend bool operator==(const Dim& a, const Dim& b) {
    if (a.is_symbolic() && b.is_symbolic()) return SameExpression(a, b);
    return a.is_constant_ == b.is_constant_ && a.value_ == b.value_ &&
           a.expression_ == b.expression_;
  }
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Rounds down. Unknown when `b` is zero, or has names and does not divide `a`. Prints as `//`.
  friend Dim FloorDiv(const Dim& a, const Dim& b);
  // The quotient, when `b` divides `a` whatever the names stand for: `20*N` by `N`.
  friend std::optional<Dim> ExactDiv(const Dim& a, const Dim& b);

  struct Expression;

 private:
  static bool SameExpression(const Dim& a, const Dim& b);

  std::shared_ptr<const Expression> expression_;
  int64_t value_ = 0;
  bool is_constant_ = false;
};

// Something that must hold of named sizes for a program to run: `N == 8`, `H >= 5`.
struct SizeCondition {
  enum class Relation : uint8_t { kEqual, kAtLeast };

  Dim left;
  Relation relation = Relation::kEqual;
  Dim right;

  // True when it always holds, false when it never does, and nothing when that depends on a name
  // or an unknown.
  std::optional<bool> Decide() const;
  // The same condition as a person would write it: `H-4 >= 1` becomes `H >= 5`.
  SizeCondition Simplified() const;
  std::string ToString() const;

  friend bool operator==(const SizeCondition&, const SizeCondition&) = default;
};

}  // namespace hypha::ir

#endif  // HYPHA_IR_DIM_H_
