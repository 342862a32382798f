#include "ir/mindir/writer.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "ir/diagnostic.h"
#include "ir/mindir/encode.h"
#include "ir/mindir/mindir.pb.h"
#include "ir/mindir/nodes.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"

namespace hypha::ir::mindir {
namespace {

using Names = std::vector<std::string>;

// Operators with no attributes that MindSpore has not moved to its newer kind of primitive.
constexpr std::string_view kOlderKind[] = {
    "MakeTuple",
    "TupleGetItem",
    "Partial",
    "Switch",
    "switch_layer",
    "Load",
    "Depend",
    "UpdateState",
    "TensorMove",
    "TensorToScalar",
    "TensorToTuple",
    "DynamicBroadcastGradientArgs",
    "Softplus",
    "TruncateDiv",
    "Mod",
    "BitwiseAnd",
    "BitwiseOr",
    "BitwiseXor",
    "Invert",
    "IsNan",
    "TensorScatterUpdate",
    "LogMatrixDeterminant",
};

constexpr std::string_view kTooLarge = "the model would pass the 2 GiB that a MindIR file can hold";

bool IsPlainTuple(const Literal& value, int depth = 0) {
  return depth < kMaxEncodedNesting &&
         std::ranges::all_of(
             value.items(),
             [&](const Literal& item) {
               return item.kind() == LiteralKind::kScalar ||
                      (item.kind() == LiteralKind::kTuple && IsPlainTuple(item, depth + 1));
             });
}

// Writes a lowered module. MindSpore runs only graphs that capture nothing and orders effects only
// by data, so a graph takes the weights that it needs first and, if the program writes, a monad
// last.
class Writer {
 public:
  explicit Writer(const Module& module) : module_(module), weights_of_(module.graphs.size()) {
    writes_ = std::ranges::any_of(module.nodes, [&](const Node& node) { return Writes(node); });
  }

  absl::StatusOr<std::string> Run() && {
    model_.set_ir_version("0.1.1");
    model_.set_producer_name("Hypha");
    model_.set_model_version("2.10.0");
    model_.set_mind_ir_version(2);
    model_.set_little_endian(true);
    FindLiveParts();
    for (const GraphId graph : live_graphs_) HYPHA_RETURN_IF_ERROR(WriteGraph(graph));
    if (model_.ByteSizeLong() > INT_MAX) return absl::InvalidArgumentError(kTooLarge);
    return model_.SerializeAsString();
  }

 private:
  static bool IsUnknown(const Node& node) { return node.annotation.role == TypeRole::kHint; }

  // An unknown operator is taken to write any weight that it is passed. If it only read the weight,
  // MindSpore would have passed it a Load instead.
  bool Writes(const Node& node) const {
    if (!IsUnknown(node)) return PrimitiveOf(module_, node) == "Assign";
    return std::ranges::any_of(node.arguments, [&](Operand argument) {
      return RecordedType(module_, argument).kind() == TypeKind::kRef;
    });
  }

  // Finds the statements and graphs that matter, and the weights that each graph needs.
  void FindLiveParts() {
    is_live_.resize(module_.nodes.size());
    std::vector<std::vector<GraphId>> users(module_.graphs.size());
    std::vector<std::pair<GraphId, WeightId>> needs;
    live_graphs_.assign(1, module_.entry);
    for (size_t next = 0; next < live_graphs_.size(); ++next) {
      const GraphId id = live_graphs_[next];
      const auto use = [&](Operand used) {
        if (used.kind == OperandKind::kNode) is_live_[used.index] = true;
        if (used.kind == OperandKind::kWeight) needs.emplace_back(id, used.index);
        if (used.kind != OperandKind::kGraph) return;
        if (users[used.index].empty()) live_graphs_.push_back(used.index);
        users[used.index].push_back(id);
      };
      const Graph& graph = module_.graphs[id];
      use(*graph.result);
      for (auto at = graph.statements.rbegin(); at != graph.statements.rend(); ++at) {
        const Node& node = module_.nodes[*at];
        const std::string_view op = PrimitiveOf(module_, node);
        if (Writes(node) || IsUnknown(node) || (op.empty() && writes_)) is_live_[*at] = true;
        if (!is_live_[*at]) continue;
        use(node.callee);
        std::ranges::for_each(node.arguments, use);
      }
    }
    while (!needs.empty()) {
      const auto [graph, weight] = needs.back();
      needs.pop_back();
      if (!weights_of_[graph].insert(weight).second) continue;
      for (const GraphId user : users[graph]) needs.emplace_back(user, weight);
    }
  }

  std::string GraphName(GraphId id) const {
    if (id == module_.entry) return "main";
    std::string name = absl::StrCat(module_.graphs[id].name, "_", id);
    std::ranges::replace(name, ':', '_');  // A colon would end the graph's part of a node's name.
    return name;
  }

  // Returns `wanted` itself if that name is free, and otherwise a variant of it.
  std::string Unique(std::string_view wanted) {
    std::string name = absl::StrCat(graph_->name(), ":", wanted);
    while (wanted.empty() || !names_.insert(name).second) {
      absl::StrAppend(&name, ":", ++counter_);
      wanted = name;
    }
    return name;
  }

  std::string AddInput(std::string_view name, const Type& type) {
    proto::ValueInfo& input = *graph_->add_input();
    input.set_name(Unique(name));
    proto::Attribute encoded;
    if (!EncodeType(type, encoded)) return input.name();
    if (encoded.type() == proto::TENSORS) {
      *input.add_tensor() = encoded.tensors(0);
      if (type.kind() == TypeKind::kRef) input.mutable_tensor(0)->set_ref_key("");
    } else {
      *input.mutable_attr_info() = std::move(encoded);
    }
    return input.name();
  }

  absl::Status Reserve(const Tensor& tensor, Location location) {
    bytes_ += tensor.element_count() * ByteSize(tensor.dtype());
    if (bytes_ <= INT_MAX) return absl::OkStatus();
    return ErrorAt(*module_.source, location, std::string(kTooLarge));
  }

  absl::Status AddWeights() {
    for (WeightId id = 0; id < std::ssize(module_.weights); ++id) {
      const Weight& weight = module_.weights[id];
      if (!weight.value) {
        return ErrorAt(
            *module_.source, weight.location,
            absl::StrCat("the weight ", SpellName('%', weight.name), " has no value to save"),
            "give it one");
      }
      HYPHA_RETURN_IF_ERROR(Reserve(*weight.value, weight.location));
      proto::Tensor& tensor = *graph_->add_parameter();
      EncodeTensor(*weight.value, tensor);
      tensor.set_name(weight_names_[id] = Unique(weight.name));
      tensor.set_ref_key(weight.name);
    }
    return absl::OkStatus();
  }

  absl::Status WriteGraph(GraphId id) {
    const Graph& graph = module_.graphs[id];
    const bool is_root = id == module_.entry;
    graph_ = is_root ? model_.mutable_graph() : model_.add_functions();
    graph_->set_name(GraphName(id));
    for (const WeightId weight : is_root ? std::set<WeightId>() : weights_of_[id]) {
      weight_names_[weight] =
          AddInput(module_.weights[weight].name, RecordedType(module_, Operand::OfWeight(weight)));
    }
    for (const NodeId parameter : graph.parameters) {
      const Node& node = module_.nodes[parameter];
      node_names_[parameter] = AddInput(node.name, node.annotation.type);
    }
    if (is_root) HYPHA_RETURN_IF_ERROR(AddWeights());
    if (writes_ && !is_root) {
      state_ = AddInput("u", Type::Of(TypeKind::kMonad));
    } else {
      HYPHA_ASSIGN_OR_RETURN(state_, AddConstant(Literal::Monad()));
    }
    const std::string first_state = state_;
    for (const NodeId statement : graph.statements) {
      if (is_live_[statement]) HYPHA_RETURN_IF_ERROR(WriteStatement(statement));
    }
    HYPHA_ASSIGN_OR_RETURN(std::string result, NameOf(*graph.result));
    if (state_ != first_state) result = AddOperator("Depend", {result, state_});
    graph_->add_output()->set_name(result);
    return absl::OkStatus();
  }

  proto::Node& AddNode(std::string_view label, const std::string& op_type, const Names& inputs) {
    proto::Node& node = *graph_->add_node();
    node.set_name(Unique(absl::StrCat(label, ":", ++counter_)));
    node.add_output(node.name());
    node.set_op_type(op_type);
    node.mutable_input()->Assign(inputs.begin(), inputs.end());
    return node;
  }

  // Each call has a primitive of its own, since MindSpore keeps what it infers in them.
  proto::Primitive& AddPrimitive(std::string_view op, bool has_attributes, bool writes = false) {
    proto::Primitive& primitive = *model_.add_primitives();
    primitive.set_name(absl::StrCat("op ", op, " ", ++counter_));
    primitive.set_op_type(op);
    const bool is_older = has_attributes || std::ranges::count(kOlderKind, op) != 0;
    primitive.set_prim_type(is_older ? proto::Primitive::PRIMITIVE
                                     : proto::Primitive::PRIMITIVE_FUNCTION);
    const auto flag = [&](const char* name, const Literal& value) {
      proto::Attribute& attribute = *primitive.add_attribute();
      attribute.set_name(name);
      EncodeValue(value, attribute);
    };
    if (writes) flag("side_effect_mem", Literal::Bool(true));
    if (op == "Depend" || op == "Partial") flag("side_effect_propagate", Literal::Int(1));
    return primitive;
  }

  std::string AddOperator(std::string_view op, const Names& inputs) {
    return AddNode(op, "REF::" + AddPrimitive(op, false).name(), inputs).name();
  }

  absl::StatusOr<std::string> AddConstant(const Literal& value) {
    if (value.kind() == LiteralKind::kTuple && !IsPlainTuple(value)) {
      Names items;
      for (const Literal& item : value.items()) {
        HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), AddConstant(item));
      }
      return AddOperator("MakeTuple", items);
    }
    if (value.kind() == LiteralKind::kTensor)
      HYPHA_RETURN_IF_ERROR(Reserve(value.tensor(), location_));
    proto::Node& node = AddNode("constant", "Constant", {});
    node.add_attribute()->set_name("value");
    EncodeValue(value, *node.mutable_attribute(0));
    return node.name();
  }

  // Returns the name of the graph, followed by those of the weights that it takes.
  Names WithWeights(GraphId graph) {
    Names names = {GraphName(graph)};
    for (const WeightId weight : weights_of_[graph]) names.push_back(weight_names_[weight]);
    return names;
  }

  absl::StatusOr<std::string> NameOf(Operand operand) {
    switch (operand.kind) {
      case OperandKind::kNode:
        return node_names_[operand.index];
      case OperandKind::kWeight:
        return weight_names_[operand.index];
      case OperandKind::kLiteral:
        return AddConstant(module_.literals[operand.index]);
      case OperandKind::kGraph:
        return weights_of_[operand.index].empty()
                   ? GraphName(operand.index)
                   : AddOperator("Partial", WithWeights(operand.index));
      case OperandKind::kPrimitive:
        break;
    }
    return ErrorAt(
        *module_.source, location_,
        absl::StrCat("MindIR cannot express ", module_.primitives[operand.index], " as a value"));
  }

  // The names of a function and of its arguments.
  absl::StatusOr<Names> Application(Operand function, std::span<const Operand> arguments) {
    Names names;
    if (function.kind == OperandKind::kGraph) {
      names = WithWeights(function.index);
    } else {
      HYPHA_ASSIGN_OR_RETURN(names.emplace_back(), NameOf(function));
    }
    for (const Operand argument : arguments) {
      HYPHA_ASSIGN_OR_RETURN(names.emplace_back(), NameOf(argument));
    }
    return names;
  }

  // The callee's name, then the inputs.
  absl::StatusOr<Names> CallOf(const Node& node, std::string_view op) {
    if (op.empty()) return Application(node.callee, node.arguments);
    const std::span arguments = node.arguments;
    const size_t input_count = arguments.size() - node.keywords.size();
    Names names;
    if (op == "Partial") {
      HYPHA_ASSIGN_OR_RETURN(names, Application(arguments[0], arguments.subspan(1)));
    } else {
      for (const Operand input : arguments.first(input_count)) {
        HYPHA_ASSIGN_OR_RETURN(names.emplace_back(), NameOf(input));
      }
    }
    proto::Primitive& primitive = AddPrimitive(op, !node.keywords.empty(), Writes(node));
    for (size_t i = 0; i < node.keywords.size(); ++i) {
      proto::Attribute& attribute = *primitive.add_attribute();
      attribute.set_name(node.keywords[i]);
      EncodeValue(module_.literals[arguments[input_count + i].index], attribute);
    }
    names.insert(names.begin(), primitive.name());
    return names;
  }

  absl::Status WriteStatement(NodeId id) {
    const Node& node = module_.nodes[id];
    location_ = node.location;
    const std::string_view op = PrimitiveOf(module_, node);
    HYPHA_ASSIGN_OR_RETURN(Names inputs, CallOf(node, op));
    const std::string callee = "REF::" + inputs.front();
    inputs.erase(inputs.begin());
    const bool is_ordered = writes_ && (op.empty() || op == "Load" || Writes(node));
    if (is_ordered || op == "Load") inputs.push_back(state_);

    proto::Node& written = AddNode(node.name.empty() ? op : node.name, callee, inputs);
    if (proto::Attribute type; EncodeType(node.annotation.type, type)) {
      type.set_name("shape");
      *written.add_attribute() = std::move(type);
    }
    std::string& name = node_names_[id] = written.name();
    if (!is_ordered && !IsUnknown(node)) return absl::OkStatus();
    // MindSpore's Load shares the weight's memory, which a later write would change.
    if (op == "Load") name = AddOperator("TensorMove", {name});
    state_ = AddOperator("UpdateState", {state_, name});
    return absl::OkStatus();
  }

  const Module& module_;
  bool writes_ = false;
  std::vector<bool> is_live_;
  std::vector<GraphId> live_graphs_;
  std::vector<std::set<WeightId>> weights_of_;  // For each graph.

  proto::Model model_;
  std::set<std::string> names_;
  int64_t counter_ = 0;
  int64_t bytes_ = 0;

  // These members say which part of the model is being written.
  proto::Graph* graph_ = nullptr;
  std::map<NodeId, std::string> node_names_;
  std::map<WeightId, std::string> weight_names_;
  std::string state_;  // The latest monad.
  Location location_;
};

}  // namespace

absl::StatusOr<std::string> WriteModel(const Module& lowered) { return Writer(lowered).Run(); }

}  // namespace hypha::ir::mindir
