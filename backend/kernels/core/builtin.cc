#include "backend/kernels/core/builtin.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/families.h"
#include "backend/runtime/context.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "ir/binding.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ops/definition/registry.h"

namespace hypha::backend {
namespace {

// Describes what `value` should have been, or returns null when it meets the need.
const char* Unmet(Need need, const Value& value, const Context& context) {
  const bool is_one_element = value.is_numeric() && value.element_count() == 1;
  const bool is_key = value.Is(Kind::kKey) || value.Is(Kind::kSparseKey);
  switch (need) {
    case Need::kAnything:
      return nullptr;
    case Need::kNumeric:
      return value.is_numeric() ? nullptr : "a tensor or a scalar";
    case Need::kOneElement:
      return is_one_element ? nullptr : "a scalar or a tensor of one element";
    case Need::kIndex:
      return is_one_element && ir::IsInteger(value.dtype()) ? nullptr : "one integer";
    case Need::kString:
      return value.Is(Kind::kString) ? nullptr : "a string";
    case Need::kTuple:
      return value.is_tuple() ? nullptr : "a tuple";
    case Need::kDict:
      return value.Is(Kind::kDict) ? nullptr : "a dictionary";
    case Need::kEnv:
      return value.Is(Kind::kEnv) ? nullptr : "an env";
    case Need::kKey:
      return is_key ? nullptr : "a key";
    case Need::kReference:
      return value.is_reference() ? nullptr : "a reference to a weight";
    case Need::kWeightName:
      break;
  }
  const bool names_weight = (is_key || value.Is(Kind::kRefKey)) && value.id() >= 0 &&
                            value.id() < std::ssize(context.weights());
  return names_weight ? nullptr : "the key of a weight";
}

absl::StatusOr<std::vector<Value>> Bind(const ops::Primitive& primitive, const BuiltinCall& call,
                                        std::span<const std::string> keywords) {
  HYPHA_ASSIGN_OR_RETURN(
      const ir::Binding binding,
      ir::BindArguments(primitive.name, primitive.params, call.arguments.size(), keywords));
  std::vector<Value> bound;
  for (size_t i = 0; i < binding.sources.size(); ++i) {
    if (binding.sources[i] >= 0) {
      bound.push_back(std::move(call[binding.sources[i]]));
    } else if (binding.sources[i] == ir::Binding::kDefault) {
      HYPHA_ASSIGN_OR_RETURN(bound.emplace_back(),
                             FromLiteral(*primitive.params[i].default_value, call.heap()));
    }
  }
  for (const int position : binding.rest) bound.push_back(std::move(call[position]));
  return bound;
}

}  // namespace

void AddBuiltins(KernelRegistry& kernels) {
  for (const auto family : {ControlBuiltins(), WeightBuiltins(), SensitivityBuiltins()}) {
    for (const Builtin& builtin : family) {
      kernels.Add({.name = std::string(builtin.name), .builtin = &builtin});
    }
  }
}

absl::StatusOr<Value> RunBuiltin(const Builtin& builtin, const ops::Primitive& primitive,
                                 const BuiltinCall& call) {
  for (size_t i = 0; i < std::min(builtin.needs.size(), call.arguments.size()); ++i) {
    if (const char* expectation = Unmet(builtin.needs[i], call[i], call.context)) {
      return absl::InvalidArgumentError(absl::StrCat(builtin.name, ": ", primitive.params[i].name,
                                                     " must be ", expectation, ", but is ",
                                                     call.context.TypeOf(call[i]).ToShortString()));
    }
  }
  if (builtin.tensor_use == TensorUse::kElements) {
    for (const Value& argument : call.arguments) {
      HYPHA_RETURN_IF_ERROR(Materialize(call.heap(), argument));
    }
  }
  absl::StatusOr<Value> result = builtin.run(call);
  if (!result.ok()) return Attributed(result.status(), builtin.name);
  return result;
}

absl::StatusOr<Value> CallPrimitive(const ops::Primitive& primitive, const BuiltinCall& call,
                                    std::span<const std::string> keywords) {
  HYPHA_ASSIGN_OR_RETURN(std::vector<Value> arguments, Bind(primitive, call, keywords));
  std::vector<const Value*> pointers;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!primitive.KeepsReference(i)) arguments[i] = call.context.ReadAll(arguments[i]);
    pointers.push_back(&arguments[i]);
  }
  if (const Kernel* kernel = call.runner.kernels().Find(primitive.name);
      kernel != nullptr && kernel->builtin != nullptr) {
    return RunBuiltin(*kernel->builtin, primitive, {call.context, call.runner, arguments});
  }
  absl::StatusOr<Value> result = call.runner.Apply(call.context, primitive.name, pointers);
  if (!result.ok()) return Attributed(result.status(), primitive.name);
  return result;
}

Value Unshared(Heap& heap, Value aggregate) {
  if (aggregate.is_unique()) return aggregate;
  Value copy = heap.Aggregate(aggregate.kind(), std::ssize(aggregate.items()));
  std::ranges::copy(aggregate.items(), copy.mutable_items().begin());
  return copy;
}

}  // namespace hypha::backend
