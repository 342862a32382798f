#include "ir/mindir/reader.h"

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/builder.h"
#include "ir/diagnostic.h"
#include "ir/mindir/attributes.h"
#include "ir/mindir/container.h"
#include "ir/mindir/decode.h"
#include "ir/mindir/in_place.h"
#include "ir/mindir/mindir.pb.h"
#include "ir/mindir/nodes.h"
#include "ir/mindir/operators.h"
#include "ir/mindir/outline.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"
#include "ir/verifier.h"

namespace hypha::ir::mindir {
namespace {

using Kind = Symbol::Kind;

// A rule with a parameter of this name is told how many results the node was saved with.
constexpr std::string_view kResultCount = "result_count";
// One with a parameter of this name is given a weight in which it counts its random numbers.
constexpr std::string_view kRandomState = "random_state";

// Undetermined when the file has none, or one that Hypha cannot express.
Type StoredType(const Symbol& call) {
  const auto stored = std::ranges::find_if(call.node->attribute(), IsStoredType);
  return stored == call.node->attribute().end() ? Type() : DecodeType(*stored).value_or(Type());
}

// These only order other nodes, which the outline has done.
bool OnlyOrders(std::string_view op) { return op == "UpdateState" || op == "ControlDepend"; }

class Importer {
 public:
  Importer(Outline outline, RuleFinder find_rule)
      : outline_(std::move(outline)),
        find_rule_(find_rule),
        values_(symbols_.size()),
        graph_ids_(outline_.graphs.size()) {
    source_->path = outline_.path;
    builder_.module().source = source_;
  }

  absl::StatusOr<Module> Run() && {
    HYPHA_RETURN_IF_ERROR(ImportWeights());
    HYPHA_RETURN_IF_ERROR(storage_.TraceWrites());
    FindUses();
    for (const int graph : outline_.reachable) HYPHA_RETURN_IF_ERROR(DeclareGraph(graph));
    HYPHA_RETURN_IF_ERROR(ImportWrittenConstants());
    for (const int graph : outline_.reachable) HYPHA_RETURN_IF_ERROR(ImportBody(graph));
    builder_.module().entry = graph_ids_[0];
    HYPHA_RETURN_IF_ERROR(Verify(builder_.module()));
    return std::move(builder_).Finish();
  }

 private:
  Location LocationOf(SymbolId symbol) {
    source_->nodes.push_back(outline_.PlaceOf(symbol));
    return {static_cast<uint32_t>(source_->nodes.size() - 1)};
  }

  template <typename T>
  absl::StatusOr<T> At(SymbolId symbol, absl::StatusOr<T> result) const {
    if (result.ok()) return result;
    return outline_.ErrorAt(symbol, result.status().message());
  }

  absl::Status ImportWeights() {
    for (SymbolId id = 0; id < std::ssize(symbols_); ++id) {
      proto::Tensor* stored = symbols_[id].weight;
      if (stored == nullptr) continue;
      Weight weight{.name = std::string(ShortName(stored->name())), .location = LocationOf(id)};
      HYPHA_ASSIGN_OR_RETURN(weight.type, At(id, DecodeTensorType(*stored)));
      if (stored->has_raw_data()) {
        HYPHA_ASSIGN_OR_RETURN(weight.value, At(id, TakeTensor(*stored)));
      }
      values_[id] = builder_.AddWeight(std::move(weight));
    }
    return absl::OkStatus();
  }

  // Imports as weights the constants that the model writes. Each run starts from their saved
  // values.
  absl::Status ImportWrittenConstants() {
    for (SymbolId id = 0; id < std::ssize(symbols_); ++id) {
      if (symbols_[id].kind != Kind::kConstant || !storage_.KeepsWrites(id)) continue;
      HYPHA_ASSIGN_OR_RETURN(const Operand constant, ValueOf(id));
      const Literal value = builder_.module().literals[constant.index];
      if (value.kind() != LiteralKind::kTensor) {
        return outline_.ErrorAt(id, "this constant is written in place, but is not a tensor");
      }
      const Location location = LocationOf(id);
      const Operand weight = builder_.AddWeight({.name = absl::StrCat("constant.", id),
                                                 .type = value.type(),
                                                 .value = value.tensor(),
                                                 .location = location});
      builder_.Call(graph_ids_[0], "Assign", {weight, constant}, location);
      values_[id] = weight;
    }
    return absl::OkStatus();
  }

  // A tuple that is made only to be waited for needs no statement.
  void FindUses() {
    is_used_.resize(symbols_.size());
    for (const Symbol& call : symbols_) {
      if (OnlyOrders(call.op)) continue;
      const size_t count = call.op == "Depend" ? 1 : call.arguments.size();
      for (size_t i = 0; i < std::min(count, call.arguments.size()); ++i) {
        is_used_[call.arguments[i]] = true;
      }
      if (call.callee != kNoSymbol) is_used_[call.callee] = true;
    }
    for (const GraphOutline& graph : outline_.graphs) {
      for (const SymbolId result : graph.results) is_used_[result] = true;
    }
  }

  absl::Status DeclareGraph(int index) {
    const GraphOutline& graph = outline_.graphs[index];
    const GraphId id = builder_.AddGraph(
        std::string(index == 0 ? "main" : symbols_[graph.symbol].name),
        graph.parent < 0 ? kNoGraph : graph_ids_[graph.parent], LocationOf(graph.symbol));
    graph_ids_[index] = id;
    values_[graph.symbol] = Operand::OfGraph(id);
    absl::flat_hash_set<std::string> names;
    for (const SymbolId input : graph.inputs) {
      HYPHA_ASSIGN_OR_RETURN(const Annotation annotation, InputAnnotation(input));
      std::string name(ShortName(symbols_[input].name));
      while (name.empty() || !names.insert(name).second) absl::StrAppend(&name, ".", input);
      const bool is_monad = annotation.type.kind() == TypeKind::kMonad;
      if (!is_monad || index != 0) {
        values_[input] =
            builder_.AddParameter(id, {name, std::nullopt}, annotation, LocationOf(input));
      }
      if (is_monad) values_[input] = monad_;
    }
    for (const SymbolId call : graph.calls) {
      if (symbols_[call].op == "raise") raises_.emplace(graph.symbol, call);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Annotation> InputAnnotation(SymbolId id) const {
    const Symbol& input = symbols_[id];
    const absl::StatusOr<Type> type = DecodeType(*input.input);
    if (!type.ok() && input.graph == 0 && !absl::IsNotFound(type.status())) {
      return At(id, type).status();
    }
    if (!type.ok()) return Annotation();
    if (input.graph == 0) return Annotation{TypeRole::kDeclared, *type};
    const bool is_weight = storage_.RefersToWeight(id) && type->kind() == TypeKind::kTensor;
    return Annotation{TypeRole::kHint, is_weight ? Type::Ref(type->dtype(), type->shape()) : *type};
  }

  absl::Status ImportBody(int index) {
    const GraphOutline& graph = outline_.graphs[index];
    graph_ = graph_ids_[index];
    overwritten_.clear();
    for (const SymbolId call : graph.calls) HYPHA_RETURN_IF_ERROR(ImportCall(call));
    HYPHA_ASSIGN_OR_RETURN(const std::vector<Operand> results, ValuesOf(graph.results));
    const Location location = builder_.module().graphs[graph_].location;
    builder_.Return(
        graph_,
        results.size() == 1 ? results[0] : builder_.Call(graph_, "MakeTuple", results, location),
        location);
    return absl::OkStatus();
  }

  absl::StatusOr<Operand> ValueOf(SymbolId id) {
    const Symbol& symbol = symbols_[id];
    if (symbol.kind == Kind::kPrimitive) return outline_.ErrorAt(id, "an operator is not a value");
    if (symbol.kind == Kind::kConstant && !values_[id]) {
      if (symbol.node->attribute().empty()) return outline_.ErrorAt(id, "a constant has no value");
      HYPHA_ASSIGN_OR_RETURN(Literal value, At(id, TakeValue(*symbol.node->mutable_attribute(0))));
      const bool is_monad = value.kind() == LiteralKind::kMonad;
      values_[id] = is_monad ? monad_ : builder_.AddLiteral(std::move(value));
    }
    if (!values_[id]) return outline_.ErrorAt(id, "this value is used outside of its graph");
    const auto latest = overwritten_.find(storage_.Of(id));
    return latest == overwritten_.end() ? *values_[id] : latest->second;
  }

  absl::StatusOr<std::vector<Operand>> ValuesOf(const std::vector<SymbolId>& symbols) {
    std::vector<Operand> values;
    for (const SymbolId symbol : symbols) {
      HYPHA_ASSIGN_OR_RETURN(values.emplace_back(), ValueOf(symbol));
    }
    return values;
  }

  absl::Status ImportCall(SymbolId id) {
    const Symbol& call = symbols_[id];
    if (OnlyOrders(call.op)) {
      values_[id] = call.op == "UpdateState" ? monad_ : builder_.AddLiteral(Literal::Bool(true));
      return absl::OkStatus();
    }
    if (call.op == "Depend" && !call.arguments.empty()) {
      HYPHA_ASSIGN_OR_RETURN(values_[id], ValueOf(call.arguments[0]));
      return absl::OkStatus();
    }
    if (!is_used_[id] && CanonicalOperator(call.op) == "MakeTuple") return absl::OkStatus();

    location_ = LocationOf(id);
    const size_t first_new_node = builder_.module().nodes.size();
    HYPHA_ASSIGN_OR_RETURN(const Operand value, Translate(id));
    values_[id] = value;
    if (value.kind != OperandKind::kNode || value.index < first_new_node) return absl::OkStatus();
    Node& node = builder_.node(value);
    node.name = ShortName(call.name);
    if (const Type type = StoredType(call); type.kind() != TypeKind::kUndetermined) {
      node.annotation = {TypeRole::kHint, type};
      if (type.kind() == TypeKind::kMonad) values_[id] = monad_;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Operand> Translate(SymbolId id) {
    const Symbol& call = symbols_[id];
    HYPHA_ASSIGN_OR_RETURN(std::vector<Operand> inputs, ValuesOf(call.arguments));
    if (call.op.empty()) {
      HYPHA_ASSIGN_OR_RETURN(const Operand callee, ValueOf(call.callee));
      return builder_.Call(graph_, callee, std::move(inputs), location_);
    }
    const std::string_view op = CanonicalOperator(call.op);
    if (op == "Switch" && inputs.size() == 3) return ImportSwitch(call, std::move(inputs));
    if (op != "Partial" && op != "MakeTuple" && op != "TupleSetItem") {
      while (!inputs.empty() && inputs.back() == monad_) inputs.pop_back();
    }
    absl::StatusOr<Operand> value = WritesInPlace(call) ? ImportInPlace(id, std::move(inputs))
                                                        : ImportOperator(id, op, std::move(inputs));
    if (value.ok()) return value;
    return outline_.ErrorAt(id, absl::StrCat(call.op, ": ", value.status().message()));
  }

  const Attributes& AttributesOf(SymbolId id) {
    const Symbol& call = symbols_[id];
    const bool on_node = call.callee == kNoSymbol;
    const auto [entry, is_new] = attributes_.try_emplace(on_node ? id : call.callee);
    if (is_new) {
      entry->second =
          TakeAttributes(on_node ? *call.node->mutable_attribute()
                                 : *symbols_[call.callee].primitive->mutable_attribute(),
                         on_node);
    }
    return entry->second;
  }

  Operand AddCall(std::string_view callee, std::vector<Operand> arguments,
                  std::vector<std::string> keywords = {}) {
    const Operand call = builder_.Call(graph_, callee, std::move(arguments), location_);
    builder_.node(call).keywords = std::move(keywords);
    return call;
  }

  absl::StatusOr<Operand> ImportOperator(SymbolId id, std::string_view op,
                                         std::vector<Operand> inputs) {
    const Attributes& attributes = AttributesOf(id);
    if (IsStructural(op)) {
      HYPHA_RETURN_IF_ERROR(CheckAllRead(op, attributes, {}));
      return AddCall(op, std::move(inputs));
    }
    const Rule rule = find_rule_(op);
    if (rule.parameters == nullptr) {
      return ImportForeign(rule.callee, std::move(inputs), attributes);
    }
    HYPHA_RETURN_IF_ERROR(CheckAllRead(op, attributes, *rule.parameters));
    std::vector<std::string> keywords;
    for (size_t i = inputs.size(); i < rule.parameters->size(); ++i) {
      const Parameter& parameter = (*rule.parameters)[i];
      if (parameter.name == kRandomState) {
        inputs.push_back(RandomState());
        keywords.push_back(parameter.name);
        continue;
      }
      HYPHA_ASSIGN_OR_RETURN(std::optional<Literal> value, OptionFor(id, parameter.name));
      if (!value && !parameter.default_value && parameter.kind == ParameterKind::kPlain) {
        return absl::InvalidArgumentError(parameter.name + " is missing");
      }
      if (!value && rule.takes_keywords) continue;
      inputs.push_back(builder_.AddLiteral(value ? *value : *parameter.default_value));
      if (rule.takes_keywords) keywords.push_back(parameter.name);
    }
    return AddCall(rule.callee, std::move(inputs), std::move(keywords));
  }

  Operand RandomState() {
    if (!random_state_) {
      const Tensor zero = Tensor::FromInts(DType::kI64, {}, {{0}});
      random_state_ = builder_.AddWeight(
          {.name = "random.state", .type = zero.type(), .value = zero, .location = location_});
    }
    return *random_state_;
  }

  // What the node says of a parameter for which it has no input.
  absl::StatusOr<std::optional<Literal>> OptionFor(SymbolId id, std::string_view parameter) {
    if (parameter == kResultCount) {
      const Type results = StoredType(symbols_[id]);
      if (results.kind() == TypeKind::kTuple) return Literal::Int(std::ssize(results.items()));
    }
    const absl::StatusOr<Literal>* attribute = FindAttribute(AttributesOf(id), parameter);
    if (attribute == nullptr) return std::nullopt;
    HYPHA_RETURN_IF_ERROR(attribute->status());
    return **attribute;
  }

  // An embedder may have registered it, so its attributes are passed too, as keywords.
  Operand ImportForeign(std::string_view callee, std::vector<Operand> inputs,
                        const Attributes& attributes) {
    std::vector<std::string> keywords;
    for (const auto& [name, value] : attributes) {
      if (!value.ok() || !IsWord(name)) continue;
      keywords.push_back(name);
      inputs.push_back(builder_.AddLiteral(*value));
    }
    return AddCall(callee, std::move(inputs), std::move(keywords));
  }

  // A weight is written. Any other tensor is a value, which the new one replaces from here on.
  absl::StatusOr<Operand> ImportInPlace(SymbolId id, std::vector<Operand> inputs) {
    const Symbol& call = symbols_[id];
    const Operand target = inputs.empty() ? monad_ : inputs.front();
    const std::string_view op = CanonicalOperator(call.op);
    const bool is_weight = !storage_.WritesTemporary(id);
    const bool is_assignment = op.starts_with("Assign");
    if (is_weight && is_assignment && !storage_.KeepsWrites(storage_.Of(id))) {
      HYPHA_RETURN_IF_ERROR(ImportOperator(id, op, std::move(inputs)).status());
      return target;  // The result is the weight itself, so it shows later writes too.
    }
    const std::string_view pure = op == "Assign" ? "Copy" : absl::StripPrefix(op, "Assign");
    HYPHA_ASSIGN_OR_RETURN(Operand value, ImportOperator(id, pure, std::move(inputs)));
    // An unknown operator can be analyzed only with its stored type.
    if (!IsStructural(pure) && find_rule_(pure).parameters == nullptr) {
      builder_.node(value).annotation = {TypeRole::kHint, StoredType(call)};
    }
    value = AddCall(find_rule_("TypeAs").callee, {value, target});
    if (!is_weight) return overwritten_[storage_.Of(id)] = value;
    builder_.Call(graph_, "Assign", {target, value}, location_);
    return target;
  }

  // The message of the error, if the branch's own graph raises one.
  std::optional<std::string> RaisedBy(SymbolId branch) {
    const Symbol& partial = symbols_[branch];
    const bool is_partial = partial.op == "Partial" && !partial.arguments.empty();
    const auto raise = raises_.find(is_partial ? partial.arguments[0] : branch);
    if (raise == raises_.end()) return std::nullopt;
    std::vector<SymbolId> parts = symbols_[raise->second].arguments;
    parts.resize(std::min<size_t>(parts.size(), 2));  // The class of the error, and its message.
    std::string message;
    for (const SymbolId part : parts) {
      if (!message.empty()) message += ": ";
      const bool is_joined = symbols_[part].op == "JoinedStr";
      for (const SymbolId piece : is_joined ? symbols_[part].arguments : std::vector{part}) {
        const absl::StatusOr<Operand> value = ValueOf(piece);
        const bool is_text = value.ok() && value->kind == OperandKind::kLiteral &&
                             RecordedType(builder_.module(), *value).kind() == TypeKind::kString;
        message += is_text ? builder_.module().literals[value->index].text() : "?";
      }
    }
    return message;
  }

  // MindSpore guards its shapes with `if bad: raise`, which is an assertion and not a branch.
  Operand ImportSwitch(const Symbol& call, std::vector<Operand> inputs) {
    for (const int branch : {1, 2}) {
      const std::optional<std::string> message = RaisedBy(call.arguments[branch]);
      if (!message) continue;
      const Operand holds =
          branch == 1 ? builder_.Call(graph_, "LogicalNot", {inputs[0]}, location_) : inputs[0];
      builder_.Call(graph_, "Assert", {holds, builder_.AddLiteral(Literal::String(*message))},
                    location_);
      return inputs[3 - branch];
    }
    return builder_.Call(graph_, "Switch", std::move(inputs), location_);
  }

  Outline outline_;
  RuleFinder find_rule_;
  const std::vector<Symbol>& symbols_ = outline_.symbols;
  Storage storage_{outline_};
  std::shared_ptr<Source> source_ = std::make_shared<Source>();
  Builder builder_;
  Operand monad_ = builder_.AddLiteral(Literal::Monad());
  std::vector<std::optional<Operand>> values_;  // For each symbol.
  std::vector<bool> is_used_;
  std::vector<GraphId> graph_ids_;
  std::map<SymbolId, Attributes> attributes_;
  std::optional<Operand> random_state_;
  absl::flat_hash_map<SymbolId, SymbolId> raises_;  // By graph.

  // These members say which part of the model is being imported.
  GraphId graph_ = kNoGraph;
  Location location_;
  absl::flat_hash_map<SymbolId, Operand> overwritten_;
};

absl::StatusOr<Module> Import(const absl::Status& loaded, proto::Model& model,
                              const std::string& path, RuleFinder find_rule) {
  if (!loaded.ok()) {
    return ErrorAt({.path = path}, {}, std::string(loaded.message()), "", loaded.code());
  }
  HYPHA_ASSIGN_OR_RETURN(Outline outline, MakeOutline(model, path));
  return Importer(std::move(outline), find_rule).Run();
}

}  // namespace

absl::StatusOr<Module> ReadModel(const std::string& path, RuleFinder find_rule) {
  proto::Model model;
  return Import(LoadMessage(path, model), model, path, find_rule);
}

absl::StatusOr<Module> ParseModel(std::string_view bytes, const std::string& path,
                                  RuleFinder find_rule) {
  proto::Model model;
  return Import(ParseMessage(bytes, model), model, path, find_rule);
}

}  // namespace hypha::ir::mindir
