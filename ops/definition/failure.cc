#include "ops/definition/failure.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ops/definition/concrete.h"
#include "ops/definition/folding.h"
#include "ops/definition/registry.h"

namespace hypha::ops {
namespace {

// Whether `test` holds of the value or, when that is a tuple, of any value inside it.
template <typename Test>
bool AnyLeaf(Value value, Test test) {
  if (!value.Is(Kind::kTuple)) return test(value);
  return std::ranges::any_of(value.items(), [&](Value item) { return AnyLeaf(item, test); });
}

// Whether a run would show the rule more of this value than analysis did.
bool IsUnknownOption(Value value) {
  if (value.constant()) return false;
  if (value.Is(Kind::kTensor)) {
    const ir::Dim count = value.shape().ElementCount();
    return IsOptionTensor(value.dtype(), count.is_constant() ? count.value() : 0);
  }
  return value.Is(Kind::kScalar) || value.Is(Kind::kString) || value.Is(Kind::kDType) ||
         value.Is(Kind::kIntTuple);
}

using ConditionTest = absl::FunctionRef<bool(const ir::SizeCondition&)>;

bool MayDivideByZero(Value divisor, Value result, ConditionTest is_checked_elsewhere) {
  if (ir::IsFloat(result.dtype())) return false;
  const std::optional<std::vector<ir::Dim>> elements = KnownElements(divisor);
  return !elements || std::ranges::any_of(*elements, [&](const ir::Dim& element) {
    if (element.is_constant())
      return ir::Literal::Int(element.value(), result.dtype()).AsInt() == 0;
    if (element.is_unknown() || result.dtype() != ir::DType::kI64) return true;
    const ir::SizeCondition is_positive = {element, ir::SizeCondition::Relation::kAtLeast, 1};
    return !is_positive.Decide().value_or(is_checked_elsewhere(is_positive.Simplified()));
  });
}

// Whether the rule has worked out each element of a tensor, for which it needed every option.
bool IsFolded(Value result) {
  if (!result.Is(Kind::kTensor)) return false;
  const std::optional<std::vector<ir::Dim>> elements = KnownElements(result);
  return elements && !elements->empty() && std::ranges::none_of(*elements, &ir::Dim::is_unknown);
}

bool LeavesChecks(Call call, ConditionTest is_checked_elsewhere) {
  call.primitive().infer(call);
  return call.failed() || call.has_run_time_check() ||
         !std::ranges::all_of(call.conditions(), is_checked_elsewhere);
}

// Gives each unknown size a name of its own, so that the rule states what it needs of that size.
Value WithNamedSizes(abstract::Lattice& lattice, Value value, int& name_count) {
  if (value.Is(Kind::kTuple)) {
    std::vector<Value> items;
    for (const Value item : value.items()) {
      items.push_back(WithNamedSizes(lattice, item, name_count));
    }
    return lattice.Tuple(std::move(items));
  }
  if (!value.Is(Kind::kTensor) || value.shape().is_static()) return value;
  std::vector<ir::Dim> sizes = value.shape().dims();
  for (ir::Dim& size : sizes) {
    if (size.is_unknown()) size = ir::Dim::Named(absl::StrCat("?", name_count++));
  }
  return lattice.Tensor(value.dtype(), ir::Shape(std::move(sizes)));
}

bool MayFailOnSizes(const Call& call, ConditionTest is_checked_elsewhere) {
  const auto any_argument = [&](auto test) {
    return std::ranges::any_of(call.arguments(), [&](Value value) { return AnyLeaf(value, test); });
  };
  if (!any_argument([](Value value) { return !value.shape().is_static(); })) return false;
  if (any_argument([](Value value) { return !value.shape().has_rank(); })) return true;
  std::vector<Value> arguments;
  int name_count = 0;
  for (const Value argument : call.arguments()) {
    arguments.push_back(WithNamedSizes(call.lattice(), argument, name_count));
  }
  return LeavesChecks(Call(call.primitive(), arguments, call.lattice(), &call.host()),
                      is_checked_elsewhere);
}

}  // namespace

bool MayFail(const Call& call, Value result, ConditionTest is_checked_elsewhere) {
  switch (call.primitive().fails_on) {
    case FailsOn::kOptions:
      for (const Value argument : call.arguments()) {
        if (!AnyLeaf(argument, IsUnknownOption)) continue;
        if (!IsFolded(result) || LeavesChecks(call, is_checked_elsewhere)) return true;
        break;
      }
      break;
    case FailsOn::kSizes:
      break;
    case FailsOn::kDivisor:
      if (MayDivideByZero(call[1], result, is_checked_elsewhere)) return true;
      break;
    case FailsOn::kElements:
      // A rule that has folded the call has looked at every element.
      if (!result.constant() && !IsFolded(result)) return true;
      break;
  }
  return MayFailOnSizes(call, is_checked_elsewhere);
}

}  // namespace hypha::ops
