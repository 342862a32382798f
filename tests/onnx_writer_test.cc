// Programs written as ONNX and read again. tools/onnx/check_export.py checks the written files
// against ONNX Runtime itself.

#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hypha.h"
#include "ir/onnx/onnx.pb.h"
#include "ir/onnx/writer.h"
#include "ir/status_macros.h"
#include "pipeline/formats/onnx/onnx.h"
#include "tests/case_file.h"
#include "tools/cli/matches.h"

namespace hypha::tests {
namespace {

using ::testing::HasSubstr;

absl::StatusOr<std::string> AsOnnx(absl::StatusOr<Module> module) {
  HYPHA_RETURN_IF_ERROR(module.status());
  return SerializeModule(*module, {.format = Format::kOnnx});
}

absl::StatusOr<Module> WrittenAndRead(absl::StatusOr<Module> module) {
  HYPHA_ASSIGN_OR_RETURN(const std::string bytes, AsOnnx(std::move(module)));
  return pipeline::ParseOnnx(bytes);
}

void ExpectResult(absl::StatusOr<Module> module, const std::vector<std::string>& inputs,
                  const std::string& wanted) {
  ASSERT_TRUE(module.ok()) << module.status().message();
  const absl::StatusOr<Program> program = Compile(*std::move(module));
  ASSERT_TRUE(program.ok()) << program.status().message();
  std::vector<Literal> values;
  values.reserve(inputs.size());
  for (const std::string& input : inputs) values.push_back(*ParseLiteral(input));
  Weights weights = program->InitialWeights();
  const absl::StatusOr<Literal> result = program->Run(values, weights);
  ASSERT_TRUE(result.ok()) << result.status().message();
  EXPECT_TRUE(cli::Matches(*ParseLiteral(wanted), *result)) << result->ToString() << "\n" << wanted;
}

TEST(OnnxWriterTest, FixturesKeepTheirResults) {
  // These hold BitCast, Det, and a rank that is not known.
  const std::set<std::string> refused = {"calls_bits", "calls_matrices", "rank_by_size"};
  int count = 0;
  for (const Command& command : ReadCommands("tests/cases/onnx")) {
    const std::filesystem::path model =
        std::filesystem::path(command.file).replace_extension(".onnx");
    if (!exists(model)) continue;
    SCOPED_TRACE(model);
    if (refused.contains(model.stem())) {
      EXPECT_FALSE(AsOnnx(LoadModule(model)).ok());
      continue;
    }
    std::vector<std::string> inputs;
    for (const std::string& word : command.arguments) {
      if (const size_t at = word.find('='); at != word.npos) inputs.push_back(word.substr(at + 1));
    }
    ExpectResult(WrittenAndRead(LoadModule(model)), inputs, command.expectations.at(0).text);
    ++count;
  }
  EXPECT_GE(count, 25);
}

// The result is w * x^(n+1), whose gradients are w (n+1) x^n and x^(n+1).
TEST(OnnxWriterTest, WritesTheGradientOfALoop) {
  absl::StatusOr<Module> module = ParseModule(R"(
    weight %w: f32[] = f32[]{10}
    graph @main(%x: f32[N], %n: i64) {
      graph @loop(%i, %y) {
        graph @step() { return @loop(Add(%i, 1), Mul(%y, %x)) }
        graph @done() { return Mul(%y, %w) }
        return Switch(Less(%i, %n), @step, @done)()
      }
      return @loop(0, %x)
    })");
  module = Differentiate(*std::move(module), {"x", "weights"});
  const std::string wanted = "(f32[2]{10, 160}, f32[2]{40, 160}, f32[]{9})";
  ExpectResult(module, {"f32[2]{1, 2}", "3", "f32[2]{1, 0.5}"}, wanted);
  ExpectResult(module, {"f32[2]{1, 2}", "1"}, "(f32[2]{10, 40}, f32[2]{20, 40}, f32[]{5})");

  const absl::StatusOr<std::string> bytes = AsOnnx(module);
  ir::onnx::proto::Model model;
  ASSERT_TRUE(bytes.ok() && model.ParseFromString(*bytes)) << bytes.status();
  std::vector<std::string> names;
  for (const auto& input : model.graph().input()) names.push_back(input.name());
  for (const auto& output : model.graph().output()) names.push_back(output.name());
  EXPECT_THAT(names, testing::ElementsAre("x", "n", "result_grad", "result", "x_grad", "w_grad"));
  EXPECT_EQ(model.graph().input(0).type().tensor_type().shape().dim(0).dim_param(), "N");
  EXPECT_TRUE(pipeline::ParseOnnx(*bytes).ok());
}

TEST(OnnxWriterTest, NamesWhatOnnxCannotSay) {
  const auto error = [](std::string text) {
    return std::string(AsOnnx(ParseModule(std::move(text))).status().message());
  };
  EXPECT_THAT(error(R"(
    graph @main(%n: i64) {
      graph @leaf() { return %n }
      graph @fork() { return Add(@main(Sub(%n, 1)), @main(Sub(%n, 2))) }
      return Switch(Less(%n, 2), @leaf, @fork)()
    })"),
              HasSubstr("general recursion"));
  EXPECT_THAT(error("weight %w: f32[] = f32[]{1}\ngraph @main() { return AssignAdd(%w, 1) }"),
              HasSubstr("AssignAdd"));
  EXPECT_THAT(error("graph @main(%x: f32[2,2]) { return Cholesky(%x) }"), HasSubstr("Cholesky"));
  EXPECT_THAT(error("graph @main(%x: f32[*]) { return %x }"), HasSubstr("known rank"));
}

TEST(OnnxWriterTest, AnIndexOfShapeOneGivesAnItemOfATuple) {
  ExpectResult(WrittenAndRead(ParseModule(R"(
    graph @main(%a: f32[?], %i: i64[1]) { return TupleGetItem(Shape(Squeeze(%a)), %i) })")),
               {"f32[3]{1}", "i64[1]{0}"}, "i64[]{3}");
}

TEST(OnnxWriterTest, AConstantIndexThatIsOutOfRangeDoesNotWrap) {
  const absl::StatusOr<Module> module = WrittenAndRead(ParseModule(R"(
    graph @main(%a: f32[], %b: f32[]) { return TupleGetItem((%a, %b), Depend(3)) })"));
  ASSERT_TRUE(module.ok()) << module.status();
  const absl::StatusOr<Program> program = Compile(*module);
  const Literal one = *ParseLiteral("f32[]{1}");
  EXPECT_THAT((program.ok() ? program->Run({one, one}).status() : program.status()).message(),
              HasSubstr("out of range"));
}

TEST(OnnxWriterTest, ALargeUnsignedIndexDoesNotCountFromTheEnd) {
  const std::vector<std::string> inputs = {"f32[2]{1, 2}", "u64[]{18446744073709551615}"};
  const auto written = [](const std::string& call) {
    return WrittenAndRead(ParseModule("graph @main(%x: f32[2], %n: u64[]) { return " + call + "}"));
  };
  ExpectResult(written("StridedSlice(%x, (0,), (%n,), (1,))"), inputs, "f32[2]{1, 2}");
  ExpectResult(written("StridedSlice(%x, (0,), Reshape(%n, 1), (1,))"), inputs, "f32[2]{1, 2}");
  for (const char* call : {"Gather(%x, %n)", "TupleGetItem((%x, Neg(%x)), %n)"}) {
    const absl::StatusOr<Module> module = written(call);
    ASSERT_TRUE(module.ok()) << module.status();
    const absl::StatusOr<Program> program = Compile(*module);
    ASSERT_TRUE(program.ok()) << program.status();
    EXPECT_THAT(
        program->Run({*ParseLiteral(inputs[0]), *ParseLiteral(inputs[1])}).status().message(),
        HasSubstr("out of range"));
  }
}

// A key is not an index, so a large one keeps all its bits, as the same bits in an i64 do.
TEST(OnnxWriterTest, ALargeUnsignedRandomKeyKeepsItsBits) {
  ExpectResult(WrittenAndRead(ParseModule(R"(graph @main(%key: u64[], %index: u64[]) {
    return Equal(RandomKey(%key, %index), RandomKey(-1, -2))
  })")),
               {"u64[]{18446744073709551615}", "u64[]{18446744073709551614}"}, "bool[]{true}");
}

TEST(OnnxWriterTest, MovesWeightsToExternalDataPastTheLimit) {
  const absl::StatusOr<std::string> whole = AsOnnx(ParseModule(R"(
    weight %a: f32[3000] = f32[3000]{1}
    weight %b: f32[3000] = f32[3000]{2}
    graph @main(%x: f32[]) { return ReduceSum(Add(Mul(%a, %x), %b)) })"));
  ir::onnx::proto::Model model;
  ASSERT_TRUE(whole.ok() && model.ParseFromString(*whole)) << whole.status();
  constexpr int64_t kLimit = 10'000;
  EXPECT_FALSE(ir::onnx::WriteModel(model.graph(), "", kLimit).ok());
  const auto files = ir::onnx::WriteModel(model.graph(), "large.data", kLimit);
  ASSERT_TRUE(files.ok()) << files.status();
  EXPECT_LT(files->model.size(), kLimit);
  const std::filesystem::path folder = testing::TempDir();
  std::ofstream(folder / "large.onnx", std::ios::binary) << files->model;
  std::ofstream(folder / "large.data", std::ios::binary) << files->data;
  ExpectResult(LoadModule(folder / "large.onnx"), {"f32[]{5}"}, "f32[]{21000}");
}

}  // namespace
}  // namespace hypha::tests
