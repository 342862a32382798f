#include "pipeline/formats/onnx/primitives.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "ir/status_macros.h"

namespace hypha::pipeline::onnx {
namespace {

using ops::Expansion;
using ops::PrimitiveId;

constexpr std::string_view kFolder = "export/onnx";

// An exported program writes no weight and takes no gradient, so these give their first operand.
constexpr std::string_view kHandOn[] = {"Depend", "GetRefValue",  "Identity",
                                        "Load",   "StopGradient", "WithoutGradient"};

// A rule may write steps only to learn their types, and some of those are the primitive itself.
std::vector<bool> FindNeededSlots(const Expansion& expansion, size_t argument_count) {
  std::vector<bool> is_needed(argument_count + expansion.steps.size());
  if (expansion.result.slot >= 0) is_needed[expansion.result.slot] = true;
  for (size_t i = expansion.steps.size(); i-- > 0;) {
    const Expansion::Step& step = expansion.steps[i];
    if (!is_needed[argument_count + i] || step.type.constant()) continue;
    for (const Expansion::Operand& operand : step.operands) {
      if (operand.slot >= 0) is_needed[operand.slot] = true;
    }
  }
  return is_needed;
}

// Nothing unless the index is a constant within range. Inlining can leave one that is out of range,
// and that is written as an unknown one is, so that it fails only if a run reaches it.
std::optional<int64_t> KnownPosition(const Value& index, int64_t count) {
  const ir::Dim known = index.type.AsDim();
  if (!known.is_constant() || known.value() < -count || known.value() >= count) return std::nullopt;
  return (known.value() + count) % count;
}

}  // namespace

absl::StatusOr<Value> PrimitiveWriter::Select(Name condition, const Value& on_true,
                                              const Value& on_false, ssa::Type type) {
  HYPHA_ASSIGN_OR_RETURN(Values chosen, values_.Choose(
                                            condition, {&type, 1}, [&] { return Values{on_true}; },
                                            [&] { return Values{on_false}; }));
  return std::move(chosen.front());
}

absl::StatusOr<Value> PrimitiveWriter::GetItem(const Value& tuple, const Value& index,
                                               ssa::Type type) {
  GraphBuilder& graph = values_.graph();
  if (tuple.type.Is(Kind::kIntTuple)) {
    HYPHA_ASSIGN_OR_RETURN(const Name position, values_.Index(index));
    return Value{type, graph.Call("Gather", {tuple.name, position})};
  }
  const auto count = std::ssize(tuple.items);
  if (const std::optional<int64_t> known = KnownPosition(index, count)) return tuple.items[*known];
  HYPHA_ASSIGN_OR_RETURN(const Name position, values_.Position(index, count));
  Value item = tuple.items.front();
  for (int64_t i = 1; i < count; ++i) {
    HYPHA_ASSIGN_OR_RETURN(
        item, Select(graph.Call("Equal", {position, graph.Int(i)}), tuple.items[i], item, type));
  }
  return item;
}

absl::StatusOr<Value> PrimitiveWriter::SetItem(Value tuple, const Value& index, const Value& item,
                                               ssa::Type type) {
  if (tuple.type.Is(Kind::kIntTuple)) return Inexpressible("a write to a tuple of unknown length");
  GraphBuilder& graph = values_.graph();
  const auto count = std::ssize(tuple.items);
  if (const std::optional<int64_t> known = KnownPosition(index, count)) {
    tuple.items[*known] = item;
    return values_.Tuple(std::move(tuple.items));
  }
  HYPHA_ASSIGN_OR_RETURN(const Name position, values_.Position(index, count));
  for (int64_t i = 0; i < count; ++i) {
    HYPHA_ASSIGN_OR_RETURN(tuple.items[i], Select(graph.Call("Equal", {position, graph.Int(i)}),
                                                  item, tuple.items[i], type.items()[i]));
  }
  return values_.Tuple(std::move(tuple.items));
}

absl::StatusOr<Value> PrimitiveWriter::Write(const ops::Primitive& primitive,
                                             const Values& operands, ssa::Type type) {
  if (primitive.id == PrimitiveId::kAssert) {
    HYPHA_ASSIGN_OR_RETURN(const Name condition, values_.Condition(operands[0]));
    const std::optional<ir::Literal>& message = operands[1].type.constant();
    values_.graph().Assert(condition, message ? message->text() : "an assertion");
  } else if (primitive.effect == ops::Effect::kWrites && primitive.id != PrimitiveId::kRequires) {
    return Inexpressible(absl::StrCat(primitive.name, ", since a model has no effects"));
  }
  if (type.constant()) return values_.OfConstant(type);
  absl::StatusOr<Value> result;
  if (std::ranges::count(kHandOn, primitive.name) > 0) {
    result = operands[0];
  } else if (primitive.id == PrimitiveId::kMakeTuple) {
    return values_.Tuple(operands);
  } else if (primitive.id == PrimitiveId::kTupleGetItem) {
    result = GetItem(operands[0], operands[1], type);
  } else if (primitive.id == PrimitiveId::kTupleSetItem) {
    result = SetItem(operands[0], operands[1], operands[2], type);
  } else if (primitive.name == "TupleLen") {
    result = Value{type, values_.graph().Call("Size", {operands[0].name})};
  } else if (primitive.id == PrimitiveId::kSwitch) {
    HYPHA_ASSIGN_OR_RETURN(const Name condition, values_.Condition(operands[0]));
    result = Select(condition, operands[1], operands[2], type);
  } else if (primitive.id == PrimitiveId::kNoGradient && operands[0].type.constant()) {
    return Inexpressible("a gradient that does not exist: " + operands[0].type.constant()->text());
  } else {
    result = WriteByRule(primitive, operands, type);
  }
  return result.ok() ? values_.As(*std::move(result), type) : result;
}

absl::StatusOr<Value> PrimitiveWriter::WriteOperator(const Expansion::Step& step,
                                                     const Values& operands) {
  const size_t input_count = operands.size() - step.keywords.size();
  std::vector<Name> inputs;
  for (const Value& operand : std::span(operands).first(input_count)) {
    for (const Value& input : operand.type.Is(Kind::kTuple) ? operand.items : Values{operand}) {
      inputs.push_back(Name::kNone);
      if (input.type.Is(Kind::kNone)) continue;
      HYPHA_ASSIGN_OR_RETURN(inputs.back(), values_.NameOf(input));
    }
  }
  const std::string_view op = absl::StripPrefix(step.foreign, "onnx.");
  GraphBuilder::Attributes attributes;
  std::optional<int> output_count;
  for (size_t i = 0; i < step.keywords.size(); ++i) {
    const std::optional<ir::Literal>& value = operands[input_count + i].type.constant();
    if (!value) {
      return Inexpressible(absl::StrCat(op, " with its attribute ", step.keywords[i],
                                        " known only when the program runs"));
    }
    if (step.keywords[i] == "outputs") {
      output_count = static_cast<int>(value->AsInt());
    } else {
      attributes.emplace_back(step.keywords[i], *value);
    }
  }
  Values outputs;
  for (const Name name :
       values_.graph().AddNode(op, inputs, attributes, output_count.value_or(1))) {
    outputs.push_back({step.type, name});
  }
  return output_count ? values_.Tuple(std::move(outputs)) : outputs.front();
}

absl::StatusOr<Value> PrimitiveWriter::WriteByRule(const ops::Primitive& primitive, Values slots,
                                                   ssa::Type type) {
  const ops::Composite* rule = primitive.is_custom || ops::IsHelperName(primitive.name)
                                   ? nullptr
                                   : composites_.library().Find(kFolder, primitive.name);
  if (rule == nullptr) return Inexpressible(absl::StrCat("the primitive ", primitive.name));
  if (rule->graph().signature.front().name == "result") slots.insert(slots.begin(), Value{type});
  std::vector<ssa::Type> types;
  for (const Value& slot : slots) types.push_back(slot.type);
  const Expansion expansion = composites_.Expand(*rule, types);
  if (expansion.failure) return Inexpressible(absl::StrCat("this ", expansion.failure->message));

  const auto value_of = [&](const Expansion::Operand& operand) -> absl::StatusOr<Value> {
    if (operand.slot < 0) return values_.OfConstant(operand.type);
    const Value& value = slots[operand.slot];
    return value.type == operand.type ? value : values_.As(value, operand.type);
  };
  const std::vector<bool> is_needed = FindNeededSlots(expansion, slots.size());
  for (const Expansion::Step& step : expansion.steps) {
    Value result;
    if (is_needed[slots.size()] && step.type.constant()) {
      HYPHA_ASSIGN_OR_RETURN(result, values_.OfConstant(step.type));
    } else if (is_needed[slots.size()]) {
      Values operands;
      for (const Expansion::Operand& operand : step.operands) {
        HYPHA_ASSIGN_OR_RETURN(operands.emplace_back(), value_of(operand));
      }
      HYPHA_ASSIGN_OR_RETURN(result, step.primitive != nullptr
                                         ? Write(*step.primitive, operands, step.type)
                                         : WriteOperator(step, operands));
    }
    slots.push_back(std::move(result));
  }
  return value_of(expansion.result);
}

}  // namespace hypha::pipeline::onnx
