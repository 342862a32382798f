// The parameters of the primitives that index and slice tensors.

#ifndef HYPHA_OPS_INDEXING_SIGNATURES_H_
#define HYPHA_OPS_INDEXING_SIGNATURES_H_

#include <cstdint>

#include "ops/definition/signature.h"

namespace hypha::ops {

struct GatherSignature : Signature {
  int x = Add("x");
  int indices = Add("indices");
  int axis = Add("axis", 0);
};
inline constexpr GatherSignature kGather;

struct UnsortedSegmentSumSignature : Signature {
  int x = Add("x");
  int ids = Add("ids");
  int num_segments = Add("num_segments");
};
inline constexpr UnsortedSegmentSumSignature kUnsortedSegmentSum;

struct AddRowsSignature : Signature {
  int x = Add("x");
  int indices = Add("indices");
  int rows = Add("rows");
};
inline constexpr AddRowsSignature kAddRows;

struct OneHotSignature : Signature {
  int indices = Add("indices");
  int depth = Add("depth");
  int on_value = Add("on_value");
  int off_value = Add("off_value");
  int axis = Add("axis", -1);
};
inline constexpr OneHotSignature kOneHot;

struct RangeSignature : Signature {
  int start = Add("start");
  int limit = Add("limit");
  int delta = Add("delta", 1);
  int dtype = Add("dtype", None());
};
inline constexpr RangeSignature kRange;

struct SliceSignature : Signature {
  int x = Add("x");
  int begin = Add("begin");
  int size = Add("size");
};
inline constexpr SliceSignature kSlice;

struct PadSignature : Signature {
  int x = Add("x");
  int paddings = Add("paddings");
};
inline constexpr PadSignature kPad;

// The positions of the options with which StridedSlice and its gradient both end.
struct SubscriptOptions {
  int begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask;
};

constexpr SubscriptOptions AddSubscriptOptions(Signature& signature) {
  return {.begin = signature.Add("begin"),
          .end = signature.Add("end"),
          .strides = signature.Add("strides"),
          .begin_mask = signature.Add("begin_mask", 0),
          .end_mask = signature.Add("end_mask", 0),
          .ellipsis_mask = signature.Add("ellipsis_mask", 0),
          .new_axis_mask = signature.Add("new_axis_mask", 0),
          .shrink_axis_mask = signature.Add("shrink_axis_mask", 0)};
}

struct StridedSliceSignature : Signature {
  int x = Add("x");
  SubscriptOptions options = AddSubscriptOptions(*this);
};
inline constexpr StridedSliceSignature kStridedSlice;

struct StridedSliceGradSignature : Signature {
  int dy = Add("dy");
  int shape = Add("shape");
  SubscriptOptions options = AddSubscriptOptions(*this);
};
inline constexpr StridedSliceGradSignature kStridedSliceGrad;

struct UpdateSliceSignature : Signature {
  int x = Add("x");
  int updates = Add("updates");
  SubscriptOptions options = AddSubscriptOptions(*this);
};
inline constexpr UpdateSliceSignature kUpdateSlice;

// GatherElements has the signature of Gather, and GatherNd has the same without the axis.

// ScatterElements shares this.
struct ScatterSignature : Signature {
  int x = Add("x");
  int indices = Add("indices");
  int updates = Add("updates");
  int axis = Add("axis", 0);
  int mode = Add("mode", "set");
};
inline constexpr ScatterSignature kScatter;

struct ScatterNdSignature : Signature {
  int x = Add("x");
  int indices = Add("indices");
  int updates = Add("updates");
  int mode = Add("mode", "set");
};
inline constexpr ScatterNdSignature kScatterNd;

struct ScatterGradSignature : Signature {
  int dy = Add("dy");
  int indices = Add("indices");
  int axis = Add("axis");
  int addressing = Add("addressing");
};
inline constexpr ScatterGradSignature kScatterGrad;

// How a tensor of indices names the parts of `x` that are gathered or scattered.
enum class Addressing : uint8_t {
  kSlices,    // Each index names a slice along one axis, as in Gather.
  kNd,        // Each row of indices gives a place in the first few axes.
  kElements,  // Each index takes the place of its own coordinate along one axis.
};

}  // namespace hypha::ops

#endif  // HYPHA_OPS_INDEXING_SIGNATURES_H_
