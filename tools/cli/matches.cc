#include "tools/cli/matches.h"

#include <algorithm>
#include <cmath>

namespace hypha::cli {
namespace {

using ir::LiteralKind;

bool IsClose(double want, double got, ir::DType dtype) {
  if (!std::isfinite(want) || !std::isfinite(got)) {
    return want == got || (std::isnan(want) && std::isnan(got));
  }
  const double tolerance = dtype == ir::DType::kBF16  ? 3e-2
                           : dtype == ir::DType::kF16 ? 4e-3
                           : dtype == ir::DType::kF32 ? 1e-4
                                                      : 1e-8;
  return std::abs(want - got) <= tolerance * std::max({std::abs(want), std::abs(got), 0.1});
}

}  // namespace

bool Matches(const ir::Literal& want, const ir::Literal& got) {
  if (want.kind() != got.kind()) return false;
  if (want.kind() == LiteralKind::kTuple) {
    return std::ranges::equal(want.items(), got.items(), Matches);
  }
  if (want.kind() == LiteralKind::kScalar) {
    if ((want.dtype() == ir::DType::kBool) != (got.dtype() == ir::DType::kBool)) return false;
    if (!ir::IsFloat(want.dtype()) && !ir::IsFloat(got.dtype())) return want.AsInt() == got.AsInt();
    return IsClose(want.AsDouble(), got.AsDouble(), got.dtype());
  }
  if (want.kind() != LiteralKind::kTensor || !ir::IsFloat(want.dtype())) return want == got;
  if (want.type() != got.type()) return false;
  for (int64_t i = 0; i < want.tensor().element_count(); ++i) {
    if (!IsClose(want.tensor().DoubleAt(i), got.tensor().DoubleAt(i), got.dtype())) return false;
  }
  return true;
}

}  // namespace hypha::cli
