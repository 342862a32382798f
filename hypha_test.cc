#include "hypha.h"

#include <cmath>
#include <filesystem>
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
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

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

// The caller can stop a run that would never end, and is handed what it prints.
TEST(Hypha, StopsAndPrintsThroughTheCaller) {
  const Program program = Compile(Parse(R"(
      graph @main(%i: i64) {
        Print("at", %i)
        graph @again() { return @main(Add(%i, 1)) }
        graph @done() { return %i }
        return Switch(Less(%i, 0), @done, @again)()
      })"))
                              .value();
  std::vector<std::string> lines;
  RunOptions options = {.should_stop = [&] { return lines.size() >= 2; },
                        .print =
                            [&](std::span<const Literal> values) {
                              lines.push_back(values[0].text() + values[1].ToString());
                              return absl::OkStatus();
                            }};
  EXPECT_EQ(program.Run({Value("7")}, options).status().code(), absl::StatusCode::kCancelled);
  EXPECT_THAT(lines, ElementsAre("at7", "at8"));
  options = {.print = [](std::span<const Literal>) { return absl::InternalError("no paper"); }};
  EXPECT_THAT(Text(program.Run({Value("7")}, options)), HasSubstr("no paper"));
}

// On request, no tensor of a result lies on an input or on another result.
TEST(Hypha, UnsharesAResult) {
  const Program program =
      Compile(Parse("graph @main(%x: f32[2]) { return (%x, Neg(%x), Neg(%x)) }")).value();
  const std::vector<float> buffer = {1, 2};
  const Literal result =
      program.Run({Borrow<float>(buffer, {2}).value()}, {.unshare_result = true}).value();
  EXPECT_EQ(result, Value("(f32[2]{1, 2}, f32[2]{-1, -2}, f32[2]{-1, -2})"));
  const auto address = [&](int item) { return Elements<float>(result.items()[item])->data(); };
  EXPECT_NE(address(0), buffer.data());
  EXPECT_NE(address(1), address(2));
}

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

// Weights pass between two compilations of one module, and never land on a weight of another name.
TEST(Hypha, RefusesAnotherProgramsWeights) {
  const auto with_weights = [](const std::string& first, const std::string& second) {
    return Compile(Parse("weight %" + first + ": f32[] = f32[]{1}\nweight %" + second +
                         ": f32[] = f32[]{2}\ngraph @main() { return Sub(%a, 0) }"))
        .value();
  };
  const Program program = with_weights("a", "b");
  Weights same = with_weights("a", "b").InitialWeights();
  ASSERT_TRUE(same.Set("a", Value("f32[]{7}")).ok());
  EXPECT_EQ(program.Run({}, same).value(), Value("f32[]{7}"));
  Weights swapped = with_weights("b", "a").InitialWeights();
  EXPECT_THAT(Text(program.Run({}, swapped)), HasSubstr("they have %b where this one has %a"));
  Weights renamed = with_weights("a", "c").InitialWeights();
  EXPECT_THAT(Text(program.Run({}, renamed)), HasSubstr("another program"));
  Module module = program.module();
  EXPECT_FALSE(renamed.CopyTo(module).ok());
}

constexpr char kAffine[] = R"(
    graph @main(%x: f32[N], %scale: f32 = 2, %shift: f32[] = 1) {
      %y = Mul(%x, %scale)
      return Add(%y, %shift)
    })";

// Inputs go by name or by position, and those that are left out take their defaults.
TEST(Hypha, BindsInputs) {
  const Program program = Compile(Parse(kAffine)).value();
  const Literal x = Value("f32[2]{1, 2}");
  const auto run = [&](const NamedValues& named, const std::vector<Literal>& first = {}) {
    const auto inputs = program.Bind(named, first);
    return Text(inputs.ok() ? program.Run(*inputs) : inputs.status());
  };
  EXPECT_EQ(Text(program.Run({x})), "f32[2]{3, 5}");
  EXPECT_EQ(Text(program.Run({x, Value("f32(3)")})), "f32[2]{4, 7}");
  EXPECT_EQ(run({{"x", x}, {"shift", Value("10")}}), "f32[2]{12, 14}");
  EXPECT_EQ(run({{"2", Value("0")}}, {x, Value("0.5")}), "f32[2]{0.5, 1}");
  EXPECT_THAT(Text(program.Run({})), HasSubstr("needs a value for the input x"));
  EXPECT_THAT(run({{"x", x}}, {x}), HasSubstr("x is given two values"));
  EXPECT_THAT(run({{"y", x}}), HasSubstr("the inputs are x, scale, shift"));
  EXPECT_THAT(run({}, {x, x, x, x}), HasSubstr("takes 3 inputs"));
  EXPECT_THAT(run({{"scale", Value("1e300")}}, {x}), HasSubstr("out of range for f32"));

  const Options constant = {.constants = {{"scale", Value("f32(5)")}}};
  EXPECT_EQ(Text(Compile(Parse(kAffine), constant)->Run({x})), "f32[2]{6, 11}");
}

// A value keeps the declared type only if whole numbers for the names give its sizes.
TEST(Hypha, FitsValuesToDeclaredTypes) {
  const Module module = Parse("graph @main(%x: f32[2*N], %y: f32[N+1]) { return (%x, %y) }");
  const auto type = [&](const NamedValues& values) {
    const absl::StatusOr<Analysis> analysis = Analyze(module, {.values = values});
    return analysis.ok() ? analysis->result_type().ToString()
                         : std::string(analysis.status().message());
  };
  EXPECT_EQ(type({{"x", Value("f32[4]{0}")}}), "(f32[2*N], f32[N+1])");
  EXPECT_EQ(type({{"x", Value("f32[3]{0}")}}), "(f32[3], f32[N+1])");
  EXPECT_EQ(type({{"y", Value("f32[0]{}")}}), "(f32[2*N], f32[0])");
  EXPECT_THAT(type({{"x", Value("f32[4]{0}")}, {"y", Value("f32[4]{0}")}}),
              HasSubstr("N+1 is 4 in y, but 2*N is 4 in x"));
  EXPECT_EQ(SignatureOf(module, {.values = {{"x", Value("f32[4]{0}")}}})->sizes.at("N"), 2);
  const Program sized = Compile(module).value();
  EXPECT_TRUE(sized.Run({Value("f32[0]{}"), Value("f32[1]{0}")}).ok());
  EXPECT_TRUE(sized.Run({Value("f32[4]{0}"), Value("f32[3]{0}")}).ok());
  EXPECT_THAT(Text(sized.Run({Value("f32[3]{0}"), Value("f32[2]{0}")})), HasSubstr("2*N"));
  EXPECT_THAT(Text(sized.Run({Value("f32[0]{}"), Value("f32[0]{}")})), HasSubstr("N+1"));

  const Program program =
      Compile(Parse(kCounter), {.values = {{"total", Value("f32[2]{5, 6}")}}}).value();
  EXPECT_EQ(Text(program.Run({Value("f32[2]{1}")})), "f32[2]{6, 7}");
}

// The functions that take a module refuse one that is not well formed.
TEST(Hypha, RefusesABrokenModuleEverywhere) {
  Module module = Parse(kAffine);
  module.graphs[0].parameters[0] = 99;
  EXPECT_FALSE(SignatureOf(module).ok());
  EXPECT_FALSE(FindInput(module, "x").ok());
  EXPECT_FALSE(Rebatch(module, 2).ok());
  EXPECT_FALSE(SerializeModule(module).ok());
}

// Each stage can be inspected, and only the last needs a kernel.
TEST(Hypha, CompilesInStages) {
  const Analysis analysis = Analyze(Parse(kAffine)).value();
  const Specialization specialization = Specialize(analysis).value();
  EXPECT_THAT(analysis.Explain("y").value(), HasSubstr("%y is f32[N]"));
  EXPECT_THAT(analysis.PrintSignature(), HasSubstr("input %scale: f32\n"));
  EXPECT_THAT(analysis.PrintContexts(), HasSubstr("@main"));
  EXPECT_THAT(Analyze(Parse(kCounter))->WrittenWeights(), ElementsAre("total"));
  EXPECT_THAT(SerializeModule(specialization.module()).value(), HasSubstr("%y: f32[N] = Mul("));

  EXPECT_THAT(specialization.PrintSsa(), HasSubstr("func @main("));

  const Statistics statistics = Prepare(specialization)->statistics();
  EXPECT_EQ(statistics.contexts, 1);
  EXPECT_EQ(statistics.nodes, 2);
  EXPECT_EQ(statistics.graphs, 1);
  EXPECT_GT(statistics.compile_seconds, statistics.analyze_seconds);

  const Primitive opaque = {.name = "Opaque",
                            .parameters = {"x"},
                            .infer = [](const auto& arguments) { return arguments[0].type; }};
  const auto unrunnable = Specialize(
      Analyze(Parse("graph @main(%x: f32[2]) { return Opaque(%x) }"), {.primitives = {opaque}})
          .value());
  EXPECT_THAT(Prepare(unrunnable.value()).status().message(), HasSubstr("Opaque"));
}

// A rebatched module runs at the new size, and says what was rewritten.
TEST(Hypha, Rebatches) {
  Rebatched rebatched = Rebatch(Parse("graph @main(%x: f32[4,1,2]) { return Reshape(%x, (4, 2)) }"),
                                ir::Dim::Named("N"))
                            .value();
  ASSERT_EQ(rebatched.warnings.size(), 1);
  EXPECT_THAT(rebatched.warnings[0].message, HasSubstr("(4, 2)"));
  EXPECT_EQ(Text(Compile(std::move(rebatched.module))->Run({Value("f32[1,1,2]{3, 4}")})),
            "f32[1,2]{3, 4}");
}

// What training gave can be read back from each kind of file.
TEST(Hypha, SavesWhatWasTrained) {
  const std::string folder = testing::TempDir() + "/trained";
  const Program program = Compile(Parse(kCounter)).value();
  Weights weights = program.InitialWeights();
  ASSERT_TRUE(program.Run({Value("f32[2]{10}")}, weights).ok());
  ASSERT_TRUE(weights.Save(folder).ok());
  EXPECT_EQ(Text(LoadTensor(folder + "/weight.total.npy")), "f32[2]{11, 12}");

  Module loaded = Parse(kCounter);
  EXPECT_TRUE(LoadWeights(folder, loaded).value().empty());
  EXPECT_EQ(Text(Compile(loaded)->Run({Value("f32[2]{1}")})), "f32[2]{12, 13}");

  Module trained = Parse(kCounter);
  ASSERT_TRUE(weights.CopyTo(trained).ok());
  for (const std::string& path : {folder + "/model.anf", folder + "/model.mindir"}) {
    ASSERT_TRUE(SaveModule(trained, path).ok());
    EXPECT_EQ(Text(Compile(LoadModule(path).value())->Run({Value("f32[2]{1}")})), "f32[2]{12, 13}");
  }
  EXPECT_THAT(SerializeModule(trained, {.format = Format::kDot}).value(), HasSubstr("digraph"));
  EXPECT_THAT(SaveModule(trained, folder + "/model.txt").message(), HasSubstr(".mindir"));
  EXPECT_THAT(SaveTensor(Value("(1, 2)"), folder + "/x.npy").message(), HasSubstr("(i64, i64)"));
  EXPECT_THAT(SaveTensor(Value("f32[1000000,1000000]{0}"), folder + "/x.npy").message(),
              HasSubstr("limit"));
  ASSERT_TRUE(weights.Set("total", Value("f32[3]{0}")).ok());
  EXPECT_THAT(weights.CopyTo(trained).message(), HasSubstr("f32[3]"));
}

// Until files are committed their folder shows nothing, so a process that dies leaves nothing.
TEST(Hypha, WritesFilesTogether) {
  const std::string folder = testing::TempDir() + "/together";
  std::filesystem::create_directories(folder);
  {
    PendingFiles kept;
    PendingFiles dropped;
    ASSERT_TRUE(SaveTensor(Value("1"), folder + "/kept.npy", &kept).ok());
    ASSERT_TRUE(SaveTensor(Value("2"), folder + "/dropped.npy", &dropped).ok());
    // These are more than can be kept open.
    for (int i = 0; i < 300; ++i) {
      ASSERT_TRUE(SaveTensor(Literal::Int(i), absl::StrCat(folder, "/", i, ".npy"), &kept).ok());
    }
    EXPECT_TRUE(std::filesystem::is_empty(folder));
    ASSERT_TRUE(kept.Commit().ok());
  }
  EXPECT_EQ(Text(LoadTensor(folder + "/kept.npy")), "i64[]{1}");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 301);
  EXPECT_EQ(Text(LoadTensor(folder + "/299.npy")), "i64[]{299}");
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
  const std::string bytes = SerializeModule(Parse("graph @main(%x: f32[2]) { return Tanh(%x) }"),
                                            {.format = Format::kMindIr})
                                .value();
  const std::string path = testing::TempDir() + "/cube.mindir";
  std::ofstream(path, std::ios::binary) << absl::StrReplaceAll(bytes, {{"Tanh", "Cube"}});
  EXPECT_EQ(Compile(LoadModule(path).value(), {.primitives = {Cube()}})
                ->Run({Value("f32[2]{2, 3}")})
                .value(),
            Value("f32[2]{8, 27}"));
}

// The file would call the standard primitive of that name, and give other values.
TEST(Hypha, DoesNotWriteAPrimitiveFromOutsideAsAStandardOne) {
  Primitive own = Cube();
  own.name = "Softplus";
  const absl::StatusOr<Program> program =
      Compile(Parse("graph @main(%x: f32[2]) {\n  return Softplus(%x)\n}"), {.primitives = {own}});
  ASSERT_TRUE(program.ok()) << program.status();
  for (const Format format : {Format::kMindIr, Format::kOnnx}) {
    EXPECT_THAT(SerializeModule(program->module(), {.format = format}).status().message(),
                ContainsRegex("test.anf:2.*Softplus is a custom primitive"));
  }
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

// An embedder's primitive replaces a standard one that the compiler does not rely on, with or
// without a kernel of its own.
TEST(Hypha, APrimitiveMayReplaceAStandardOne) {
  for (const char* name : {"Floor", "Sort", "Print", "Vmap", "Einsum"}) {
    Primitive primitive = Cube();
    primitive.name = name;
    const auto run = [&] { return RunWith(primitive, "Neg(" + primitive.name + "(Neg(%x)))"); };
    EXPECT_EQ(run(), RunWith(Cube(), "Neg(Cube(Neg(%x)))"));
    primitive.kernel = nullptr;
    EXPECT_THAT(run(), HasSubstr("no kernel"));
  }
}

// The code that the compiler writes still calls the standard one, and the transforms do not take
// the embedder's for it.
TEST(Hypha, AReplacedPrimitiveStillServesTheCompiler) {
  Primitive primitive = Cube();
  primitive.name = "Scatter";
  primitive.gradient = [](Gradient& g) {
    g.Pass(0, g.Call("Mul", {g.dy(), g.Call("Mul", {3, g.Call("Square", {g.x(0)})})}));
  };
  EXPECT_EQ(Value(RunWith(primitive, "(Vmap(Scatter)(%x), Jvp(Scatter, %x)(%x))")),
            Value("(f32[2]{8, 27}, (f32[2]{8, 27}, f32[2]{24, 81}))"));
  primitive.name = "Argsort";
  EXPECT_EQ(Value(RunWith(primitive, "Grad(Sort)(%x)")), Value("f32[2]{1, 1}"));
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
