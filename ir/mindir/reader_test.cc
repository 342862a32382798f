#include "ir/mindir/reader.h"

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "ir/mindir/mindir.pb.h"
#include "ir/text/printer.h"

namespace hypha::ir::mindir {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using Names = std::vector<std::string>;

// Stands in for the library of composites.
Rule FindRule(std::string_view op) {
  static const auto& kSoftmax = *new std::vector<Parameter>{"x", {"axis", Literal::Int(-1)}};
  static const auto& kSplit = *new std::vector<Parameter>{"x", {"result_count", Literal()}};
  static const auto& kUnary = *new std::vector<Parameter>{"x"};
  static const auto& kBinary = *new std::vector<Parameter>{"x", "other"};
  if (op == "Softmax") return {"Softmax", &kSoftmax};
  if (op == "Log" || op == "Abs") return {std::string(op), &kUnary};
  if (op == "Unstack") return {"mindspore.Unstack", &kSplit, /*takes_keywords=*/true};
  if (op == "TypeAs") return {"mindspore.TypeAs", &kBinary, /*takes_keywords=*/true};
  return {std::string(op)};
}

void SetFloats(proto::Tensor& tensor, const std::vector<int64_t>& sizes) {
  tensor.set_data_type(proto::FLOAT);
  tensor.mutable_dims()->Assign(sizes.begin(), sizes.end());
}

proto::Tensor& AddInput(proto::Graph& graph, const std::string& name,
                        const std::vector<int64_t>& sizes = {2}) {
  proto::ValueInfo& input = *graph.add_input();
  input.set_name(name);
  SetFloats(*input.add_tensor(), sizes);
  return *input.mutable_tensor(0);
}

proto::Tensor& AddWeight(proto::Graph& graph, const std::string& name) {
  proto::Tensor& weight = *graph.add_parameter();
  weight.set_name("main:" + name);
  SetFloats(weight, {2});
  weight.set_raw_data(std::string("\0\0\x80\x3f\0\0\0\x40", 8));  // 1 and 2.
  return weight;
}

proto::Node& AddNode(proto::Graph& graph, const std::string& name, const std::string& op,
                     const Names& inputs = {}) {
  proto::Node& node = *graph.add_node();
  node.add_output(name);
  node.set_op_type(op);
  for (const std::string& input : inputs) node.add_input(input);
  return node;
}

proto::Attribute& AddConstant(proto::Graph& graph, const std::string& name, proto::Tag tag) {
  proto::Attribute& value = *AddNode(graph, name, "Constant").add_attribute();
  value.set_type(tag);
  return value;
}

// A model whose graph takes x and returns the node y.
class ReaderTest : public testing::Test {
 protected:
  ReaderTest() {
    main_.set_name("main");
    AddInput(main_, "main:x");
    main_.add_output()->set_name("y");
    std::filesystem::create_directories(folder_ + "model");
  }

  proto::Graph& AddFunction(const std::string& name, const std::string& result) {
    proto::Graph& graph = *model_.add_functions();
    graph.set_name(name);
    graph.add_output()->set_name(result);
    return graph;
  }

  static std::string Show(const absl::StatusOr<Module>& module) {
    return module.ok() ? PrintModule(*module) : std::string(module.status().message());
  }
  std::string Read() const {
    return Show(ParseModel(model_.SerializeAsString(), "m.mindir", FindRule));
  }
  std::string Save(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder_ + name, std::ios::binary) << bytes;
    return folder_ + name;
  }
  std::string ReadSaved(const std::string& name = "model/m.mindir") const {
    return Show(ReadModel(Save(name, model_.SerializeAsString()), FindRule));
  }

  proto::Model model_;
  proto::Graph& main_ = *model_.mutable_graph();
  std::string folder_ =
      testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + "/";
};

// An option on the node, on the primitive, or as a trailing input gives the same call.
TEST_F(ReaderTest, GenerationsFoldIntoOneForm) {
  proto::Attribute& old_axis = *AddNode(main_, "y", "Softmax", {"main:x"}).add_attribute();
  old_axis.set_name("axis");
  old_axis.set_ref_attr_name("scalar:Tuple[value1,],");
  old_axis.set_type(proto::INT64);
  old_axis.add_ints(0);
  const std::string first = Read();
  EXPECT_THAT(first, HasSubstr("Softmax(%x, (0,))"));

  main_.clear_node();
  AddNode(main_, "y", "REF::Softmax:1", {"main:x"});
  proto::Primitive& primitive = *model_.add_primitives();
  primitive.set_name("Softmax:1");
  primitive.set_op_type("Softmax");
  proto::Attribute& axis = *primitive.add_attribute();
  axis.set_name("axis");
  axis.set_type(proto::TUPLE);
  axis.add_values()->set_type(proto::INT64);
  axis.mutable_values(0)->add_ints(0);
  EXPECT_EQ(Read(), first);

  AddConstant(main_, "axis", proto::TUPLE) = axis;
  main_.mutable_node(0)->add_input("axis");
  primitive.clear_attribute();
  EXPECT_EQ(Read(), first);
}

// Unknown sizes and ranks keep their meaning.
TEST_F(ReaderTest, UnknownSizesAndRanks) {
  AddInput(main_, "main:rows", {-1, 3});
  AddInput(main_, "y", {-2});
  EXPECT_THAT(Read(), HasSubstr("%rows: f32[?,3], %y: f32[*]"));
}

// A write comes after the read that its monad waits for, wherever the file lists it.
TEST_F(ReaderTest, MonadsOrderStatementsAndVanish) {
  AddWeight(main_, "w");
  AddConstant(main_, "u", proto::UMONAD);
  AddNode(main_, "write", "Assign", {"main:w", "main:x", "after_read"});
  AddNode(main_, "after_read", "UpdateState", {"u", "read"});
  AddNode(main_, "read", "Load", {"main:w", "u"});
  AddNode(main_, "y", "Depend", {"read", "write"});
  EXPECT_THAT(Read(), ContainsRegex(R"(Load\(%w\).*Assign\(%w, %x\).*return %read)"));
}

// ControlDepend orders the nodes of a file from before monads.
TEST_F(ReaderTest, ControlDependOrdersStatements) {
  AddWeight(main_, "w");
  AddNode(main_, "y", "TensorAdd", {"main:w", "main:x"});
  AddNode(main_, "write", "Assign", {"main:w", "main:x"});
  AddNode(main_, "order", "ControlDepend", {"write", "y"});
  EXPECT_THAT(Read(), ContainsRegex(R"(Assign\(%w, %x\).*Add\(%w, %x\))"));
}

// Nesting comes from free variables, and a closure is made after what it captures.
TEST_F(ReaderTest, GraphsNestByWhatTheyCapture) {
  AddNode(AddFunction("inner", "sum"), "sum", "Add", {"a", "late"});
  proto::Graph& outer = AddFunction("outer", "called");
  AddInput(outer, "a");
  AddNode(outer, "called", "REF::inner");
  AddNode(main_, "y", "REF::outer", {"main:x"});
  AddNode(main_, "late", "Neg", {"main:x"});
  const absl::StatusOr<Module> module = ParseModel(model_.SerializeAsString(), "", FindRule);
  ASSERT_TRUE(module.ok()) << module.status();
  ASSERT_EQ(module->graphs.size(), 3);
  EXPECT_EQ(module->graphs[2].name, "inner");
  EXPECT_EQ(module->graphs[2].parent, 1);
  EXPECT_EQ(module->graphs[1].parent, 0);
  EXPECT_EQ(module->nodes[module->graphs[0].statements.front()].name, "late");
}

// After a write in place, the old name stands for the new value.
TEST_F(ReaderTest, WriteInPlaceRebindsATemporary) {
  AddNode(main_, "t", "Neg", {"main:x"});
  AddNode(main_, "written", "InplaceMul", {"t", "main:x"});
  AddNode(main_, "later", "Depend", {"t", "written"});
  AddNode(main_, "y", "Abs", {"later"});
  EXPECT_THAT(Read(), HasSubstr("Abs(%written)"));
}

// A write that only aliasing would carry back to the caller is refused, not lost.
TEST_F(ReaderTest, WriteInPlaceSeenByTheCallerIsRefused) {
  proto::Graph& callee = AddFunction("square", "written");
  AddInput(callee, "a");
  AddNode(callee, "written", "InplaceMul", {"a", "a"});
  AddNode(main_, "call", "REF::square", {"main:x"});
  AddNode(main_, "y", "Add", {"call", "main:x"});
  EXPECT_THAT(Read(), ContainsRegex("node y .*written in place by another graph"));
}

// So is one that would show under another name, in either direction.
TEST_F(ReaderTest, WriteInPlaceSeenThroughAnAliasIsRefused) {
  AddInput(AddFunction("same", "a"), "a");
  for (const char* op : {"Contiguous", "TransposeView", "StopGradient", "REF::same"}) {
    for (const auto& [written, read] : {std::pair("t", "alias"), std::pair("alias", "t")}) {
      main_.clear_node();
      AddNode(main_, "t", "Neg", {"main:x"});
      AddNode(main_, "alias", op, {"t"});
      AddNode(main_, "written", "InplaceMul", {written, "main:x"});
      proto::Node& last = AddNode(main_, "y", "Add", {"written", read});
      EXPECT_THAT(Read(), HasSubstr("under another name")) << op << " " << written;
      last.set_input(1, "main:x");
      EXPECT_THAT(Read(), HasSubstr("Add(%written, %x)")) << op << " " << written;
    }
  }
}

// A write to a view of a weight would outlive the run.
TEST_F(ReaderTest, WriteToAViewOfAWeightIsRefused) {
  AddWeight(main_, "w");
  AddNode(main_, "view", "TransposeView", {"main:w"});
  AddNode(main_, "y", "InplaceMul", {"view", "main:x"});
  EXPECT_THAT(Read(), HasSubstr("a view of a weight"));
}

// The result of Assign is the weight, and not a copy of it.
TEST_F(ReaderTest, AssignGivesTheWeight) {
  AddWeight(main_, "w");
  AddNode(main_, "written", "Assign", {"main:w", "main:x"});
  AddNode(main_, "y", "Load", {"written"});
  EXPECT_THAT(Read(), HasSubstr("Load(%w)"));
}

// A constant that is written becomes a weight only when a run can come back to it.
TEST_F(ReaderTest, WrittenConstantIsKeptWhenItIsReadAgain) {
  proto::Graph& count = AddFunction("count", "counted");
  proto::Tensor& zero = *AddConstant(count, "zero", proto::TENSORS).add_tensors();
  SetFloats(zero, {2});
  zero.set_raw_data(std::string(8, '\0'));
  AddNode(count, "counted", "REF::square", {"zero"});
  proto::Graph& square = AddFunction("square", "written");
  AddInput(square, "a");
  AddNode(square, "written", "InplaceMul", {"a", "a"});
  AddNode(main_, "y", "REF::count");
  EXPECT_THAT(Read(), Not(HasSubstr("weight")));
  AddNode(main_, "again", "REF::count");
  EXPECT_THAT(Read(), ContainsRegex(R"(weight %constant.*Assign\(%constant.*Assign\(%a,)"));
  AddNode(main_, "other", "REF::square", {"main:x"});
  EXPECT_THAT(Read(), ContainsRegex("input x.*takes the place of a constant"));
}

// An operator that Hypha does not know keeps its inputs, attributes and stored type.
TEST_F(ReaderTest, ForeignOperatorKeepsWhatWasStored) {
  proto::Node& node = AddNode(main_, "y", "Shift", {"main:x"});
  proto::Attribute& option = *node.add_attribute();
  option.set_name("by");
  option.set_type(proto::INT64);
  option.set_i(3);
  proto::Attribute& type = *node.add_attribute();
  type.set_name("shape");
  type.set_type(proto::TENSORS);
  SetFloats(*type.add_tensors(), {5});
  const absl::StatusOr<Module> module = ParseModel(model_.SerializeAsString(), "", FindRule);
  ASSERT_THAT(Show(module), HasSubstr("Shift(%x, by=3)"));
  EXPECT_EQ(module->nodes.back().annotation.role, TypeRole::kHint);
  EXPECT_EQ(module->nodes.back().annotation.type.ToString(), "f32[5]");
}

// An attribute that the rule does not read is an error at its node, unless it is harmless.
TEST_F(ReaderTest, UnreadAttributeIsRefused) {
  proto::Attribute& base = *AddNode(main_, "y", "Log", {"main:x"}).add_attribute();
  base.set_name("base");
  base.set_type(proto::FLOAT);
  base.set_f(-1);
  EXPECT_THAT(Read(), HasSubstr("Log(%x)"));
  base.set_f(10);
  EXPECT_THAT(Read(), ContainsRegex("m.mindir.*graph main, node y.*Log: its attribute base=.*10"));
  main_.mutable_node(0)->set_op_type("Abs");
  EXPECT_THAT(Read(), HasSubstr("Abs: its attribute base"));
}

// A composite is given only the options that the file has, by name.
TEST_F(ReaderTest, CompositeTakesKeywords) {
  proto::Node& node = AddNode(main_, "y", "Unstack", {"main:x"});
  EXPECT_THAT(Read(), HasSubstr("mindspore.Unstack(%x)"));
  proto::Attribute& type = *node.add_attribute();
  type.set_name("shape");
  type.set_type(proto::TUPLE);
  for (int i = 0; i < 2; ++i) {
    proto::Attribute& item = *type.add_values();
    item.set_type(proto::TENSORS);
    SetFloats(*item.add_tensors(), {});
  }
  EXPECT_THAT(Read(), HasSubstr("mindspore.Unstack(%x, result_count=2)"));
}

// Files of other kinds are named for what they are.
TEST_F(ReaderTest, OtherFilesAreNamed) {
  AddNode(main_, "y", "Neg", {"main:x"});
  const std::string whole = model_.SerializeAsString();
  const std::pair<std::string, std::string> files[] = {
      {"", "empty"},
      {"\xD9\x5E\x3A\x7F...", "encrypted"},
      {"\x08\x07\x12\x07pytorch", "ONNX"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {whole.substr(0, whole.size() - 3), "cut short"},
  };
  for (const auto& [bytes, cause] : files) {
    EXPECT_THAT(Show(ReadModel(Save("m.mindir", bytes), FindRule)), HasSubstr(cause));
  }
  EXPECT_THAT(Show(ReadModel(folder_ + "absent.mindir", FindRule)), HasSubstr("No such file"));
}

// Names that are missing or repeated, and nodes that need themselves, are errors with a place.
TEST_F(ReaderTest, BrokenStructureIsRefused) {
  AddNode(main_, "y", "Neg", {"z"});
  EXPECT_THAT(Read(), ContainsRegex("node y.*\"z\" is used but never defined"));
  AddNode(main_, "z", "Neg", {"y"});
  EXPECT_THAT(Read(), HasSubstr("cycle"));
  AddNode(main_, "z", "Neg", {"main:x"});
  EXPECT_THAT(Read(), HasSubstr("defined twice"));
}

// The prefix that MindSpore puts before some operators is not an operator by itself.
TEST_F(ReaderTest, NodeWithNoOperatorIsRefused) {
  proto::Node& node = AddNode(main_, "y", "S-Prim-Abs", {"main:x"});
  EXPECT_THAT(Read(), HasSubstr("= Abs(%x)"));
  for (const char* op : {"", "S-Prim-", "S_Prim_"}) {
    node.set_op_type(op);
    EXPECT_THAT(Read(), ContainsRegex("node y.*has no operator")) << op;
  }
}

// Sizes that the data does not back are refused.
TEST_F(ReaderTest, ImpossibleTensorsAreRefused) {
  AddNode(main_, "y", "Neg", {"main:w"});
  proto::Tensor& weight = AddWeight(main_, "w");
  const std::pair<std::vector<int64_t>, std::string> claims[] = {
      {{int64_t{1} << 40}, "bytes of data but has 8"},
      {{int64_t{1} << 40, int64_t{1} << 40}, "too many elements"},
      {{-5}, "negative size"},
      {{-1}, "cannot be of type f32[?]"},
      {std::vector<int64_t>(65, 1), "65 axes"},
  };
  for (const auto& [sizes, cause] : claims) {
    SetFloats(weight, sizes);
    EXPECT_THAT(Read(), HasSubstr(cause));
  }
}

// Weights stored apart are read from the model's folder, and from nowhere else.
TEST_F(ReaderTest, ExternalDataStaysInsideTheFolder) {
  AddNode(main_, "y", "Neg", {"main:w"});
  proto::Tensor& weight = AddWeight(main_, "w");
  Save("model/data_0", std::string(64, '\1') + weight.raw_data());
  const std::string outside = Save("outside", std::string(64, '\1') + weight.raw_data());
  std::filesystem::create_symlink(outside, folder_ + "model/link");
  weight.clear_raw_data();
  proto::Tensor::ExternalData& data = *weight.mutable_external_data();
  data.set_location("data_0");
  data.set_offset(64);
  data.set_length(8);
  EXPECT_THAT(ReadSaved(), ContainsRegex(R"(weight %w: f32\[2\] = f32\[2\]\{1(\.0)?, 2)"));
  EXPECT_THAT(Read(), HasSubstr("must be read from its folder"));
  for (const int64_t offset : {INT64_MAX, int64_t{65}, int64_t{-1}}) {
    data.set_offset(offset);
    EXPECT_THAT(ReadSaved(), HasSubstr("does not hold")) << offset;
  }
  data.set_offset(64);
  SetFloats(weight, {int64_t{1} << 40});
  data.set_length(int64_t{4} << 40);
  EXPECT_THAT(ReadSaved(), HasSubstr("does not hold"));
  SetFloats(weight, {2});
  data.set_length(8);
  for (const std::string& location : Names{"../outside", outside, "link", "a/../../outside"}) {
    data.set_location(location);
    EXPECT_THAT(ReadSaved(), HasSubstr("outside the model's folder")) << location;
  }
}

// Before 1.6, the weights of a split model are graphs in a folder named after it.
TEST_F(ReaderTest, OldSplitModelsFindTheirWeights) {
  AddNode(main_, "y", "Neg", {"main:w"});
  proto::Graph part;
  AddWeight(part, "w");
  std::filesystem::create_directory(folder_ + "net_variables");
  Save("net_variables/data_0", part.SerializeAsString());
  const std::string text = ReadSaved("net_graph.mindir");
  EXPECT_THAT(text, HasSubstr("weight %w: f32[2] ="));
  EXPECT_THAT(text, Not(HasSubstr("error")));

  std::filesystem::create_directory(folder_ + "model/net_variables");
  std::filesystem::create_symlink(folder_ + "net_variables/data_0",
                                  folder_ + "model/net_variables/data_0");
  EXPECT_THAT(ReadSaved("model/net_graph.mindir"), HasSubstr("outside the model's folder"));
}

}  // namespace
}  // namespace hypha::ir::mindir
