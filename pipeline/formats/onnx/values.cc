#include "pipeline/formats/onnx/values.h"

#include <cstdint>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/onnx/dtypes.h"
#include "ir/spelling.h"
#include "ir/status_macros.h"

namespace hypha::pipeline::onnx {
namespace {

using ir::DType;
using ir::Literal;

Literal Vector(std::span<const int64_t> elements) {
  return Literal::OfTensor(ir::Tensor::FromInts(DType::kI64, {std::ssize(elements)}, elements));
}

bool IsOneTensor(ssa::Type type) {
  return type.is_numeric() || type.Is(Kind::kRef) || type.Is(Kind::kIntTuple) ||
         type.Is(Kind::kFunction);
}

absl::Status InexpressibleType(ssa::Type type) {
  if (type.Is(Kind::kEnv) || type.Is(Kind::kKey)) {
    return Inexpressible("sensitivities that are kept in an env while the program runs");
  }
  return Inexpressible(absl::StrCat("a value of the type ", type.Brief()));
}

}  // namespace

absl::Status Inexpressible(std::string_view what) { return absl::UnimplementedError(what); }

absl::StatusOr<Value> ValueWriter::OfConstant(ssa::Type type) {
  if (type.Is(Kind::kTuple)) {
    Values items;
    for (const ssa::Type item : type.items()) {
      HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), OfConstant(item));
    }
    return Tuple(std::move(items));
  }
  if (type.constant()) return Value{type};
  if (!type.Is(Kind::kRef)) return InexpressibleType(type);
  const ir::Weight& weight = module_.weights[type.identity()];
  Name& name = weights_[type.identity()];
  if (name == Name::kNone && !weight.value && !type.shape().has_rank()) {
    return Inexpressible(absl::StrCat("the weight ", ir::SpellName('%', weight.name),
                                      ", which has neither a value nor a rank"));
  }
  if (name == Name::kNone) {
    name = weight.value ? graph_.AddInitializer(*weight.value, weight.name)
                        : graph_.AddInput(weight.name, type.dtype(), type.shape());
  }
  return Value{type.inner(), name};
}

Value ValueWriter::Tuple(Values items) const {
  std::vector<ssa::Type> types;
  for (const Value& item : items) types.push_back(item.type);
  return {.type = module_.lattice.Tuple(std::move(types)), .items = std::move(items)};
}

Name ValueWriter::Converted(Name name, DType from, DType to) {
  if (from == to) return name;
  return graph_.Call("Cast", {name}, {{"to", Literal::Int(ir::onnx::NumberOf(to))}});
}

absl::StatusOr<Name> ValueWriter::NameOf(const Value& value) {
  if (value.name != Name::kNone) return value.name;
  if (value.type.is_numeric() && value.type.constant()) {
    return graph_.Constant(*value.type.constant());
  }
  if (!value.type.Is(Kind::kTuple)) return InexpressibleType(value.type);
  if (value.items.empty()) return graph_.Constant(Vector({}));
  std::vector<Name> pieces;
  for (const Value& item : value.items) {
    HYPHA_ASSIGN_OR_RETURN(const Name element, NameOf(item));
    pieces.push_back(graph_.Call("Unsqueeze", {element, graph_.Constant(Vector({{0}}))}));
  }
  return graph_.AddNode("Concat", pieces, {{"axis", Literal::Int(0)}}, 1).front();
}

absl::StatusOr<Value> ValueWriter::As(Value value, ssa::Type type) {
  if (type.constant()) return OfConstant(type);
  type = module_.lattice.Read(type);
  if (type.Is(Kind::kUndetermined) || (value.type.constant() && value.type.kind() == type.kind())) {
    return value;
  }
  if (!type.Is(Kind::kTuple)) {
    HYPHA_ASSIGN_OR_RETURN(const Name name, NameOf(value));
    return Value{.type = type, .name = name, .site = value.site};
  }
  Values items;
  for (size_t i = 0; i < type.items().size(); ++i) {
    Value item = {.type = module_.lattice.Scalar(DType::kI64)};
    if (value.name == Name::kNone) {
      item = std::move(value.items[i]);
    } else if (!type.items()[i].constant()) {
      item.name = graph_.Call("Gather", {value.name, graph_.Int(static_cast<int64_t>(i))});
    }
    HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), As(std::move(item), type.items()[i]));
  }
  return Tuple(std::move(items));
}

Slot ValueWriter::SlotOf(ssa::Type type) {
  if (type.Is(Kind::kFunction)) return {DType::kI64, 0};
  if (type.Is(Kind::kIntTuple)) return {DType::kI64, 1};
  return {type.dtype(), type.shape().has_rank() ? type.shape().rank() : 1};
}

absl::Status ValueWriter::AppendSlots(ssa::Type type, std::vector<Slot>& slots) const {
  if (type.constant()) return absl::OkStatus();
  if (type.Is(Kind::kTuple)) {
    for (const ssa::Type item : type.items()) HYPHA_RETURN_IF_ERROR(AppendSlots(item, slots));
    return absl::OkStatus();
  }
  if (!IsOneTensor(type)) return InexpressibleType(type);
  slots.push_back(SlotOf(type));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Slot>> ValueWriter::SlotsOf(std::span<const ssa::Type> types) const {
  std::vector<Slot> slots;
  for (const ssa::Type type : types) HYPHA_RETURN_IF_ERROR(AppendSlots(type, slots));
  return slots;
}

absl::StatusOr<std::vector<Variable>> ValueWriter::NewVariables(std::span<const ssa::Type> types) {
  HYPHA_ASSIGN_OR_RETURN(const std::vector<Slot> slots, SlotsOf(types));
  std::vector<Variable> variables;
  for (const auto [dtype, rank] : slots) {
    variables.push_back(graph_.NewVariable(dtype, rank, graph_.depth()));
  }
  return variables;
}

absl::Status ValueWriter::StoreOne(const Value& value, ssa::Type type,
                                   std::span<const Variable>& variables) {
  if (type.constant()) return absl::OkStatus();
  if (type.Is(Kind::kTuple)) {
    for (size_t i = 0; i < value.items.size(); ++i) {
      HYPHA_RETURN_IF_ERROR(StoreOne(value.items[i], type.items()[i], variables));
    }
    return absl::OkStatus();
  }
  HYPHA_ASSIGN_OR_RETURN(const Name name, NameOf(value));
  graph_.Set(variables.front(), name);
  variables = variables.subspan(1);
  return absl::OkStatus();
}

absl::Status ValueWriter::Store(std::span<const Value> values, std::span<const ssa::Type> types,
                                std::span<const Variable> variables) {
  for (size_t i = 0; i < types.size(); ++i) {
    HYPHA_ASSIGN_OR_RETURN(const Value value, As(values[i], types[i]));
    HYPHA_RETURN_IF_ERROR(StoreOne(value, types[i], variables));
  }
  return absl::OkStatus();
}

absl::StatusOr<Value> ValueWriter::LoadOne(ssa::Type type, std::span<const Variable>& variables) {
  if (type.constant()) return OfConstant(type);
  if (type.Is(Kind::kTuple)) {
    Values items;
    for (const ssa::Type item : type.items()) {
      HYPHA_ASSIGN_OR_RETURN(items.emplace_back(), LoadOne(item, variables));
    }
    return Tuple(std::move(items));
  }
  const Value value = {module_.lattice.Read(type), graph_.Get(variables.front())};
  variables = variables.subspan(1);
  return value;
}

absl::StatusOr<Values> ValueWriter::Load(std::span<const ssa::Type> types,
                                         std::span<const Variable> variables) {
  Values values;
  for (const ssa::Type type : types) {
    HYPHA_ASSIGN_OR_RETURN(values.emplace_back(), LoadOne(type, variables));
  }
  return values;
}

absl::StatusOr<Values> ValueWriter::Choose(Name condition, std::span<const ssa::Type> types,
                                           Code on_true, Code on_false) {
  HYPHA_ASSIGN_OR_RETURN(const std::vector<Variable> variables, NewVariables(types));
  const auto arm = [&](Code code) -> absl::Status {
    HYPHA_ASSIGN_OR_RETURN(const Values values, code());
    return Store(values, types, variables);
  };
  HYPHA_RETURN_IF_ERROR(
      graph_.If(condition, [&] { return arm(on_true); }, [&] { return arm(on_false); }));
  return Load(types, variables);
}

absl::StatusOr<Name> ValueWriter::Condition(const Value& value) {
  HYPHA_ASSIGN_OR_RETURN(const Name name, NameOf(value));
  return Converted(name, value.type.dtype(), DType::kBool);
}

absl::StatusOr<Name> ValueWriter::Index(const Value& index) {
  HYPHA_ASSIGN_OR_RETURN(const Name name, NameOf(index));
  Name wide = Converted(name, index.type.dtype(), DType::kI64);
  if (index.type.dtype() == DType::kU64) {  // A large one must not count from the end.
    const Name has_wrapped = graph_.Call("Less", {wide, graph_.Int(0)});
    wide = graph_.Call("Where", {has_wrapped, graph_.Int(INT64_MAX), wide});
  }
  if (index.type.shape() == ir::Shape()) return wide;
  return graph_.Call("Reshape", {wide, graph_.Constant(Vector({}))});
}

absl::StatusOr<Name> ValueWriter::Position(const Value& index, size_t count) {
  HYPHA_ASSIGN_OR_RETURN(const Name name, Index(index));
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return graph_.Call("Gather", {graph_.Constant(Vector(positions)), name});
}

}  // namespace hypha::pipeline::onnx
