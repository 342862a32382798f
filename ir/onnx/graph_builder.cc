#include "ir/onnx/graph_builder.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "ir/onnx/dtypes.h"
#include "ir/onnx/encode.h"
#include "ir/status_macros.h"

namespace hypha::ir::onnx {
namespace {

using Texts = absl::flat_hash_set<std::string>;

// A larger splat is made by a node, so that a short program stays a small file.
constexpr int64_t kMostRepeatsWritten = 1 << 16;

void AddGraphAttribute(proto::Node& node, const char* name, proto::Graph graph) {
  proto::Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(proto::Attribute::GRAPH);
  *attribute.mutable_g() = std::move(graph);
  attribute.mutable_g()->set_name(name);
}

// Whether a node is an assertion or has one in a subgraph. Only assertions are given a name.
bool Asserts(const proto::Node& node) {
  return node.has_name() || std::ranges::any_of(node.attribute(), [](const auto& attribute) {
           return std::ranges::any_of(attribute.g().node(), Asserts);
         });
}

// Resolves aliases and drops unused nodes, from the last node back. It adds to `used` what is read.
void Prune(proto::Graph& graph, const absl::flat_hash_map<std::string, std::string>& aliases,
           Texts& used) {
  for (const proto::ValueInfo& output : graph.output()) used.insert(output.name());
  std::vector<proto::Node> kept;
  for (int i = graph.node_size(); i-- > 0;) {
    proto::Node& node = *graph.mutable_node(i);
    const auto is_used = [&](const std::string& name) { return used.contains(name); };
    if (std::ranges::none_of(node.output(), is_used) && !Asserts(node)) continue;
    for (std::string& input : *node.mutable_input()) {
      while (aliases.contains(input)) input = aliases.at(input);
      used.insert(input);
    }
    for (proto::Attribute& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) Prune(*attribute.mutable_g(), aliases, used);
    }
    kept.push_back(std::move(node));
  }
  graph.clear_node();
  for (auto node = kept.rbegin(); node != kept.rend(); ++node) *graph.add_node() = std::move(*node);
}

}  // namespace

Name GraphBuilder::NewName(Depth depth, std::string wanted) {
  const bool is_made_up = wanted.empty();
  std::string text = is_made_up ? absl::StrCat("v", values_.size()) : std::move(wanted);
  while ((is_made_up && reserved_.contains(text)) || !taken_.insert(text).second) text += "_";
  values_.push_back({std::move(text), depth});
  return static_cast<Name>(values_.size() - 1);
}

void GraphBuilder::Declare(proto::ValueInfo& info, Name value, proto::Type type) const {
  info.set_name(TextOf(value));
  *info.mutable_type() = std::move(type);
}

Name GraphBuilder::AddInput(std::string name, DType dtype, const Shape& shape,
                            const std::optional<Tensor>& default_value) {
  proto::Graph& graph = scopes_.front().graph;
  const Name input = NewName(0, std::move(name));
  Declare(*graph.add_input(), input, EncodeType(dtype, shape));
  if (default_value &&
      (!default_value->is_splat() || default_value->element_count() <= kMostRepeatsWritten)) {
    *graph.add_initializer() = EncodeTensor(*default_value, TextOf(input));
  }
  return input;
}

Name GraphBuilder::AddInitializer(const Tensor& tensor, std::string name) {
  proto::Graph& graph = scopes_.front().graph;
  const Name value = NewName(0, std::move(name));
  if (!tensor.is_splat() || tensor.element_count() <= kMostRepeatsWritten) {
    *graph.add_initializer() = EncodeTensor(tensor, TextOf(value));
    return value;
  }
  const Name element = AddInitializer(Tensor(tensor.dtype(), {}, tensor.bytes(), tensor.owner()));
  const Name shape =
      AddInitializer(Tensor::FromInts(DType::kI64, {std::ssize(tensor.sizes())}, tensor.sizes()));
  // The node of an open subgraph joins its parent when it closes, so this one comes before it.
  proto::Node& node = *graph.add_node();
  node.set_op_type("Expand");
  node.add_input(TextOf(element));
  node.add_input(TextOf(shape));
  node.add_output(TextOf(value));
  return value;
}

void GraphBuilder::AddOutput(Name value, std::string name, DType dtype, const Shape& shape) {
  proto::Graph& graph = scopes_.front().graph;
  const Name output = NewName(0, std::move(name));
  proto::Node& node = *graph.add_node();
  node.set_op_type("Identity");
  node.add_input(TextOf(value));
  node.add_output(TextOf(output));
  Declare(*graph.add_output(), output, EncodeType(dtype, shape));
}

Name GraphBuilder::Constant(const Literal& literal) {
  if (literal.kind() == LiteralKind::kScalar) {
    return Constant(Literal::OfTensor(
        IsFloat(literal.dtype()) ? Tensor::FromDoubles(literal.dtype(), {}, {{literal.AsDouble()}})
                                 : Tensor::FromInts(literal.dtype(), {}, {{literal.AsInt()}})));
  }
  if (const auto known = constants_.find(literal); known != constants_.end()) return known->second;
  return constants_[literal] = AddInitializer(literal.tensor());
}

std::vector<Name> GraphBuilder::AddNode(std::string_view op, std::span<const Name> inputs,
                                        const Attributes& attributes, int output_count) {
  proto::Node node;
  node.set_op_type(std::string(op));
  for (const Name input : inputs) node.add_input(input == Name::kNone ? "" : TextOf(input));
  for (const auto& [name, value] : attributes) *node.add_attribute() = EncodeAttribute(name, value);
  const std::string encoding = node.SerializeAsString();
  for (const Scope& scope : scopes_) {
    if (const auto known = scope.nodes.find(encoding); known != scope.nodes.end()) {
      return known->second;
    }
  }
  std::vector<Name> outputs;
  for (int i = 0; i < output_count; ++i) {
    outputs.push_back(NewName(depth()));
    node.add_output(TextOf(outputs.back()));
  }
  *scopes_.back().graph.add_node() = std::move(node);
  return scopes_.back().nodes[encoding] = outputs;
}

// ONNX has no operator for this, but an index that is out of range is an error.
void GraphBuilder::Assert(Name condition, std::string_view message) {
  const Name index =
      Call("Cast", {Call("Not", {condition})}, {{"to", Literal::Int(NumberOf(DType::kI64))}});
  const Name one = Constant(Literal::OfTensor(Tensor::FromInts(DType::kI64, {1}, {{0}})));
  const Name output = NewName(depth());
  proto::Node& node = *scopes_.back().graph.add_node();
  node.set_name(absl::StrCat(TextOf(output), ": ", message));
  node.set_op_type("Gather");
  node.add_input(TextOf(one));
  node.add_input(TextOf(index));
  node.add_output(TextOf(output));
}

Variable GraphBuilder::NewVariable(DType dtype, int rank, Depth owner) {
  variables_.push_back({dtype, rank, owner});
  return static_cast<Variable>(variables_.size() - 1);
}

Variable GraphBuilder::NewSequence(DType dtype, Depth owner) {
  variables_.push_back({dtype, std::nullopt, owner});
  return static_cast<Variable>(variables_.size() - 1);
}

proto::Type GraphBuilder::TypeOf(Variable variable) const {
  proto::Type tensor = EncodeType(InfoOf(variable).dtype, Shape::UnknownRank());
  if (InfoOf(variable).rank) return tensor;
  proto::Type sequence;
  *sequence.mutable_sequence_type()->mutable_elem_type() = std::move(tensor);
  return sequence;
}

Name GraphBuilder::Unset(Variable variable) {
  const VariableInfo info = InfoOf(variable);
  if (info.rank) {
    const std::vector<int64_t> zero(*info.rank == 0 ? 1 : 0);
    return Constant(
        Literal::OfTensor(Tensor::FromInts(info.dtype, std::vector<int64_t>(*info.rank), zero)));
  }
  const Name empty = NewName(info.owner);
  proto::Node& node = *scopes_[info.owner].graph.add_node();
  node.set_op_type("SequenceEmpty");
  *node.add_attribute() = EncodeAttribute("dtype", Literal::Int(NumberOf(info.dtype)));
  node.add_output(TextOf(empty));
  return empty;
}

Name GraphBuilder::Find(Variable variable, Depth depth, bool carries) {
  for (;; --depth) {
    Scope& scope = scopes_[depth];
    if (const auto bound = scope.bindings.find(variable); bound != scope.bindings.end()) {
      return bound->second;
    }
    if (depth == InfoOf(variable).owner) return Unset(variable);
    if (scope.is_loop && carries) {
      return scope.bindings[variable] = scope.carried[variable] = NewName(depth);
    }
  }
}

absl::Status GraphBuilder::Open(bool is_loop) {
  if (depth() == kMaxSubgraphDepth) {
    return absl::OutOfRangeError(
        absl::StrCat("branches and loops that nest more than ", kMaxSubgraphDepth, " deep"));
  }
  scopes_.push_back({.is_loop = is_loop});
  return absl::OkStatus();
}

GraphBuilder::Scope GraphBuilder::Close() {
  Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  std::erase_if(scope.bindings,
                [&](const auto& binding) { return InfoOf(binding.first).owner > depth(); });
  return scope;
}

// A subgraph may give only values of its own, and each of them once.
void GraphBuilder::AddSubgraphOutput(Scope& scope, Name value, proto::Type type) {
  const auto makes = [&](const proto::Node& node) { return node.output(0) == TextOf(value); };
  const auto gives = [&](const proto::ValueInfo& output) { return output.name() == TextOf(value); };
  if (std::ranges::none_of(scope.graph.node(), makes) ||
      std::ranges::any_of(scope.graph.output(), gives)) {
    proto::Node& node = *scope.graph.add_node();
    node.set_op_type("Identity");
    node.add_input(TextOf(value));
    value = NewName(depth() + 1);
    node.add_output(TextOf(value));
  }
  Declare(*scope.graph.add_output(), value, std::move(type));
}

absl::Status GraphBuilder::If(Name condition, Code on_true, Code on_false) {
  std::vector<Scope> arms;
  std::set<Variable> changed;
  for (const Code code : {on_true, on_false}) {
    HYPHA_RETURN_IF_ERROR(Open(/*is_loop=*/false));
    HYPHA_RETURN_IF_ERROR(code());
    arms.push_back(Close());
    for (const auto& [variable, value] : arms.back().bindings) changed.insert(variable);
  }
  // A node needs an output, even if its branches only make assertions.
  if (changed.empty()) changed.insert(NewVariable(DType::kBool, 0, depth()));
  proto::Node node;
  node.set_op_type("If");
  node.add_input(TextOf(condition));
  for (const Variable variable : changed) {
    for (Scope& arm : arms) {
      const auto bound = arm.bindings.find(variable);
      AddSubgraphOutput(arm, bound != arm.bindings.end() ? bound->second : Get(variable),
                        TypeOf(variable));
    }
    Set(variable, NewName(depth()));
    node.add_output(TextOf(Get(variable)));
  }
  AddGraphAttribute(node, "then_branch", std::move(arms[0].graph));
  AddGraphAttribute(node, "else_branch", std::move(arms[1].graph));
  *scopes_.back().graph.add_node() = std::move(node);
  return absl::OkStatus();
}

absl::Status GraphBuilder::Loop(Name limit, std::optional<Variable> goes_on,
                                absl::FunctionRef<absl::Status(Name trip)> body) {
  HYPHA_RETURN_IF_ERROR(Open(/*is_loop=*/true));
  const Name trip = NewName(depth());
  const Name condition = NewName(depth());
  HYPHA_RETURN_IF_ERROR(body(trip));
  const Name next_condition = goes_on ? GetSettled(*goes_on) : condition;
  Scope scope = Close();
  if (goes_on) scope.bindings.erase(*goes_on);
  const auto is_unchanged = [&](const auto& binding) {
    return scope.carried.contains(binding.first) && scope.carried[binding.first] == binding.second;
  };
  // A node needs an output, even if its trips only make assertions.
  if (std::ranges::all_of(scope.bindings, is_unchanged)) {
    scope.bindings.emplace(NewVariable(DType::kBool, 0, depth()), condition);
  }

  proto::Node node;
  node.set_op_type("Loop");
  node.add_input(limit == Name::kNone ? "" : TextOf(limit));
  node.add_input(TextOf(Constant(Literal::Bool(true))));
  Declare(*scope.graph.add_input(), trip, EncodeType(DType::kI64, {}));
  Declare(*scope.graph.add_input(), condition, EncodeType(DType::kBool, {}));
  AddSubgraphOutput(scope, next_condition, EncodeType(DType::kBool, {}));
  for (const auto& [variable, last] : scope.bindings) {
    const Name initial = Get(variable);
    const auto carried = scope.carried.find(variable);
    const Name first = carried != scope.carried.end() ? carried->second : NewName(depth() + 1);
    if (first == last) {
      aliases_[TextOf(first)] = TextOf(initial);
      continue;
    }
    node.add_input(TextOf(initial));
    Declare(*scope.graph.add_input(), first, TypeOf(variable));
    AddSubgraphOutput(scope, last, TypeOf(variable));
    Set(variable, NewName(depth()));
    node.add_output(TextOf(Get(variable)));
  }
  AddGraphAttribute(node, "body", std::move(scope.graph));
  *scopes_.back().graph.add_node() = std::move(node);
  return absl::OkStatus();
}

proto::Graph GraphBuilder::Finish() && {
  proto::Graph graph = std::move(scopes_.front().graph);
  graph.set_name("main");
  Texts used;
  for (const proto::ValueInfo& input : graph.input()) used.insert(input.name());
  Prune(graph, aliases_, used);
  auto& initializers = *graph.mutable_initializer();
  initializers.erase(
      std::remove_if(initializers.begin(), initializers.end(),
                     [&](const proto::Tensor& tensor) { return !used.contains(tensor.name()); }),
      initializers.end());
  return graph;
}

}  // namespace hypha::ir::onnx
