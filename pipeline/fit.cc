#include "pipeline/fit.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "ir/inputs.h"
#include "ir/size_solver.h"
#include "ir/status_macros.h"

namespace hypha::pipeline {
namespace {

using ir::TypeKind;

bool ShapeFits(const ir::Shape& actual, const ir::Shape& declared) {
  return !declared.has_rank() || std::ranges::equal(actual.dims(), declared.dims(),
                                                    [](const ir::Dim& size, const ir::Dim& wanted) {
                                                      return !wanted.is_constant() ||
                                                             size == wanted;
                                                    });
}

bool IsPlainNumber(const ir::Literal& value) {
  return value.kind() == ir::LiteralKind::kScalar &&
         (value.dtype() == ir::DType::kBool || value.dtype() == ir::DType::kI64 ||
          value.dtype() == ir::DType::kF64);
}

absl::StatusOr<ir::Literal> ConvertNumber(const ir::Literal& number, const ir::Type& declared) {
  const ir::DType dtype = declared.dtype();
  if (!ir::IsInRange(number, dtype)) {
    return absl::InvalidArgumentError(
        absl::StrCat(number.ToString(), " is out of range for ", declared.ToString()));
  }
  const bool is_float = ir::IsFloat(number.dtype());
  const int64_t integer = number.AsInt();
  const double real = number.AsDouble();
  if (declared.kind() == TypeKind::kScalar) {
    return is_float ? ir::Literal::Float(real, dtype) : ir::Literal::Int(integer, dtype);
  }
  return ir::Literal::OfTensor(is_float ? ir::Tensor::FromDoubles(dtype, {}, {&real, 1})
                                        : ir::Tensor::FromInts(dtype, {}, {&integer, 1}));
}

}  // namespace

std::optional<ir::Type> DeclaredType(const ir::Node& parameter) {
  if (parameter.annotation.role == ir::TypeRole::kAbsent) return std::nullopt;
  return parameter.annotation.type;
}

bool Fits(const ir::Type& actual, const ir::Type& declared) {
  if (!FitsButForNames(actual, declared)) return false;
  NamedSizes sizes;
  sizes.Observe("", actual, declared);
  return sizes.Solve().ok();
}

bool FitsButForNames(const ir::Type& actual, const ir::Type& declared) {
  switch (declared.kind()) {
    case TypeKind::kTensor:
      return actual.kind() == TypeKind::kTensor && actual.dtype() == declared.dtype() &&
             ShapeFits(actual.shape(), declared.shape());
    case TypeKind::kTuple:
      return actual.kind() == TypeKind::kTuple &&
             std::ranges::equal(actual.items(), declared.items(), FitsButForNames);
    case TypeKind::kIntTuple:
      return actual.kind() == TypeKind::kTuple &&
             std::ranges::count(actual.items(), ir::Type::Scalar(ir::DType::kI64)) ==
                 std::ssize(actual.items());
    default:
      return actual == declared;
  }
}

absl::StatusOr<ir::Literal> ConvertPlainNumbers(const ir::Literal& value,
                                                const ir::Type& declared) {
  if (value.kind() == ir::LiteralKind::kTuple && declared.kind() == TypeKind::kTuple &&
      value.items().size() == declared.items().size()) {
    std::vector<ir::Literal> items = value.items();
    for (size_t i = 0; i < items.size(); ++i) {
      HYPHA_ASSIGN_OR_RETURN(items[i], ConvertPlainNumbers(items[i], declared.items()[i]));
    }
    return ir::Literal::Tuple(std::move(items));
  }
  const bool wants_number =
      declared.kind() == TypeKind::kScalar ||
      (declared.kind() == TypeKind::kTensor && declared.shape() == ir::Shape());
  if (wants_number && IsPlainNumber(value) &&
      ir::PromoteBesideTensor(declared.dtype(), value.dtype()) == declared.dtype()) {
    return ConvertNumber(value, declared);
  }
  return value;
}

bool FillsTensor(const ir::Literal& value, const ir::Type& declared) {
  return IsPlainNumber(value) && declared.kind() == TypeKind::kTensor &&
         declared.shape() != ir::Shape() &&
         ir::PromoteBesideTensor(declared.dtype(), value.dtype()) == declared.dtype();
}

absl::StatusOr<ir::Literal> FilledTensor(const ir::Literal& number, const ir::Type& declared,
                                         const ir::SizeBindings& bindings) {
  std::vector<int64_t> sizes;
  for (const ir::Dim& size : declared.shape().dims()) {
    const ir::Dim known = size.Substitute(bindings);
    sizes.push_back(known.is_constant() ? std::max<int64_t>(known.value(), 0) : 1);
  }
  if (!ir::CheckedElementCount(sizes)) return absl::InvalidArgumentError("it is too large");
  HYPHA_ASSIGN_OR_RETURN(const ir::Literal one, ConvertNumber(number, declared));
  const std::span<const std::byte> bytes = one.tensor().bytes();
  const bool is_empty = std::ranges::count(sizes, 0) > 0;
  return ir::Literal::OfTensor(ir::Tensor(declared.dtype(), std::move(sizes),
                                          bytes.first(is_empty ? 0 : bytes.size()),
                                          one.tensor().owner()));
}

void NamedSizes::Observe(std::string_view input, const ir::Type& actual, const ir::Type& declared) {
  if (declared.kind() == TypeKind::kTuple) {
    for (size_t i = 0; i < declared.items().size(); ++i) {
      Observe(input, actual.items()[i], declared.items()[i]);
    }
  }
  if (declared.kind() != TypeKind::kTensor || !declared.shape().has_rank()) return;
  for (int axis = 0; axis < declared.shape().rank(); ++axis) {
    const ir::Dim& size = declared.shape()[axis];
    if (size.is_symbolic()) {
      observations_.push_back({std::string(input), size, actual.shape()[axis].value()});
    }
  }
}

absl::Status NamedSizes::CheckPlainNames() const {
  ir::SizeBindings bindings;
  for (const auto& [input, declared, size] : observations_) {
    if (declared.name()) bindings.emplace(*declared.name(), size);
  }
  for (const Observation& observation : observations_) {
    const ir::Dim expected = observation.declared.Substitute(bindings);
    if (expected.is_constant() && expected.value() != observation.size) {
      return Disagreement(observation);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ir::SizeBindings> NamedSizes::Solve() const {
  ir::SizeSolver solver;
  // Plain names go first, since they leave the solver less to search.
  for (const bool is_plain : {true, false}) {
    for (const Observation& observation : observations_) {
      if (observation.declared.name().has_value() != is_plain) continue;
      if (!solver.Fit(observation.declared, observation.size)) return Disagreement(observation);
    }
  }
  return solver.bindings();
}

// Makes the error for a size that disagrees with the others. For each name in that size, it cites
// the first other size that has the name.
absl::Status NamedSizes::Disagreement(const Observation& odd) const {
  std::string message =
      absl::StrCat("the values disagree about a named size: ", odd.declared.ToString(), " is ",
                   odd.size, " in ", odd.input);
  std::set<const Observation*> cited = {&odd};
  for (const std::string& name : odd.declared.Names()) {
    auto other = std::ranges::find(observations_, ir::Dim::Named(name), &Observation::declared);
    if (other == observations_.end()) {
      other = std::ranges::find_if(observations_, [&](const Observation& observation) {
        return &observation != &odd && std::ranges::count(observation.declared.Names(), name) > 0;
      });
    }
    if (other == observations_.end() || !cited.insert(&*other).second) continue;
    absl::StrAppend(&message, ", but ", other->declared.ToString(), " is ", other->size, " in ",
                    other->input);
  }
  return absl::InvalidArgumentError(message);
}

}  // namespace hypha::pipeline
