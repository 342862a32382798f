#include "pipeline/analysis/transformed_calls.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dtype.h"
#include "ir/spelling.h"

namespace hypha::pipeline {
namespace {

using ops::PrimitiveId;

// Whether a value is made of numbers and `none` alone, in tuples or not.
bool IsNumbers(Value value) {
  if (value.Is(Kind::kTuple)) return std::ranges::all_of(value.items(), IsNumbers);
  return value.is_numeric() || value.Is(Kind::kIntTuple) || value.Is(Kind::kNone);
}

bool IsZero(Value value) {
  return value.Is(Kind::kScalar) && value.constant() && value.constant()->AsDouble() == 0;
}

}  // namespace

bool HasAux(const Step& step, std::span<const Value> captures) {
  return step.primitive != nullptr && step.primitive->id == PrimitiveId::kValueAndGrad &&
         captures[2].constant()->AsBool();
}

void TransformedCall::Fail(std::string_view message, std::vector<int> blamed, std::string hint) {
  if (failure_) return;
  failure_ = {absl::StrCat(step_.primitive->name, ": ", message), std::move(blamed),
              std::move(hint)};
}

std::vector<Value> TransformedCall::InnerOperands() {
  std::vector<Value> operands = operands_;
  if (step_.primitive->id == PrimitiveId::kJvp) CheckTangents();
  if (step_.primitive->id == PrimitiveId::kVmap) TakeSamples(operands);
  if (step_.primitive->id == PrimitiveId::kCustomGradient) {
    if (!step_.keywords.empty()) Fail("pass the arguments by position, as backward takes them");
    for (Value& operand : operands) operand = lattice_.Read(operand);
    CheckNumbers(operands.end()[-2]);
  }
  return operands;
}

Value TransformedCall::Result(Value inner) {
  if (step_.primitive->id == PrimitiveId::kCheckpoint) return inner;
  if (step_.primitive->id == PrimitiveId::kCustomGradient) {
    // `backward` may be waiting for this very step, as when it solves the transposed system.
    if (!inner.Is(Kind::kBottom)) CheckSensitivities(lattice_.Read(inner));
    return lattice_.Read(operands_.end()[-2]);
  }
  if (inner.Is(Kind::kBottom)) return inner;
  const Value y = lattice_.Read(inner);
  if (!CheckNumbers(y)) return y;
  return step_.primitive->id == PrimitiveId::kJvp ? lattice_.Tuple({y, lattice_.Sensitivity(y)})
                                                  : Stacked(y);
}

// Whether `given` can be a tangent or a sensitivity of `primal`. `none` stands for zero.
bool TransformedCall::Fits(Value given, Value primal, bool allows_integers) {
  if (given.Is(Kind::kNone)) return true;
  if (primal.Is(Kind::kTuple)) {
    return given.Is(Kind::kTuple) &&
           std::ranges::equal(given.items(), primal.items(),
                              [&](Value a, Value b) { return Fits(a, b, allows_integers); });
  }
  return given.is_numeric() && primal.is_numeric() &&
         (allows_integers || ir::IsFloat(primal.dtype()) || IsZero(given)) &&
         lattice_.Refine(given, lattice_.Sensitivity(primal).type());
}

bool TransformedCall::CheckNumbers(Value result) {
  if (IsNumbers(result)) return true;
  Fail(absl::StrCat("f must give numbers or tuples of them, but gives ", result.Brief()));
  return false;
}

void TransformedCall::CheckTangents() {
  if (captures_.size() > operands_.size()) {
    return Fail(absl::StrCat("there are more tangents than arguments: ", captures_.size() - 1,
                             " and ", operands_.size() - 1));
  }
  for (int i = 1; i < std::ssize(captures_); ++i) {
    const Value tangent = lattice_.Read(captures_[i]);
    const Value argument = lattice_.Read(operands_[i]);
    if (Fits(tangent, argument, /*allows_integers=*/false)) continue;
    Fail(absl::StrCat("argument ", i - 1, " is ", argument.Brief(), ", and its tangent cannot be ",
                      tangent.Brief()),
         {i}, "the tangent of a float has its type; write none for zero, and for anything else");
  }
}

void TransformedCall::CheckSensitivities(Value given) {
  const int count = static_cast<int>(operands_.size()) - 3;
  if (!given.Is(Kind::kTuple) || std::ssize(given.items()) != count) {
    return Fail(absl::StrCat("backward must give a tuple of ", ir::CountOf(count, "item"),
                             ", one for each argument, but gives ", given.Brief()),
                {}, "write (%dx,) for one argument, and none for one that has no gradient");
  }
  for (int i = 0; i < count; ++i) {
    const Value argument = lattice_.Read(operands_[i + 1]);
    if (Fits(given.items()[i], argument, /*allows_integers=*/true)) continue;
    Fail(absl::StrCat("argument ", i, " is ", argument.Brief(), ", but backward gives ",
                      given.items()[i].Brief(), " for it"),
         {i + 1}, "a sensitivity has the type of its value; write none for zero");
  }
}

std::optional<int64_t> TransformedCall::AxisOf(size_t argument) const {
  const Value axes = captures_[1];
  const ir::Dim axis = (axes.Is(Kind::kTuple) ? axes.items()[argument] : axes).AsDim();
  return axis.is_constant() ? std::optional(axis.value()) : std::nullopt;
}

void TransformedCall::TakeSamples(std::vector<Value>& operands) {
  const Value axes = captures_[1];
  const int count = static_cast<int>(operands.size()) - 1;
  if (!axes.constant()) return Fail("in_axes must be a constant");
  if (axes.Is(Kind::kTuple) && std::ssize(axes.items()) != count) {
    return Fail(absl::StrCat("in_axes has ", ir::CountOf(std::ssize(axes.items()), "item"),
                             ", but the call has ", ir::CountOf(count, "argument")));
  }
  for (int i = 0; i < count; ++i) {
    if (const std::optional<int64_t> axis = AxisOf(i)) {
      operands[i + 1] = SampleOf(lattice_.Read(operands[i + 1]), *axis, i);
    }
  }
  if (!sample_count_) Fail("no argument is mapped, so there are no samples to count");
}

Value TransformedCall::SampleOf(Value value, int64_t axis, int argument) {
  if (value.Is(Kind::kTuple)) {
    std::vector<Value> items;
    for (const Value item : value.items()) items.push_back(SampleOf(item, axis, argument));
    return lattice_.Tuple(std::move(items));
  }
  const ir::Shape& shape = value.shape();
  if (value.Is(Kind::kTensor) && !shape.has_rank() && axis == 0) {
    if (!sample_count_) sample_count_ = ir::Dim::Unknown();
    return value;
  }
  if (!value.Is(Kind::kTensor) || !shape.has_rank() || axis < -shape.rank() ||
      axis >= shape.rank()) {
    Fail(absl::StrCat("cannot map axis ", axis, " of ", value.Brief(), " in argument ", argument),
         {argument + 1},
         shape.has_rank() ? "to give every sample the same value, write none for it in in_axes"
                          : "annotate it with its rank");
    return value;
  }
  std::vector<ir::Dim> sizes = shape.dims();
  const auto mapped = sizes.begin() + (axis < 0 ? axis + shape.rank() : axis);
  if (sample_count_ && sample_count_->is_constant() && mapped->is_constant() &&
      *sample_count_ != *mapped) {
    Fail(absl::StrCat("the arguments have different numbers of samples: ",
                      sample_count_->ToString(), " and ", mapped->ToString()),
         {argument + 1});
  }
  // The run checks that the counts are equal, so the best known of them stands for all.
  if (!sample_count_ || sample_count_->is_unknown() || mapped->is_constant()) {
    sample_count_ = *mapped;
  }
  sizes.erase(mapped);
  return lattice_.Tensor(value.dtype(), ir::Shape(std::move(sizes)));
}

Value TransformedCall::Stacked(Value sample) {
  if (sample.Is(Kind::kTuple)) {
    std::vector<Value> items;
    for (const Value item : sample.items()) items.push_back(Stacked(item));
    return lattice_.Tuple(std::move(items));
  }
  if (sample.Is(Kind::kIntTuple))
    Fail("f gives a tuple of unknown length, which cannot be stacked");
  if (!sample.is_numeric()) return sample;
  if (!sample.shape().has_rank()) return lattice_.Tensor(sample.dtype(), sample.shape());
  std::vector<ir::Dim> sizes = sample.shape().dims();
  sizes.insert(sizes.begin(), *sample_count_);
  return lattice_.Tensor(sample.dtype(), ir::Shape(std::move(sizes)));
}

}  // namespace hypha::pipeline
