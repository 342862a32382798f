#include "ir/dim.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <string>

#include "gtest/gtest.h"
#include "ir/dim_expression.h"
#include "ir/limits.h"

namespace hypha::ir {
namespace {

using Relation = SizeCondition::Relation;

class DimTest : public testing::Test {
 protected:
  // An expression, and its value for `bindings` worked out on plain integers.
  struct Sample {
    Dim dim;
    int64_t value;
  };

  int64_t Between(int low, int high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }

  Sample RandomSample(const SizeBindings& bindings, int depth) {
    const int64_t choice = Between(0, depth == 0 ? 2 : 8);
    const int64_t number = Between(-4, 6);
    if (choice == 0) return {number, number};
    if (choice <= 2) return {choice == 1 ? n_ : m_, bindings.at(choice == 1 ? "N" : "M")};
    const Sample a = RandomSample(bindings, depth - 1);
    if (choice >= 6) {
      const int64_t divisor = number == 0 ? 2 : number;
      const int64_t remainder = ((a.value % divisor) + divisor) % divisor;
      return {FloorDiv(a.dim, divisor), (a.value - remainder) / divisor};
    }
    const Sample b = RandomSample(bindings, depth - 1);
    if (choice == 3) return {a.dim + b.dim, a.value + b.value};
    return choice == 4 ? Sample{a.dim - b.dim, a.value - b.value}
                       : Sample{a.dim * b.dim, a.value * b.value};
  }

  const Dim n_ = Dim::Named("N");
  const Dim m_ = Dim::Named("M");
  std::mt19937 random_{1};
};

// Equal polynomials have one form, however they were computed.
TEST_F(DimTest, IsCanonical) {
  EXPECT_EQ((n_ + 1) * (n_ - 1), n_ * n_ - 1);
  EXPECT_EQ((n_ * m_).Hash(), (m_ * n_).Hash());
  EXPECT_EQ(n_ + 3 - n_, Dim(3));
  EXPECT_EQ(FloorDiv(FloorDiv(n_, 2), 2), FloorDiv(n_, 4));
  EXPECT_EQ(FloorDiv(n_ * 2 + 1, 4), FloorDiv(n_, 2));
  EXPECT_EQ(FloorDiv(n_ * 4 + 3, 2), n_ * 2 + 1);
  EXPECT_NE(FloorDiv(n_ + 1, 2), FloorDiv(n_, 2));
}

TEST_F(DimTest, ExtremesAgreeWithNumbers) {
  EXPECT_EQ(Max(n_ + 1, n_), n_ + 1);
  EXPECT_EQ(Min(n_, 0), Dim(0));
  EXPECT_EQ(Min(n_, 4).ToString(), "min(N,4)");
  int known = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const SizeBindings bindings = {{"N", Between(0, 9)}, {"M", Between(0, 9)}};
    const Sample a = RandomSample(bindings, 2);
    const Sample b = RandomSample(bindings, 2);
    const Sample c = RandomSample(bindings, 1);
    const Dim size = FloorDiv(Min(Max(a.dim, b.dim), c.dim) * 2, 2);
    if (size.is_unknown()) continue;
    ++known;
    EXPECT_EQ(size.Substitute(bindings), Dim(std::min(std::max(a.value, b.value), c.value)))
        << size.ToString();
  }
  EXPECT_GT(known, 1500);
}

// Expressions print with Python's precedence.
TEST_F(DimTest, Prints) {
  EXPECT_EQ((n_ + n_ + 1).ToString(), "2*N+1");
  EXPECT_EQ((Dim(10) - n_).ToString(), "10-N");
  EXPECT_EQ((FloorDiv(n_ - 3, 2) + 1).ToString(), "(N+1)//2-1");
  EXPECT_EQ((FloorDiv(n_, 2) * m_ * 3).ToString(), "3*M*(N//2)");
  EXPECT_EQ((Dim(0) - FloorDiv(n_, 2)).ToString(), "-(N//2)");
}

// Overflow, division by zero and growth past the bound all give an unknown.
TEST_F(DimTest, FallsBackToUnknown) {
  EXPECT_TRUE((Dim(INT64_MAX) + 1).is_unknown());
  EXPECT_TRUE((n_ * INT64_MAX * 2).is_unknown());
  EXPECT_TRUE(FloorDiv(Dim(INT64_MIN), -1).is_unknown());
  EXPECT_TRUE(FloorDiv(n_, 0).is_unknown());
  Dim power = 1;
  for (int i = 0; i < kMaxSizeFactors; ++i) power = power * n_;
  EXPECT_TRUE(power.is_symbolic());
  EXPECT_TRUE((power * n_).is_unknown());
}

// Exact division succeeds only when it holds for every value of the names.
TEST_F(DimTest, DividesExactly) {
  EXPECT_EQ(ExactDiv(n_ * 20, n_), Dim(20));
  EXPECT_EQ(ExactDiv(n_ * n_ - m_ * m_, n_ + m_), n_ - m_);
  EXPECT_EQ(ExactDiv(n_ * 3, 2), std::nullopt);
  EXPECT_EQ(ExactDiv(n_ + 1, n_), std::nullopt);
}

// Conditions are decided when the names do not matter, and read well when they do.
TEST_F(DimTest, DecidesAndSimplifiesConditions) {
  const auto outcome = [](const Dim& left, Relation relation, const Dim& right) -> std::string {
    const SizeCondition condition = {.left = left, .relation = relation, .right = right};
    if (const std::optional<bool> holds = condition.Decide()) return *holds ? "always" : "never";
    return condition.Simplified().ToString();
  };
  EXPECT_EQ(outcome(n_, Relation::kEqual, n_ + 1), "never");
  EXPECT_EQ(outcome(n_ * 2, Relation::kEqual, m_ * 4 + 1), "never");
  EXPECT_EQ(outcome(n_, Relation::kAtLeast, FloorDiv(n_, 2)), "always");
  EXPECT_EQ(outcome(80, Relation::kEqual, n_ * 10), "N == 8");
  EXPECT_EQ(outcome(n_ - 4, Relation::kAtLeast, 1), "N >= 5");
  EXPECT_EQ(outcome(FloorDiv(n_ - 4, 2), Relation::kAtLeast, 5), "N >= 14");
  EXPECT_EQ(outcome(5, Relation::kAtLeast, n_), "5 >= N");
}

// Substitution, bounds and conditions agree with integer arithmetic on random expressions.
TEST_F(DimTest, AgreesWithIntegers) {
  int symbolic = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const SizeBindings bindings = {{"N", Between(0, 9)}, {"M", Between(0, 9)}};
    const auto [dim, value] = RandomSample(bindings, 4);
    if (dim.is_unknown()) continue;
    SCOPED_TRACE(dim.ToString());
    symbolic += static_cast<int>(dim.is_symbolic());
    ASSERT_EQ(dim.Substitute(bindings), Dim(value));
    ASSERT_LE(dim.LowerBound().value_or(value), value);
    ASSERT_LE((Dim(0) - dim).LowerBound().value_or(-value), -value);
    for (const Relation relation : {Relation::kEqual, Relation::kAtLeast}) {
      const int64_t offset = Between(-1, 1);
      const bool holds = relation == Relation::kEqual ? offset == 0 : offset <= 0;
      const SizeCondition condition = {.left = dim, .relation = relation, .right = value + offset};
      ASSERT_EQ(condition.Decide().value_or(holds), holds);
      SizeCondition simple = condition.Simplified();
      simple.left = simple.left.Substitute(bindings);
      simple.right = simple.right.Substitute(bindings);
      ASSERT_EQ(simple.Decide(), holds);
    }
  }
  EXPECT_GT(symbolic, 1500);
}

}  // namespace
}  // namespace hypha::ir
