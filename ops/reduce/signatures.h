// The parameters of the primitives that combine the elements along some axes.

#ifndef HYPHA_OPS_REDUCE_SIGNATURES_H_
#define HYPHA_OPS_REDUCE_SIGNATURES_H_

#include "ops/definition/signature.h"

namespace hypha::ops {

// ReduceMean, ReduceMax, ReduceMin and ReduceProd share this.
struct ReduceSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", EmptyTuple());
  int keep_dims = Add("keep_dims", false);
};
inline constexpr ReduceSignature kReduce;

struct ReduceSumSignature : ReduceSignature {
  int skip_mode = Add("skip_mode", false);
};
inline constexpr ReduceSumSignature kReduceSum;

struct ProductDerivativeSignature : Signature {
  int x = Add("x");
  int axis = Add("axis");
  int directions = AddRest("directions");
};
inline constexpr ProductDerivativeSignature kProductDerivative;

struct ArgmaxSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", -1);
};
inline constexpr ArgmaxSignature kArgmax;

}  // namespace hypha::ops

#endif  // HYPHA_OPS_REDUCE_SIGNATURES_H_
