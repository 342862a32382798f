// The parameters of the primitives that reshape, reorder, repeat, join and split tensors.

#ifndef HYPHA_OPS_SHAPE_SIGNATURES_H_
#define HYPHA_OPS_SHAPE_SIGNATURES_H_

#include "ops/definition/signature.h"

namespace hypha::ops {

struct ReshapeSignature : Signature {
  int x = Add("x");
  int shape = Add("shape");
};
inline constexpr ReshapeSignature kReshape;

struct ExpandDimsSignature : Signature {
  int x = Add("x");
  int axis = Add("axis");
};
inline constexpr ExpandDimsSignature kExpandDims;

struct SqueezeSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", EmptyTuple());
};
inline constexpr SqueezeSignature kSqueeze;

struct TransposeSignature : Signature {
  int x = Add("x");
  int perm = Add("perm");
};
inline constexpr TransposeSignature kTranspose;

struct BroadcastToSignature : Signature {
  int x = Add("x");
  int shape = Add("shape");
};
inline constexpr BroadcastToSignature kBroadcastTo;

struct TileSignature : Signature {
  int x = Add("x");
  int multiples = Add("multiples");
};
inline constexpr TileSignature kTile;

struct FillSignature : Signature {
  int dtype = Add("dtype");
  int shape = Add("shape");
  int value = Add("value");
};
inline constexpr FillSignature kFill;

// Concat and Stack share this.
struct JoinSignature : Signature {
  int items = Add("items");
  int axis = Add("axis", 0);
};
inline constexpr JoinSignature kJoin;

struct SplitSignature : Signature {
  int x = Add("x");
  int axis = Add("axis", 0);
  int output_num = Add("output_num", 1);
};
inline constexpr SplitSignature kSplit;

}  // namespace hypha::ops

#endif  // HYPHA_OPS_SHAPE_SIGNATURES_H_
