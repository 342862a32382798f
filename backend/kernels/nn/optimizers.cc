// Steps of gradient descent, which write weights in place.

#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/families.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"
#include "ops/nn/signatures.h"

namespace hypha::backend {
namespace {

using ops::kApplyMomentum;

absl::Status ApplyMomentum(KernelCall& call) {
  HYPHA_ASSIGN_OR_RETURN(Value* const variable, call.MutableWeight(kApplyMomentum.variable));
  HYPHA_ASSIGN_OR_RETURN(Value* const accumulation,
                         call.MutableWeight(kApplyMomentum.accumulation));
  const bool use_nesterov = call[kApplyMomentum.use_nesterov].AsBool();
  DispatchFloat(variable->dtype(), [&]<typename T>() {
    using Wide = Widened<T>;
    const auto rate = static_cast<Wide>(call[kApplyMomentum.learning_rate].AsDouble());
    const auto momentum = static_cast<Wide>(call[kApplyMomentum.momentum].AsDouble());
    const T* const gradient = call[kApplyMomentum.gradient].data<T>();
    T* const weights = variable->mutable_data<T>();
    T* const velocity = accumulation->mutable_data<T>();
    call.ParallelFor(variable->element_count(), /*cost=*/0.5, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const auto slope = static_cast<Wide>(gradient[i]);
        const Wide speed = momentum * static_cast<Wide>(velocity[i]) + slope;
        const Wide step = use_nesterov ? slope + momentum * speed : speed;
        velocity[i] = static_cast<T>(speed);
        weights[i] = static_cast<T>(static_cast<Wide>(weights[i]) - rate * step);
      }
    });
  });
  call.result() = *variable;
  return absl::OkStatus();
}

}  // namespace

void AddOptimizers(KernelRegistry& kernels) {
  kernels.Add({.name = "ApplyMomentum",
               .run = ApplyMomentum,
               .data = Arguments(kApplyMomentum.learning_rate, kApplyMomentum.momentum),
               .makes_result = true});
}

}  // namespace hypha::backend
