// Primitives that make sensitivities, sum them, and carry them in envs.
//
// The entry of a sparse key is a triple (indices, values, dense_shape), or a pair of such entries
// that is concatenated only when it is read, so that a loop that adds rows takes linear time.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

using Result = absl::StatusOr<Value>;
using enum Need;

bool IsFunction(const Value& value) {
  return value.Is(Kind::kGraph) || value.Is(Kind::kPrimitive) || value.Is(Kind::kPartial) ||
         value.Is(Kind::kClosure);
}

Result Filled(Heap& heap, Value like, uint8_t number) {
  if (IsFunction(like) || like.Is(Kind::kEnv)) return heap.Aggregate(Kind::kEnv, 0);
  if (like.is_tuple()) {
    like = Unshared(heap, std::move(like));
    for (Value& item : like.mutable_items()) {
      HYPHA_ASSIGN_OR_RETURN(item, Filled(heap, std::move(item), number));
    }
    return like;
  }
  if (!like.is_numeric()) return Value();
  if (!like.is_unique()) {
    HYPHA_ASSIGN_OR_RETURN(like, heap.Tensor(like.dtype(), like.sizes()));
  }
  alignas(8) std::byte element[8];
  CastLoop(ir::DType::kU8, like.dtype())(element, 1, &number, nullptr, nullptr);
  FillElements(like.dtype(), element, like.mutable_data(), like.element_count());
  return like;
}

Result ZerosLike(const BuiltinCall& call) {
  if (call.context.deferral().Allows(call[0])) return DeferredZeros(call.heap(), call[0]);
  return Filled(call.heap(), std::move(call[0]), 0);
}

// Adds sensitivities with a work list instead of recursion, since the sensitivity of a long chain
// of closures is an equally deep nest of envs.
class Summation {
 public:
  explicit Summation(const BuiltinCall& call) : call_(call) {}

  Result Of(Value sum, Value addend) {
    pending_.emplace_back(&sum, std::move(addend));
    while (!pending_.empty()) {
      auto [target, next] = std::move(pending_.back());
      pending_.pop_back();
      HYPHA_RETURN_IF_ERROR(Add(*target, std::move(next)));
    }
    return sum;
  }

 private:
  static bool IsNothing(const Value& value) {
    return value.Is(Kind::kNone) || (value.Is(Kind::kEnv) && value.items().empty());
  }

  absl::Status Add(Value& sum, Value addend) {
    if (IsNothing(addend)) return absl::OkStatus();
    if (IsNothing(sum)) {
      sum = std::move(addend);
    } else if (sum.Is(Kind::kEnv) && addend.Is(Kind::kEnv)) {
      sum = Merged(std::move(sum), std::move(addend));
    } else if (sum.is_tuple() && addend.is_tuple() && sum.items().size() == addend.items().size()) {
      sum = Unshared(call_.heap(), std::move(sum));
      for (size_t i = 0; i < sum.items().size(); ++i) {
        pending_.emplace_back(&sum.mutable_items()[i], TakeItem(addend, i));
      }
    } else if (CanAddDeferred(sum, addend)) {
      HYPHA_ASSIGN_OR_RETURN(sum, AddDeferred(call_.heap(), std::move(sum), std::move(addend)));
    } else {
      HYPHA_ASSIGN_OR_RETURN(sum, call_.Apply("Add", Arguments(0, 1), sum, addend));
    }
    return absl::OkStatus();
  }

  // Calls `visit` for each key in order, with its positions in the two envs, or -1.
  template <typename Visit>
  static void ForEachKey(std::span<const Value> a, std::span<const Value> b, Visit visit) {
    for (int64_t i = 0, j = 0; i < std::ssize(a) || j < std::ssize(b);) {
      const bool in_a = i < std::ssize(a) && (j == std::ssize(b) || a[i].id() <= b[j].id());
      const bool in_b = j < std::ssize(b) && (i == std::ssize(a) || b[j].id() <= a[i].id());
      visit(in_a ? i : -1, in_b ? j : -1);
      i += in_a ? 2 : 0;
      j += in_b ? 2 : 0;
    }
  }

  Value Merged(Value a, Value b) {
    int64_t count = 0;
    ForEachKey(a.items(), b.items(), [&](int64_t, int64_t) { count += 2; });
    Value merged = call_.heap().Aggregate(Kind::kEnv, count);
    Value* out = merged.mutable_items().data();
    ForEachKey(a.items(), b.items(), [&](int64_t i, int64_t j) {
      const Value& key = *out++ = i >= 0 ? a.items()[i] : b.items()[j];
      Value& entry = *out++ = i >= 0 ? TakeItem(a, i + 1) : TakeItem(b, j + 1);
      if (i < 0 || j < 0) return;
      if (key.Is(Kind::kSparseKey) && b.items()[j].Is(Kind::kSparseKey)) {
        Value pair[] = {std::move(entry), TakeItem(b, j + 1)};
        entry = Pack(call_.heap(), Kind::kTuple, pair);
      } else {
        pending_.emplace_back(&entry, TakeItem(b, j + 1));
      }
    });
    return merged;
  }

  const BuiltinCall& call_;
  std::vector<std::pair<Value*, Value>> pending_;
};

Result AddN(const BuiltinCall& call) {
  if (call[0].items().empty()) return absl::InvalidArgumentError("there is nothing to add");
  Value sum = TakeItem(call[0], 0);
  for (size_t i = 1; i < call[0].items().size(); ++i) {
    const Value addend = TakeItem(call[0], i);
    if (!std::ranges::equal(sum.sizes(), addend.sizes())) {
      return absl::InvalidArgumentError(
          absl::StrCat("the items have different shapes: ", sum.type().ToShortString(), " and ",
                       addend.type().ToShortString()));
    }
    HYPHA_ASSIGN_OR_RETURN(sum, call.Apply("Add", Arguments(0, 1), sum, addend));
  }
  return sum;
}

// The triple for all the rows of a dense tensor, or for none of them.
Result RowsOf(Heap& heap, const Value& dense, bool all) {
  if (!dense.Is(Kind::kTensor)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a row-sparse entry needs a tensor that has rows, not ", dense.type().ToShortString()));
  }
  HYPHA_RETURN_IF_ERROR(Materialize(heap, dense));
  std::vector<int64_t> sizes(dense.sizes().begin(), dense.sizes().end());
  if (!all) sizes[0] = 0;
  HYPHA_ASSIGN_OR_RETURN(Value indices, heap.Tensor(ir::DType::kI64, std::span(sizes).first(1)));
  std::iota(indices.mutable_data<int64_t>(), indices.mutable_data<int64_t>() + sizes[0], 0);
  Value triple[] = {std::move(indices), heap.View(dense, sizes), heap.Ints(dense.sizes())};
  return Pack(heap, Kind::kTuple, triple);
}

Result Concatenated(const BuiltinCall& call, const Value& entry) {
  if (entry.items().size() == 3) return entry;
  std::vector<Value> parts[2];
  Value triple[3];
  for (std::vector<const Value*> pending = {&entry}; !pending.empty();) {
    const std::span<const Value> items = pending.back()->items();
    pending.pop_back();
    if (items.size() == 2) {
      pending.insert(pending.end(), {&items[1], &items[0]});
      continue;
    }
    for (const int i : {0, 1}) parts[i].push_back(items[i]);
    triple[2] = items[2];
    // Pairs may share their halves, so a small entry can expand to very many rows.
    const auto bytes = static_cast<int64_t>(2 * parts[0].size() * sizeof(Value));
    if (bytes > call.heap().available()) return call.heap().Exhausted(bytes);
  }
  for (const int i : {0, 1}) {
    HYPHA_ASSIGN_OR_RETURN(triple[i],
                           call.Apply("Concat", 0, Pack(call.heap(), Kind::kTuple, parts[i]),
                                      Value::Scalar<int64_t>(0)));
  }
  return Pack(call.heap(), Kind::kTuple, triple);
}

// The position of the first key that is not below `key`.
int64_t LowerBound(const Value& env, const Value& key) {
  int64_t low = 0;
  for (int64_t high = std::ssize(env.items()) / 2; low < high;) {
    const int64_t middle = std::midpoint(low, high);
    if (env.items()[2 * middle].id() < key.id()) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return 2 * low;
}

bool HasKeyAt(const Value& env, const Value& key, int64_t position) {
  return position < std::ssize(env.items()) && env.items()[position].id() == key.id();
}

Result EnvGetItem(const BuiltinCall& call) {
  const int64_t position = LowerBound(call[0], call[1]);
  const bool wants_rows = call[1].Is(Kind::kSparseKey);
  if (!HasKeyAt(call[0], call[1], position)) {
    if (!wants_rows || call[2].is_tuple()) return std::move(call[2]);
    return RowsOf(call.heap(), call[2], /*all=*/false);
  }
  Value entry = TakeItem(call[0], position + 1);
  if (call[0].items()[position].Is(Kind::kSparseKey)) return Concatenated(call, entry);
  return wants_rows ? RowsOf(call.heap(), entry, /*all=*/true) : std::move(entry);
}

Result EnvSetItem(const BuiltinCall& call) {
  if (call[1].Is(Kind::kSparseKey) && !(call[2].is_tuple() && call[2].items().size() == 3)) {
    HYPHA_ASSIGN_OR_RETURN(call[2], RowsOf(call.heap(), call[2], /*all=*/true));
  }
  const int64_t count = std::ssize(call[0].items());
  const int64_t position = LowerBound(call[0], call[1]);
  const int64_t rest = HasKeyAt(call[0], call[1], position) ? position + 2 : position;
  Value env = call.heap().Aggregate(Kind::kEnv, position + 2 + count - rest);
  Value* out = env.mutable_items().data();
  for (int64_t i = 0; i < position; ++i) *out++ = TakeItem(call[0], i);
  *out++ = std::move(call[1]);
  *out++ = std::move(call[2]);
  for (int64_t i = rest; i < count; ++i) *out++ = TakeItem(call[0], i);
  return env;
}

Result EnvOf(const BuiltinCall& call) {
  Value arguments[] = {call.heap().Aggregate(Kind::kEnv, 0), std::move(call[0]),
                       std::move(call[1])};
  return EnvSetItem({call.context, call.runner, arguments});
}

Result NeedsCompiling(const BuiltinCall&) {
  return absl::FailedPreconditionError("a transform can be run only once it has been compiled");
}

constexpr Builtin kBuiltins[] = {
    {"J",
     {},
     [](const BuiltinCall& call) {
       return IsFunction(call[0]) ? NeedsCompiling(call) : First(call);
     }},
    {"Jinv", {}, First},
    {"Grad", {}, NeedsCompiling},
    {"ValueAndGrad", {}, NeedsCompiling},
    {"Jvp", {}, NeedsCompiling},
    {"Vmap", {}, NeedsCompiling},
    {"Checkpoint", {}, First},
    {"CustomGradient", {}, First},
    {"StopGradient", {}, First},
    {"WithoutGradient", {}, First},
    {"NoGradient",
     {kString},
     [](const BuiltinCall& call) -> Result { return absl::UnimplementedError(call[0].text()); }},
    {"ZerosLike", {}, ZerosLike, TensorUse::kSizes},
    {"OnesLike",
     {},
     [](const BuiltinCall& call) { return Filled(call.heap(), std::move(call[0]), 1); },
     TensorUse::kSizes},
    {"AddN", {kTuple}, AddN},
    // The sign bit keeps these keys apart from those of weights and of named values.
    {"MakeKey",
     {kIndex, kAnything, kOneElement},
     [](const BuiltinCall& call) -> Result {
       return Value::Of(call[2].AsBool() ? Kind::kSparseKey : Kind::kKey,
                        call[0].AsWrappedInt() | INT64_MIN);
     }},
    {"NewEnv",
     {},
     [](const BuiltinCall& call) -> Result { return call.heap().Aggregate(Kind::kEnv, 0); }},
    {"EnvOf", {kKey}, EnvOf, TensorUse::kPassOn},
    {"EnvSetItem", {kEnv, kKey}, EnvSetItem, TensorUse::kPassOn},
    {"EnvGetItem", {kEnv, kKey}, EnvGetItem, TensorUse::kPassOn},
    {"EnvHas",
     {kEnv, kKey},
     [](const BuiltinCall& call) -> Result {
       return Value::Scalar(HasKeyAt(call[0], call[1], LowerBound(call[0], call[1])));
     }},
    {"EnvAdd",
     {kEnv, kEnv},
     [](const BuiltinCall& call) {
       return Summation(call).Of(std::move(call[0]), std::move(call[1]));
     }},
};

}  // namespace

std::span<const Builtin> SensitivityBuiltins() { return kBuiltins; }

}  // namespace hypha::backend
