// Primitives that choose values, and that make and take apart tuples and functions.

#include <cstdint>
#include <iostream>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/kernels/core/builtin.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "ir/literal.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

using Result = absl::StatusOr<Value>;
using enum Need;

absl::StatusOr<int64_t> Position(const Value& tuple, const Value& index) {
  const int64_t count = std::ssize(tuple.items());
  const int64_t position = index.AsInt();
  if (position < -count || position >= count) {
    return absl::OutOfRangeError(
        absl::StrCat("index ", position, " is out of range for ", count, " items"));
  }
  return position < 0 ? position + count : position;
}

Result Item(Value& tuple, const Value& index) {
  HYPHA_ASSIGN_OR_RETURN(const int64_t position, Position(tuple, index));
  return TakeItem(tuple, position);
}

Result TupleSetItem(const BuiltinCall& call) {
  HYPHA_ASSIGN_OR_RETURN(const int64_t position, Position(call[0], call[1]));
  Value tuple = Unshared(call.heap(), std::move(call[0]));
  tuple.mutable_items()[position] = std::move(call[2]);
  return tuple;
}

Result MakeDict(const BuiltinCall& call) {
  if (call[0].items().size() != call[1].items().size()) {
    return absl::InvalidArgumentError("there must be an item for each name");
  }
  return Pack(call.heap(), Kind::kDict, call.arguments);
}

Result DictGetItem(const BuiltinCall& call) {
  const std::span<const Value> names = call[0].items()[0].items();
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].Is(Kind::kString) && names[i].text() == call[1].text()) {
      return call[0].items()[1].items()[i];
    }
  }
  return absl::InvalidArgumentError(absl::StrCat("there is no item \"", call[1].text(), "\""));
}

// The line is written at once, so that those of runs on other threads do not break into it.
Result Print(const BuiltinCall& call) {
  std::vector<ir::Literal> literals;
  for (const Value& value : call.arguments) {
    std::optional<ir::Literal> literal = ToLiteral(value);
    if (!literal) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot print ", call.context.TypeOf(value).ToShortString()));
    }
    literals.push_back(*std::move(literal));
  }
  if (const auto& print = call.context.options().print) {
    HYPHA_RETURN_IF_ERROR(print(literals));
    return Value();
  }
  const auto spell = [](std::string* line, const ir::Literal& literal) {
    *line += literal.kind() == ir::LiteralKind::kString ? literal.text() : literal.ToString();
  };
  std::cerr << absl::StrJoin(literals, " ", spell) + "\n";
  return Value();
}

constexpr Builtin kBuiltins[] = {
    {"Identity", {}, First},
    {"Depend", {}, First},
    {"ControlDepend", {}, [](const BuiltinCall&) -> Result { return Value::Scalar(true); }},
    {"Switch",
     {kOneElement},
     [](const BuiltinCall& call) -> Result {
       HYPHA_RETURN_IF_ERROR(Materialize(call.heap(), call[0]));
       return std::move(call[call[0].AsBool() ? 1 : 2]);
     },
     TensorUse::kPassOn},
    {"SwitchLayer",
     {kIndex, kTuple},
     [](const BuiltinCall& call) { return Item(call[1], call[0]); }},
    {"Partial",
     {},
     [](const BuiltinCall& call) -> Result {
       return Pack(call.heap(), Kind::kPartial, call.arguments);
     }},
    {"MakeTuple",
     {},
     [](const BuiltinCall& call) -> Result {
       return Pack(call.heap(), Kind::kTuple, call.arguments);
     }},
    {"TupleGetItem",
     {kTuple, kIndex},
     [](const BuiltinCall& call) { return Item(call[0], call[1]); }},
    {"TupleSetItem", {kTuple, kIndex}, TupleSetItem},
    {"TupleLen",
     {kTuple},
     [](const BuiltinCall& call) -> Result {
       return Value::Scalar<int64_t>(std::ssize(call[0].items()));
     }},
    {"MakeDict", {kTuple, kTuple}, MakeDict},
    {"DictGetItem", {kDict, kString}, DictGetItem},
    {"Assert",
     {kOneElement, kString},
     [](const BuiltinCall& call) -> Result {
       if (call[0].AsBool()) return Value();
       return absl::InvalidArgumentError(call[1].text());
     }},
    {"Print", {}, Print},
    {"Unreachable",
     {},
     [](const BuiltinCall&) -> Result {
       return absl::FailedPreconditionError("the run got to a place that no run should");
     }},
};

}  // namespace

std::span<const Builtin> ControlBuiltins() { return kBuiltins; }

}  // namespace hypha::backend
