// The parameters of the primitives that combine the elements along some axes.

#ifndef HYPHA_OPS_REDUCE_SIGNATURES_H_
#define HYPHA_OPS_REDUCE_SIGNATURES_H_

#include "ops/definition/registry.h"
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

// SumTo(x, sizes...) undoes a broadcast: it sums `x` along each axis on which the size given is 1.
// Its other sizes are those given. Only lowering writes it, so it is no part of the language.
inline constexpr char kSumToName[] = "hypha.SumTo";
Registry WithSumTo(Registry registry);

struct ProductDerivativeSignature : Signature {
  int x = Add("x");
  int axis = Add("axis");
  int directions = AddRest("directions");
};
inline constexpr ProductDerivativeSignature kProductDerivative;

// Argmin shares this.
struct ArgmaxSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", -1);
};
inline constexpr ArgmaxSignature kArgmax;

// CumSum and CumProd share this.
struct CumulativeSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", 0);
  int exclusive = Add("exclusive", false);
  int reverse = Add("reverse", false);
};
inline constexpr CumulativeSignature kCumulative;

struct RecurrenceSignature : Signature {
  int factors = Add("factors");
  int terms = Add("terms");
  int axis = Add("axis");
  int reverse = Add("reverse");
};
inline constexpr RecurrenceSignature kRecurrence;

// Argsort shares this.
struct SortSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", -1);
  int descending = Add("descending", false);
};
inline constexpr SortSignature kSort;

struct TopKSignature : Signature {
  int x = Add("x");
  int k = Add("k");
  int axis = Add("axis", -1);
  int largest = Add("largest", true);
};
inline constexpr TopKSignature kTopK;

}  // namespace hypha::ops

#endif  // HYPHA_OPS_REDUCE_SIGNATURES_H_
