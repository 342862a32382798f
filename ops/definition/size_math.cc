#include "ops/definition/size_math.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>

#include "ir/dim.h"
#include "ir/dim_expression.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ops/math/scalar_math.h"

namespace hypha::ops {
namespace {

using ir::Dim;

// Unsigned, since the distance between two integers need not fit in one.
int64_t ConstantRangeLength(int64_t start, int64_t limit, int64_t step) {
  const auto [low, high] = step > 0 ? std::pair(start, limit) : std::pair(limit, start);
  if (high <= low) return 0;
  const uint64_t distance = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  const auto stride = static_cast<uint64_t>(scalar::Abs(step));
  return static_cast<int64_t>(std::min<uint64_t>((distance - 1) / stride + 1, INT64_MAX));
}

}  // namespace

std::optional<bool> IsAtLeast(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() >= b.value();
  if (a.is_unknown() || b.is_unknown()) return std::nullopt;
  return ir::SizeCondition{a, ir::SizeCondition::Relation::kAtLeast, b}.Decide();
}

Dim Larger(const Dim& a, const Dim& b) {
  if (IsAtLeast(a, b).value_or(false)) return a;
  return IsAtLeast(b, a).value_or(false) ? b : ir::Max(a, b);
}

Dim Smaller(const Dim& a, const Dim& b) {
  if (IsAtLeast(b, a).value_or(false)) return a;
  return IsAtLeast(a, b).value_or(false) ? b : ir::Min(a, b);
}

Dim TruncatedQuotient(const Dim& a, const Dim& b) {
  if (const std::optional<Dim> exact = ExactDiv(a, b)) return *exact;
  if (!b.is_constant()) return Dim::Unknown();
  if (b.value() < 0) return 0 - TruncatedQuotient(a, 0 - b);
  return FloorDiv(Larger(a, 0), b) - FloorDiv(Larger(0 - a, 0), b);
}

Dim TruncatedRemainder(const Dim& a, const Dim& b) { return a - b * TruncatedQuotient(a, b); }

Dim RangeLength(const Dim& start, const Dim& limit, const Dim& step) {
  if (!step.is_constant()) return Dim::Unknown();
  if (start.is_constant() && limit.is_constant()) {
    return ConstantRangeLength(start.value(), limit.value(), step.value());
  }
  const Dim direction = step.value() > 0 ? 1 : -1;
  const Dim stride = step * direction;
  return Larger(FloorDiv((limit - start) * direction + stride - 1, stride), 0);
}

std::optional<int64_t> FloatRangeLength(double start, double limit, double step, ir::DType dtype) {
  if (!std::isfinite(start) || !std::isfinite(limit) || !std::isfinite(step)) return std::nullopt;
  const auto rounded = [&](double x) { return ir::Literal::Float(x, dtype).AsDouble(); };
  const auto is_before_limit = [&](int64_t index) {
    const double element = rounded(FloatRangeElement(start, step, index));
    return step > 0 ? element < rounded(limit) : element > rounded(limit);
  };
  // In a narrow dtype, many elements may round to the limit, so the first of them is bisected for.
  int64_t low = 0;
  int64_t high = scalar::Cast<int64_t>(std::ceil((limit - start) / step));
  while (low < high) {
    const int64_t middle = std::midpoint(low, high);
    if (is_before_limit(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace hypha::ops
