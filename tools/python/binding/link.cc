#include "tools/python/binding/link.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "hypha.h"

namespace hypha::python {
namespace {

using ir::Operand;
using ir::OperandKind;

Type WithoutNames(const Type& type) {
  if (type.kind() == ir::TypeKind::kTuple) {
    std::vector<Type> items;
    for (const Type& item : type.items()) items.push_back(WithoutNames(item));
    return Type::Tuple(std::move(items));
  }
  if (type.kind() != ir::TypeKind::kTensor || !type.shape().has_rank()) return type;
  std::vector<ir::Dim> sizes = type.shape().dims();
  std::ranges::replace_if(sizes, &ir::Dim::is_symbolic, ir::Dim::Unknown());
  return Type::Tensor(type.dtype(), ir::Shape(std::move(sizes)));
}

class Linker {
 public:
  Linker(Builder& builder, ir::GraphId stub, const Module& model)
      : builder_(builder),
        host_(builder.module()),
        model_(model),
        stub_(stub),
        first_node_(std::ssize(host_.nodes)),
        first_graph_(std::ssize(host_.graphs)),
        first_literal_(std::ssize(host_.literals)),
        keeps_names_(std::ranges::count(model.primitives, "Requires") > 0) {}

  void Run(ir::GraphId entry, const std::vector<std::string>& keywords) {
    AppendSource();
    host_.literals.insert(host_.literals.end(), model_.literals.begin(), model_.literals.end());
    for (const ir::Node& node : model_.nodes) CopyNode(node);
    for (const ir::Graph& graph : model_.graphs) CopyGraph(graph);
    // The types that an entry declares are defaults, and must not become checks.
    for (const ir::NodeId parameter : host_.graphs[first_graph_ + entry].parameters) {
      if (!keeps_names_) host_.nodes[parameter].annotation = {};
    }

    const ir::Graph stub = host_.graphs[stub_];
    std::vector<Operand> inputs;
    for (size_t i = model_.weights.size(); i < stub.parameters.size(); ++i) {
      inputs.push_back(Operand::OfNode(stub.parameters[i]));
    }
    const Operand result =
        builder_.Call(stub_, Operand::OfGraph(first_graph_ + entry), inputs, stub.location);
    builder_.node(result).keywords = keywords;
    builder_.Return(stub_, result, stub.location);
  }

 private:
  // A saved model has no text, so each of its places gets a line.
  void AppendSource() {
    ir::Source source = *host_.source;
    source.text += '\n';
    first_offset_ = source.text.size();
    source.text += model_.source->text;
    for (const std::string& place : model_.source->nodes) {
      offsets_.push_back(source.text.size());
      absl::StrAppend(&source.text, absl::StrReplaceAll(place, {{"\n", " "}, {"\r", " "}}), "\n");
    }
    host_.source = std::make_shared<const ir::Source>(std::move(source));
  }

  ir::Location Moved(ir::Location location) const {
    if (location.index < offsets_.size()) return {offsets_[location.index]};
    if (location.index < model_.source->text.size()) return {first_offset_ + location.index};
    return host_.graphs[stub_].location;
  }

  Operand Moved(Operand operand) {
    switch (operand.kind) {
      case OperandKind::kNode:
        return Operand::OfNode(first_node_ + operand.index);
      case OperandKind::kLiteral:
        return {OperandKind::kLiteral, first_literal_ + operand.index};
      case OperandKind::kGraph:
        return Operand::OfGraph(first_graph_ + operand.index);
      case OperandKind::kWeight:
        return Operand::OfNode(host_.graphs[stub_].parameters[operand.index]);
      case OperandKind::kPrimitive:
        break;
    }
    return builder_.Primitive(model_.primitives[operand.index]);
  }

  void CopyNode(ir::Node node) {
    node.graph += first_graph_;
    if (!keeps_names_) node.annotation.type = WithoutNames(node.annotation.type);
    node.location = Moved(node.location);
    if (!node.is_parameter) node.callee = Moved(node.callee);
    for (Operand& argument : node.arguments) argument = Moved(argument);
    host_.nodes.push_back(std::move(node));
  }

  void CopyGraph(ir::Graph graph) {
    graph.parent = graph.parent == ir::kNoGraph ? stub_ : first_graph_ + graph.parent;
    graph.location = Moved(graph.location);
    if (!keeps_names_) graph.result_annotation.type = WithoutNames(graph.result_annotation.type);
    graph.result_location = Moved(graph.result_location);
    for (ir::NodeId& node : graph.parameters) node += first_node_;
    for (ir::NodeId& node : graph.statements) node += first_node_;
    if (graph.result) graph.result = Moved(*graph.result);
    host_.graphs.push_back(std::move(graph));
  }

  Builder& builder_;
  Module& host_;
  const Module& model_;
  const ir::GraphId stub_;
  const int32_t first_node_;
  const int32_t first_graph_;
  const int32_t first_literal_;
  // A name has one size in a run, but the host may call the model on several. So names are dropped,
  // unless a condition speaks of them.
  const bool keeps_names_;
  uint32_t first_offset_ = 0;
  std::vector<uint32_t> offsets_;  // Of each place of a saved model.
};

}  // namespace

absl::Status Link(Module& host, std::string_view stub, const Module& model,
                  const std::vector<std::string>& keywords) {
  const absl::StatusOr<ir::GraphId> graph = ir::FindEntry(host, stub);
  const absl::StatusOr<ir::GraphId> entry = ir::FindEntry(model);
  if (!graph.ok() || !entry.ok()) return graph.ok() ? entry.status() : graph.status();
  Builder builder(std::move(host));
  Linker(builder, *graph, model).Run(*entry, keywords);
  host = std::move(builder).Finish();
  return absl::OkStatus();
}

}  // namespace hypha::python
