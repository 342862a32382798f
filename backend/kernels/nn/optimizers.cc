// Steps of gradient descent, which write weights in place.

#include <cstdint>

#include "absl/status/status.h"
#include "backend/kernels/families.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

absl::Status ApplyMomentum(KernelCall& call) {
  HYPHA_ASSIGN_OR_RETURN(Value* const variable, call.MutableWeight(0));
  HYPHA_ASSIGN_OR_RETURN(Value* const accumulation, call.MutableWeight(1));
  const bool use_nesterov = call[5].AsBool();
  DispatchFloat(variable->dtype(), [&]<typename T>() {
    using Wide = Widened<T>;
    const auto rate = static_cast<Wide>(call[2].AsDouble());
    const auto momentum = static_cast<Wide>(call[4].AsDouble());
    const T* const gradient = call[3].data<T>();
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
               .data = Arguments(2, 4),
               .makes_result = true});
}

}  // namespace hypha::backend
