#include "ops/composite/questions.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/limits.h"
#include "ir/tensor.h"
#include "ops/composite/einsum.h"

namespace hypha::ops {
namespace {

using abstract::Kind;
using abstract::Value;
using ir::Literal;
using ir::LiteralKind;
using Answer = std::optional<Literal>;
using Arguments = std::span<const Value>;

bool HasShape(Value x) { return x.is_numeric() || x.Is(Kind::kRef); }
bool HasRank(Value x) { return HasShape(x) && x.shape().has_rank(); }

// Files spell one option as 1 or true, and as "same" or "SAME".
bool Matches(const Literal& a, const Literal& b) {
  if (a.kind() != b.kind()) return false;
  if (a.kind() == LiteralKind::kScalar) return a.AsDouble() == b.AsDouble();
  if (a.kind() == LiteralKind::kString) return absl::EqualsIgnoreCase(a.text(), b.text());
  if (a.kind() == LiteralKind::kTuple) return std::ranges::equal(a.items(), b.items(), Matches);
  return a == b;
}

Answer IsKnown(Arguments x) { return Literal::Bool(x[0].constant().has_value()); }

Answer IsOneOf(Arguments x) {
  return Literal::Bool(x[0].constant() && std::ranges::any_of(x.subspan(1), [&](Value choice) {
                         return choice.constant() && Matches(*x[0].constant(), *choice.constant());
                       }));
}

Answer Lookup(Arguments x) {
  if (!x[0].constant()) return std::nullopt;
  for (const Literal& pair : x[1].constant()->items()) {
    if (Matches(*x[0].constant(), pair.items()[0])) return pair.items()[1];
  }
  return Literal();
}

Answer KindOf(Arguments x) {
  switch (x[0].kind()) {
    case Kind::kScalar:
      return Literal::String("scalar");
    case Kind::kTensor:
      // A composite that writes to references must not pass over a value that may be one.
      return Literal::String(x[0].parts().may_be_reference ? "ref" : "tensor");
    case Kind::kRef:
      return Literal::String("ref");
    case Kind::kTuple:
    case Kind::kIntTuple:
      return Literal::String("tuple");
    case Kind::kDict:
      return Literal::String("dict");
    case Kind::kDType:
      return Literal::String("dtype");
    case Kind::kNone:
      return Literal::String("none");
    default:
      return Literal::String("other");
  }
}

Answer DTypeOf(Arguments x) { return HasShape(x[0]) ? Literal::OfDType(x[0].dtype()) : Literal(); }

Answer IsFloat(Arguments x) { return Literal::Bool(HasShape(x[0]) && ir::IsFloat(x[0].dtype())); }

Answer RankOf(Arguments x) { return HasRank(x[0]) ? Literal::Int(x[0].shape().rank()) : Literal(); }

Answer SizesOf(Arguments x) {
  if (!HasRank(x[0])) return Literal();
  std::vector<int64_t> sizes;
  for (const ir::Dim& size : x[0].shape().dims()) {
    sizes.push_back(size.is_constant() ? size.value() : -1);
  }
  return Literal::Ints(sizes);
}

Answer LengthOf(Arguments x) {
  return x[0].Is(Kind::kTuple) ? Literal::Int(std::ssize(x[0].items())) : Literal();
}

Literal WithTensors(const Literal& value, std::optional<ir::DType> dtype) {
  if (value.kind() == LiteralKind::kTuple) {
    std::vector<Literal> items;
    for (const Literal& item : value.items()) items.push_back(WithTensors(item, dtype));
    return Literal::Tuple(std::move(items));
  }
  if (value.kind() != LiteralKind::kScalar) return value;
  const ir::DType wanted = dtype.value_or(value.dtype());
  return Literal::OfTensor(ir::IsFloat(value.dtype())
                               ? ir::Tensor::FromDoubles(wanted, {}, {{value.AsDouble()}})
                               : ir::Tensor::FromInts(wanted, {}, {{value.AsInt()}}));
}

Answer AsTensors(Arguments x) {
  if (!x[0].constant()) return std::nullopt;
  const bool has_dtype = x.size() > 1 && x[1].Is(Kind::kDType);
  return WithTensors(*x[0].constant(),
                     has_dtype ? std::optional(x[1].constant()->dtype()) : std::nullopt);
}

// A few bytes of a file can stand for a vector of any length, so one that is too long to be an
// option stays a tensor.
Literal WithScalars(const Literal& value) {
  constexpr int64_t kMostElements = 2 * ir::kMaxRank;
  std::vector<Literal> items;
  if (value.kind() == LiteralKind::kTuple) {
    for (const Literal& item : value.items()) items.push_back(WithScalars(item));
    return Literal::Tuple(std::move(items));
  }
  if (value.kind() == LiteralKind::kScalar && ir::IsInteger(value.dtype())) {
    return Literal::Int(ir::ElementToIndex(value.AsInt(), value.dtype()));
  }
  if (value.kind() != LiteralKind::kTensor) return value;
  const ir::Tensor& tensor = value.tensor();
  if (tensor.sizes().size() > 1 || tensor.element_count() > kMostElements) return value;
  for (int64_t i = 0; i < tensor.element_count(); ++i) {
    items.push_back(ir::IsInteger(tensor.dtype())
                        ? Literal::Int(ir::ElementToIndex(tensor.IntAt(i), tensor.dtype()))
                        : Literal::Float(tensor.DoubleAt(i), tensor.dtype()));
  }
  return tensor.sizes().empty() ? items.front() : Literal::Tuple(std::move(items));
}

Answer AsScalars(Arguments x) {
  return x[0].constant() ? Answer(WithScalars(*x[0].constant())) : std::nullopt;
}

// True or false where that is certain, or else the condition in words. It is none for an unknown.
Answer Condition(Arguments x) {
  using Relation = ir::SizeCondition::Relation;
  const bool is_equation = x[1].constant() == Literal::String("==");
  const ir::SizeCondition condition = {
      x[0].AsDim(), is_equation ? Relation::kEqual : Relation::kAtLeast, x[2].AsDim()};
  if (const std::optional<bool> holds = condition.Decide()) return Literal::Bool(*holds);
  if ((condition.left - condition.right).is_unknown()) return Literal();
  return Literal::String(condition.Simplified().ToString());
}

// A list of numbers in an attribute may be long, so this makes its vector in one step.
Answer AsVector(Arguments x) {
  if (!x[0].Is(Kind::kTuple) || !x[0].constant()) return std::nullopt;
  const ir::DType dtype = x[1].constant()->dtype();
  std::vector<int64_t> integers;
  std::vector<double> reals;
  for (const Literal& item : x[0].constant()->items()) {
    if (item.kind() != LiteralKind::kScalar) return std::nullopt;
    integers.push_back(item.AsInt());
    reals.push_back(item.AsDouble());
  }
  const std::vector<int64_t> sizes = {std::ssize(reals)};
  return Literal::OfTensor(ir::IsFloat(dtype) ? ir::Tensor::FromDoubles(dtype, sizes, reals)
                                              : ir::Tensor::FromInts(dtype, sizes, integers));
}

// Gives the reason, as a string, when there is no plan.
Answer EinsumPlan(Arguments x) {
  if (!x[0].Is(Kind::kString) || !x[0].constant()) {
    return Literal::String("the equation must be a constant string");
  }
  std::vector<int> ranks;
  for (const Value operand : x[1].items()) {
    if (operand.Is(Kind::kScalar) || !HasRank(operand)) {
      return Literal::String("each operand must be a tensor of known rank");
    }
    ranks.push_back(operand.shape().rank());
  }
  const absl::StatusOr<Literal> plan = PlanEinsum(x[0].constant()->text(), ranks);
  return plan.ok() ? *plan : Literal::String(std::string(plan.status().message()));
}

constexpr std::pair<std::string_view, Question> kQuestions[] = {
    {"IsOneOf", IsOneOf},     {"IsKnown", IsKnown},     {"IsFloat", IsFloat},
    {"KindOf", KindOf},       {"DTypeOf", DTypeOf},     {"RankOf", RankOf},
    {"SizesOf", SizesOf},     {"LengthOf", LengthOf},   {"Lookup", Lookup},
    {"AsTensors", AsTensors}, {"AsScalars", AsScalars}, {"EinsumPlan", EinsumPlan},
    {"AsVector", AsVector},   {"Condition", Condition},
};

}  // namespace

Question FindQuestion(std::string_view name) {
  for (const auto& [known, question] : kQuestions) {
    if (known == name) return question;
  }
  return nullptr;
}

}  // namespace hypha::ops
