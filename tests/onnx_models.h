// Builds ONNX models node by node, for tests of what no exporter would write.

#ifndef HYPHA_TESTS_ONNX_MODELS_H_
#define HYPHA_TESTS_ONNX_MODELS_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/onnx/onnx.pb.h"

namespace hypha::tests {

namespace proto = ir::onnx::proto;

inline constexpr int kOnnxFloat = 1;

// `body` is a graph or a function.
template <typename Body>
proto::Node& AddNode(Body& body, const std::string& op, const std::vector<std::string>& inputs,
                     const std::string& output) {
  proto::Node& node = *body.add_node();
  node.set_op_type(op);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(output);
  return node;
}

inline proto::Attribute& AddAttribute(proto::Node& node, const std::string& name, int type) {
  proto::Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

inline void AddInput(proto::Graph& graph, const std::string& name,
                     const std::vector<int64_t>& sizes) {
  proto::ValueInfo& input = *graph.add_input();
  input.set_name(name);
  proto::Type::Tensor& type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(kOnnxFloat);
  for (const int64_t size : sizes) type.mutable_shape()->add_dim()->set_dim_value(size);
}

inline proto::Tensor& AddWeight(proto::Graph& graph, const std::string& name, int64_t size) {
  proto::Tensor& tensor = *graph.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(kOnnxFloat);
  tensor.add_dims(size);
  return tensor;
}

// A model with no nodes yet, from an input `x` of f32 to an output `y`.
inline proto::Model EmptyModel(const std::vector<int64_t>& sizes, int opset = 18) {
  proto::Model model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(opset);
  AddInput(*model.mutable_graph(), "x", sizes);
  model.mutable_graph()->add_output()->set_name("y");
  return model;
}

// y = x + w, where w lies in another file.
inline proto::Model WithExternalWeight(const std::string& location, const std::string& offset,
                                       int64_t size = 2) {
  proto::Model model = EmptyModel({size});
  AddNode(*model.mutable_graph(), "Add", {"x", "w"}, "y");
  proto::Tensor& weight = AddWeight(*model.mutable_graph(), "w", size);
  weight.set_data_location(proto::Tensor::EXTERNAL);
  for (const auto& [key, value] : {std::pair("location", location), {"offset", offset}}) {
    proto::Entry& entry = *weight.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  return model;
}

// Each of the functions F0, F1 and so on calls the next several times, and the last calls `last`.
inline proto::Model ChainOfFunctions(int length, int calls, const std::string& last) {
  proto::Model model = EmptyModel({2});
  AddNode(*model.mutable_graph(), "F0", {"x"}, "y");
  for (int i = 0; i < length; ++i) {
    proto::Function& function = *model.add_functions();
    function.set_name(absl::StrCat("F", i));
    function.add_input("v0");
    function.add_output(absl::StrCat("v", calls));
    function.add_opset_import()->set_version(18);
    const std::string next = i + 1 < length ? absl::StrCat("F", i + 1) : last;
    for (int call = 0; call < calls; ++call) {
      AddNode(function, next, {absl::StrCat("v", call)}, absl::StrCat("v", call + 1));
    }
  }
  return model;
}

}  // namespace hypha::tests

#endif  // HYPHA_TESTS_ONNX_MODELS_H_
