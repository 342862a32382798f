// Some builds of GCC warn that moving an empty InlinedVector copies bytes that were never set.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "abstract/elements.h"

#include <algorithm>
#include <utility>

#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"

namespace hypha::abstract {
namespace {

bool FitsInI64(ir::DType dtype) { return !ir::IsFloat(dtype) && dtype != ir::DType::kU64; }

ir::Dim AsBool(const ir::Dim& element) {
  const std::optional<bool> is_zero = ir::SizeCondition{.left = element, .right = 0}.Decide();
  return is_zero ? ir::Dim(*is_zero ? 0 : 1) : ir::Dim::Unknown();
}

}  // namespace

bool IsSmallIntegerTensor(Value value) {
  if (!value.Is(Kind::kTensor) || !FitsInI64(value.dtype()) || !value.shape().is_static()) {
    return false;
  }
  const ir::Dim count = value.shape().ElementCount();
  return count.is_constant() && count.value() <= kMaxKnownElements;
}

std::optional<std::vector<ir::Dim>> KnownElements(Value value) {
  std::vector<ir::Dim> elements;
  if (IsKnownInPart(value)) {
    for (const Value item : value.items()) elements.push_back(item.AsDim());
    return elements;
  }
  if (value.parts().size.is_symbolic()) return std::vector{value.parts().size};
  if (!value.is_numeric() || !value.constant() || !FitsInI64(value.dtype())) return std::nullopt;
  if (value.Is(Kind::kScalar)) return std::vector{ir::Dim(value.constant()->AsInt())};
  if (!IsSmallIntegerTensor(value)) return std::nullopt;
  const ir::Tensor& tensor = value.constant()->tensor();
  for (int64_t i = 0; i < tensor.element_count(); ++i) elements.emplace_back(tensor.IntAt(i));
  return elements;
}

Value WithElements(Lattice& lattice, Value like, std::span<const ir::Dim> elements) {
  const ir::DType dtype = like.dtype();
  std::vector<ir::Dim> kept(elements.begin(), elements.end());
  if (dtype == ir::DType::kBool) std::ranges::transform(kept, kept.begin(), AsBool);
  if (std::ranges::all_of(kept, &ir::Dim::is_constant)) {
    std::vector<int64_t> numbers;
    for (const ir::Dim& element : kept) numbers.push_back(element.value());
    return lattice.Constant(
        ir::Literal::OfTensor(ir::Tensor::FromInts(dtype, like.shape().Sizes(), numbers)));
  }
  Parts parts{.kind = Kind::kTensor, .dtype = dtype, .shape = like.shape()};
  // In a narrower dtype, a named size could wrap.
  const bool can_keep = dtype == ir::DType::kI64 || dtype == ir::DType::kBool;
  if (can_keep && !std::ranges::all_of(kept, &ir::Dim::is_unknown)) {
    for (const ir::Dim& element : kept) parts.items.push_back(lattice.Size(element));
  }
  return lattice.Intern(std::move(parts));
}

}  // namespace hypha::abstract
