#include "ops/definition/arguments.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "abstract/elements.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/element.h"
#include "ir/limits.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/call.h"
#include "ops/definition/registry.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Shape;

// The argument if it is `acceptable`, and otherwise a tensor that no later check objects to.
Value Expect(Call& call, int index, bool acceptable, const char* expectation,
             DType stand_in = DType::kF32) {
  if (acceptable) return call[index];
  call.FailArgument(index, expectation);
  return call.lattice().Tensor(stand_in, Shape::UnknownRank());
}

bool HoldsIntegers(Value value) { return value.is_numeric() && ir::IsInteger(value.dtype()); }

bool MayHaveRankZero(Value value) { return !value.shape().has_rank() || value.shape().rank() == 0; }

std::optional<Dim> AsInteger(Value value) {
  if (!HoldsIntegers(value) || !MayHaveRankZero(value)) return std::nullopt;
  if (value.constant()) return IndexIn(*value.constant());
  if (value.Is(Kind::kScalar)) return value.AsDim();
  return abstract::IsKnownInPart(value) ? value.inner().AsDim() : Dim::Unknown();
}

std::optional<Integers> TupleAsIntegers(Value tuple) {
  Integers integers{.has_length = true};
  for (const Value item : tuple.items()) {
    const std::optional<Dim> integer = AsInteger(item);
    if (!integer) return std::nullopt;
    integers.items.push_back(*integer);
  }
  return integers;
}

// Whether a vector is known to be longer than any list of axes.
bool IsLongVector(Value value) {
  return value.Is(Kind::kTensor) && value.shape().has_rank() && value.shape().rank() == 1 &&
         value.shape()[0].is_constant() && value.shape()[0].value() > ir::kMaxRank;
}

std::optional<int> CheckAxis(Call& call, int index, const Dim& axis, const Shape& shape) {
  if (!axis.is_constant() || !shape.has_rank()) return std::nullopt;
  const int rank = shape.rank();
  if (axis.value() >= -rank && axis.value() < rank) {
    return static_cast<int>(axis.value() < 0 ? axis.value() + rank : axis.value());
  }
  call.Fail(absl::StrCat("axis ", axis.value(), " is out of range for rank ", rank), {0, index},
            rank == 0 ? "" : absl::StrCat("use an axis from ", -rank, " to ", rank - 1));
  return std::nullopt;
}

// Sizes of zero count as one, so that strides cannot overflow in an empty tensor either.
bool HasTooManyElements(const Shape& shape) {
  int64_t count = 1;
  for (const Dim& size : shape.dims()) {
    if (!size.is_constant() || size.value() <= 0) continue;
    if (size.value() > ir::kMaxElements / count) return true;
    count *= size.value();
  }
  return false;
}

}  // namespace

Value ReadTensor(Call& call, int index) {
  return Expect(call, index, call[index].Is(Kind::kTensor), "a tensor");
}

Value ReadFloatTensor(Call& call, int index) {
  return Expect(call, index, call[index].Is(Kind::kTensor) && ir::IsFloat(call[index].dtype()),
                "a tensor of floats");
}

Value ReadScalarOrTensor(Call& call, int index) {
  return Expect(call, index, call[index].is_numeric(), "a scalar or a tensor");
}

Value ReadIndices(Call& call, int index) {
  return Expect(call, index, HoldsIntegers(call[index]), "an integer or a tensor of integers",
                DType::kI64);
}

Value ReadNumber(Call& call, int index) {
  return Expect(call, index, call[index].is_numeric() && MayHaveRankZero(call[index]),
                "a scalar or a tensor of rank 0");
}

std::vector<Value> ReadItems(Call& call, int index, bool allow_scalars) {
  const Value tuple = call[index];
  const auto is_like_first = [&](Value item) {
    const Value first = tuple.items().front();
    return (item.Is(Kind::kTensor) || (allow_scalars && item.Is(Kind::kScalar))) &&
           item.kind() == first.kind() && item.dtype() == first.dtype();
  };
  if (tuple.Is(Kind::kTuple) && !tuple.items().empty() &&
      std::ranges::all_of(tuple.items(), is_like_first)) {
    return tuple.items();
  }
  return {Expect(call, index, false, "a tuple of one or more tensors of one dtype")};
}

Shape ReadShapeOfRank(Call& call, int index, int rank) {
  const Shape& shape = ReadTensor(call, index).shape();
  if (shape.has_rank()) {
    if (shape.rank() == rank) return shape;
    call.FailArgument(index, absl::StrCat("a tensor of rank ", rank));
  }
  return Shape::UnknownSizes(rank);
}

Dim ReadInteger(Call& call, int index) {
  const std::optional<Dim> integer = AsInteger(call[index]);
  if (!integer) call.FailArgument(index, "an integer");
  return integer.value_or(Dim::Unknown());
}

Dim ReadIntegerAtLeast(Call& call, int index, int64_t least) {
  Dim integer = ReadInteger(call, index);
  if (call.RequireAtLeast(integer, least)) return integer;
  call.Fail(absl::StrCat(ParameterName(call, index), " must be at least ", least, ", but is ",
                         integer.ToString()),
            {index});
  return Dim::Unknown();
}

std::optional<bool> ReadBool(Call& call, int index) {
  const Value value = call[index];
  if (!value.Is(Kind::kScalar) || value.dtype() != DType::kBool) {
    call.FailArgument(index, "true or false");
    return std::nullopt;
  }
  if (!value.constant()) return std::nullopt;
  return value.constant()->AsBool();
}

std::optional<std::string> ReadString(Call& call, int index) {
  const Value value = call[index];
  if (!value.Is(Kind::kString)) {
    call.FailArgument(index, "a string");
    return std::nullopt;
  }
  if (!value.constant()) return std::nullopt;
  return value.constant()->text();
}

std::optional<int> ReadAxis(Call& call, int index, const Shape& shape) {
  return CheckAxis(call, index, ReadInteger(call, index), shape);
}

DType ReadDType(Call& call, int index) {
  const Value value = call[index];
  if (value.Is(Kind::kDType) && value.constant()) return value.constant()->dtype();
  call.FailArgument(index, "a dtype that is known at compile time, such as f32");
  return DType::kF32;
}

std::optional<std::vector<int64_t>> Integers::Constants() const {
  if (!has_length || !std::ranges::all_of(items, &Dim::is_constant)) return std::nullopt;
  return Shape(items).Sizes();
}

std::string Integers::ToString() const {
  if (!has_length) return "(i64, ...)";
  std::string text;
  for (const Dim& item : items) absl::StrAppend(&text, text.empty() ? "" : ", ", item.ToString());
  return absl::StrCat("(", text, size() == 1 ? ",)" : ")");
}

int64_t IndexIn(const ir::Literal& constant, int64_t element) {
  const bool is_tensor = constant.kind() == ir::LiteralKind::kTensor;
  return ir::ElementToIndex(is_tensor ? constant.tensor().IntAt(element) : constant.AsInt(),
                            constant.dtype());
}

std::optional<Integers> AsIntegers(Value value) {
  if (value.Is(Kind::kIntTuple)) return Integers{};
  if (value.Is(Kind::kTuple)) return TupleAsIntegers(value);
  if (!HoldsIntegers(value)) return std::nullopt;
  const Shape& shape = value.shape();
  if (!shape.has_rank()) return Integers{};
  if (shape.rank() == 0) return Integers{true, {AsInteger(value).value_or(Dim::Unknown())}};
  if (shape.rank() > 1 || IsLongVector(value)) return std::nullopt;
  if (!shape[0].is_constant()) return Integers{};
  if (abstract::IsKnownInPart(value)) return Integers{true, *abstract::KnownElements(value)};
  Integers integers{true, std::vector<Dim>(shape[0].value())};
  if (const std::optional<ir::Literal>& constant = value.constant()) {
    for (int i = 0; i < integers.size(); ++i) integers.items[i] = IndexIn(*constant, i);
  }
  return integers;
}

Integers ReadIntegers(Call& call, int index) {
  std::optional<Integers> integers = AsIntegers(call[index]);
  if (integers && integers->size() <= ir::kMaxRank) return *std::move(integers);
  if (integers || IsLongVector(call[index])) {
    call.FailArgument(index,
                      absl::StrCat("at most ", ir::kMaxRank, " integers, one for each axis"));
  } else {
    call.FailArgument(index, "an integer, a tuple of integers or a 1-D tensor of integers");
  }
  return {};
}

Shape ReadShape(Call& call, int index) {
  Integers sizes = ReadIntegers(call, index);
  if (!sizes.has_length) return Shape::UnknownRank();
  for (const Dim& size : sizes.items) {
    if (call.RequireAtLeast(size, 0)) continue;
    call.Fail(absl::StrCat(ParameterName(call, index), " ", sizes.ToString(),
                           " must not be negative, but has ", size.ToString()),
              {index});
    return Shape::UnknownRank();
  }
  return Shape(std::move(sizes.items));
}

std::optional<std::vector<int>> ReadAxes(Call& call, int index, const Shape& shape) {
  const Integers given = ReadIntegers(call, index);
  if (!given.has_length || !shape.has_rank()) return std::nullopt;
  std::vector<int> axes;
  for (const Dim& item : given.items) {
    const std::optional<int> axis = CheckAxis(call, index, item, shape);
    if (!axis) continue;
    if (std::ranges::count(axes, *axis) > 0) {
      call.Fail(absl::StrCat(ParameterName(call, index), " ", given.ToString(), " names axis ",
                             *axis, " twice"),
                {index});
      return std::nullopt;
    }
    axes.push_back(*axis);
  }
  if (given.size() > shape.rank()) {
    call.Fail(absl::StrCat(ParameterName(call, index), " ", given.ToString(),
                           " names more axes than rank ", shape.rank(), " has"),
              {0, index});
  }
  if (axes.size() != given.items.size()) return std::nullopt;
  return axes;
}

const std::string& ParameterName(const Call& call, int index) {
  const auto& parameters = call.primitive().params;
  return parameters[std::min<size_t>(index, parameters.size() - 1)].name;
}

Value TensorResult(Call& call, DType dtype, Shape shape) {
  if (call.failed()) return call.lattice().Of(Kind::kPoison);
  if (shape.has_rank() && shape.rank() > ir::kMaxRank) {
    return call.Fail(
        absl::StrCat("the result would have rank ", shape.rank(), "; the limit is ", ir::kMaxRank));
  }
  if (HasTooManyElements(shape)) {
    return call.Fail(absl::StrCat("the result ", ir::DTypeName(dtype), shape.ToString(),
                                  " is too large for any memory; the limit is ", ir::kMaxElements,
                                  " elements"));
  }
  return call.lattice().Tensor(dtype, std::move(shape));
}

Value UnlessFailed(Call& call, Value result) {
  return call.failed() ? call.lattice().Of(Kind::kPoison) : result;
}

}  // namespace hypha::ops
