// Primitives on tuples, functions, weights and envs. They own their arguments, so they can take
// apart what nothing else holds, and they check for themselves what analysis may have left open.

#ifndef HYPHA_BACKEND_KERNELS_CORE_BUILTIN_H_
#define HYPHA_BACKEND_KERNELS_CORE_BUILTIN_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ops/definition/registry.h"

namespace hypha::backend {

struct BuiltinCall {
  Value& operator[](int index) const { return arguments[index]; }
  Heap& heap() const { return context.heap(); }
  // Runs a tensor primitive. The arguments named by `expiring` may be overwritten.
  template <typename... Values>
  absl::StatusOr<Value> Apply(std::string_view primitive, uint32_t expiring,
                              const Values&... values) const {
    const Value* const pointers[] = {&values...};
    return runner.Apply(context, primitive, pointers, expiring);
  }

  Context& context;
  GroupRunner& runner;
  std::span<Value> arguments;
};

// What an argument must be.
enum class Need : uint8_t {
  kAnything,
  kNumeric,
  kOneElement,
  kIndex,
  kString,
  kTuple,
  kDict,
  kEnv,
  kKey,
  kReference,
  kWeightName,
};

struct Builtin {
  std::string_view name;
  std::array<Need, 3> needs;
  absl::StatusOr<Value> (*run)(const BuiltinCall&);
  TensorUse tensor_use = TensorUse::kElements;
};

// Each of these returns the builtins of one file.
std::span<const Builtin> ControlBuiltins();
std::span<const Builtin> WeightBuiltins();
std::span<const Builtin> SensitivityBuiltins();

// Runs a builtin on arguments that are bound to its parameters, with references read where the
// primitive asks for that. The message of a failure starts with the primitive's name.
absl::StatusOr<Value> RunBuiltin(const Builtin& builtin, const ops::Primitive& primitive,
                                 const BuiltinCall& call);

// Runs any primitive on its arguments as they were written, binding them first.
absl::StatusOr<Value> CallPrimitive(const ops::Primitive& primitive, const BuiltinCall& call,
                                    std::span<const std::string> keywords = {});

// A value made of `items`, which it moves from.
inline Value Pack(Heap& heap, Kind kind, std::span<Value> items) {
  Value aggregate = heap.Aggregate(kind, std::ssize(items));
  std::ranges::move(items, aggregate.mutable_items().begin());
  return aggregate;
}

// Takes an item of a value that the caller no longer needs. The item is moved out if nothing else
// holds the value, and copied otherwise.
inline Value TakeItem(Value& aggregate, int64_t index) {
  if (aggregate.is_unique()) return std::move(aggregate.mutable_items()[index]);
  return aggregate.items()[index];
}

// The builtin that gives its first argument.
inline absl::StatusOr<Value> First(const BuiltinCall& call) { return std::move(call[0]); }

// The same items, in a value that may be changed.
Value Unshared(Heap& heap, Value aggregate);

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_KERNELS_CORE_BUILTIN_H_
