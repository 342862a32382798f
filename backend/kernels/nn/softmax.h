// The softmax of one contiguous line, which the cross-entropy kernels also need.

#ifndef HYPHA_BACKEND_KERNELS_NN_SOFTMAX_H_
#define HYPHA_BACKEND_KERNELS_NN_SOFTMAX_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>

#include "backend/kernels/nn/lines.h"
#include "backend/kernels/simd/levels.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

// Roughly the cycles that the softmax of this many elements takes.
constexpr int64_t SoftmaxCycles(int64_t elements) { return 100 + 3 * elements; }

// Turns a line of logits into its LogSoftmax. The two members are subtracted in turn, since adding
// them first could round away `log_sum`.
template <typename T>
struct Normalizer {
  T largest;
  T log_sum;

  T operator()(T logit) const { return logit - largest - log_sum; }
};

// The largest logit adds exactly 1 to the sum of exponentials. A sum below this has rounded away
// digits of the other terms, so its logarithm is taken as log1p of those terms alone.
inline constexpr double kLeastPlainSum = 1.125;

template <typename T, bool kNeedsLogarithm = true>
Normalizer<T> SoftmaxOfLine(const KernelCall& call, const T* __restrict x, T* __restrict y,
                            int64_t length) {
  const T largest = RunAtBestLevel([=] {
    return Fold(
        length, -std::numeric_limits<T>::infinity(), [](T a, T b) { return a > b ? a : b; },
        [x](int64_t i) { return x[i]; });
  });
  call.ForEachChunk(length, [=](int64_t begin, int64_t end) {
    RunAtBestLevel(
        [=] { std::transform(x + begin, x + end, y + begin, [=](T a) { return a - largest; }); });
    Vectorized<T>().exp(y + begin, y + begin, end - begin);
  });
  const auto sum = static_cast<T>(Sum(y, length));
  T log_sum = 0;
  if (kNeedsLogarithm && sum < kLeastPlainSum) {
    log_sum = std::log1p(
        Fold(length, T{0}, std::plus<>(), [y](int64_t i) { return y[i] < 1 ? y[i] : T{0}; }));
  } else if (kNeedsLogarithm) {
    log_sum = std::log(sum);
  }
  call.ForEachChunk(length, [=](int64_t begin, int64_t end) {
    RunAtBestLevel(
        [=] { std::transform(y + begin, y + end, y + begin, [=](T a) { return a / sum; }); });
  });
  return {largest, log_sum};
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_NN_SOFTMAX_H_
