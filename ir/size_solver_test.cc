#include "ir/size_solver.h"

#include <cstdint>

#include "gtest/gtest.h"
#include "ir/dim.h"

namespace hypha::ir {
namespace {

Dim N() { return Dim::Named("N"); }
Dim M() { return Dim::Named("M"); }

// A size fits an expression exactly when trying every value of its names finds one that gives it.
TEST(SizeSolverTest, AgreesWithTryingEveryValue) {
  for (const Dim& size : {2 * N(), N() + 1, 3 * N() + 2, N() * N(), FloorDiv(N(), 3) * 2 + 1,
                          N() * M() + 2, 3 * N() + 5 * M(), 7 - N(), N() - FloorDiv(N(), 2)}) {
    for (int64_t value = 0; value < 10; ++value) {
      bool exists = false;
      for (int64_t i = 0; i < 24 * 24 && !exists; ++i) {
        exists = size.Substitute({{"N", i % 24}, {"M", i / 24}}) == value;
      }
      EXPECT_EQ(SizeSolver().Fit(size, value), exists) << size.ToString() << " = " << value;
    }
  }
}

TEST(SizeSolverTest, BindsANameThatHasOneValue) {
  SizeSolver solver;
  ASSERT_TRUE(solver.Fit(2 * N() + 1, 2'000'000'001));
  EXPECT_EQ(solver.bindings().at("N"), 1'000'000'000);
  EXPECT_FALSE(solver.Fit(N(), 3));
}

// N//2 == 500000 leaves N two values, and a refused condition leaves no trace.
TEST(SizeSolverTest, HoldsLaterSizesToEarlierOnes) {
  SizeSolver solver;
  ASSERT_TRUE(solver.Fit(FloorDiv(N(), 2), 500'000));
  EXPECT_TRUE(solver.bindings().empty());
  EXPECT_FALSE(solver.Fit(N(), 1'000'002));
  EXPECT_TRUE(solver.Fit(N(), 1'000'001));
}

TEST(SizeSolverTest, SolvesSystems) {
  SizeSolver solver;
  ASSERT_TRUE(solver.Fit(N() + M(), 1000));
  EXPECT_FALSE(solver.Fit(N() + 2 * M(), 999));
  ASSERT_TRUE(solver.Fit(N() + 2 * M(), 1500));
  EXPECT_EQ(solver.Solution(), (SizeBindings{{"M", 500}, {"N", 500}}));
  EXPECT_FALSE(solver.Add({N(), SizeCondition::Relation::kAtLeast, 501}));
}

}  // namespace

}  // namespace hypha::ir
