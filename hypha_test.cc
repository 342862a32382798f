#include "hypha.h"

#include <cmath>
#include <fstream>
#include <functional>
#include <mutex>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "pipeline/formats/mindir/mindir.h"

namespace hypha {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

Module Parse(std::string text) { return ParseModule(std::move(text), "test.anf").value(); }
Literal Value(std::string_view text) { return ParseLiteral(text).value(); }

// The value, or the error.
std::string Text(const absl::StatusOr<Literal>& literal) {
  return literal.ok() ? literal->ToString() : std::string(literal.status().message());
}

constexpr char kCounter[] = R"(
    weight %total: f32[2] = f32[2]{1, 2}
    graph @main(%x: f32[2]) { return AssignAdd(%total, %x) })";

// One compiled program serves every size, reads the caller's buffer in place and leaves it alone.
TEST(Hypha, RunsOnTheCallersBuffer) {
  const Program program =
      Compile(Parse("graph @main(%x) { return (Neg(%x), %x) }"), {.types = {{"x", "f32[N]"}}})
          .value();
  const std::vector<float> buffer = {1, 2, 3};
  const Literal result = program.Run({Borrow<float>(buffer, {3}).value()}).value();
  EXPECT_THAT(Elements<float>(result.items()[0]).value(), ElementsAre(-1, -2, -3));
  EXPECT_EQ(Elements<float>(result.items()[1])->data(), buffer.data());
  EXPECT_THAT(buffer, ElementsAre(1, 2, 3));
  EXPECT_EQ(program.Run({Value("f32[1]{5}")}).value(), Value("(f32[1]{-5}, f32[1]{5})"));
}

// A buffer or a dtype that does not suit a tensor is an error, not a wild read.
TEST(Hypha, RefusesBuffersThatDoNotFit) {
  const std::vector<float> buffer = {1, 2, 3};
  EXPECT_THAT(Text(Borrow<float>(buffer, {2, 2})), HasSubstr("f32[2,2]"));
  EXPECT_FALSE(Borrow<float>(buffer, {-1, -3}).ok());
  EXPECT_THAT(Text(Borrow(DType::kF32, std::as_bytes(std::span(buffer)).subspan(1, 4), {1})),
              HasSubstr("aligned"));
  constexpr std::byte kNoBool[] = {std::byte{2}};
  EXPECT_THAT(Text(Borrow(DType::kBool, kNoBool, {1})), HasSubstr("0 or 1"));
  EXPECT_FALSE(Elements<double>(Value("f32[2]{1, 2}")).ok());
  EXPECT_FALSE(Elements<float>(Value("f32[9]{1}")).ok());
}

// A module that was built in memory is analyzed, and any node's type can be read.
TEST(Hypha, AnalyzesABuiltModule) {
  Builder builder;
  const ir::GraphId graph = builder.AddGraph("main");
  const ir::Operand flat = builder.Call(graph, "Flatten", {builder.AddParameter(graph, "x")});
  builder.Return(graph, builder.Call(graph, "ReduceSum", {flat}));
  const Analysis analysis =
      Analyze(std::move(builder).Finish(), {.types = {{"x", "f32[N,4,5]"}}}).value();
  ASSERT_EQ(analysis.TypesOf(flat.index).size(), 1);
  EXPECT_EQ(analysis.TypesOf(flat.index)[0].ToString(), "f32[N,20]");
  EXPECT_TRUE(analysis.TypesOf(-1).empty());
  EXPECT_EQ(analysis.result_type().ToString(), "f32[]");
}

// A module that is not well formed is refused before anything reads it.
TEST(Hypha, VerifiesABuiltModule) {
  Builder builder;
  builder.Return(builder.AddGraph("main"), ir::Operand::OfNode(7));
  EXPECT_FALSE(Compile(std::move(builder).Finish()).ok());
}

// A failure carries the place of each error.
TEST(Hypha, GivesStructuredDiagnostics) {
  const std::vector<Diagnostic> errors = DiagnosticsOf(
      Compile(Parse("graph @main(%x: f32[2,3]) {\n  return MatMul(%x, %x)\n}")).status());
  ASSERT_EQ(errors.size(), 1);
  EXPECT_EQ(errors[0].place.file, "test.anf");
  EXPECT_EQ(errors[0].place.line, 2);
  EXPECT_THAT(errors[0].message, HasSubstr("MatMul"));
}

// Wrong names, types and inputs are statuses.
TEST(Hypha, RefusesMisuse) {
  const auto error = [](const Options& options) {
    return std::string(Compile(Parse(kCounter), options).status().message());
  };
  EXPECT_THAT(error({.types = {{"y", "f32[2]"}}}), HasSubstr("the inputs are x"));
  EXPECT_THAT(error({.types = {{"x", "f32[2"}}}), HasSubstr("]"));
  EXPECT_THAT(error({.types = {{"total", "i64"}}}), HasSubstr("tensor"));
  EXPECT_THAT(error({.constants = {{"total", Value("1")}}}), HasSubstr("weight"));
  EXPECT_THAT(error({.entry = "other"}), HasSubstr("main"));

  const Program program = Compile(Parse(kCounter)).value();
  EXPECT_FALSE(program.Run({}).ok());
  EXPECT_THAT(Text(program.Run({Value("f32[3]{1}")})), HasSubstr("f32[3]"));
  Weights others = Compile(Parse("graph @main() { return 1 }"))->InitialWeights();
  EXPECT_FALSE(program.Run({Value("f32[2]{1}")}, others).ok());
  EXPECT_THAT(Text(Compile(Parse("graph @main() { return Neg }"))->Run({})), HasSubstr("fn"));
}

// A program compiled for a constant refuses another value, for which it would be wrong.
TEST(Hypha, HoldsRunsToTheirConstants) {
  const Program program = Compile(Parse("graph @main(%n: i64) { return Fill(i32, (%n,), 7) }"),
                                  {.constants = {{"n", Value("2")}}})
                              .value();
  EXPECT_EQ(program.Run({Value("2")}).value(), Value("i32[2]{7, 7}"));
  EXPECT_THAT(Text(program.Run({Value("3")})), HasSubstr("constant 2"));
}

// Writes last only in the Weights that a run was given, and never reach earlier snapshots.
TEST(Hypha, KeepsWeightsBetweenRuns) {
  const Program program = Compile(Parse(kCounter)).value();
  const std::vector<Literal> ones = {Value("f32[2]{1}")};
  Weights weights = program.InitialWeights();
  const Literal first = program.Run(ones, weights).value();
  const Literal snapshot = weights.Get("total").value();
  EXPECT_EQ(program.Run(ones, weights).value(), Value("f32[2]{3, 4}"));
  EXPECT_EQ(first, Value("f32[2]{2, 3}"));
  EXPECT_EQ(snapshot, first);
  EXPECT_EQ(program.Run(ones).value(), first);

  const std::vector<float> buffer = {10, 20};
  ASSERT_TRUE(weights.Set("total", Borrow<float>(buffer, {2}).value()).ok());
  EXPECT_EQ(program.Run(ones, weights).value(), Value("f32[2]{11, 21}"));
  EXPECT_THAT(buffer, ElementsAre(10, 20));
  EXPECT_FALSE(weights.Get("other").ok());
  ASSERT_TRUE(weights.Set("total", Value("f32[3]{0}")).ok());
  EXPECT_THAT(Text(program.Run(ones, weights)), HasSubstr("total"));
}

// Threads that share one program and one pool each get their own answer.
TEST(Hypha, RunsFromManyThreads) {
  const Program program = Compile(Parse(R"(
      weight %w: f32[256,256] = f32[256,256]{1}
      weight %total: f32[] = f32[]{0}
      graph @main(%x: f32[N,256]) { return AssignAdd(%total, ReduceMax(MatMul(%x, %w))) })"))
                              .value();
  const RunOptions options = {.threads = MakeThreads(3)};
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 6; ++id) {
    threads.emplace_back([&, id] {
      const std::vector<float> rows(size_t{256} * 40 * id, static_cast<float>(id));
      const Literal x = Borrow<float>(rows, {int64_t{40} * id, 256}).value();
      Weights weights = program.InitialWeights();
      for (int run = 1; run <= 10; ++run) {
        EXPECT_EQ(program.Run({x}, weights, options)->tensor().DoubleAt(0), 256 * id * run);
      }
    });
  }
}

// Large work is offered to the caller's own threads.
TEST(Hypha, UsesTheCallersThreads) {
  const Program program =
      Compile(Parse("graph @main(%x: f32[512,512]) { return ReduceMax(MatMul(%x, %x)) }")).value();
  std::mutex mutex;
  std::vector<std::jthread> threads;
  const auto schedule = [&](std::function<void()> task) {
    const std::scoped_lock lock(mutex);
    threads.emplace_back(std::move(task));
  };
  const auto result =
      program.Run({Value("f32[512,512]{1}")}, {.threads = {.count = 2, .schedule = schedule}});
  EXPECT_EQ(result.value(), Value("f32[]{512}"));
  EXPECT_FALSE(threads.empty());
}

// x to the power 3, or to another.
Primitive Cube() {
  return {.name = "Cube",
          .parameters = {"x", {"n", Literal::Int(3)}},
          .infer = [](const std::vector<Argument>& arguments) -> absl::StatusOr<Type> {
            if (arguments[0].type.kind() == ir::TypeKind::kTensor) return arguments[0].type;
            return absl::InvalidArgumentError("x must be a tensor");
          },
          .gradient =
              [](Gradient& g) {
                const Term lower = g.Call("Cube", {g.x(0), g.Call("Sub", {g.x(1), 1})});
                g.Pass(0, g.Call("Mul", {g.dy(), g.Call("Mul", {lower, g.x(1)})}));
              },
          .kernel =
              [](KernelCall& call) {
                const auto x = Elements<float>(call.arguments()[0]);
                const auto y = call.Output<float>();
                if (!y.ok()) return y.status();
                call.ParallelFor(std::ssize(*x), 10, [&](int64_t begin, int64_t end) {
                  for (int64_t i = begin; i < end; ++i) {
                    (*y)[i] = static_cast<float>(std::pow((*x)[i], call.arguments()[1].AsInt()));
                  }
                });
                return absl::OkStatus();
              }};
}

// What `return RESULT` gives for x = {2, 3}, or the error.
std::string RunWith(const Primitive& primitive, const std::string& result) {
  const absl::StatusOr<Program> program = Compile(
      Parse("graph @main(%x: f32[N]) {\n  return " + result + "\n}"), {.primitives = {primitive}});
  return Text(program.ok() ? program->Run({Value("f32[2]{2, 3}")}) : program.status());
}

// A primitive from outside works in text and under J, and only where it was added.
TEST(Hypha, TakesAPrimitiveFromOutside) {
  EXPECT_EQ(
      Value(RunWith(Cube(), "(Cube(%x), Cube(%x, n=2), Grad(Cube)(%x), Grad(Grad(Cube))(%x))")),
      Value("(f32[2]{8, 27}, f32[2]{4, 9}, f32[2]{12, 27}, f32[2]{12, 18})"));
  EXPECT_THAT(RunWith(Cube(), "Cube(1)"), ContainsRegex("test.anf:2.*Cube: x must be a tensor"));
  EXPECT_THAT(Compile(Parse("graph @main() { return Cube(f32[]{1}) }")).status().message(),
              HasSubstr("Cube"));
}

// A saved model reaches such a primitive by its name.
TEST(Hypha, TakesAPrimitiveFromOutsideInASavedModel) {
  std::string bytes =
      pipeline::WriteMindIr(Compile(Parse("graph @main(%x: f32[2]) { return Tanh(%x) }"))->module())
          .value();
  const std::string path = testing::TempDir() + "/cube.mindir";
  std::ofstream(path, std::ios::binary) << absl::StrReplaceAll(bytes, {{"Tanh", "Cube"}});
  EXPECT_EQ(Compile(LoadModule(path).value(), {.primitives = {Cube()}})
                ->Run({Value("f32[2]{2, 3}")})
                .value(),
            Value("f32[2]{8, 27}"));
}

// Its result may be a tuple, with sizes that come from an option that only a run knows.
TEST(Hypha, GivesOptionsToARuleWhenRun) {
  const Primitive count = {
      .name = "Count",
      .parameters = {"n"},
      .infer =
          [](const std::vector<Argument>& arguments) {
            const std::optional<Literal>& n = arguments[0].constant;
            return Type::Tuple({Type::Tensor(DType::kI32, ir::Shape({n ? n->AsInt() : ir::Dim()})),
                                Type::Scalar(DType::kBool)});
          },
      .kernel =
          [](KernelCall& call) {
            const std::span<int32_t> numbers = call.Output<int32_t>(0).value();
            std::iota(numbers.begin(), numbers.end(), 0);
            call.Output<bool>(1).value()[0] = numbers.size() % 2 == 1;
            return absl::OkStatus();
          }};
  const Program program =
      Compile(Parse("graph @main(%n: i64) { return Count(%n) }"), {.primitives = {count}}).value();
  EXPECT_EQ(program.Run({Value("3")}).value(), Value("(i32[3]{0, 1, 2}, true)"));
  EXPECT_EQ(program.Run({Value("2")}).value(), Value("(i32[2]{0, 1}, false)"));
  EXPECT_THAT(Text(program.Run({Value("-1")})), HasSubstr("Count: its rule gives (i32[-1]"));
}

// A mistake in any part of such a primitive is an error at the call.
TEST(Hypha, ReportsMistakesOfAPrimitive) {
  const auto giving = [](const Type& type) {
    Primitive primitive = Cube();
    primitive.infer = [type](const std::vector<Argument>&) { return type; };
    return RunWith(primitive, "Cube(%x)");
  };
  const auto with_gradient = [](std::function<void(Gradient&)> gradient) {
    Primitive primitive = Cube();
    primitive.gradient = std::move(gradient);
    return RunWith(primitive, "Grad(Cube)(%x)");
  };
  Primitive no_kernel = Cube();
  no_kernel.kernel = nullptr;
  for (const std::string& error : {
           giving(Type::Of(ir::TypeKind::kEnv)),
           giving(Type::Tensor(DType::kF32, ir::Shape::UnknownRank())),
           giving(Type::Scalar(DType::kI8)),
           with_gradient(nullptr),
           with_gradient([](Gradient& g) { g.Pass(0, g.Call("Nothing", {g.dy()})); }),
           with_gradient([](Gradient& g) { g.Pass(0, g.Call("Mul", {g.dy()})); }),
           with_gradient([](Gradient& g) { g.Pass(0, g.x(7)); }),
           with_gradient([](Gradient& g) { g.Pass(0, "text"); }),
           RunWith(no_kernel, "Cube(%x)"),
       }) {
    EXPECT_THAT(error, ContainsRegex("test.anf:2.*Cube"));
  }
}

// A primitive that is incomplete, or whose name is taken or cannot be written, is refused.
TEST(Hypha, RefusesABadPrimitive) {
  const auto infer = Cube().infer;
  EXPECT_THAT(RunWith({.name = "Cube"}, "1"), HasSubstr("infer"));
  EXPECT_THAT(RunWith({"Cube", {"x", "x"}, infer}, "1"), HasSubstr("two parameters"));
  EXPECT_THAT(RunWith({"Cube", {ir::Parameter::Rest("x"), "y"}, infer}, "1"), HasSubstr("last"));
  EXPECT_THAT(RunWith({.name = "Add", .infer = infer}, "1"), HasSubstr("already"));
  for (const char* name : {"return", "two words", ""}) {
    EXPECT_THAT(RunWith({.name = name, .infer = infer}, "1"), HasSubstr("cannot name"));
  }
}

}  // namespace
}  // namespace hypha
