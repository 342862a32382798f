#include "ir/mindir/expander.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/limits.h"
#include "ir/mindir/dtypes.h"
#include "ir/status_macros.h"
#include "ir/text/parser.h"

namespace hypha::ir::mindir {
namespace {

// A number in a file can ask for any count of parts. Repeats no longer than a rank are free.
constexpr int64_t kMaxRepeats = 1 << 20;

bool IsIntegerLiteral(const Literal* literal) {
  return literal != nullptr && literal->kind() == LiteralKind::kScalar &&
         IsInteger(literal->dtype());
}

bool Matches(const Literal& a, const Literal& b) {
  if (a.kind() != b.kind()) return false;
  if (a.kind() == LiteralKind::kScalar) return a.AsDouble() == b.AsDouble();
  if (a.kind() == LiteralKind::kString) return absl::EqualsIgnoreCase(a.text(), b.text());
  return a == b;
}

std::string KindName(TypeKind kind) {
  switch (kind) {
    case TypeKind::kScalar:
      return "scalar";
    case TypeKind::kTensor:
      return "tensor";
    case TypeKind::kRef:
      return "ref";
    case TypeKind::kTuple:
    case TypeKind::kIntTuple:
      return "tuple";
    case TypeKind::kNone:
      return "none";
    default:
      return "other";
  }
}

Literal Boxed(const Literal& value, const Literal* dtype) {
  if (value.kind() == LiteralKind::kTuple) {
    std::vector<Literal> items;
    for (const Literal& item : value.items()) items.push_back(Boxed(item, dtype));
    return Literal::Tuple(std::move(items));
  }
  if (value.kind() != LiteralKind::kScalar) return value;
  const DType wanted = dtype != nullptr ? dtype->dtype() : value.dtype();
  return Literal::OfTensor(IsFloat(value.dtype())
                               ? Tensor::FromDoubles(wanted, {}, {{value.AsDouble()}})
                               : Tensor::FromInts(wanted, {}, {{value.AsInt()}}));
}

// Integers come out as i64, which is what MindSpore wants of sizes and axes.
Literal Unboxed(const Literal& value) {
  std::vector<Literal> items;
  if (value.kind() == LiteralKind::kTuple) {
    for (const Literal& item : value.items()) items.push_back(Unboxed(item));
    return Literal::Tuple(std::move(items));
  }
  if (IsIntegerLiteral(&value)) return Literal::Int(value.AsInt());
  if (value.kind() != LiteralKind::kTensor || value.tensor().sizes().size() > 1) return value;
  const Tensor& tensor = value.tensor();
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    items.push_back(IsInteger(tensor.dtype()) ? Literal::Int(tensor.IntAt(i))
                                              : Literal::Float(tensor.DoubleAt(i), tensor.dtype()));
  }
  return tensor.sizes().empty() ? items.front() : Literal::Tuple(std::move(items));
}

Dim Arithmetic(std::string_view primitive, const Dim& a, const Dim& b) {
  if (primitive == "Add") return a + b;
  if (primitive == "Sub") return a - b;
  if (primitive == "Mul") return a * b;
  if (primitive == "FloorDiv") return FloorDiv(a, b);
  if (primitive == "Mod") return a - b * FloorDiv(a, b);
  if (primitive == "Maximum") return std::max(a.value(), b.value());
  return Dim::Unknown();
}

}  // namespace

Literal QueryType(std::string_view word, const Type& type) {
  const TypeKind kind = type.kind();
  if (word == "kind") return Literal::String(KindName(kind));
  if (word == "length") {
    return kind == TypeKind::kTuple ? Literal::Int(std::ssize(type.items())) : Literal();
  }
  if (kind != TypeKind::kScalar && kind != TypeKind::kTensor && kind != TypeKind::kRef) return {};
  if (word == "dtype") return Literal::OfDType(type.dtype());
  if (!type.shape().has_rank()) return {};
  if (word == "rank") return Literal::Int(type.shape().rank());
  CHECK_EQ(word, "sizes");
  std::vector<int64_t> sizes;
  for (const Dim& dim : type.shape().dims()) sizes.push_back(dim.is_constant() ? dim.value() : -1);
  return Literal::Ints(sizes);
}

std::string_view PrimitiveOf(const Module& module, const Node& node) {
  if (node.is_parameter || node.callee.kind != OperandKind::kPrimitive) return {};
  return module.primitives[node.callee.index];
}

Type RecordedType(const Module& module, Operand operand) {
  switch (operand.kind) {
    case OperandKind::kNode:
      return module.nodes[operand.index].annotation.type;
    case OperandKind::kLiteral:
      return module.literals[operand.index].type();
    case OperandKind::kWeight: {
      const Type& type = module.weights[operand.index].type;
      return Type::Ref(type.dtype(), type.shape());
    }
    default:
      return Type::Of(TypeKind::kFunction);
  }
}

Expander::Expander(std::string_view table, Builder& builder) : builder_(builder) {
  absl::StatusOr<Module> parsed = ParseModule(std::string(table));
  CHECK(parsed.ok()) << parsed.status().message();
  table_ = *std::move(parsed);
  is_used_.resize(table_.nodes.size());
  const auto use = [&](Operand operand) {
    if (operand.kind == OperandKind::kNode) is_used_[operand.index] = true;
  };
  for (const Node& node : table_.nodes) {
    if (!node.is_parameter) use(node.callee);
    std::ranges::for_each(node.arguments, use);
  }
  for (const Graph& rule : table_.graphs) rules_.emplace(rule.name, &rule);
}

const Graph* Expander::Find(std::string_view name) const {
  const auto found = rules_.find(name);
  // Graphs in lower case are the table's own helpers.
  return found == rules_.end() || absl::ascii_islower(name.front()) ? nullptr : found->second;
}

absl::StatusOr<Operand> Expander::Expand(const Graph& rule, std::vector<Operand> arguments,
                                         GraphId graph, Location location) {
  graph_ = graph;
  location_ = location;
  return Inline(rule, std::move(arguments));
}

// A graph of a table reaches itself only to walk a type, so this recursion is shallow.
absl::StatusOr<Operand> Expander::Inline(const Graph& rule, std::vector<Operand> arguments) {
  if (arguments.size() > rule.parameters.size()) {
    return absl::InvalidArgumentError(absl::StrCat("it takes ", rule.parameters.size(),
                                                   " inputs but was given ", arguments.size()));
  }
  for (const Parameter& parameter : std::span(rule.signature).subspan(arguments.size())) {
    if (!parameter.default_value) return absl::InvalidArgumentError(parameter.name + " is missing");
    arguments.push_back(builder_.AddLiteral(*parameter.default_value));
  }
  Frame frame;
  for (size_t i = 0; i < arguments.size(); ++i) frame.emplace(rule.parameters[i], arguments[i]);
  for (const NodeId statement : rule.statements) {
    if (is_used_[statement] && table_.nodes[statement].name.empty()) continue;
    HYPHA_RETURN_IF_ERROR(Copy(Operand::OfNode(statement), frame).status());
  }
  return Copy(*rule.result, frame);
}

absl::StatusOr<Operand> Expander::Copy(Operand operand, Frame& frame) {
  switch (operand.kind) {
    case OperandKind::kLiteral:
      return builder_.AddLiteral(table_.literals[operand.index]);
    case OperandKind::kPrimitive:
      return builder_.Primitive(table_.primitives[operand.index]);
    case OperandKind::kNode: {
      if (const auto found = frame.find(operand.index); found != frame.end()) return found->second;
      HYPHA_ASSIGN_OR_RETURN(const Operand copy, CopyCall(table_.nodes[operand.index], frame));
      return frame[operand.index] = copy;
    }
    default:
      return operand;  // A graph of the table, on its way to `map` or `fold`.
  }
}

absl::StatusOr<Operand> Expander::CopyCall(const Node& call, Frame& frame) {
  const std::string_view word = PrimitiveOf(table_, call);
  if (word == "if") {
    HYPHA_ASSIGN_OR_RETURN(const Operand condition, Copy(call.arguments[0], frame));
    return Copy(call.arguments[LiteralOf(condition)->AsBool() ? 1 : 2], frame);
  }
  std::vector<Operand> arguments;
  for (const Operand argument : call.arguments) {
    HYPHA_ASSIGN_OR_RETURN(arguments.emplace_back(), Copy(argument, frame));
  }
  if (call.callee.kind == OperandKind::kGraph) {
    return Inline(table_.graphs[call.callee.index], std::move(arguments));
  }
  if (word.empty()) {
    HYPHA_ASSIGN_OR_RETURN(const Operand callee, Copy(call.callee, frame));
    if (callee.kind != OperandKind::kPrimitive) {
      return builder_.Call(graph_, callee, std::move(arguments), location_);
    }
    return Emit(std::string(builder_.module().primitives[callee.index]), std::move(arguments),
                call.keywords);
  }
  if (word == "map" || word == "fold") return Repeat(word == "map", std::move(arguments));
  if (word == "switch_layer" || !absl::ascii_islower(word.front())) {
    return Emit(word, std::move(arguments), call.keywords);
  }
  if (word == "boxed" && LiteralOf(arguments[0]) == nullptr) return arguments[0];
  HYPHA_ASSIGN_OR_RETURN(Literal answer, Query(word, arguments));
  return builder_.AddLiteral(std::move(answer));
}

absl::StatusOr<Operand> Expander::Repeat(bool is_map, std::vector<Operand> arguments) {
  const Graph& rule = table_.graphs[arguments.front().index];
  arguments.erase(arguments.begin());
  const Literal* literal = LiteralOf(arguments.front());
  if (!IsIntegerLiteral(literal)) {
    return absl::InvalidArgumentError("the rank or length of an operand must be known");
  }
  const int64_t count = literal->AsInt();
  if (count > kMaxRank && count > kMaxRepeats - repeats_) {
    return absl::InvalidArgumentError(
        absl::StrCat("its ", count, " parts pass the limit of ", kMaxRepeats, " for one model"));
  }
  if (count > kMaxRank) repeats_ += count;
  std::vector<Operand> items;
  for (int64_t i = 0; i < count; ++i) {
    arguments.front() = builder_.AddLiteral(Literal::Int(i));
    HYPHA_ASSIGN_OR_RETURN(const Operand item, Inline(rule, arguments));
    (is_map ? items.emplace_back() : arguments[1]) = item;
  }
  return is_map ? Emit("MakeTuple", std::move(items), {}) : arguments[1];
}

absl::StatusOr<Literal> Expander::Query(std::string_view word,
                                        std::span<const Operand> arguments) const {
  const Literal* literal = LiteralOf(arguments.front());
  if (word == "refuse") return absl::InvalidArgumentError(literal->text());
  if (word == "boxed")
    return Boxed(*literal, arguments.size() > 1 ? LiteralOf(arguments[1]) : nullptr);
  if (word == "unboxed") {
    if (literal == nullptr) return absl::InvalidArgumentError("its options must be constants");
    return Unboxed(*literal);
  }
  if (word == "constant") return Literal::Bool(literal != nullptr);
  if (word == "is") {
    return Literal::Bool(literal != nullptr &&
                         std::ranges::any_of(arguments.subspan(1), [&](Operand choice) {
                           return LiteralOf(choice) && Matches(*literal, *LiteralOf(choice));
                         }));
  }
  if (word == "id_of_dtype" || word == "dtype_of_id") {
    std::optional<DType> dtype;
    if (literal != nullptr && literal->kind() == LiteralKind::kDType) dtype = literal->dtype();
    if (IsIntegerLiteral(literal)) dtype = DTypeOfTypeId(literal->AsInt());
    if (!dtype) return absl::InvalidArgumentError("its dtype is not constant, or is not supported");
    return word == "id_of_dtype" ? Literal::Int(NumbersOf(*dtype).type_id)
                                 : Literal::OfDType(*dtype);
  }
  if (word == "length" && literal != nullptr && literal->kind() == LiteralKind::kTuple) {
    return Literal::Int(std::ssize(literal->items()));
  }
  if (const Node* tuple = TupleMaker(arguments.front()); tuple != nullptr && word == "length") {
    return Literal::Int(std::ssize(tuple->arguments));
  }
  return QueryType(word, RecordedType(builder_.module(), arguments.front()));
}

Operand Expander::Emit(std::string_view primitive, std::vector<Operand> arguments,
                       std::vector<std::string> keywords) {
  if (std::optional<Literal> folded = Fold(primitive, arguments)) {
    return builder_.AddLiteral(*std::move(folded));
  }
  if (const std::optional<Operand> item = Forward(primitive, arguments)) return *item;
  const Type item = ItemType(primitive, arguments);
  const Operand call = builder_.Call(graph_, primitive, std::move(arguments), location_);
  builder_.node(call).keywords = std::move(keywords);
  if (item.kind() != TypeKind::kUndetermined)
    builder_.node(call).annotation = {TypeRole::kHint, item};
  return call;
}

std::optional<Operand> Expander::Forward(std::string_view primitive,
                                         std::span<const Operand> arguments) const {
  if (primitive != "TupleGetItem" || !IsIntegerLiteral(LiteralOf(arguments[1])))
    return std::nullopt;
  const Node* tuple = TupleMaker(arguments[0]);
  const auto index = static_cast<size_t>(LiteralOf(arguments[1])->AsInt());
  if (tuple == nullptr || index >= tuple->arguments.size()) return std::nullopt;
  return tuple->arguments[index];
}

// Lets a rule ask about the items of a tuple operand.
Type Expander::ItemType(std::string_view primitive, std::span<const Operand> arguments) const {
  if (primitive != "TupleGetItem" || !IsIntegerLiteral(LiteralOf(arguments[1]))) return {};
  const Type tuple = RecordedType(builder_.module(), arguments[0]);
  const auto index = static_cast<size_t>(LiteralOf(arguments[1])->AsInt());
  const bool has_item = tuple.kind() == TypeKind::kTuple && index < tuple.items().size();
  return has_item ? tuple.items()[index] : Type();
}

std::optional<Literal> Expander::Fold(std::string_view primitive,
                                      std::span<const Operand> arguments) const {
  std::vector<Literal> values;
  for (const Operand argument : arguments) {
    if (LiteralOf(argument) == nullptr) return std::nullopt;
    values.push_back(*LiteralOf(argument));
  }
  if (primitive == "MakeTuple") {
    // A file could nest constants without bound through these, so only flat ones and pairs fold.
    const bool is_shallow = std::ranges::all_of(values, [](const Literal& value) {
      return value.kind() != LiteralKind::kTuple ||
             std::ranges::count(value.items(), LiteralKind::kTuple, &Literal::kind) == 0;
    });
    return is_shallow ? std::optional(Literal::Tuple(std::move(values))) : std::nullopt;
  }
  if (values.size() != 2 || !IsIntegerLiteral(&values[1])) return std::nullopt;
  const int64_t second = values[1].AsInt();
  if (primitive == "TupleGetItem" && values[0].kind() == LiteralKind::kTuple) {
    const int64_t size = std::ssize(values[0].items());
    if (second < -size || second >= size) return std::nullopt;
    return values[0].items()[second < 0 ? second + size : second];
  }
  if (!IsIntegerLiteral(values.data()) || values[0].dtype() != DType::kI64) return std::nullopt;
  const Dim result = Arithmetic(primitive, values[0].AsInt(), second);
  return result.is_constant() ? std::optional(Literal::Int(result.value())) : std::nullopt;
}

const Node* Expander::TupleMaker(Operand operand) const {
  if (operand.kind != OperandKind::kNode) return nullptr;
  const Node& node = builder_.node(operand);
  return PrimitiveOf(builder_.module(), node) == "MakeTuple" ? &node : nullptr;
}

const Literal* Expander::LiteralOf(Operand operand) const {
  if (operand.kind != OperandKind::kLiteral) return nullptr;
  return &builder_.module().literals[operand.index];
}

}  // namespace hypha::ir::mindir
