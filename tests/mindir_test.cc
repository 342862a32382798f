// Programs written as MindIR and read again, and saved models as parts of new programs.
// tools/mindspore/compare checks the written files against MindSpore itself.

#include "pipeline/formats/mindir/mindir.h"

#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hypha.h"
#include "ir/status_macros.h"
#include "ir/text/printer.h"
#include "tests/case_file.h"
#include "tools/cli/matches.h"

namespace hypha::tests {
namespace {

using ::testing::ContainsRegex;

absl::StatusOr<Program> CompileText(std::string text, const Options& options = {}) {
  HYPHA_ASSIGN_OR_RETURN(Module module, ParseModule(std::move(text), "test.anf"));
  return Compile(std::move(module), options);
}

absl::StatusOr<Module> WrittenAndRead(const Program& program) {
  HYPHA_ASSIGN_OR_RETURN(const std::string bytes, pipeline::WriteMindIr(program.module()));
  return pipeline::ParseMindIr(bytes, "test.mindir");
}

// The results of runs in a row, which show the writes of the earlier ones.
absl::StatusOr<Literal> RunRepeatedly(const Program& program, std::string_view inputs, int runs) {
  HYPHA_ASSIGN_OR_RETURN(const Literal arguments, ParseLiteral(inputs));
  Weights weights = program.InitialWeights();
  std::vector<Literal> results(runs);
  for (Literal& result : results) {
    HYPHA_ASSIGN_OR_RETURN(result, program.Run(arguments.items(), weights));
  }
  return Literal::Tuple(std::move(results));
}

void ExpectRoundTrip(std::string text, std::string_view inputs) {
  const absl::StatusOr<Program> original = CompileText(std::move(text));
  ASSERT_TRUE(original.ok()) << original.status().message();
  const absl::StatusOr<Module> saved = WrittenAndRead(*original);
  ASSERT_TRUE(saved.ok()) << saved.status().message();
  const absl::StatusOr<Program> again = Compile(*saved);
  ASSERT_TRUE(again.ok()) << again.status().message();
  const absl::StatusOr<Literal> want = RunRepeatedly(*original, inputs, 2);
  const absl::StatusOr<Literal> got = RunRepeatedly(*again, inputs, 2);
  ASSERT_TRUE(want.ok() && got.ok()) << want.status() << got.status();
  EXPECT_TRUE(cli::Matches(*want, *got)) << want->ToString() << "\n" << got->ToString();
}

// Scalars and tuples keep their types at the entry, though they are tensors inside the file.
TEST(MindIrTest, ScalarsAndRecursion) {
  ExpectRoundTrip(R"(
    graph @main(%n: i64, %pair: (f32, f32[2])) {
      graph @base() { return (%n, Mul(TupleGetItem(%pair, 1), TupleGetItem(%pair, 0))) }
      graph @step() { return @main(Sub(%n, 2), (f32(0.5), Neg(TupleGetItem(%pair, 1)))) }
      return Switch(Less(%n, 2), @base, @step)()
    })",
                  "(7, (f32(2), f32[2]{1, 2}))");
}

// A masked logit, a range of f64 and the deepest tuples keep their values.
TEST(MindIrTest, EdgesKeepTheirValues) {
  ExpectRoundTrip(
      "graph @main(%x: f32[1,2]) { return SparseSoftmaxCrossEntropyWithLogits(%x, i32[1]{1}) }",
      "(f32[1,2]{-inf, 1},)");
  ExpectRoundTrip(R"(graph @main(%x: f64) {
    return (Range(%x, 16777218.0, 0.25, f64), Range(%x, 16777222.0, 1.0, f32))
  })",
                  "(16777217.1,)");
  std::string opening(150, '(');
  std::string closing;
  for (int i = 0; i < 150; ++i) closing += ",)";
  ExpectRoundTrip("graph @main(%x: f32[]) { return (" + opening + "%x" + closing + ", " + opening +
                      "1" + closing + ") }",
                  "(f32[]{2},)");
}

TEST(MindIrTest, ALargeUnsignedBoundDoesNotCountFromTheEnd) {
  ExpectRoundTrip(R"(graph @main(%x: f32[2], %n: u64[]) {
    return (StridedSlice(%x, (0,), (%n,), (1,)), StridedSlice(%x, (0,), (Cast(-1, u64),), (1,)))
  })",
                  "(f32[2]{1, 2}, u64[]{18446744073709551615})");
}

TEST(MindIrTest, AnIndexPastTheEndDoesNotWrap) {
  for (const char* call :
       {"Gather(%x, %at)", "GatherElements(%x, %at, 0)", "GatherNd(%x, %at)",
        "Scatter(%x, %at, f32[1]{5})", "ScatterNd(%x, %at, f32[]{5})",
        "AddRows(%x, %at, f32[1]{5})", "UnsortedSegmentSum(f32[1]{5}, %at, 2)"}) {
    SCOPED_TRACE(call);
    const std::string text =
        absl::StrCat("graph @main(%x: f32[2], %at: u64[1]) { return ", call, " }");
    ExpectRoundTrip(text, "(f32[2]{1, 2}, u64[1]{1})");
    const absl::StatusOr<Program> again = Compile(*WrittenAndRead(*CompileText(text)));
    for (const char* inputs :
         {"(f32[2]{1, 2}, u64[1]{2})", "(f32[2]{1, 2}, u64[1]{18446744073709551615})"}) {
      EXPECT_THAT(RunRepeatedly(*again, inputs, 1).status().message(),
                  ContainsRegex("out of range"))
          << inputs;
    }
  }
}

// Reads and writes keep their order, inside a loop and around it.
TEST(MindIrTest, EffectsKeepTheirOrder) {
  ExpectRoundTrip(R"(
    weight %w: f32[2,2] = f32[2,2]{1, 2, 3, 4}
    graph @main(%n: i64) {
      %before = Load(%w)
      graph @loop(%i) {
        graph @body() {
          ScatterAdd(%w, Mod(%i, 2), f32[2]{1, -1})
          AssignSub(%w, Mul(%w, 0.25))
          return @loop(Add(%i, 1))
        }
        graph @exit() { return %i }
        return Switch(Less(%i, %n), @body, @exit)()
      }
      @loop(0)
      return (%before, %w)
    })",
                  "(3,)");
}

// A value that may be a weight is read before a later write, though its type is that of a tensor.
TEST(MindIrTest, AChosenWeightIsReadInOrder) {
  ExpectRoundTrip(R"(
    weight %w: f32[2] = f32[2]{1, 2}
    graph @main(%x: f32[2], %c: bool) {
      %before = Neg(Switch(%c, %w, %x))
      Assign(%w, %x)
      return Add(%before, %x)
    })",
                  "(f32[2]{10, 20}, true)");
}

TEST(MindIrTest, AValueOfUnknownRankIsAssigned) {
  ExpectRoundTrip(R"(
    weight %w: f32[2] = f32[2]{1, 2}
    graph @main(%x: f32[*]) {
      %before = Neg(%w)
      Assign(%w, ReduceSum(%x, 0))
      return Add(%before, %w)
    })",
                  "(f32[2,2]{10, 20, 1, 3},)");
}

constexpr std::string_view kLoopGradient = R"(
  graph @power(%x, %n) {
    graph @step() { return Mul(Tanh(%x), @power(%x, Sub(%n, 1))) }
    graph @done() { return OnesLike(%x) }
    return Switch(Greater(%n, 0), @step, @done)()
  }
  graph @main(%x: f32[?], %n: i64) { return Grad(@power)(%x, %n) })";

// The chain of closures in a loop's gradient survives being packed, with sizes known only when run.
TEST(MindIrTest, GradientOfALoop) {
  ExpectRoundTrip(std::string(kLoopGradient), "(f32[3]{0.5, 1, 2}, 4)");
}

// The gradient of a product keeps its zeros and signs, and does not overflow with the product.
TEST(MindIrTest, GradientOfAProduct) {
  ExpectRoundTrip("graph @main(%x: f32[4,3]) { return Grad(ReduceProd)(%x, 1) }",
                  "(f32[4,3]{2, -3, 4, 0, -5, -6, 0, 0, 7, 1e15, 1e15, -1e15},)");
}

// A closure that a call does not choose may be larger than the whole tape.
TEST(MindIrTest, ClosuresOfSeveralSizes) {
  ExpectRoundTrip(R"(
    graph @twice(%f, %z) { return Tanh(%f(%f(%z))) }
    graph @wave(%z) { return Mul(%z, Cos(%z)) }
    graph @pick(%n) {
      graph @deeper() {
        @pick(Sub(%n, 1))
        graph @same(%z) { return %z }
        return @same
      }
      graph @end() { return Tanh }
      return Switch(Greater(%n, 0), @deeper, @end)()
    }
    graph @main(%x: f64[], %n: i64) {
      return (@pick(%n)(%x), @twice(TupleGetItem((Partial(Add, %x), @wave), Mod(%n, 2)), %x))
    })",
                  "(f64[]{0.6}, 3)");
}

// A call chooses only among the closures that can reach it: the branch's two, or the loop's. With
// both, the file would seem to recurse twice, and MindSpore would never finish loading it.
TEST(MindIrTest, CallsChooseAmongTheirOwnClosures) {
  const absl::StatusOr<Program> program =
      Compile(*LoadModule("tests/cases/gradients/branch_inside_loop.anf"));
  ASSERT_TRUE(program.ok());
  const absl::StatusOr<Module> saved = WrittenAndRead(*program);
  ASSERT_TRUE(saved.ok()) << saved.status().message();
  const std::string text = ir::PrintModule(*saved);
  EXPECT_THAT(text,
              ContainsRegex(R"(= \(@unpack_loop.even[a-z_.0-9]*, @unpack_loop.odd[a-z_.0-9]*\))"));
  EXPECT_THAT(text, testing::Not(ContainsRegex("@unpack_loop.exit[a-z_.0-9]*, @unpack_loop.even")));
}

// No closure in a written file holds another, since MindSpore would never finish loading it.
TEST(MindIrTest, ClosuresDoNotNest) {
  const absl::StatusOr<Program> program = CompileText(std::string(kLoopGradient));
  ASSERT_TRUE(program.ok());
  ASSERT_THAT(program->module().primitives, testing::Contains("Partial"));
  const absl::StatusOr<Module> saved = WrittenAndRead(*program);
  ASSERT_TRUE(saved.ok()) << saved.status().message();
  EXPECT_THAT(saved->primitives, testing::Not(testing::Contains("Partial")));
}

// An operator that Hypha does not know is written as it was read, even if its result is unused.
TEST(MindIrTest, UnknownOperatorsAreCarriedOver) {
  absl::StatusOr<Module> module = LoadModule("tests/cases/mindspore/calls_unknown.mindir");
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(module.ok()) << module.status().message();
    EXPECT_THAT(Compile(*module).status().message(), ContainsRegex("ApplyAddSign"));
    const absl::StatusOr<std::string> bytes = SerializeModule(*module, {.format = Format::kMindIr});
    ASSERT_TRUE(bytes.ok()) << bytes.status().message();
    module = pipeline::ParseMindIr(*bytes, "test.mindir");
    ASSERT_TRUE(module.ok()) << module.status().message();
    EXPECT_THAT(ir::PrintModule(*module), ContainsRegex(R"(ApplyAddSign\(%w.*Load\(%w)"));
    EXPECT_THAT(ir::PrintModule(*module), ContainsRegex(R"(Renorm\(%x, dim=1, maxnorm=)"));
  }
}

// Each call that is checked against MindSpore also keeps its value when it is written again.
TEST(MindIrTest, EveryCallKeepsItsValue) {
  int count = 0;
  for (const Command& command : ReadCommands("tests/cases/mindspore")) {
    // MindIR cannot express the gradient of LSTM, and unknown operators cannot be run.
    const std::string name = command.file.stem();
    if (!name.starts_with("calls_") || name == "calls_lstm" || name == "calls_unknown") continue;
    SCOPED_TRACE(name);
    std::string inputs;
    for (const std::string& argument : command.arguments) {
      const size_t equals = argument.find('=');
      if (equals != std::string::npos) inputs += argument.substr(equals + 1) + ",";
    }
    ExpectRoundTrip(ir::PrintModule(*LoadModule("tests/cases/mindspore/" + name + ".mindir")),
                    "(" + inputs + ")");
    ++count;
  }
  EXPECT_GT(count, 10);
}

// A size that the file fixed is reported where a constant may hold it, and nowhere else.
TEST(MindIrTest, NewSizesAreReported) {
  const auto warnings = [](const std::string& name, const std::string& input, const char* type) {
    const absl::StatusOr<Analysis> analysis = Analyze(
        *LoadModule("tests/cases/mindspore/" + name + ".mindir"), {.types = {{input, type}}});
    std::string text(analysis.status().message());
    for (const Diagnostic& warning :
         analysis.ok() ? analysis->warnings() : std::vector<Diagnostic>()) {
      text += warning.ToString();
    }
    return text;
  };
  EXPECT_EQ(warnings("perceptron", "input_data", "f32[7,4]"), "");
  EXPECT_EQ(warnings("calls_fixed_sizes", "x", "f32[2,3]"), "");
  const std::string text = warnings("calls_fixed_sizes", "x", "f32[2,5]");
  EXPECT_THAT(text, ContainsRegex("node .*constant [^\n]*3[^\n]* of this Div may hold a size"));
  EXPECT_THAT(text,
              ContainsRegex("of this StridedSlice may hold.*export the model with its sizes open"));
}

// What the file cannot hold is an error that names it and its place.
TEST(MindIrTest, WhatCannotBeWrittenIsNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"weight %w: f32[2]\ngraph @main() { return Neg(%w) }", "test.anf:1.*%w has no value"},
      {"graph @main(%x: f32[2,2], %axis: i64) {\n return Softmax(%x, %axis) }",
       "test.anf:2.*Softmax.*must be constants"},
      {"graph @main(%x: f32[2]) {\n return EnvSetItem(NewEnv(), Embed(%x), %x) }",
       "test.anf:2.*cannot express"},
      {"graph @main(%x: f32[]) { return Add(%x, f32[40000,40000]{1}) }", "2 GiB"},
  };
  for (const auto& [text, message] : cases) {
    const auto specialized = Specialize(Analyze(*ParseModule(text, "test.anf")).value());
    ASSERT_TRUE(specialized.ok()) << specialized.status().message();
    EXPECT_THAT(pipeline::WriteMindIr(specialized->module()).status().message(),
                ContainsRegex(message));
  }
}

// The source of a saved model is complete: with a loss appended, training makes that loss fall.
TEST(MindIrTest, SavedModelCanBeTrained) {
  const absl::StatusOr<Module> saved = LoadModule("tests/cases/mindspore/perceptron.mindir");
  ASSERT_TRUE(saved.ok()) << saved.status().message();
  std::ostringstream text;
  text << ir::PrintModule(*saved) << std::ifstream("examples/fine_tune.anf").rdbuf();
  const absl::StatusOr<Program> program = CompileText(text.str(), {.entry = "train"});
  ASSERT_TRUE(program.ok()) << program.status().message();
  const absl::StatusOr<Literal> losses =
      RunRepeatedly(*program, "(f32[2,4]{1, 0, 0, 1, 0, 1, 1, 0}, i64[2]{2, 0})", 50);
  ASSERT_TRUE(losses.ok()) << losses.status().message();
  EXPECT_LT(losses->items().back().tensor().DoubleAt(0),
            losses->items().front().tensor().DoubleAt(0) / 10);
}

}  // namespace
}  // namespace hypha::tests
