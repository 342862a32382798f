// The parameters of the primitives that make random numbers.

#ifndef HYPHA_OPS_RANDOM_SIGNATURES_H_
#define HYPHA_OPS_RANDOM_SIGNATURES_H_

#include "ir/dtype.h"
#include "ops/definition/signature.h"

namespace hypha::ops {

// RandomUniform and RandomNormal share this.
struct RandomSignature : Signature {
  int key = Add("key");
  int shape = Add("shape");
  int dtype = Add("dtype", ir::DType::kF32);
};
inline constexpr RandomSignature kRandom;

struct RandomKeySignature : Signature {
  int key = Add("key");
  int index = Add("index");
};
inline constexpr RandomKeySignature kRandomKey;

}  // namespace hypha::ops

#endif  // HYPHA_OPS_RANDOM_SIGNATURES_H_
