#include "ir/builder.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/binding.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/module.h"

namespace hypha::ir {
namespace {

template <typename Item>
int32_t Append(std::vector<Item>& store, Item item) {
  store.push_back(std::move(item));
  return static_cast<int32_t>(store.size() - 1);
}

}  // namespace

Builder::Builder(Module module) : module_(std::move(module)) {
  int32_t index = 0;
  for (const std::string& name : module_.primitives) primitive_indices_.emplace(name, index++);
}

GraphId Builder::AddGraph(std::string name, GraphId parent, Location location) {
  return Append(module_.graphs, {.name = std::move(name), .parent = parent, .location = location});
}

Operand Builder::AddParameter(GraphId graph, Parameter parameter, Annotation annotation,
                              Location location) {
  const NodeId id = Append(module_.nodes, {.name = parameter.name,
                                           .graph = graph,
                                           .location = location,
                                           .annotation = std::move(annotation),
                                           .is_parameter = true});
  module_.graphs[graph].parameters.push_back(id);
  module_.graphs[graph].signature.push_back(std::move(parameter));
  return Operand::OfNode(id);
}

Operand Builder::AddWeight(Weight weight) {
  return Operand::OfWeight(Append(module_.weights, std::move(weight)));
}

Operand Builder::AddLiteral(Literal literal) {
  return {.kind = OperandKind::kLiteral, .index = Append(module_.literals, std::move(literal))};
}

Operand Builder::Primitive(std::string_view name) {
  auto entry = primitive_indices_.find(name);
  if (entry == primitive_indices_.end()) {
    entry = primitive_indices_.emplace(name, Append(module_.primitives, std::string(name))).first;
  }
  return {.kind = OperandKind::kPrimitive, .index = entry->second};
}

Operand Builder::Call(GraphId graph, Operand callee, std::vector<Operand> arguments,
                      Location location) {
  const NodeId id = Append(
      module_.nodes,
      {.graph = graph, .location = location, .callee = callee, .arguments = std::move(arguments)});
  module_.graphs[graph].statements.push_back(id);
  return Operand::OfNode(id);
}

Operand Builder::Call(GraphId graph, std::string_view primitive, std::vector<Operand> arguments,
                      Location location) {
  return Call(graph, Primitive(primitive), std::move(arguments), location);
}

void Builder::Return(GraphId graph, Operand result, Location location) {
  module_.graphs[graph].result = result;
  module_.graphs[graph].result_location = location;
}

}  // namespace hypha::ir
