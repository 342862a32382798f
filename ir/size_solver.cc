#include "ir/size_solver.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/limits.h"

namespace hypha::ir {
namespace {

using Conditions = std::vector<SizeCondition>;

// The values that one search may try. docs/limits.md states it.
constexpr int kMaxGuesses = 20'000;

// The only value that could solve an equation of the form a*N + b == 0, and the name N.
std::optional<std::pair<std::string, int64_t>> SolveLinear(const SizeCondition& condition) {
  if (condition.relation != SizeCondition::Relation::kEqual) return std::nullopt;
  const Dim difference = condition.left - condition.right;
  const std::vector<std::string> names = difference.Names();
  if (names.size() != 1) return std::nullopt;
  const Dim offset = difference.Substitute({{names[0], 0}});
  const std::optional<Dim> slope = ExactDiv(difference - offset, Dim::Named(names[0]));
  if (!slope || !slope->is_constant()) return std::nullopt;
  const Dim root = FloorDiv(0 - offset, *slope);
  return std::pair(names[0], root.is_constant() ? std::max<int64_t>(root.value(), 0) : 0);
}

// Binds the names that the conditions force, and removes the conditions that then hold. Gives false
// when one of them cannot hold.
bool Propagate(Conditions& conditions, SizeBindings& bindings) {
  for (size_t bound = SIZE_MAX; std::exchange(bound, bindings.size()) != bindings.size();) {
    Conditions open;
    for (const auto& [left, relation, right] : conditions) {
      const SizeCondition known = {left.Substitute(bindings), relation, right.Substitute(bindings)};
      // A side becomes unknown only when it overflows.
      if (known.left.is_unknown() || known.right.is_unknown()) return false;
      if (const std::optional<bool> holds = known.Decide()) {
        if (!*holds) return false;
        continue;
      }
      if (auto root = SolveLinear(known)) bindings.insert(*std::move(root));
      open.push_back(known);
    }
    conditions = std::move(open);
  }
  return true;
}

// The least value of `name` at which an expression that never falls stops being negative.
int64_t Bisect(const Dim& rising, const std::string& name) {
  int64_t low = 0;
  for (int64_t high = kMaxElements; low < high;) {
    const int64_t middle = low + (high - low) / 2;
    const Dim value = rising.Substitute({{name, middle}});
    if (value.is_constant() && value.value() < 0) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

// Finds values by guessing one name at a time and propagating.
class Search {
 public:
  bool Solve(Conditions conditions, SizeBindings& bindings) {
    if (--guesses_left_ < 0 || !Propagate(conditions, bindings)) return false;
    if (conditions.empty()) return true;
    if (depth_ == kMaxNesting) return false;
    const SizeCondition& simplest = *std::ranges::min_element(
        conditions, {}, [](const SizeCondition& c) { return (c.left - c.right).Names().size(); });
    const Dim difference = simplest.left - simplest.right;
    const std::vector<std::string> names = difference.Names();
    if (names.empty()) return false;
    // A size usually grows with its name, so bisection finds the first value that is large enough.
    const int64_t first = names.size() == 1 ? Bisect(difference, names[0]) : 0;
    // Any other name is 0, 1 or 2 in most solutions, so each level gets a share of the guesses.
    const int last_guess = guesses_left_ / 2;
    for (int64_t offset = 0; guesses_left_ > last_guess; ++offset) {
      if (first > 0 && first < kMaxElements &&
          Guess(conditions, names[0], first + offset, bindings)) {
        return true;
      }
      if (Guess(conditions, names[0], offset, bindings)) return true;
    }
    return false;
  }

 private:
  bool Guess(const Conditions& conditions, const std::string& name, int64_t value,
             SizeBindings& bindings) {
    SizeBindings guessed = {{name, value}};
    ++depth_;
    const bool is_solved = Solve(conditions, guessed);
    --depth_;
    if (is_solved) bindings.merge(guessed);
    return is_solved;
  }

  int guesses_left_ = kMaxGuesses;
  int depth_ = 0;
};

}  // namespace

bool SizeSolver::Add(const SizeCondition& condition) {
  if (condition.left.is_unknown() || condition.right.is_unknown()) return true;
  const SizeCondition known = {condition.left.Substitute(bindings_), condition.relation,
                               condition.right.Substitute(bindings_)};
  if (const std::optional<bool> holds = known.Decide()) return *holds;
  if (std::ranges::count(open_, known) > 0) return true;
  Conditions open = open_;
  open.push_back(known);
  SizeBindings forced;
  SizeBindings guessed;
  if (!Propagate(open, forced) || !Search().Solve(open, guessed)) return false;
  open_ = std::move(open);
  bindings_.merge(forced);
  return true;
}

bool SizeSolver::Fit(const Dim& size, int64_t value) {
  if (size.is_constant()) return size.value() == value;
  // Nearly every symbolic size is one name, which needs no algebra.
  if (const std::optional<std::string_view> name = size.name(); name && open_.empty()) {
    const auto bound = bindings_.find(*name);
    if (bound != bindings_.end()) return bound->second == value;
    return bindings_.emplace(*name, value).second;
  }
  return Add({.left = size, .right = value});
}

SizeBindings SizeSolver::Solution() const {
  SizeBindings solution = bindings_;
  Search().Solve(open_, solution);
  return solution;
}

}  // namespace hypha::ir
