// Checks that a program makes when it runs, such as those on shapes in a saved model, and Print.

#include <algorithm>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "abstract/value.h"
#include "ir/binding.h"
#include "ir/dim.h"
#include "ir/text/parser.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

// A condition that is known to be false is no error here, since a run may never reach the call.
Value InferAssert(Call& call) {
  if (!call[0].is_numeric() || !call.RequireEqual(call[0].shape().ElementCount(), 1)) {
    return call.FailArgument(0, "a scalar or a tensor of one element");
  }
  if (!call[1].Is(Kind::kString)) return call.FailArgument(1, "a string");
  return call.lattice().Of(Kind::kNone);
}

Value InferRequires(Call& call) {
  constexpr char kExpectation[] = R"(a constant string such as "N == 8" or "H >= 5")";
  if (!call[0].Is(Kind::kString) || !call[0].constant()) return call.FailArgument(0, kExpectation);
  const absl::StatusOr<ir::SizeCondition> condition =
      ir::ParseCondition(call[0].constant()->text());
  if (!condition.ok()) return call.FailArgument(0, kExpectation);
  const bool may_hold = condition->relation == ir::SizeCondition::Relation::kEqual
                            ? call.RequireEqual(condition->left, condition->right)
                            : call.RequireAtLeast(condition->left, condition->right);
  if (!may_hold) return call.Fail(absl::StrCat(condition->ToString(), " can never hold"));
  return call.lattice().Of(Kind::kNone);
}

bool IsPrintable(Value value) {
  if (value.Is(Kind::kTuple)) return std::ranges::all_of(value.items(), IsPrintable);
  return value.is_numeric() || value.Is(Kind::kIntTuple) || value.Is(Kind::kString) ||
         value.Is(Kind::kDType) || value.Is(Kind::kNone);
}

Value InferPrint(Call& call) {
  for (int index = 0; index < call.size(); ++index) {
    if (IsPrintable(call[index])) continue;
    return call.Fail(absl::StrCat("cannot print ", call[index].Brief()), {index});
  }
  return call.lattice().Of(Kind::kNone);
}

}  // namespace

void AddAssertion(Registry& registry) {
  registry.Add(
      {.name = "Print",
       .params = {{"values", std::nullopt, ir::ParameterKind::kRest}},
       .summary = "Writes its arguments on one line of standard error, when the run gets there",
       .infer = InferPrint,
       .flow = Flow::kZero,
       .effect = Effect::kWrites});
  registry.Add({.name = "Assert",
                .params = {"condition", "message"},
                .summary = "Stops the run with `message` unless `condition` holds",
                .infer = InferAssert,
                .flow = Flow::kZero,
                .effect = Effect::kWrites});
  registry.Add(
      {.name = "Requires",
       .params = {"condition"},
       .summary = "Stops the run unless the named sizes meet a condition, such as `\"N == 8\"`",
       .infer = InferRequires,
       .flow = Flow::kZero,
       .effect = Effect::kWrites});
}

}  // namespace hypha::ops
