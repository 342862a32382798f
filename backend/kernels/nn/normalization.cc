// BatchNorm and LayerNorm. Statistics are summed in f64, and variances about the mean.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/nn/lines.h"
#include "backend/kernels/simd/levels.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/definition/views.h"
#include "ops/nn/signatures.h"

namespace hypha::backend {
namespace {

using ops::kBatchNorm;
using ops::kLayerNorm;

struct Moments {
  double mean;
  double variance;
};

// Computes the statistics of `runs` runs of `length` elements, whose starts are `stride` apart.
template <typename T>
Moments MomentsOf(const KernelCall& call, const T* x, int64_t length, int64_t runs = 1,
                  int64_t stride = 0) {
  if (length == 0) runs = 0;
  const auto count = static_cast<double>(runs * length);
  double sum = 0;
  InterruptPoller poller(call);
  for (int64_t run = 0; run < runs && !poller.ShouldStop(length); ++run) {
    sum += Sum(x + run * stride, length);
  }
  double squares = 0;
  for (int64_t run = 0; run < runs && !poller.ShouldStop(length); ++run) {
    squares += SumOfSquaresAbout(sum / count, x + run * stride, length);
  }
  return {sum / count, squares / count};
}

template <typename T>
void MeasureChannels(const KernelCall& call, const ops::AxisSplit& lines, T* mean, T* variance) {
  const auto cost = static_cast<double>(lines.outer * lines.inner);
  call.ParallelFor(lines.size, cost, [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) {
      const Moments moments = MomentsOf(call, call[kBatchNorm.x].data<T>() + channel * lines.inner,
                                        lines.inner, lines.outer, lines.size * lines.inner);
      mean[channel] = static_cast<T>(moments.mean);
      variance[channel] = static_cast<T>(moments.variance);
    }
  });
}

template <typename T>
absl::Status BatchNorm(KernelCall& call) {
  const ops::AxisSplit lines = ops::SplitAtAxis(call[kBatchNorm.x].sizes(), 1);
  const int64_t channels = lines.size;
  T* const mean = call.output<T>(1);
  T* const variance = call.output<T>(2);
  if (call[kBatchNorm.is_training].AsBool()) {
    MeasureChannels(call, lines, mean, variance);
  } else {
    std::copy_n(call[kBatchNorm.mean].data<T>(), channels, mean);
    std::copy_n(call[kBatchNorm.variance].data<T>(), channels, variance);
  }
  std::copy_n(mean, channels, call.output<T>(3));
  std::copy_n(variance, channels, call.output<T>(4));
  if (call[kBatchNorm.x].element_count() == 0) return absl::OkStatus();

  HYPHA_ASSIGN_OR_RETURN(T* const gain, call.Scratch<T>(channels));
  const auto epsilon = static_cast<T>(call[kBatchNorm.epsilon].AsDouble());
  const T* const scale = call[kBatchNorm.scale].data<T>();
  const T* const bias = call[kBatchNorm.bias].data<T>();
  for (int64_t i = 0; i < channels; ++i) gain[i] = scale[i] / std::sqrt(variance[i] + epsilon);
  const int64_t plane = lines.inner;
  const double cost = 4 + 0.3 * static_cast<double>(plane);
  call.ParallelFor(lines.outer * channels, cost, [&](int64_t begin, int64_t end) {
    const T* __restrict x = call[kBatchNorm.x].data<T>() + begin * plane;
    T* __restrict y = call.output<T>(0) + begin * plane;
    int64_t channel = begin % channels;
    for (int64_t index = begin; index < end; ++index, x += plane, y += plane) {
      RunAtBestLevel(
          [x, y, plane, center = mean[channel], factor = gain[channel], shift = bias[channel]] {
            std::transform(x, x + plane, y, [=](T a) { return (a - center) * factor + shift; });
          });
      if (++channel == channels) channel = 0;
    }
  });
  return absl::OkStatus();
}

template <typename T>
void Normalize(const T* x, T mean, T inverse, const T* gamma, const T* beta, T* __restrict y,
               int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = (x[i] - mean) * inverse * gamma[i] + beta[i];
}

template <typename T>
absl::Status LayerNorm(KernelCall& call) {
  const ops::AxisSplit lines =
      ops::SplitAtAxis(call[kLayerNorm.x].sizes(), call[kLayerNorm.begin_norm_axis].AsInt());
  const int64_t length = lines.size * lines.inner;
  const double epsilon = call[kLayerNorm.epsilon].AsDouble();
  // A layer and the parameters both cover trailing axes, so one length divides the other.
  const int64_t parameters = call[kLayerNorm.gamma].element_count();
  const int64_t run = std::min(length, parameters);
  call.ParallelFor(lines.outer, 40 + static_cast<double>(length), [&](int64_t begin, int64_t end) {
    for (int64_t layer = begin; layer < end; ++layer) {
      const Moments moments =
          MomentsOf(call, call[kLayerNorm.x].data<T>() + layer * length, length);
      const auto mean = static_cast<T>(moments.mean);
      const auto inverse = static_cast<T>(1 / std::sqrt(moments.variance + epsilon));
      call.output<T>(1)[layer] = mean;
      call.output<T>(2)[layer] = static_cast<T>(moments.variance);
      for (int64_t first = layer * length; first < (layer + 1) * length; first += run) {
        const T* __restrict x = call[kLayerNorm.x].data<T>() + first;
        const T* __restrict gamma = call[kLayerNorm.gamma].data<T>() + first % parameters;
        const T* __restrict beta = call[kLayerNorm.beta].data<T>() + first % parameters;
        T* __restrict y = call.output<T>(0) + first;
        AtBestLevel<Normalize<T>>()(x, mean, inverse, gamma, beta, y, run);
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace

void AddNormalization(KernelRegistry& kernels) {
  kernels.Add({.name = "BatchNorm",
               .run = WithComputeDType(Arguments(kBatchNorm.x, kBatchNorm.scale, kBatchNorm.bias,
                                                 kBatchNorm.mean, kBatchNorm.variance),
                                       {BatchNorm<float>, BatchNorm<double>}),
               .data = Arguments(kBatchNorm.epsilon, kBatchNorm.momentum)});
  kernels.Add({.name = "LayerNorm",
               .run = WithComputeDType(Arguments(kLayerNorm.x, kLayerNorm.gamma, kLayerNorm.beta),
                                       {LayerNorm<float>, LayerNorm<double>}),
               .data = Arguments(kLayerNorm.epsilon)});
}

}  // namespace hypha::backend
