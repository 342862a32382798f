// The files of ONNX models, and the operators for which a peer has no one right value. The others
// are in tests/cases/onnx.

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hypha.h"
#include "ir/onnx/reader.h"
#include "ir/status_macros.h"
#include "ops/composite/library.h"
#include "tests/onnx_models.h"

namespace hypha::tests {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class OnnxReaderTest : public testing::Test {
 protected:
  OnnxReaderTest() { std::filesystem::create_directories(folder_); }

  absl::StatusOr<Literal> Result(const proto::Model& model, std::string_view x) const {
    std::ofstream(folder_ / "m.onnx", std::ios::binary) << model.SerializeAsString();
    HYPHA_ASSIGN_OR_RETURN(Module module, LoadModule(folder_ / "m.onnx"));
    HYPHA_ASSIGN_OR_RETURN(const Program program, Compile(std::move(module)));
    Weights weights = program.InitialWeights();
    return program.Run(std::vector{*ParseLiteral(x)}, weights);
  }

  // The result or the error, as text.
  std::string Outcome(const proto::Model& model, std::string_view x = "f32[2]{1, 2}") const {
    const absl::StatusOr<Literal> result = Result(model, x);
    return result.ok() ? result->ToString() : std::string(result.status().message());
  }

  const std::filesystem::path folder_ = std::filesystem::path(testing::TempDir()) / "model";
};

TEST_F(OnnxReaderTest, ReadsExternalDataOnlyInsideItsFolder) {
  const float values[] = {10, 20};
  const std::string bytes = "?" + std::string(reinterpret_cast<const char*>(values), sizeof values);
  std::ofstream(folder_ / "data", std::ios::binary) << bytes;
  std::ofstream(folder_ / "../outside", std::ios::binary) << bytes;
  std::filesystem::create_symlink("../outside", folder_ / "link");
  EXPECT_EQ(Outcome(WithExternalWeight("data", "1")), "f32[2]{11, 22}");
  EXPECT_THAT(Outcome(WithExternalWeight("data", "2")), HasSubstr("has only 9"));
  EXPECT_THAT(Outcome(WithExternalWeight("data", "-1")), HasSubstr("no count of bytes"));
  EXPECT_THAT(Outcome(WithExternalWeight("absent", "0")), HasSubstr("cannot read"));
  for (const std::string& place :
       {std::string("../outside"), std::string("link"), (folder_ / "../outside").string()}) {
    EXPECT_THAT(Outcome(WithExternalWeight(place, "1")), HasSubstr("outside the model's folder"));
  }
}

TEST_F(OnnxReaderTest, ListsAllThatIsUnsupportedInOneError) {
  proto::Model model = EmptyModel({2});
  proto::Graph& graph = *model.mutable_graph();
  AddNode(graph, "StringSplit", {"x"}, "a");
  AddAttribute(AddNode(graph, "Relu", {"a"}, "b"), "slope", proto::Attribute::FLOAT);
  AddNode(graph, "FusedConv", {"b"}, "y").set_domain("com.example");
  const std::string error = Outcome(model);
  EXPECT_THAT(error.substr(0, error.find('\n')),
              AllOf(HasSubstr("StringSplit"), HasSubstr("slope of Relu"), HasSubstr("FusedConv")));
  EXPECT_THAT(Outcome(EmptyModel({2}, 30)), HasSubstr("opset 30"));
}

TEST_F(OnnxReaderTest, TakesNodesInAnyOrderButNoCycle) {
  proto::Model model = EmptyModel({2});
  AddNode(*model.mutable_graph(), "Add", {"x", "later"}, "y");
  proto::Node& later = AddNode(*model.mutable_graph(), "Mul", {"x", "x"}, "later");
  EXPECT_EQ(Outcome(model), "f32[2]{2, 6}");
  later.set_input(0, "y");
  EXPECT_THAT(Outcome(model), HasSubstr("computed from itself"));
}

// Old files list every weight as an input, and broadcast from an axis that they name.
TEST_F(OnnxReaderTest, CountsOnlyInputsWithNoInitializer) {
  proto::Model model = EmptyModel({2, 2}, 6);
  model.set_ir_version(3);
  proto::Graph& graph = *model.mutable_graph();
  AddInput(graph, "w", {2});
  graph.mutable_input()->SwapElements(0, 1);
  proto::Tensor& weight = AddWeight(graph, "w", 2);
  weight.add_float_data(10);
  weight.add_float_data(20);
  proto::Node& add = AddNode(graph, "Add", {"x", "w"}, "y");
  AddAttribute(add, "broadcast", proto::Attribute::INT).set_i(1);
  AddAttribute(add, "axis", proto::Attribute::INT).set_i(0);
  EXPECT_EQ(Outcome(model, "f32[2,2]{1, 2, 3, 4}"), "f32[2,2]{11, 12, 23, 24}");
  weight.add_float_data(30);
  EXPECT_THAT(Outcome(model), AllOf(HasSubstr("initializer \"w\""), HasSubstr("3")));
}

TEST_F(OnnxReaderTest, ReadsFunctionsThatCallFunctions) {
  EXPECT_EQ(Outcome(ChainOfFunctions(3, /*calls=*/3, "Neg")), "f32[2]{-1, -2}");
}

TEST_F(OnnxReaderTest, RefusesAFileThatIsCutShort) {
  proto::Model model = EmptyModel({2});
  AddNode(*model.mutable_graph(), "Relu", {"x"}, "y");
  const std::string bytes = model.SerializeAsString();
  for (size_t length = 0; length < bytes.size(); ++length) {
    std::ofstream(folder_ / "m.onnx", std::ios::binary) << bytes.substr(0, length);
    EXPECT_FALSE(LoadModule(folder_ / "m.onnx").ok()) << length;
  }
}

// The right values are those of each distribution, within five standard errors.
TEST_F(OnnxReaderTest, DrawsFromTheRightDistributions) {
  constexpr int64_t kCount = 40'000;
  struct Draw {
    std::string op;
    double mean;
    double variance;
  };
  for (const auto& [op, mean, variance] : std::vector<Draw>{{"RandomUniform", 0.5, 1.0 / 12},
                                                            {"RandomUniformLike", 0.5, 1.0 / 12},
                                                            {"RandomNormal", 0, 1},
                                                            {"RandomNormalLike", 0, 1},
                                                            {"Bernoulli", 0.25, 0.25 * 0.75},
                                                            {"Multinomial", 0.75, 0.25 * 0.75}}) {
    const bool picks = op == "Multinomial";
    proto::Model model = EmptyModel({picks ? 1 : kCount, picks ? 2 : 1});
    proto::Node& node = AddNode(*model.mutable_graph(), op, {"x"}, "y");
    if (picks) AddAttribute(node, "sample_size", proto::Attribute::INT).set_i(kCount);
    if (op == "RandomUniform" || op == "RandomNormal") {
      node.clear_input();
      AddAttribute(node, "shape", proto::Attribute::INTS).add_ints(kCount);
    }
    const absl::StatusOr<Literal> drawn =
        Result(model, picks ? absl::StrCat("f32[1,2]{0, ", std::log(3), "}")
                            : absl::StrCat("f32[", kCount, ",1]{0.25}"));
    ASSERT_TRUE(drawn.ok()) << drawn.status();
    double sum = 0;
    double squares = 0;
    for (int64_t i = 0; i < kCount; ++i) {
      sum += drawn->tensor().DoubleAt(i);
      squares += std::pow(drawn->tensor().DoubleAt(i) - mean, 2);
    }
    EXPECT_NEAR(sum / kCount, mean, 5 * std::sqrt(variance / kCount)) << op;
    EXPECT_NEAR(squares / kCount, variance, 5 * variance * std::sqrt(2.0 / kCount)) << op;
  }
}

TEST_F(OnnxReaderTest, GivesTheProbabilitiesOfZipMapAsATensor) {
  proto::Model model = EmptyModel({1, 2});
  proto::OperatorSet& import = *model.add_opset_import();
  import.set_domain("ai.onnx.ml");
  import.set_version(1);
  proto::Node& node = AddNode(*model.mutable_graph(), "ZipMap", {"x"}, "y");
  node.set_domain("ai.onnx.ml");
  proto::Attribute& labels = AddAttribute(node, "classlabels_int64s", proto::Attribute::INTS);
  labels.add_ints(7);
  labels.add_ints(9);
  EXPECT_EQ(Outcome(model, "f32[1,2]{0.25, 0.75}"), "f32[1,2]{0.25, 0.75}");
}

TEST_F(OnnxReaderTest, EveryOperatorHasACase) {
  ops::CompositeLibrary library;
  std::set<std::string, std::less<>> used = {
      "onnx.Bernoulli",     "onnx.Multinomial",       "onnx.RandomNormal", "onnx.RandomNormalLike",
      "onnx.RandomUniform", "onnx.RandomUniformLike", "onnx_ml.ZipMap"};
  const auto find = [&](std::string_view name) -> const std::vector<ir::Parameter>* {
    used.emplace(name);
    const ops::Composite* composite = library.FindOperator(name);
    return composite != nullptr ? &composite->graph().signature : nullptr;
  };
  for (const auto& entry : std::filesystem::directory_iterator("tests/cases/onnx")) {
    if (entry.path().extension() != ".onnx") continue;
    const absl::StatusOr<Module> module = ir::onnx::ReadModel(entry.path(), find);
    EXPECT_TRUE(module.ok()) << module.status().message();
  }
  for (const std::string_view folder : {"onnx", "onnx_ml"}) {
    ASSERT_FALSE(library.Names(folder).empty());
    for (const std::string_view name : library.Names(folder)) {
      const bool is_step = name.find('.') != name.npos;
      EXPECT_TRUE(ops::IsHelperName(name) || is_step ||
                  used.contains(absl::StrCat(folder, ".", name)))
          << "add a call of " << name << " to tools/onnx/calls.txt";
    }
  }
}

}  // namespace
}  // namespace hypha::tests
