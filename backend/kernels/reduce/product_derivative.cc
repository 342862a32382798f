// The derivatives of ReduceProd, of any order, with no division.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "backend/kernels/families.h"
#include "backend/kernels/reduce/reduced_axes.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ops/definition/views.h"
#include "ops/reduce/signatures.h"

namespace hypha::backend {
namespace {

using ir::DType;
using ops::kProductDerivative;

// A double whose exponent has no bounds, so that a part of a product cannot overflow or underflow.
class Unbounded {
 public:
  explicit Unbounded(double number, int64_t exponent = 0) {
    int shift = 0;
    fraction_ = std::isfinite(number) ? std::frexp(number, &shift) : number;
    exponent_ = exponent + shift;
  }
  explicit operator double() const { return Over(0); }

  Unbounded operator*(Unbounded other) const {
    return Unbounded(fraction_ * other.fraction_, exponent_ + other.exponent_);
  }
  Unbounded operator+(Unbounded other) const {
    if (fraction_ == 0) return other;
    if (other.fraction_ == 0) return *this;
    const int64_t exponent = std::max(exponent_, other.exponent_);
    return Unbounded(Over(exponent) + other.Over(exponent), exponent);
  }

 private:
  // Returns this number divided by two to the power `exponent`.
  double Over(int64_t exponent) const {
    constexpr int64_t kPastAnyDouble = 4096;
    return std::ldexp(fraction_, static_cast<int>(std::clamp(exponent_ - exponent, -kPastAnyDouble,
                                                             kPastAnyDouble)));
  }

  double fraction_;
  int64_t exponent_;
};

// Multiplies what lies before each element by what lies after it, in `Number`s. `operands` are x
// and the directions. A product has a part for each set of directions, one to a bit, which is its
// derivative along all of them.
template <typename T, typename Number>
absl::Status MultiplyOthers(KernelCall& call, std::span<const Value> operands, T* output) {
  const ops::View whole = ops::WholeView(call[kProductDerivative.x].sizes());
  const std::vector<bool> is_reduced =
      ReducedAxes(call[kProductDerivative.x].rank(), call[kProductDerivative.axis].AsInts(),
                  /*skip_mode=*/false);
  ops::View kept;
  ops::View reduced;
  int64_t length = 1;
  for (size_t axis = 0; axis < is_reduced.size(); ++axis) {
    ops::View& view = is_reduced[axis] ? reduced : kept;
    view.sizes.push_back(whole.sizes[axis]);
    view.strides.push_back(whole.strides[axis]);
    if (is_reduced[axis]) length *= whole.sizes[axis];
  }
  const int directions = static_cast<int>(operands.size()) - 1;
  const int parts = 1 << directions;
  const auto start = [&](Number* product) {
    for (int part = 0; part < parts; ++part) product[part] = Number(part == 0 ? 1 : 0);
  };
  // `to` may be `from`.
  const auto multiply = [&](Number* to, const Number* from, int64_t position) {
    const auto element = [&](int operand) { return Number(operands[operand].data<T>()[position]); };
    for (int part = parts - 1; part >= 0; --part) {
      to[part] = from[part] * element(0);
      for (int bit = 0; bit < directions; ++bit) {
        if ((part >> bit & 1) != 0) to[part] = to[part] + from[part ^ 1 << bit] * element(1 + bit);
      }
    }
  };
  HYPHA_ASSIGN_OR_RETURN(Number* const before, call.Scratch<Number>((length + 1) * parts));
  Number* const after = before + length * parts;
  InterruptPoller poller(call);
  const int64_t element_cycles = int64_t{50} * parts * (1 + directions);
  for (int64_t line = 0; line < call[kProductDerivative.x].element_count() / length; ++line) {
    const int64_t first = kept.PositionOf(line);
    start(before);
    for (int64_t i = 0; i + 1 < length; ++i) {
      if (poller.ShouldStop(element_cycles)) return absl::OkStatus();
      multiply(before + (i + 1) * parts, before + i * parts, first + reduced.PositionOf(i));
    }
    start(after);
    for (int64_t i = length - 1; i >= 0; --i) {
      if (poller.ShouldStop(element_cycles)) return absl::OkStatus();
      const int64_t position = first + reduced.PositionOf(i);
      Number sum(0);
      for (int part = 0; part < parts; ++part) {
        sum = sum + before[i * parts + part] * after[parts - 1 - part];
      }
      output[position] = static_cast<T>(sum);
      multiply(after, after, position);
    }
  }
  return absl::OkStatus();
}

absl::Status ReduceProdDerivative(KernelCall& call) {
  const bool is_float = ir::IsFloat(call[kProductDerivative.x].dtype());
  const DType dtype = is_float ? DType::kF64 : DType::kI64;
  std::vector<Value> operands;
  for (int index = 0; index < call.size(); ++index) {
    if (index == kProductDerivative.axis) continue;
    HYPHA_ASSIGN_OR_RETURN(operands.emplace_back(), call.Convert(call[index], dtype));
  }
  HYPHA_ASSIGN_OR_RETURN(Value result,
                         call.heap().Tensor(dtype, call[kProductDerivative.x].sizes()));
  if (result.element_count() > 0) {
    // Unsigned integers wrap.
    const absl::Status status =
        is_float
            ? MultiplyOthers<double, Unbounded>(call, operands, result.mutable_data<double>())
            : MultiplyOthers<int64_t, uint64_t>(call, operands, result.mutable_data<int64_t>());
    HYPHA_RETURN_IF_ERROR(status);
  }
  HYPHA_ASSIGN_OR_RETURN(call.result(), call.Convert(result, call[kProductDerivative.x].dtype()));
  return absl::OkStatus();
}

}  // namespace

void AddProductDerivative(KernelRegistry& kernels) {
  kernels.Add({.name = "ReduceProdDerivative",
               .run = ReduceProdDerivative,
               .data = ~Arguments(kProductDerivative.axis),
               .makes_result = true});
}

}  // namespace hypha::backend
