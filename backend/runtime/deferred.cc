#include "backend/runtime/deferred.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

// The items of a deferred tensor's tuple of terms. A term is a tensor with as many elements, which
// may be deferred itself, or an update.
enum TermItem : uint8_t { kCost, kFirstTerm, kSecondTerm, kTermItems };
// The items of the tuple that holds a SparseUpdate.
enum UpdateItem : uint8_t { kStarts, kValues, kIsCopy, kUpdateItems };

// Roughly what it costs to keep or to apply the list, counted in elements. It is 0 for zeros.
int64_t CostOf(const Value& deferred) {
  const std::span<const Value> terms = Heap::TermsOf(deferred);
  return terms.empty() ? 0 : terms[kCost].AsInt();
}

int64_t RunLengthOf(std::span<const Value> update) {
  return update[kValues].element_count() / update[kStarts].element_count();
}

template <typename T>
void AddRun(const T* from, int64_t length, bool is_copy, T* to) {
  for (int64_t i = 0; i < length; ++i) {
    to[i] = is_copy && to[i] == 0 ? from[i] : static_cast<T>(to[i] + from[i]);
  }
}

// Adds the terms of `deferred` to `dense` in order. A list is a tree, and may be very deep. In a
// sum, the sign of zero does not matter, so copies are added too, which is quicker.
template <typename T>
void AddTerms(const Value& deferred, bool is_sum, T* dense) {
  for (absl::InlinedVector<const Value*, 8> pending = {&deferred}; !pending.empty();) {
    const Value& term = *pending.back();
    pending.pop_back();
    if (term.is_deferred()) {
      const std::span<const Value> terms = Heap::TermsOf(term);
      if (!terms.empty()) pending.insert(pending.end(), {&terms[kSecondTerm], &terms[kFirstTerm]});
    } else if (term.is_tensor()) {
      // It was deferred when it joined the list, and has been written out since.
      AddRun(term.data<T>(), term.element_count(), /*is_copy=*/!is_sum, dense);
    } else {
      const Value& starts = term.items()[kStarts];
      const Value& values = term.items()[kValues];
      const int64_t length = RunLengthOf(term.items());
      const bool is_copy = !is_sum && term.items()[kIsCopy].AsBool();
      for (int64_t run = 0; run < starts.element_count(); ++run) {
        AddRun(values.data<T>() + run * length, length, is_copy,
               dense + starts.data<int64_t>()[run]);
      }
    }
  }
}

void AddInPlace(const Value& deferred, bool is_sum, Value& dense) {
  DispatchFloat(dense.dtype(),
                [&]<typename T>() { AddTerms(deferred, is_sum, dense.mutable_data<T>()); });
}

Value Packed(Heap& heap, SparseUpdate update) {
  Value term = heap.Aggregate(Kind::kTuple, kUpdateItems);
  term.mutable_items()[kStarts] = std::move(update.starts);
  term.mutable_items()[kValues] = std::move(update.values);
  term.mutable_items()[kIsCopy] = Value::Scalar(update.is_copy);
  return term;
}

// Writing out takes time in proportion to the elements, so it waits until the list has cost as
// much.
absl::StatusOr<Value> Join(Heap& heap, const Value& first, Value second, int64_t second_cost) {
  const int64_t cost = CostOf(first) + second_cost;
  Value terms = heap.Aggregate(Kind::kTuple, kTermItems);
  terms.mutable_items()[kCost] = Value::Scalar(cost);
  terms.mutable_items()[kFirstTerm] = first;
  terms.mutable_items()[kSecondTerm] = std::move(second);
  Value sum = heap.Deferred(first.dtype(), first.sizes(), std::move(terms));
  if (cost > sum.element_count()) HYPHA_RETURN_IF_ERROR(WriteOut(heap, sum));
  return sum;
}

// The items of the one update that a deferred tensor adds to zeros, or none if it has more terms.
std::span<const Value> OnlyUpdateOf(const Value& deferred) {
  const std::span<const Value> terms = Heap::TermsOf(deferred);
  const bool has_one = !terms.empty() && terms[kFirstTerm].is_deferred() &&
                       CostOf(terms[kFirstTerm]) == 0 && terms[kSecondTerm].is_tuple();
  return has_one ? terms[kSecondTerm].items() : std::span<const Value>();
}

bool AreShortAndAlike(std::span<const Value> a, std::span<const Value> b) {
  constexpr int64_t kMostElements = 64;
  return !a.empty() && !b.empty() && a[kIsCopy].AsBool() == b[kIsCopy].AsBool() &&
         a[kValues].element_count() + b[kValues].element_count() <= kMostElements &&
         RunLengthOf(a) == RunLengthOf(b);
}

absl::StatusOr<Value> Concatenated(Heap& heap, const Value& a, const Value& b) {
  const int64_t sizes[] = {a.element_count() + b.element_count()};
  HYPHA_ASSIGN_OR_RETURN(Value both, heap.Tensor(a.dtype(), sizes));
  std::copy_n(b.data(), b.byte_size(), std::copy_n(a.data(), a.byte_size(), both.mutable_data()));
  return both;
}

// Two short updates become one. A list of many single elements would be spread over far more memory
// than the cache holds, and reading it would then wait at each.
absl::StatusOr<Value> SumOfLists(Heap& heap, const Value& a, Value b) {
  const std::span<const Value> first = OnlyUpdateOf(a);
  const std::span<const Value> second = OnlyUpdateOf(b);
  if (!AreShortAndAlike(first, second)) {
    const int64_t cost = CostOf(b);
    return Join(heap, a, std::move(b), cost);
  }
  SparseUpdate both = {.is_copy = first[kIsCopy].AsBool()};
  HYPHA_ASSIGN_OR_RETURN(both.starts, Concatenated(heap, first[kStarts], second[kStarts]));
  HYPHA_ASSIGN_OR_RETURN(both.values, Concatenated(heap, first[kValues], second[kValues]));
  // The zeros in `a`'s own list will not do: they keep the sizes from before any Reshape.
  return Join(heap, DeferredZeros(heap, a), Packed(heap, std::move(both)),
              CostOf(a) + second[kValues].element_count());
}

}  // namespace

absl::StatusOr<Value> WithUpdate(Heap& heap, const DeferralPolicy& policy, const Value& base,
                                 SparseUpdate update) {
  if (update.values.element_count() == 0) return base;
  const int64_t cost = update.values.element_count() + policy.update_overhead();
  return Join(heap, base, Packed(heap, std::move(update)), cost);
}

bool CanAddDeferred(const Value& a, const Value& b) {
  return (a.is_deferred() || b.is_deferred()) && a.kind() == b.kind() && a.dtype() == b.dtype() &&
         std::ranges::equal(a.sizes(), b.sizes());
}

absl::StatusOr<Value> AddDeferred(Heap& heap, Value a, Value b) {
  if (!b.is_deferred() || (a.is_deferred() && CostOf(a) == 0)) std::swap(a, b);
  if (CostOf(b) == 0) return a;
  if (a.is_deferred()) return SumOfLists(heap, a, std::move(b));
  HYPHA_RETURN_IF_ERROR(heap.MakeUnique(a));
  AddInPlace(b, /*is_sum=*/true, a);
  return a;
}

absl::Status WriteOut(Heap& heap, const Value& deferred) {
  HYPHA_ASSIGN_OR_RETURN(Value dense, heap.Tensor(deferred.dtype(), deferred.sizes()));
  std::fill_n(dense.mutable_data(), dense.byte_size(), std::byte{0});
  AddInPlace(deferred, /*is_sum=*/false, dense);
  Heap::Resolve(deferred, dense);
  return absl::OkStatus();
}

}  // namespace hypha::backend
