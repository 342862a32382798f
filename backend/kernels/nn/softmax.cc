// Softmax and LogSoftmax.

#include "backend/kernels/nn/softmax.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/simd/matrix.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"
#include "ops/definition/views.h"
#include "ops/nn/signatures.h"

namespace hypha::backend {
namespace {

using ops::kSoftmax;

// Lines that are not contiguous are done side by side, this many at a time.
constexpr int64_t kSideBySide = 64;

template <typename T>
void SoftmaxOfColumns(const KernelCall& call, Matrix<const T> x, T* result, bool logarithm) {
  T largest[kSideBySide];
  double sums[kSideBySide] = {};
  double lesser_sums[kSideBySide] = {};
  InterruptPoller poller(call);
  const auto for_each_row = [&](const auto& visit) {
    for (int64_t row = 0; row < x.rows && !poller.ShouldStop(kSideBySide); ++row) {
      visit(x.At(row), result + row * x.row_stride);
    }
  };
  std::copy_n(x.data, x.columns, largest);
  for_each_row([&](const T* logits, T*) {
    for (int64_t i = 0; i < x.columns; ++i) largest[i] = std::max(largest[i], logits[i]);
  });
  for_each_row([&](const T* logits, T* y) {
    for (int64_t i = 0; i < x.columns; ++i) y[i] = logits[i] - largest[i];
    Vectorized<T>().exp(y, y, x.columns);
    for (int64_t i = 0; i < x.columns; ++i) sums[i] += y[i];
    for (int64_t i = 0; logarithm && i < x.columns; ++i) lesser_sums[i] += y[i] < 1 ? y[i] : 0;
  });
  for (int64_t i = 0; logarithm && i < x.columns; ++i) {
    sums[i] = sums[i] < kLeastPlainSum ? std::log1p(lesser_sums[i]) : std::log(sums[i]);
  }
  for_each_row([&](const T* logits, T* y) {
    for (int64_t i = 0; i < x.columns; ++i) {
      const auto sum = static_cast<T>(sums[i]);
      y[i] = logarithm ? logits[i] - largest[i] - sum : y[i] / sum;
    }
  });
}

template <typename T, bool kLogarithm>
absl::Status Softmax(KernelCall& call) {
  const ops::AxisSplit lines =
      ops::SplitAtAxis(call[kSoftmax.x].sizes(), call[kSoftmax.axis].AsInts().front());
  const int64_t pieces = CeilDiv(lines.inner, kSideBySide);
  const int64_t elements = lines.size * std::min(lines.inner, kSideBySide);
  const double cost = static_cast<double>(SoftmaxCycles(elements));
  call.ParallelFor(lines.outer * pieces, cost, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t column = index % pieces * kSideBySide;
      const int64_t first = index / pieces * lines.size * lines.inner + column;
      const T* const x = call[kSoftmax.x].data<T>() + first;
      T* const y = call.output<T>() + first;
      if (lines.inner > 1) {
        SoftmaxOfColumns<T>(
            call, {x, lines.size, std::min(kSideBySide, lines.inner - column), lines.inner}, y,
            kLogarithm);
        continue;
      }
      const Normalizer<T> normalize = SoftmaxOfLine<T, kLogarithm>(call, x, y, lines.size);
      if constexpr (kLogarithm) std::transform(x, x + lines.size, y, normalize);
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddSoftmax(KernelRegistry& kernels) {
  kernels.Add({.name = "Softmax",
               .run = WithComputeDType(Arguments(kSoftmax.x),
                                       {Softmax<float, false>, Softmax<double, false>})});
  kernels.Add({.name = "LogSoftmax",
               .run = WithComputeDType(Arguments(kSoftmax.x),
                                       {Softmax<float, true>, Softmax<double, true>})});
}

}  // namespace hypha::backend
