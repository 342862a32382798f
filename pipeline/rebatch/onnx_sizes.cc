#include "pipeline/rebatch/onnx_sizes.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "pipeline/rebatch/arguments.h"

namespace hypha::pipeline {
namespace {

using Sizes = std::vector<int64_t>;

class Restater {
 public:
  Restater(ir::Builder& builder, absl::FunctionRef<ir::Type(ir::NodeId)> exported_type)
      : builder_(builder), exported_type_(exported_type), is_constant_(module_.nodes.size()) {}

  void Run() {
    for (ir::Graph& graph : module_.graphs) {
      for (const ir::NodeId id : std::exchange(graph.statements, {})) {
        const ir::Node& node = module_.nodes[id];
        if (node.callee.kind == ir::OperandKind::kPrimitive) {
          is_constant_[id] = std::ranges::all_of(
              node.arguments, [&](ir::Operand argument) { return IsConstant(argument); });
          Restate(id, std::string(module_.primitives[node.callee.index]));
        }
        graph.statements.push_back(id);
      }
    }
  }

 private:
  bool IsConstant(ir::Operand operand) const {
    return operand.kind == ir::OperandKind::kLiteral ||
           (operand.kind == ir::OperandKind::kNode && is_constant_[operand.index]);
  }

  // An input of the ONNX node, which comes before its attributes.
  std::optional<ir::Operand> Input(ir::NodeId id, size_t position) const {
    const ir::Node& node = module_.nodes[id];
    if (position >= node.arguments.size() - node.keywords.size()) return std::nullopt;
    const ir::Literal* literal = LiteralOf(module_, node.arguments[position]);
    if (literal != nullptr && *literal == ir::Literal()) return std::nullopt;
    return node.arguments[position];
  }

  std::optional<Sizes> ListAt(ir::NodeId id, size_t position) const {
    const std::optional<ir::Operand> input = Input(id, position);
    const ir::Literal* literal = input ? LiteralOf(module_, *input) : nullptr;
    if (literal == nullptr || literal->kind() != ir::LiteralKind::kTensor) return std::nullopt;
    const ir::Tensor& tensor = literal->tensor();
    if (!ir::IsInteger(tensor.dtype()) || tensor.element_count() > ir::kMaxRank)
      return std::nullopt;
    Sizes list(tensor.element_count());
    for (int i = 0; i < std::ssize(list); ++i) list[i] = tensor.IntAt(i);
    return list;
  }

  std::optional<Sizes> ExportedSizes(ir::Operand value) const {
    const ir::Type type =
        value.kind == ir::OperandKind::kNode ? exported_type_(value.index) : ir::Type();
    if (type.kind() != ir::TypeKind::kTensor || !type.shape().is_static()) return std::nullopt;
    return type.shape().Sizes();
  }

  ir::Operand Tuple(const Sizes& items) { return builder_.AddLiteral(ir::Literal::Ints(items)); }

  void Replace(ir::NodeId id, std::string_view primitive, std::vector<ir::Operand> arguments) {
    ir::Node& node = module_.nodes[id];
    node.callee = builder_.Primitive(primitive);
    node.arguments = std::move(arguments);
    node.keywords.clear();
  }

  void PassAsTuple(ir::NodeId id, size_t position, const Sizes& sizes) {
    const ir::Operand tensor = builder_.Call(module_.nodes[id].graph, "ShapeToTensor",
                                             {Tuple(sizes)}, module_.nodes[id].location);
    module_.nodes[id].arguments[position] = tensor;
  }

  void Restate(ir::NodeId id, std::string_view callee) {
    if (!callee.starts_with("onnx.")) return;
    const std::optional<Sizes> result = ExportedSizes(ir::Operand::OfNode(id));
    const size_t position = callee == "onnx.ConstantOfShape" ? 0 : 1;
    const std::optional<ir::Operand> sizes = Input(id, position);
    const bool is_fixed = result && sizes && IsConstant(*sizes);
    if (callee == "onnx.Reshape" && is_fixed) {
      RestateReshape(id, *result);
    } else if ((callee == "onnx.Expand" || callee == "onnx.ConstantOfShape") && is_fixed) {
      PassAsTuple(id, position, ListAt(id, position).value_or(*result));
    } else if (const auto repeats = callee == "onnx.Tile" ? ListAt(id, 1) : std::nullopt) {
      PassAsTuple(id, 1, *repeats);
    } else if (callee == "onnx.Slice" && result) {
      RestateSlice(id, std::ssize(*result));
    } else if (callee == "onnx.Resize") {
      RestateResize(id);
    }
  }

  // A -1 stays, and a 0 becomes the size that it copied.
  void RestateReshape(ir::NodeId id, Sizes target) {
    const Sizes written = ListAt(id, 1).value_or(target);
    for (size_t axis = 0; axis < target.size(); ++axis) {
      if (written[axis] < 0) target[axis] = written[axis];
    }
    Replace(id, "Reshape", {*Input(id, 0), Tuple(target)});
  }

  void RestateSlice(ir::NodeId id, int64_t rank) {
    const std::optional<Sizes> starts = ListAt(id, 1);
    const std::optional<Sizes> ends = ListAt(id, 2);
    if (!starts || !ends) return;
    Sizes in_order(starts->size());
    std::iota(in_order.begin(), in_order.end(), 0);
    const std::optional<Sizes> axes = Input(id, 3) ? ListAt(id, 3) : in_order;
    const std::optional<Sizes> steps = Input(id, 4) ? ListAt(id, 4) : Sizes(starts->size(), 1);
    if (!axes || !steps || std::ranges::any_of(*steps, [](int64_t step) { return step < 0; }))
      return;
    Sizes begin(rank, 0);
    Sizes end(rank, INT64_MAX);
    Sizes strides(rank, 1);
    for (size_t i = 0; i < axes->size(); ++i) {
      const int64_t axis = ((*axes)[i] + rank) % rank;
      begin[axis] = (*starts)[i];
      end[axis] = (*ends)[i];
      strides[axis] = (*steps)[i];
    }
    Replace(id, "StridedSlice", {*Input(id, 0), Tuple(begin), Tuple(end), Tuple(strides)});
  }

  // A first size that the call keeps is left out, or every batch would be resized to the old one.
  void RestateResize(ir::NodeId id) {
    constexpr size_t kSizes = 3;
    std::optional<Sizes> sizes = ListAt(id, kSizes);
    const std::optional<Sizes> input = sizes ? ExportedSizes(*Input(id, 0)) : std::nullopt;
    if (!input || input->size() < 2 || input->size() != sizes->size() ||
        input->front() != sizes->front() || ExportedSizes(ir::Operand::OfNode(id)) != sizes) {
      return;
    }
    const std::optional<ir::Operand> region = Input(id, 1);
    const ir::Literal* bounds = region ? LiteralOf(module_, *region) : nullptr;
    const bool crops = region && (bounds == nullptr || bounds->kind() != ir::LiteralKind::kTensor ||
                                  bounds->tensor().element_count() > 0);
    ir::Node& node = module_.nodes[id];
    if (crops || std::ranges::count(node.keywords, "axes") != 0) return;
    sizes->erase(sizes->begin());
    Sizes axes(sizes->size());
    std::iota(axes.begin(), axes.end(), 1);
    node.arguments[kSizes] = builder_.AddLiteral(
        ir::Literal::OfTensor(ir::Tensor::FromInts(ir::DType::kI64, {std::ssize(*sizes)}, *sizes)));
    node.arguments.push_back(Tuple(axes));
    node.keywords.emplace_back("axes");
  }

  ir::Builder& builder_;
  ir::Module& module_ = builder_.module();
  absl::FunctionRef<ir::Type(ir::NodeId)> exported_type_;
  std::vector<bool> is_constant_;  // For each node, whether it is computed from literals alone.
};

}  // namespace

void RestateOnnxSizes(ir::Builder& builder, absl::FunctionRef<ir::Type(ir::NodeId)> exported_type) {
  Restater(builder, exported_type).Run();
}

}  // namespace hypha::pipeline
