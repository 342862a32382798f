#include "ops/composite/einsum.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"

namespace hypha::ops {
namespace {

using ir::Literal;

// A label for each axis. Those that `...` stands for count down to 0, so they are below any letter.
using Labels = std::string;
static_assert(ir::kMaxRank < 'A');

constexpr std::string_view kEllipsis = "...";

int LetterCount(std::string_view term) {
  return static_cast<int>(std::ranges::count_if(term, absl::ascii_isalpha));
}

absl::StatusOr<Labels> LabelsOf(std::string_view term, int unnamed) {
  const std::pair<std::string_view, std::string_view> sides =
      absl::StrSplit(term, absl::MaxSplits(kEllipsis, 1));
  if (std::cmp_not_equal(LetterCount(term), sides.first.size() + sides.second.size())) {
    return absl::InvalidArgumentError(
        absl::StrCat("\"", term, "\" may hold only letters and one \"...\""));
  }
  Labels labels(sides.first);
  for (int axis = unnamed; axis-- > 0;) labels.push_back(static_cast<char>(axis));
  return labels.append(sides.second);
}

bool Has(std::string_view labels, char label) { return absl::StrContains(labels, label); }

// Keeps the labels that `others` has too if `shared`, and otherwise those that it lacks.
Labels Pick(Labels labels, std::string_view others, bool shared) {
  std::erase_if(labels, [&](char label) { return Has(others, label) != shared; });
  return labels;
}

Literal AxesOf(std::string_view wanted, std::string_view labels) {
  std::vector<int64_t> axes;
  for (const char label : wanted) axes.push_back(static_cast<int64_t>(labels.find(label)));
  return Literal::Ints(axes);
}

// Removes the repeats from `labels`, and gives an order of axes for each diagonal that this takes.
Literal TakeDiagonals(Labels& labels) {
  std::vector<Literal> orders;
  for (size_t second = 0; second < labels.size(); ++second) {
    const size_t first = labels.find(labels[second]);
    if (first == second) continue;
    std::vector<int64_t> order = {static_cast<int64_t>(first), static_cast<int64_t>(second)};
    Labels left(1, labels[first]);
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      if (axis == first || axis == second) continue;
      order.push_back(static_cast<int64_t>(axis));
      left.push_back(labels[axis]);
    }
    orders.push_back(Literal::Ints(order));
    labels = std::move(left);
    second = 0;
  }
  return Literal::Tuple(std::move(orders));
}

// `later` has the labels of the result and of the operands after this one.
Literal PlanStep(Labels& product, Labels operand, std::string_view later) {
  const Literal diagonals = TakeDiagonals(operand);
  const Labels needed = absl::StrCat(product, later);
  const Literal summed = AxesOf(Pick(operand, needed, /*shared=*/false), operand);
  operand = Pick(operand, needed, /*shared=*/true);
  const Labels both = Pick(product, operand, /*shared=*/true);
  const Labels batch = Pick(both, later, /*shared=*/true);
  const Labels inner = Pick(both, later, /*shared=*/false);
  const Labels rows = Pick(product, both, /*shared=*/false);
  const Labels columns = Pick(operand, both, /*shared=*/false);
  const Labels before = std::exchange(product, batch + rows + columns);
  return Literal::Tuple({diagonals, summed, AxesOf(batch + inner + columns, operand),
                         AxesOf(batch + rows + inner, before), Literal::Int(std::ssize(batch)),
                         Literal::Int(std::ssize(inner))});
}

// With no "->", the result has the axes of `...` and then, in order, the letters that occur once.
std::string ImplicitResult(std::string_view inputs) {
  std::string letters(inputs);
  std::erase_if(letters, [&](char letter) {
    return !absl::ascii_isalpha(letter) || std::ranges::count(inputs, letter) > 1;
  });
  std::ranges::sort(letters);
  return absl::StrCat(kEllipsis, letters);
}

}  // namespace

absl::StatusOr<Literal> PlanEinsum(std::string_view equation, std::span<const int> ranks) {
  constexpr size_t kMostOperands = 64;
  constexpr size_t kLongestEquation = kMostOperands * 2 * ir::kMaxRank;
  if (ranks.size() > kMostOperands || equation.size() > kLongestEquation) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it takes at most ", kMostOperands, " operands, and ", kLongestEquation, " letters"));
  }
  const std::vector<std::string> sides =
      absl::StrSplit(absl::StrReplaceAll(equation, {{" ", ""}}), absl::MaxSplits("->", 1));
  const std::vector<std::string_view> terms = absl::StrSplit(sides[0], ',');
  if (terms.size() != ranks.size()) {
    return absl::InvalidArgumentError(absl::StrCat("the equation is for ",
                                                   ir::CountOf(std::ssize(terms), "operand"),
                                                   ", but the call has ", ranks.size()));
  }
  std::vector<Labels> operands;
  Labels all;
  int most_unnamed = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int unnamed = ranks[i] - LetterCount(terms[i]);
    HYPHA_ASSIGN_OR_RETURN(operands.emplace_back(), LabelsOf(terms[i], unnamed));
    if (unnamed < 0 || (unnamed > 0 && !absl::StrContains(terms[i], kEllipsis))) {
      return absl::InvalidArgumentError(
          absl::StrCat("\"", terms[i], "\" does not fit operand ", i, ", of rank ", ranks[i]));
    }
    most_unnamed = std::max(most_unnamed, unnamed);
    all += operands.back();
  }
  const std::string output = sides.size() > 1 ? sides[1] : ImplicitResult(sides[0]);
  if (most_unnamed > 0 && !absl::StrContains(output, kEllipsis)) {
    return absl::InvalidArgumentError("the result must have \"...\" too");
  }
  HYPHA_ASSIGN_OR_RETURN(const Labels result, LabelsOf(output, most_unnamed));
  for (const char label : result) {
    if (Has(all, label) && std::ranges::count(result, label) == 1) continue;
    return absl::InvalidArgumentError(absl::StrCat("the result's label ", std::string(1, label),
                                                   " must occur once, and in an operand too"));
  }
  std::vector<Literal> steps;
  Labels product;
  for (const Labels& operand : operands) {
    all.erase(0, operand.size());
    steps.push_back(PlanStep(product, operand, all + result));
  }
  return Literal::Tuple({Literal::Tuple(std::move(steps)), AxesOf(result, product)});
}

}  // namespace hypha::ops
