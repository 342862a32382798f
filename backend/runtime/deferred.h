// Deferred tensors, which keep the cost of a gradient in proportion to that of its function.
//
// The gradient of `x[i]` is a tensor of zeros with one element set. Writing that out would cost as
// much as all of `x`, on every trip of a loop. A deferred tensor has only its sizes and a list of
// the few elements to add to zeros. Two of them are summed by joining their lists, and one is added
// to an ordinary tensor in place. Once a list costs as much to keep as the elements would, or a
// kernel needs the elements, they are written out. Programs cannot tell the difference.
//
// Deferred zeros also stand in for a tensor of which only the sizes are still needed, so that a
// backward closure does not keep its elements alive.
//
// A deferred tensor may lie in a register, a closure or an env, but never in a tuple or a weight.

#ifndef HYPHA_BACKEND_RUNTIME_DEFERRED_H_
#define HYPHA_BACKEND_RUNTIME_DEFERRED_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"

namespace hypha::backend {

// Says which tensors are large enough to defer. Only floats ever are.
struct DeferralPolicy {
  static constexpr int64_t kNever = INT64_MAX;

  // Below this, writing the elements is as quick as keeping a list. Tests lower it.
  int64_t min_elements = 512;

  bool Allows(ir::DType dtype, int64_t elements) const {
    return elements >= min_elements && ir::IsFloat(dtype);
  }
  bool Allows(const Value& value) const {
    return value.Is(Kind::kTensor) && Allows(value.dtype(), value.element_count());
  }
  // What an update costs beyond its elements, counted in elements.
  int64_t update_overhead() const { return min_elements / 16; }
  // Whether an update of `updated` elements is small enough beside the whole tensor to be listed.
  bool IsSparse(int64_t updated, int64_t elements) const {
    return updated + update_overhead() <= elements / (1 + min_elements / 64);
  }
};

// Runs of equal length, each of which lies together in a row-major tensor.
struct SparseUpdate {
  Value starts;  // An i64 scalar or tensor: where each run starts.
  Value values;  // The runs, one after another, in the tensor's dtype.
  // The values are copied into zeros, and not added to them, so that -0.0 stays as it is.
  bool is_copy = false;
};

inline Value DeferredZeros(Heap& heap, const Value& like) {
  return heap.Deferred(like.dtype(), like.sizes(), Value());
}

// `base`, which is deferred, with an update applied.
absl::StatusOr<Value> WithUpdate(Heap& heap, const DeferralPolicy& policy, const Value& base,
                                 SparseUpdate update);

// Whether AddDeferred can take these: they have one type, and at least one of them is deferred.
bool CanAddDeferred(const Value& a, const Value& b);
// The sum of two sensitivities. An operand that is not deferred is overwritten if it is unique.
absl::StatusOr<Value> AddDeferred(Heap& heap, Value a, Value b);

// Writes out the elements of a deferred tensor, for everyone who holds it.
absl::Status WriteOut(Heap& heap, const Value& deferred);
// The same for a value that may be anything.
inline absl::Status Materialize(Heap& heap, const Value& value) {
  return value.is_deferred() ? WriteOut(heap, value) : absl::OkStatus();
}

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_DEFERRED_H_
