// Converts between run-time values and the literals, tensors and weights of a module.

#ifndef HYPHA_BACKEND_RUNTIME_LITERALS_H_
#define HYPHA_BACKEND_RUNTIME_LITERALS_H_

#include <optional>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/value.h"
#include "ir/diagnostic.h"
#include "ir/literal.h"
#include "ir/module.h"
#include "ir/tensor.h"

namespace hypha::backend {

// These share the elements. Only a splat takes memory, and fails when it needs over `max_memory`.
absl::StatusOr<Value> FromTensor(const ir::Tensor& tensor, int64_t max_memory = PhysicalMemory());
absl::StatusOr<Value> FromLiteral(const ir::Literal& literal,
                                  int64_t max_memory = PhysicalMemory());
// The same, for a value that stays within a run.
absl::StatusOr<Value> FromLiteral(const ir::Literal& literal, Heap& heap);

absl::StatusOr<std::vector<Value>> InputValues(std::span<const ir::Literal> inputs,
                                               int64_t max_memory);
// The initial values of weights. A weight that has no value gives none.
absl::StatusOr<std::vector<Value>> WeightValues(std::span<const ir::Weight> weights,
                                                const ir::Source& source, int64_t max_memory);

// Shares the elements of a tensor.
ir::Tensor ToTensor(const Value& tensor);

// Nothing for a value that cannot be written down: one that holds a function, env, key, reference
// or dictionary. A refkey is given as the name of its weight.
std::optional<ir::Literal> ToLiteral(const Value& value, std::span<const ir::Weight> weights = {});

}  // namespace hypha::backend

#endif  // HYPHA_BACKEND_RUNTIME_LITERALS_H_
