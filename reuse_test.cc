// What a program keeps from call to call and from run to run never changes a result.

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hypha.h"

namespace hypha {
namespace {

using ::testing::HasSubstr;

Literal Value(std::string_view text) { return ParseLiteral(text).value(); }

Program Compiled(std::string_view text) {
  constexpr char kFor[] = R"(
      graph @for(%i, %n, %body, %state) {
        graph @step() { return @for(Add(%i, 1), %n, %body, %body(%i, %state)) }
        graph @done() { return %state }
        return Switch(Less(%i, %n), @step, @done)()
      })";
  return Compile(ParseModule(absl::StrCat(text, kFor), "test.anf").value(), {.verify = true})
      .value();
}

// The value, or the error.
std::string Text(const absl::StatusOr<Literal>& literal) {
  return literal.ok() ? literal->ToString() : std::string(literal.status().message());
}

// A result is kept from the second run on, and used from the third.
void ExpectEachRun(const Program& program, Weights& weights, std::string_view wanted) {
  for (int run = 0; run < 4; ++run)
    EXPECT_EQ(Text(program.Run({Value("f32[2]{1, 1}")}, weights)), wanted) << "in run " << run;
}

constexpr char kSquaredWeight[] = R"(
    weight %w: f32[2] = f32[2]{1, 2}
    weight %k: f32[] = f32[]{1}
    graph @main(%x: f32[2]) { return Add(%x, Mul(Square(%w), %k)) })";

// No size is a multiple of a panel's, and the sums are too long to come out the same in any order.
TEST(KeptWork, PackedWeightsGiveTheSameBitsAndFollowTheWeight) {
  for (const std::string_view transposes : {"false", "true"}) {
    const Program program = Compiled(absl::StrCat(R"(
        weight %w: f32[301,301] = 0
        graph @main(%x: f32[37,301]) { return MatMul(%x, %w, false, )",
                                                  transposes, ") }"));
    const auto waves = [](int64_t rows, double step) {
      std::vector<double> elements(rows * 301);
      for (double angle = 0; double& element : elements) element = std::sin(angle += step);
      return Literal::OfTensor(ir::Tensor::FromDoubles(DType::kF32, {rows, 301}, elements));
    };
    const Literal x = waves(37, 0.3);
    Weights weights = program.InitialWeights();
    for (const double step : {0.7, 1.9}) {
      const Literal w = waves(301, step);
      ASSERT_TRUE(weights.Set("w", w).ok());
      const Literal first = program.Run({x}, weights).value();
      double corner = 0;
      for (int64_t k = 0; k < 301; ++k) {
        corner += x.tensor().DoubleAt(36 * 301 + k) *
                  w.tensor().DoubleAt(transposes == "true" ? 300 * 301 + k : k * 301 + 300);
      }
      EXPECT_NEAR(first.tensor().DoubleAt(37 * 301 - 1), corner, 1e-4);
      for (int run = 0; run < 3; ++run) EXPECT_EQ(*program.Run({x}, weights), first);
    }
  }
}

TEST(KeptWork, IsDoneAgainWhenAWeightIsSet) {
  const Program program = Compiled(kSquaredWeight);
  Weights weights = program.InitialWeights();
  ExpectEachRun(program, weights, "f32[2]{2, 5}");
  ASSERT_TRUE(weights.Set("w", Value("f32[2]{3, 4}")).ok());
  ExpectEachRun(program, weights, "f32[2]{10, 17}");
  ASSERT_TRUE(weights.Set("k", Value("f32[]{2}")).ok());
  ExpectEachRun(program, weights, "f32[2]{19, 33}");
  Weights initial = program.InitialWeights();
  ExpectEachRun(program, initial, "f32[2]{2, 5}");
}

TEST(KeptWork, IsDoneAgainWhenAnotherProgramWritesAWeightInPlace) {
  const Program program = Compiled(kSquaredWeight);
  const Program trainer = Compiled(R"(
      weight %w: f32[2] = f32[2]{1, 2}
      weight %k: f32[] = f32[]{1}
      graph @main() { return ReduceSum(AssignAdd(%w, f32[2]{1, 1})) })");
  Weights weights = program.InitialWeights();
  for (const char* wanted : {"f32[2]{5, 10}", "f32[2]{10, 17}", "f32[2]{17, 26}"}) {
    ASSERT_TRUE(trainer.Run({}, weights).ok());
    ExpectEachRun(program, weights, wanted);
  }
}

TEST(KeptWork, FollowsAWeightOnTheCallersMemory) {
  const Program program = Compiled(kSquaredWeight);
  std::vector<float> buffer = {1, 2};
  Weights first = program.InitialWeights();
  ASSERT_TRUE(first.Set("w", Borrow<float>(buffer, {2}).value()).ok());
  Weights second = program.InitialWeights();
  ASSERT_TRUE(second.Set("w", first.Get("w").value()).ok());
  for (Weights* weights : {&first, &second}) {
    buffer[1] = 2;
    ExpectEachRun(program, *weights, "f32[2]{2, 5}");
    buffer[1] = 3;
    ExpectEachRun(program, *weights, "f32[2]{2, 10}");
  }
}

TEST(KeptWork, ServesThreadsWhoseWeightsDiffer) {
  const Program program = Compiled(kSquaredWeight);
  std::vector<std::jthread> threads;
  for (const int k : {1, 1, 2, 3}) {
    threads.emplace_back([&, k] {
      Weights weights = program.InitialWeights();
      ASSERT_TRUE(k == 1 || weights.Set("k", Value(absl::StrCat("f32[]{", k, "}"))).ok());
      for (int round = 0; round < 200; ++round)
        ExpectEachRun(program, weights, absl::StrCat("f32[2]{", 1 + k, ", ", 1 + 4 * k, "}"));
    });
  }
}

// Each size runs long enough to be replayed, and the next has as many elements in another shape.
TEST(Replay, NoticesOtherSizes) {
  const Program program = Compiled(R"(
      graph @main(%x: f64[?,?], %n: i64) {
        graph @body(%i, %sum) { return Add(%sum, ReduceSum(Transpose(Mul(%x, %i), (1, 0)), 1)) }
        return @for(0, %n, @body, ReduceSum(ZerosLike(%x), 0))
      })");
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Text(program.Run({Value("f64[2,3]{1, 2, 3, 4, 5, 6}"), Value("100")})),
              "f64[3]{24750, 34650, 44550}");
    EXPECT_EQ(Text(program.Run({Value("f64[3,2]{1, 2, 3, 4, 5, 6}"), Value("100")})),
              "f64[2]{44550, 59400}");
  }
}

// The range is the same for 50 iterations at a time, and the update must not change it.
TEST(Replay, NoticesOtherNumbersAndLeavesWhatItKeepsAlone) {
  const Program program = Compiled(R"(
      graph @main(%n: i64) {
        graph @body(%i, %sum) {
          %range = Range(0, Add(FloorDiv(%i, 50), 2))
          return Add(%sum, ReduceSum(Add(Scatter(%range, 0, %i, mode="add"), %i)))
        }
        return @for(0, %n, @body, i64[]{0})
      })");
  int64_t sum = 0;
  for (int64_t i = 0; i < 400; ++i) {
    const int64_t length = i / 50 + 2;
    sum += length * (length - 1) / 2 + (length + 1) * i;
  }
  EXPECT_EQ(Text(program.Run({Value("400")})), absl::StrCat("i64[]{", sum, "}"));
}

TEST(Replay, ReportsAnIndexThatLeavesItsRangeLate) {
  const Program program = Compiled(R"(
      graph @main(%x: f64[?,?], %n: i64) {
        graph @body(%i, %sum) { return Add(%sum, Gather(%x, FloorDiv(%i, 3000))) }
        return @for(0, %n, @body, Gather(%x, 0))
      })");
  const Literal x = Value("f64[2,2]{1, 2, 3, 4}");
  EXPECT_EQ(Text(program.Run({x, Value("6000")})), "f64[2]{12001, 18002}");
  EXPECT_THAT(Text(program.Run({x, Value("6001")})), HasSubstr("Gather: index 2 is out of range"));
}

// It sums (i x)^2 over the odd i below n.
TEST(Tape, GivesTheGradientOfALoopThatCounts) {
  const Program program = Compiled(R"(
      graph @sum(%x, %n) {
        graph @body(%i, %sum) { return Add(%sum, Square(Mul(Mul(%x, Mod(%i, 2)), %i))) }
        return @for(0, %n, @body, 0.0)
      }
      graph @main(%x: f64, %n: i64) { return Grad(@sum)(%x, %n) })");
  for (const int64_t n : {0, 1, 2, 3, 4, 4096, 4097, 4098, 4099, 10'000}) {
    int64_t squares = 0;
    for (int64_t i = 1; i < n; i += 2) squares += i * i;
    EXPECT_EQ(program.Run({Value("1.5"), Literal::Int(n)})->AsDouble(), 3.0 * squares) << n;
  }
}

// It multiplies by x until it reaches the bound, so at x = 2 the result 2^n has the slope n
// 2^(n-1).
TEST(Tape, GivesTheGradientOfALoopThatDoesNotCountAndCanBeReadTwice) {
  const Program program = Compiled(R"(
      graph @power(%x, %y, %bound) {
        graph @step() { return @power(%x, Mul(%y, %x), %bound) }
        graph @done() { return %y }
        return Switch(Less(%y, %bound), @step, @done)()
      }
      graph @main(%x: f64, %bound: f64) {
        (%y, %back) = J(@power)(%x, 1.0, %bound)
        return Add(TupleGetItem(%back(1.0), 1), TupleGetItem(%back(%x), 1))
      })");
  for (const int n : {1, 2, 31, 32, 33, 34, 35, 65, 100}) {
    const double bound = std::ldexp(1, n);
    EXPECT_EQ(program.Run({Value("2.0"), Literal::Float(bound)})->AsDouble(), 3 * n * bound / 2);
  }
}

// The loop gives 1 + x + ... + x^(n-1), whose slope at 1 is n (n - 1) / 2.
TEST(Tape, KeepsSmallAndLargeTensorsAndCanBeReadTwice) {
  const Program program = Compiled(R"(
      graph @repeat(%x, %n) {
        graph @body(%i, %y) { return Add(Mul(%y, %x), 1) }
        return ReduceSum(@for(0, %n, @body, ZerosLike(%x)))
      }
      graph @main(%size: i64, %n: i64) {
        (_, %back) = J(@repeat)(Fill(f64, (%size,), 1), %n)
        %sum = Add(TupleGetItem(%back(f64[]{1}), 1), TupleGetItem(%back(f64[]{2}), 1))
        return TensorToScalar(ReduceSum(%sum))
      })");
  for (const int64_t size : {1, 5, 64, 65, 600}) {
    for (const int64_t n : {0, 1, 2, 9, 5000}) {
      EXPECT_EQ(program.Run({Literal::Int(size), Literal::Int(n)})->AsDouble(),
                1.5 * size * n * (n - 1));
    }
  }
}

// It sums i x[i]^2 over the leaves of a recursion.
TEST(Tape, GivesTheGradientOfARecursion) {
  const Program program = Compiled(R"(
      graph @range(%x, %first, %end) {
        %middle = FloorDiv(Add(%first, %end), 2)
        graph @halves() { return Add(@range(%x, %first, %middle), @range(%x, %middle, %end)) }
        graph @leaf() { return Mul(Square(Gather(%x, %first)), %first) }
        return Switch(Greater(%middle, %first), @halves, @leaf)()
      }
      graph @main(%n: i64) {
        return ReduceMax(Abs(Sub(Grad(@range)(Fill(f64, (%n,), 0.5), 0, %n), Range(0, %n, 1, f64))))
      })");
  for (const int64_t n : {1, 2, 7, 3000})
    EXPECT_EQ(Text(program.Run({Literal::Int(n)})), "f64[]{0}");
}

}  // namespace
}  // namespace hypha
