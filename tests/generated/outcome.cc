#include "tests/generated/outcome.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backend/runtime/value.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/module.h"
#include "ir/type.h"

namespace hypha::generated {
namespace {

using backend::Kind;

bool HasShape(const ir::Type& actual, const ir::Type& type, const ir::SizeBindings& sizes) {
  const auto allows = [&](const ir::Dim& dim, const ir::Dim& size) {
    return dim.is_unknown() || dim.Substitute(sizes) == size;
  };
  return actual.dtype() == type.dtype() &&
         (!type.shape().has_rank() ||
          std::ranges::equal(type.shape().dims(), actual.shape().dims(), allows));
}

}  // namespace

void Outcome::Append(const backend::Value& value) {
  if (value.is_tuple()) {
    types += "( ";
    for (const backend::Value& item : value.items()) Append(item);
    types += ") ";
    return;
  }
  absl::StrAppend(&types, value.type().ToString(), " ");
  if (!value.is_numeric()) return;
  for (int64_t i = 0; i < value.element_count(); ++i) numbers.push_back(value.AsDouble(i));
}

absl::Status Compare(const Outcome& actual, const Outcome& expected, double tolerance,
                     std::span<const double> slack) {
  if (actual.failure.empty() != expected.failure.empty()) {
    return absl::InternalError(actual.failure.empty() ? "did not fail with " + expected.failure
                                                      : actual.failure);
  }
  if (actual.types != expected.types) {
    return absl::InternalError(absl::StrCat("gave ", actual.types, "and not ", expected.types));
  }
  for (size_t i = 0; i < actual.numbers.size(); ++i) {
    const double wanted = expected.numbers[i];
    const double allowed = (tolerance * (1 + std::abs(wanted))) + (slack.empty() ? 0 : slack[i]);
    if (std::abs(actual.numbers[i] - wanted) <= allowed) continue;
    return absl::InternalError(absl::StrFormat("number %d of %sis %.12g and not %.12g", i,
                                               actual.types, actual.numbers[i], wanted));
  }
  return absl::OkStatus();
}

bool IsWithin(const backend::Value& value, const ir::Type& type, const ir::SizeBindings& sizes,
              std::span<const ir::Weight> weights) {
  const auto is_within = [&](const backend::Value& item, const ir::Type& item_type) {
    return IsWithin(item, item_type, sizes, weights);
  };
  const auto is_integer = [](const backend::Value& item) {
    return item.type() == ir::Type::Scalar(ir::DType::kI64);
  };
  switch (type.kind()) {
    case ir::TypeKind::kTensor:
    case ir::TypeKind::kRef:
      // A join of a reference and a tensor is typed as a tensor.
      if (value.Is(Kind::kWeight)) return HasShape(weights[value.id()].type, type, sizes);
      if (value.Is(Kind::kReference)) return HasShape(value.items()[1].type(), type, sizes);
      return type.kind() == ir::TypeKind::kTensor && value.is_tensor() &&
             HasShape(value.type(), type, sizes);
    case ir::TypeKind::kTuple:
      return value.is_tuple() && std::ranges::equal(value.items(), type.items(), is_within);
    case ir::TypeKind::kIntTuple:
      return value.is_tuple() && std::ranges::all_of(value.items(), is_integer);
    default:
      return value.type() == type;
  }
}

}  // namespace hypha::generated
