// Runs attention a few rows of scores at a time, so that they never leave the cache.

#ifndef HYPHA_BACKEND_KERNELS_ATTENTION_H_
#define HYPHA_BACKEND_KERNELS_ATTENTION_H_

#include <optional>

#include "absl/status/status.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/runtime/kernel.h"

namespace hypha::backend {

// Its call has every input of the fused group: first the arguments of the product that gives the
// scores, and last those of the second product but for its left operand.
struct Attention {
  absl::Status operator()(KernelCall& call) const;

  // Each works on the scores in place. They divide no integers, so they cannot fail.
  std::optional<FusedLoop> before_softmax;
  std::optional<FusedLoop> after_softmax;
};

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_ATTENTION_H_
