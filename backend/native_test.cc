// Machine code gives just what the virtual machine gives, bit for bit, and fails in the same way.

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "backend/executable.h"
#include "backend/kernels/standard_kernels.h"
#include "backend/run_options.h"
#include "backend/test_runs.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace hypha::backend {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Texts = std::vector<std::string>;

class BothWays {
 public:
  explicit BothWays(std::string_view text, NativePolicy policy = {.compiles_everything = true})
      : text_(text),
        program_(Compiled(text, StandardKernels(), ops::StandardRegistry(), policy).value()) {}

  // The result or the whole error, which must be the same both ways.
  std::string Run(const Texts& inputs, RunOptions options = {}) const {
    const auto run = [&](bool native_code) {
      options.native_code = native_code;
      const absl::StatusOr<Value> result = program_.Run(ValuesOf(inputs), {}, options);
      return result.ok() ? Show(result) : std::string(result.status().message());
    };
    std::string outcome = run(/*native_code=*/true);
    EXPECT_EQ(outcome, run(/*native_code=*/false))
        << text_ << "\non " << testing::PrintToString(inputs);
    return outcome;
  }
  const Executable& native() const { return program_; }

 private:
  std::string text_;
  Executable program_;
};

Texts EdgesOf(std::string_view dtype) {
  if (dtype == "bool") return {"true", "false"};
  Texts numbers = {"0", "1", "2", "7", "100"};
  if (dtype[0] != 'u') numbers.insert(numbers.end(), {"-1", "-7", "-8"});
  if (dtype == "u8") numbers.emplace_back("255");
  if (dtype == "u32") numbers.emplace_back("4294967295");
  if (dtype == "i32") numbers.insert(numbers.end(), {"2147483647", "-2147483648"});
  if (dtype == "i64") {
    numbers.insert(numbers.end(), {"4294967296", "9223372036854775807", "-9223372036854775808"});
  }
  if (dtype[0] == 'f') numbers.insert(numbers.end(), {"0.1", "-0.0", "inf", "-inf", "nan"});
  for (std::string& number : numbers) number = absl::StrCat(dtype, "(", number, ")");
  return numbers;
}

void ExpectSameOnEdges(std::string_view dtype, std::string_view expression) {
  const BothWays program(absl::Substitute(R"(
      graph @yes() { return 1 }
      graph @no() { return 0 }
      graph @main(%x: $0, %y: $0) { return $1 })",
                                          dtype, expression));
  for (const std::string& x : EdgesOf(dtype)) {
    for (const std::string& y : EdgesOf(dtype)) program.Run({x, y});
  }
}

TEST(NativeCode, ArithmeticAndComparisons) {
  for (const char* dtype : {"i64", "i32", "u8", "f32", "f64"}) {
    for (const char* name : {"Add", "Sub", "Mul", "Div", "FloorDiv", "Mod", "Maximum", "Minimum"}) {
      ExpectSameOnEdges(dtype, absl::StrCat(name, "(%x, %y)"));
    }
    for (const char* name : {"Less", "LessEqual", "Greater", "GreaterEqual", "Equal", "NotEqual"}) {
      ExpectSameOnEdges(dtype,
                        absl::Substitute("($0(%x, %y), Switch($0(%y, %x), @yes, @no)())", name));
    }
    ExpectSameOnEdges(dtype,
                      R"((Neg(%x), Abs(%x), Square(%x), Sqrt(%x), IsInf(%x), IsFinite(%x), Sin(%x),
        Add(Mul(%x, %y), %x), Select(Less(%x, %y), %y, %x), LogicalAnd(%x, %y), LogicalOr(%x, %y), LogicalNot(%x)))");
  }
  for (const char* dtype : {"i64", "i32"}) {
    ExpectSameOnEdges(
        dtype, "(BitwiseAnd(%x, %y), BitwiseOr(%x, %y), BitwiseXor(%x, %y), ShiftRight(%x, %y))");
  }
}

// A Select makes its own comparison, and some are a minimum or a maximum.
TEST(NativeCode, Selections) {
  for (const char* dtype : {"i64", "f32", "f64"}) {
    for (const char* name : {"Less", "LessEqual", "Greater", "Equal", "NotEqual"}) {
      ExpectSameOnEdges(dtype, absl::Substitute(R"((Select($0(%x, %y), %x, %y),
          Select($0(%x, %y), %y, %x), Select($0(%x, 2), Neg(%y), %x), Select($0(%y, %x), 3, 4),
          Select($0(%y, %x), 0.5, Cast(%x, f64))))",
                                                name));
    }
  }
  ExpectSameOnEdges("i64",
                    R"((Mul(%x, 3), Add(Mul(5, %y), -7), Add(Mul(%x, 9), %y), Sub(%x, 2147483647),
      Sub(%y, -2147483648), Add(2147483648, %x), Sub(1, %x), Mod(%x, 128), Mod(%y, 256)))");
}

TEST(NativeCode, Conversions) {
  const Texts dtypes = {"bool", "u8", "i8", "i16", "u32", "i32", "i64", "u64", "f32", "f64"};
  std::string casts;
  for (const std::string& to : dtypes)
    absl::StrAppend(&casts, "Cast(Cast(%x, ", to, "), f64), Cast(%x, ", to, "), ");
  for (const std::string& from : dtypes) ExpectSameOnEdges(from, absl::StrCat("(", casts, ")"));
}

// These are done by shifts and by products with a reciprocal.
TEST(NativeCode, DivisionByConstants) {
  for (const char* divisor : {"1", "2", "3", "7", "10", "64", "641", "1000000007", "4294967296",
                              "-3", "0", "4611686018427387905", "9223372036854775807"}) {
    const std::string sum = absl::Substitute("Add(%x, %y), Add(Depend($0), 0)", divisor);
    ExpectSameOnEdges("i64", absl::Substitute("(FloorDiv($0), Mod($0))", sum));
    if (divisor[0] == '0') continue;
    ExpectSameOnEdges(
        "i64", absl::Substitute("(FloorDiv(Add(%x, %y), $0), Mod(Mul(%x, %y), $0))", divisor));
  }
}

TEST(NativeCode, ElementsOfEachWidth) {
  for (const char* dtype : {"u8", "i16", "f32", "f64"}) {
    const BothWays program(absl::Substitute(R"(
        graph @main(%x: $0[?,?], %i: i64, %j: i64) {
          %copy = Add(%x, %x)
          %old = StridedSlice(%copy, (%i, %j), (0, 0), (1, 1), shrink_axis_mask=3)
          %first = UpdateSlice(%copy, %old, (0, %i), (0, 0), (1, 1), shrink_axis_mask=3)
          %second = UpdateSlice(%first, 9, (%j, 0), (0, 0), (1, 1), shrink_axis_mask=3)
          return (%first, %second, UpdateSlice(%x, 8, (%j, %i), (0, 0), (1, 1), shrink_axis_mask=3))
        })",
                                            dtype));
    for (int i = -4; i <= 3; ++i) {
      for (int j = -4; j <= 3; ++j) {
        program.Run(
            {absl::StrCat(dtype, "[2,3]{1, 2, 3, 4, 5, 6}"), absl::StrCat(i), absl::StrCat(j)});
      }
    }
  }
}

// A loop keeps the place of a row. That must follow a copy of the tensor, and check each index.
TEST(NativeCode, RowsThatALoopKeeps) {
  const BothWays program(R"(
      graph @loop(%x, %kept, %row, %i, %n) {
        graph @again() {
          %old = StridedSlice(%x, (%row, %i), (0, 0), (1, 1), shrink_axis_mask=3)
          %top = StridedSlice(%kept, (0, Neg(%i)), (0, 0), (1, 1), shrink_axis_mask=3)
          %y = UpdateSlice(%x, Add(%old, %top), (%row, Add(%i, 1)), (0, 0), (1, 1), shrink_axis_mask=3)
          graph @share() { return %y }
          graph @keep() { return %kept }
          return @loop(%y, Switch(Equal(Mod(%i, 3), 1), @share, @keep)(), %row, Add(%i, 1), %n)
        }
        graph @done() { return (%x, %kept) }
        return Switch(Less(%i, %n), @again, @done)()
      }
      graph @main(%x: f64[?,?], %row: i64, %i: i64, %n: i64) { return @loop(%x, %x, %row, %i, %n) })");
  const std::string table = "f64[2,5]{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}";
  for (int row = -3; row <= 2; ++row) {
    for (const char* first : {"-6", "-4", "0"}) {
      for (const char* end : {"4", "5"}) program.Run({table, absl::StrCat(row), first, end});
    }
  }
  EXPECT_THAT(program.Run({table, "1", "0", "2"}),
              HasSubstr("(f64[2,5]{1, 2, 3, 4, 5, 6, 7, 12, 9, 10}"));
}

// Machine code makes calls and closures itself, and stops where the virtual machine would.
TEST(NativeCode, RecursionAndClosures) {
  constexpr char kChain[] = R"(
      graph @chain(%n, %stop) {
        graph @more() {
          %rest = @chain(Sub(%n, 1), %stop)
          graph @link(%x) { return Add(%rest(Add(%x, 1)), FloorDiv(Sub(%n, %stop), Sub(%n, %stop))) }
          return @link
        }
        graph @end() { return Neg }
        return Switch(Greater(%n, 0), @more, @end)()
      }
      graph @main(%n: i64, %stop: i64, %x: i64) {
        %f = @chain(%n, %stop)
        return (%f(%x), %f(Add(%x, 1)))
      })";
  for (const bool compiles_everything : {false, true}) {
    const BothWays program(kChain, {compiles_everything});
    EXPECT_EQ(program.Run({"50000", "-1", "7"}), "(-7, -8)");
    EXPECT_THAT(program.Run({"50000", "30000", "7"}), HasSubstr("division by zero"));
    for (int depth = 20'000; depth < 20'003; ++depth) {
      EXPECT_THAT(program.Run({"20001", "-1", "7"}, {.max_call_depth = depth}),
                  HasSubstr(depth < 20'002 ? "max_call_depth" : "(-7, -8)"));
    }
    EXPECT_THAT(
        Show(program.native().Run(ValuesOf({"90000000", "-1", "7"}), {}, {.max_memory = 1 << 20})),
        HasSubstr("out of memory"));
  }
}

constexpr char kLoop[] = R"(
    graph @share(%total, %i, %stop) {
      graph @odd() { return Add(%total, FloorDiv(%i, Sub(%i, %stop))) }
      graph @even() { return Add(%total, 1) }
      return Neg(Switch(Equal(Mod(%i, 2), 1), @odd, @even)())
    }
    graph @loop(%total, %i, %n, %stop) {
      graph @again() { return @loop(Neg(@share(%total, %i, %stop)), Add(%i, 1), %n, %stop) }
      graph @done() { return %total }
      return Switch(Less(%i, %n), @again, @done)()
    }
    graph @main(%n: i64, %stop: i64) { return Neg(@loop(0, 0, %n, %stop)) })";

// A long loop is compiled partway through, and keeps its errors, their calls and its limits.
TEST(NativeCode, HotLoop) {
  const BothWays program(kLoop, NativePolicy());
  EXPECT_EQ(program.Run({"100000", "0"}), "-100000");
  EXPECT_THAT(program.Run({"100000", "90001"}), HasSubstr("called here"));
  EXPECT_THAT(program.Run({"100000", "0"}, {.max_call_depth = 1}), HasSubstr("max_call_depth"));
  const RunOptions brief = {.timeout = std::chrono::milliseconds(20)};
  EXPECT_THAT(Show(program.native().Run(ValuesOf({"9000000000000000000", "0"}), {}, brief)),
              HasSubstr("timeout"));
}

// The loop is hot, and its last trip gives `expression` of two vectors with all kinds of elements.
void ExpectSameOnSmallTensors(std::string_view dtype, std::string_view expression) {
  const BothWays program(absl::Substitute(R"(
      graph @work(%x, %y, %k) { return $1 }
      graph @repeat(%i, %x, %y, %k, %last) {
        graph @step() { return @repeat(Add(%i, 1), %y, %x, Neg(%k), @work(%x, %y, %k)) }
        graph @done() { return %last }
        return Switch(Less(%i, 5000), @step, @done)()
      }
      graph @main(%n: i64, %k: $0[]) {
        %edges = Tile($0[7]{1.5, -0.0, inf, 0.1, nan, 0, -3e38}, (9,))
        %x = Slice(%edges, (0,), (%n,))
        %y = Slice(%edges, (3,), (%n,))
        return @repeat(0, %x, %y, %k, @work(%x, %y, %k))
      })",
                                          dtype, expression),
                         {});
  // Each size meets the code that was made for the one before.
  for (const char* size : {"2", "3", "3", "7", "7", "7", "24", "24", "24", "24", "49"}) {
    EXPECT_THAT(program.Run({size, absl::StrCat(dtype, "[]{0.3}")}), Not(HasSubstr("error")));
  }
}

TEST(NativeCode, ReplaysOfChains) {
  for (const char* dtype : {"f32", "f64"}) {
    ExpectSameOnSmallTensors(dtype, "Sub(3, Div(%k, Neg(Add(Square(%x), Mul(%y, 0.7)))))");
    ExpectSameOnSmallTensors(dtype, "Div(Sub(Mul(%x, %k), %y), Sub(%y, Mul(%x, %k)))");
    ExpectSameOnSmallTensors(dtype, "Maximum(Add(%x, %k), Abs(%y))");
  }
}

TEST(NativeCode, ReplaysOfCopiesAndKernels) {
  for (const char* dtype : {"f32", "f64"}) {
    ExpectSameOnSmallTensors(dtype, R"((Concat((Slice(%y, (1,), (-1,)), Pad(%x, ((2, 1),)))),
        Cast(StridedSlice(Greater(%x, %y), (0,), (0,), (-1,), 1, 1), i8), Gather(%y, 1), ReduceMin(%x),
        UpdateSlice(%x, %k, (0,), (2,), (1,)), Shape(%y), Stack((%k, %k, Neg(%k)))))");
  }
}

}  // namespace
}  // namespace hypha::backend
