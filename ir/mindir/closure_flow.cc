#include "ir/mindir/closure_flow.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "ir/mindir/nodes.h"

namespace hypha::ir::mindir {

int CountFunctions(const Type& type) {
  if (type.kind() == TypeKind::kFunction || type.kind() == TypeKind::kSignature) return 1;
  if (type.kind() != TypeKind::kTuple) return 0;
  int count = 0;
  for (const Type& item : type.items()) count += CountFunctions(item);
  return count;
}

ClosureFlow::ClosureFlow(const Module& module) : module_(module) {
  for (const Node& node : module.nodes) {
    node_places_.push_back(AddPlaces(CountFunctions(node.annotation.type)));
  }
  graph_places_ = AddPlaces(static_cast<int>(module.graphs.size()));
  for (GraphId id = 0; id < std::ssize(module.graphs); ++id) {
    RequireSignature(graph_places_[id], SignatureOf(module.graphs[id], 0));
    for (const NodeId statement : module.graphs[id].statements) Follow(statement);
  }
  Settle();
}

int ClosureFlow::ClassOf(Operand function) {
  const Places places = PlacesOf({&function, 1});
  return places.empty() ? -1 : Find(places.front());
}

ClosureFlow::Places ClosureFlow::AddPlaces(int count) {
  Places places(count);
  for (int& place : places) parents_.push_back(place = static_cast<int>(parents_.size()));
  signatures_.resize(parents_.size());
  return places;
}

ClosureFlow::Places ClosureFlow::PlacesOf(std::span<const Operand> operands) const {
  Places places;
  for (const Operand operand : operands) {
    if (operand.kind == OperandKind::kGraph) places.push_back(graph_places_[operand.index]);
    if (operand.kind != OperandKind::kNode) continue;
    const Places& held = node_places_[operand.index];
    places.insert(places.end(), held.begin(), held.end());
  }
  return places;
}

ClosureFlow::Places ClosureFlow::SignatureOf(const Graph& graph, size_t first_parameter) const {
  std::vector<Operand> operands;
  for (size_t i = first_parameter; i < graph.parameters.size(); ++i) {
    operands.push_back(Operand::OfNode(graph.parameters[i]));
  }
  operands.push_back(*graph.result);
  return PlacesOf(operands);
}

void ClosureFlow::Follow(NodeId id) {
  const Node& node = module_.nodes[id];
  const Places& result = node_places_[id];
  const std::span arguments = node.arguments;
  const std::string_view primitive = PrimitiveOf(module_, node);
  if (primitive.empty()) {
    Places signature = PlacesOf(arguments);
    signature.insert(signature.end(), result.begin(), result.end());
    for (const int callee : PlacesOf({&node.callee, 1})) RequireSignature(callee, signature);
    return;
  }
  if (result.empty()) return;
  if (primitive == "Partial" && arguments[0].kind == OperandKind::kGraph) {
    const Graph& target = module_.graphs[arguments[0].index];
    const std::span held = arguments.subspan(1);
    for (size_t i = 0; i < held.size(); ++i) {
      Unite(PlacesOf(held.subspan(i, 1)), node_places_[target.parameters[i]]);
    }
    RequireSignature(result.front(), SignatureOf(target, held.size()));
  } else if (primitive == "Switch") {
    for (const Operand& choice : arguments.subspan(1)) Unite(result, PlacesOf({&choice, 1}));
  } else if (primitive == "TupleGetItem" && arguments[1].kind == OperandKind::kLiteral) {
    const Type tuple = RecordedType(module_, arguments[0]);
    const int64_t index = module_.literals[arguments[1].index].AsInt();
    int first = 0;
    for (int64_t i = 0; i < (index < 0 ? index + std::ssize(tuple.items()) : index); ++i) {
      first += CountFunctions(tuple.items()[i]);
    }
    const auto item = node_places_[arguments[0].index].begin() + first;
    Unite(result, {item, item + std::ssize(result)});
  } else {
    Unite(result, PlacesOf(arguments));
  }
}

// Unites the places pair by pair or, when the two lists are not laid out alike, all together.
void ClosureFlow::Unite(const Places& a, const Places& b) {
  if (a.empty() || b.empty()) return;
  if (a.size() == b.size()) {
    for (size_t i = 0; i < a.size(); ++i) to_unite_.emplace_back(a[i], b[i]);
    return;
  }
  for (const int place : a) to_unite_.emplace_back(place, b.front());
  for (const int place : b) to_unite_.emplace_back(a.front(), place);
}

void ClosureFlow::RequireSignature(int place, Places signature) {
  Places& known = signatures_[Find(place)];
  Unite(known, signature);
  if (known.empty()) known = std::move(signature);
}

void ClosureFlow::Settle() {
  while (!to_unite_.empty()) {
    const int a = Find(to_unite_.back().first);
    const int b = Find(to_unite_.back().second);
    to_unite_.pop_back();
    if (a == b) continue;
    parents_[a] = b;
    RequireSignature(b, std::move(signatures_[a]));
  }
}

int ClosureFlow::Find(int place) {
  while (parents_[place] != place) place = parents_[place] = parents_[parents_[place]];
  return place;
}

}  // namespace hypha::ir::mindir
