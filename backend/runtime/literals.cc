#include "backend/runtime/literals.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"

namespace hypha::backend {
namespace {

Value FromScalar(const ir::Literal& literal) {
  const Value wide = ir::IsFloat(literal.dtype()) ? Value::Scalar(literal.AsDouble())
                                                  : Value::Scalar(literal.AsInt());
  Value scalar = Value::Zero(Kind::kScalar, literal.dtype());
  CastLoop(wide.dtype(), scalar.dtype())(scalar.mutable_data(), 1, wide.data(), nullptr, nullptr);
  return scalar;
}

absl::StatusOr<Value> Expand(const ir::Tensor& splat, Heap& heap) {
  HYPHA_ASSIGN_OR_RETURN(Value value, heap.Tensor(splat.dtype(), splat.sizes()));
  FillElements(splat.dtype(), splat.bytes().data(), value.mutable_data(), value.element_count());
  return value;
}

}  // namespace

absl::StatusOr<Value> FromLiteral(const ir::Literal& literal, Heap& heap) {
  switch (literal.kind()) {
    case ir::LiteralKind::kNone:
      return Value();
    case ir::LiteralKind::kMonad:
      return Value::Of(Kind::kMonad);
    case ir::LiteralKind::kScalar:
      return FromScalar(literal);
    case ir::LiteralKind::kString:
      return Value::String(literal.text());
    case ir::LiteralKind::kDType:
      return Value::OfDType(literal.dtype());
    case ir::LiteralKind::kTensor: {
      const ir::Tensor& tensor = literal.tensor();
      if (tensor.is_splat()) return Expand(tensor, heap);
      return Value::Borrow(tensor.dtype(), tensor.sizes(), tensor.bytes().data(), tensor.owner());
    }
    case ir::LiteralKind::kTuple:
      break;
  }
  Value tuple = heap.Aggregate(Kind::kTuple, literal.items().size());
  for (size_t i = 0; i < literal.items().size(); ++i) {
    HYPHA_ASSIGN_OR_RETURN(tuple.mutable_items()[i], FromLiteral(literal.items()[i], heap));
  }
  return tuple;
}

absl::StatusOr<Value> FromLiteral(const ir::Literal& literal, int64_t max_memory) {
  Heap heap(max_memory);
  HYPHA_ASSIGN_OR_RETURN(Value value, FromLiteral(literal, heap));
  heap.Release(value);
  return value;
}

absl::StatusOr<Value> FromTensor(const ir::Tensor& tensor, int64_t max_memory) {
  return FromLiteral(ir::Literal::OfTensor(tensor), max_memory);
}

ir::Tensor ToTensor(const Value& tensor) {
  // A tensor on a caller's memory gets no owner, so that it is still known to be lent.
  const auto owner = tensor.is_lent() ? nullptr : std::make_shared<const Value>(tensor);
  return {tensor.dtype(), std::vector(tensor.sizes().begin(), tensor.sizes().end()),
          std::span((owner != nullptr ? *owner : tensor).data(), tensor.byte_size()), owner};
}

std::optional<ir::Literal> ToLiteral(const Value& value, std::span<const ir::Weight> weights) {
  switch (value.kind()) {
    case Kind::kNone:
      return ir::Literal();
    case Kind::kMonad:
      return ir::Literal::Monad();
    case Kind::kDType:
      return ir::Literal::OfDType(value.dtype());
    case Kind::kScalar:
      if (ir::IsFloat(value.dtype())) return ir::Literal::Float(value.AsDouble(), value.dtype());
      return ir::Literal::Int(value.AsWrappedInt(), value.dtype());
    case Kind::kRankZero:
    case Kind::kTensor:
      return ir::Literal::OfTensor(ToTensor(value));
    case Kind::kString:
      return ir::Literal::String(std::string(value.text()));
    case Kind::kRefKey:
      if (value.id() >= std::ssize(weights)) return std::nullopt;
      return ir::Literal::String(weights[value.id()].name);
    case Kind::kTuple: {
      std::vector<ir::Literal> items;
      for (const Value& item : value.items()) {
        std::optional<ir::Literal> literal = ToLiteral(item, weights);
        if (!literal.has_value()) return std::nullopt;
        items.push_back(*std::move(literal));
      }
      return ir::Literal::Tuple(std::move(items));
    }
    default:
      return std::nullopt;
  }
}

absl::StatusOr<std::vector<Value>> InputValues(std::span<const ir::Literal> inputs,
                                               int64_t max_memory) {
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const ir::Literal& input : inputs) {
    HYPHA_ASSIGN_OR_RETURN(values.emplace_back(), FromLiteral(input, max_memory));
  }
  return values;
}

absl::StatusOr<std::vector<Value>> WeightValues(std::span<const ir::Weight> weights,
                                                const ir::Source& source, int64_t max_memory) {
  std::vector<Value> values;
  for (const ir::Weight& weight : weights) {
    absl::StatusOr<Value> value = Value();
    if (weight.value) value = FromTensor(*weight.value, max_memory);
    if (!value.ok()) {
      return ir::ErrorAt(source, weight.location, std::string(value.status().message()), "",
                         value.status().code());
    }
    values.push_back(*std::move(value));
  }
  return values;
}

}  // namespace hypha::backend
