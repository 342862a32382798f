#include "backend/runtime/type_check.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "backend/runtime/context.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/dim.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ir/type.h"

namespace hypha::backend {
namespace {

using ir::TypeKind;

void AppendSizes(const ir::Type& type, std::vector<ir::Dim>& sizes) {
  if (type.kind() == TypeKind::kTensor || type.kind() == TypeKind::kRef) {
    sizes.insert(sizes.end(), type.shape().dims().begin(), type.shape().dims().end());
  } else if (type.kind() == TypeKind::kTuple) {
    for (const ir::Type& item : type.items()) AppendSizes(item, sizes);
  }
}

}  // namespace

bool TypeCheck::FitsShape(std::span<const int64_t> sizes, const ir::Shape& shape) {
  if (!shape.has_rank()) return true;
  if (shape.rank() != std::ssize(sizes)) return false;
  for (const bool is_expression : {false, true}) {
    if (is_expression && skips_expressions_) break;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const ir::Dim& size = shape[axis];
      if (size.is_unknown() || (size.is_symbolic() && !size.name()) != is_expression) continue;
      if (!sizes_.Fit(size, sizes[axis])) return false;
    }
  }
  return true;
}

bool TypeCheck::Fits(const Value& value, const ir::Type& type) {
  switch (type.kind()) {
    case TypeKind::kUndetermined:
      return true;
    case TypeKind::kScalar:
      return value.is_scalar() && value.dtype() == type.dtype();
    case TypeKind::kRef:
      if (!value.is_reference()) return false;
      [[fallthrough]];
    case TypeKind::kTensor: {
      const Value& tensor = context_.Read(value);
      return tensor.is_tensor() && tensor.dtype() == type.dtype() &&
             FitsShape(tensor.sizes(), type.shape());
    }
    case TypeKind::kTuple:
      return value.is_tuple() &&
             std::ranges::equal(value.items(), type.items(),
                                [this](const Value& x, const ir::Type& t) { return Fits(x, t); });
    case TypeKind::kIntTuple:
      return value.is_tuple() && std::ranges::all_of(value.items(), [](const Value& item) {
               return item.is_scalar() && item.dtype() == ir::DType::kI64;
             });
    case TypeKind::kTagged:
      return Fits(value, type.inner());
    case TypeKind::kSignature:
      return value.type().kind() == TypeKind::kFunction;
    default:
      return value.type().kind() == type.kind();
  }
}

std::string TypeCheck::Where(std::span<const ir::Dim> sizes) const {
  std::map<std::string, int64_t> bound;
  for (const ir::Dim& size : sizes) {
    for (const std::string& name : size.Names()) {
      const auto found = sizes_.bindings().find(name);
      if (found != sizes_.bindings().end()) bound.insert(*found);
    }
  }
  if (bound.empty()) return "";
  return absl::StrCat(", where ", absl::StrJoin(bound, " and ", absl::PairFormatter(" is ")));
}

absl::Status TypeCheck::Mismatch(const TypedName& wanted, const Value& value) const {
  std::vector<ir::Dim> sizes;
  AppendSizes(wanted.type, sizes);
  return ir::ErrorAt(
      source_, wanted.location,
      absl::StrCat(wanted.name, " is ", context_.TypeOf(value).ToShortString(),
                   ", but its type is given as ", wanted.type.ToShortString(), Where(sizes)));
}

absl::Status TypeCheck::Check(const TypedName& wanted, const Value& value) {
  return Fits(value, wanted.type) ? absl::OkStatus() : Mismatch(wanted, value);
}

absl::Status TypeCheck::CheckStart(const EntrySignature& entry, std::span<const Value> inputs) {
  const std::span<const Value> weights = context_.weights();
  const std::span<const ir::Weight> declarations = context_.declarations();
  if (inputs.size() != entry.inputs.size() || weights.size() != declarations.size()) {
    return ir::ErrorAt(source_, entry.location,
                       absl::StrCat("@", entry.name, " needs ", entry.inputs.size(), " inputs and ",
                                    declarations.size(), " weights, but was given ", inputs.size(),
                                    " and ", weights.size()));
  }
  for (const bool skips_expressions : {true, false}) {
    skips_expressions_ = skips_expressions;
    for (size_t i = 0; i < inputs.size(); ++i) {
      HYPHA_RETURN_IF_ERROR(Check(entry.inputs[i], inputs[i]));
    }
    for (size_t i = 0; i < weights.size(); ++i) {
      const ir::Weight& weight = declarations[i];
      if (weights[i].Is(Kind::kNone)) {
        if (!entry.needs_weight[i]) continue;
        return ir::ErrorAt(source_, weight.location,
                           absl::StrCat("weight %", weight.name, " has no value"), "give it one");
      }
      if (weights[i].is_tensor() && Fits(weights[i], weight.type)) continue;
      return Mismatch({absl::StrCat("weight %", weight.name), weight.type, weight.location},
                      weights[i]);
    }
  }
  return absl::OkStatus();
}

absl::Status TypeCheck::Require(const ir::SizeCondition& condition, ir::Location location) {
  if (sizes_.Add(condition)) return absl::OkStatus();
  const ir::Dim sides[] = {condition.left, condition.right};
  return ir::ErrorAt(source_, location,
                     absl::StrCat("the program needs ", condition.ToString(), Where(sides)));
}

}  // namespace hypha::backend
