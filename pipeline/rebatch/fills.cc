#include "pipeline/rebatch/fills.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/literal.h"
#include "ir/tensor.h"

namespace hypha::pipeline {
namespace {

using Sizes = std::vector<int64_t>;

// The sizes of a tensor, or the items of a shape. Empty for any other literal.
Sizes SizesIn(const ir::Literal& literal) {
  if (literal.kind() == ir::LiteralKind::kTensor) return literal.tensor().sizes();
  if (literal.kind() != ir::LiteralKind::kTuple) return {};
  Sizes sizes;
  for (const ir::Literal& item : literal.items()) {
    if (item.kind() != ir::LiteralKind::kScalar || !ir::IsInteger(item.dtype())) return {};
    sizes.push_back(item.AsInt());
  }
  return sizes;
}

// The first slice along the axis, if all the others equal it.
std::optional<ir::Tensor> OnlySlice(const ir::Tensor& tensor, int axis) {
  Sizes sizes = tensor.sizes();
  const int64_t count = std::exchange(sizes[axis], 1);
  const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()),
                               tensor.bytes().size());
  if (tensor.is_splat() || bytes.empty())
    return ir::Tensor(tensor.dtype(), sizes, std::string(bytes));
  const size_t width =
      *ir::CheckedElementCount(std::span(sizes).subspan(axis)) * ir::ByteSize(tensor.dtype());
  std::string slice;
  for (size_t block = 0; block < bytes.size(); block += width * count) {
    for (int64_t i = 1; i < count; ++i) {
      if (bytes.substr(block + i * width, width) != bytes.substr(block, width)) return std::nullopt;
    }
    slice += bytes.substr(block, width);
  }
  return ir::Tensor(tensor.dtype(), sizes, std::move(slice));
}

// Exporters to ONNX store what they have folded as weights, so there a fill may be one.
const ir::Tensor* WeightValue(const ir::Module& module, ir::Operand operand) {
  if (operand.kind != ir::OperandKind::kWeight) return nullptr;
  const std::optional<ir::Tensor>& value = module.weights[operand.index].value;
  return value ? &*value : nullptr;
}

}  // namespace

std::vector<Fill> FindFills(const ir::Module& module, ir::NodeId id, int64_t old_batch,
                            ArgumentNames& names) {
  const ir::Node& node = module.nodes[id];
  const std::string_view op = OperatorOf(module, node);
  const std::vector<std::string_view> parameters = names.Of(module, node);
  std::vector<Fill> fills;
  for (int i = 0; i < std::ssize(node.arguments); ++i) {
    if (const ir::Tensor* weight = WeightValue(module, node.arguments[i])) {
      // Only a size of 1 can be repeated whatever value the weight is given later.
      for (int axis = 0; old_batch == 1 && axis < std::ssize(weight->sizes()); ++axis) {
        if (weight->sizes()[axis] == 1) fills.push_back({id, i, axis});
      }
    }
    const ir::Literal* literal = LiteralOf(module, node.arguments[i]);
    if (literal == nullptr) continue;
    const bool is_tensor = literal->kind() == ir::LiteralKind::kTensor;
    // The shapes of Reshape and Slice are followed from their inputs instead.
    if (is_tensor == TakesSizes(parameters[i]) ||
        (!is_tensor && (op == "Reshape" || op == "Slice")))
      continue;
    const Sizes sizes = SizesIn(*literal);
    // In ONNX, such a vector lists axes or sizes.
    if (is_tensor && sizes.size() == 1 && literal->tensor().dtype() == ir::DType::kI64 &&
        IsFromOnnx(module)) {
      continue;
    }
    for (int axis = 0; axis < std::ssize(sizes); ++axis) {
      if (sizes[axis] <= 0 || sizes[axis] % old_batch != 0) continue;
      if (!is_tensor || OnlySlice(literal->tensor(), axis)) fills.push_back({id, i, axis});
    }
  }
  return fills;
}

void RewriteFills(ir::Builder& builder, const std::set<Fill>& fills, int64_t old_batch,
                  absl::FunctionRef<ir::Operand(ir::GraphId)> batch_in) {
  ir::Module& module = builder.module();
  for (auto fill = fills.begin(); fill != fills.end();) {
    const auto [id, argument, first_axis] = *fill;
    const ir::GraphId graph = module.nodes[id].graph;
    const ir::Location location = module.nodes[id].location;
    std::vector<ir::NodeId>& statements = module.graphs[graph].statements;
    const auto old_count = std::ssize(statements);

    const ir::Operand given = module.nodes[id].arguments[argument];
    const ir::Tensor* weight = WeightValue(module, given);
    ir::Literal literal =
        weight != nullptr ? ir::Literal::OfTensor(*weight) : *LiteralOf(module, given);
    const bool is_tensor = literal.kind() == ir::LiteralKind::kTensor;
    const Sizes sizes = SizesIn(literal);
    std::vector<ir::Operand> items;
    for (const int64_t size : sizes) items.push_back(builder.AddLiteral(ir::Literal::Int(size)));
    for (; fill != fills.end() && fill->node == id && fill->argument == argument; ++fill) {
      const ir::Operand per_sample =
          builder.AddLiteral(ir::Literal::Int(sizes[fill->axis] / old_batch));
      items[fill->axis] = builder.Call(graph, "Mul", {batch_in(graph), per_sample}, location);
      if (is_tensor) literal = ir::Literal::OfTensor(*OnlySlice(literal.tensor(), fill->axis));
    }
    ir::Operand value = builder.Call(graph, "MakeTuple", std::move(items), location);
    if (is_tensor) {
      const ir::Operand slice = weight != nullptr ? given : builder.AddLiteral(literal);
      value = builder.Call(graph, "BroadcastTo", {slice, value}, location);
    }
    module.nodes[id].arguments[argument] = value;
    std::rotate(std::ranges::find(statements, id), statements.begin() + old_count,
                statements.end());
  }
}

}  // namespace hypha::pipeline
