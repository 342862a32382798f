#include "pipeline/rebatch/arguments.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace hypha::pipeline {

std::string_view OperatorOf(const ir::Module& module, const ir::Node& node) {
  if (node.is_parameter || node.callee.kind != ir::OperandKind::kPrimitive) return {};
  const std::string_view name = module.primitives[node.callee.index];
  return name.substr(name.rfind('.') + 1);
}

bool IsFromOnnx(const ir::Module& module) {
  return std::ranges::any_of(module.primitives,
                             [](const std::string& name) { return name.starts_with("onnx."); });
}

const ir::Literal* LiteralOf(const ir::Module& module, ir::Operand operand) {
  return operand.kind == ir::OperandKind::kLiteral ? &module.literals[operand.index] : nullptr;
}

bool TakesSizes(std::string_view parameter) {
  constexpr std::string_view kNames[] = {"shape", "x_shape", "multiples", "size", "output_size",
                                         "limit", "n",       "m",         "num",  "num_segments"};
  return std::ranges::count(kNames, parameter) != 0;
}

std::vector<std::string_view> ArgumentNames::Of(const ir::Module& module, const ir::Node& node) {
  std::vector<std::string_view> names(node.arguments.size());
  if (OperatorOf(module, node).empty()) return names;
  const std::string& callee = module.primitives[node.callee.index];
  std::span<const ir::Parameter> parameters;
  if (const ops::Primitive* primitive = registry_.Find(callee)) {
    parameters = primitive->params;
  } else if (const ops::Composite* composite = library_.FindOperator(callee)) {
    parameters = composite->graph().signature;
  }
  const size_t positional = names.size() - node.keywords.size();
  for (size_t i = 0; i < std::min(positional, parameters.size()); ++i)
    names[i] = parameters[i].name;
  for (size_t i = positional; i < names.size(); ++i) names[i] = node.keywords[i - positional];
  return names;
}

}  // namespace hypha::pipeline
