// Activation functions that have an option, and so are not element-wise primitives.

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/compute_dtype.h"
#include "backend/kernels/families.h"
#include "backend/kernels/simd/vectorized.h"
#include "backend/runtime/kernel.h"
#include "ops/nn/signatures.h"

namespace hypha::backend {
namespace {

using ops::kCeLU;

template <typename T>
absl::Status CeLU(KernelCall& call) {
  const auto alpha = static_cast<T>(call[kCeLU.alpha].AsDouble());
  if (alpha == 0) return absl::InvalidArgumentError("alpha must not be zero");
  const T* const x = call[kCeLU.x].data<T>();
  T* const y = call.output<T>();
  call.ParallelFor(call[kCeLU.x].element_count(), /*cost=*/3, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = std::min(x[i], T{0}) / alpha;
    Vectorized<T>().expm1(y + begin, y + begin, end - begin);
    for (int64_t i = begin; i < end; ++i) y[i] = x[i] > 0 ? x[i] : alpha * y[i];
  });
  return absl::OkStatus();
}

}  // namespace

void AddActivations(KernelRegistry& kernels) {
  kernels.Add({.name = "CeLU",
               .run = WithComputeDType(Arguments(kCeLU.x), {CeLU<float>, CeLU<double>}),
               .data = Arguments(kCeLU.alpha)});
}

}  // namespace hypha::backend
