// Primitives that read and write weights. A write is in place unless a snapshot holds the weight.

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/math/loops.h"
#include "backend/runtime/context.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/module.h"
#include "ir/status_macros.h"

namespace hypha::backend {
namespace {

using Result = absl::StatusOr<Value>;
using enum Need;

// Returns the weight that the first argument refers to.
Value& Target(const BuiltinCall& call) {
  return call.context.weights()[Context::WeightOf(call[0])];
}

absl::Status CannotTake(const BuiltinCall& call, const Value& value, std::string_view reason) {
  return absl::InvalidArgumentError(
      absl::StrCat("%", call.context.declarations()[Context::WeightOf(call[0])].name, " is ",
                   Target(call).type().ToShortString(), " and cannot take ",
                   value.type().ToShortString(), ": ", reason));
}

Result InWeightDType(const BuiltinCall& call, Value value) {
  const ir::DType dtype = Target(call).dtype();
  if (value.dtype() == dtype) return value;
  const ir::DType promoted = value.is_scalar() ? ir::PromoteBesideTensor(dtype, value.dtype())
                                               : ir::Promote(dtype, value.dtype());
  if (promoted != dtype) {
    return CannotTake(call, value, "a weight that is written is never promoted");
  }
  return call.Apply("Cast", 0, value, Value::OfDType(dtype));
}

// Returns the second argument as a scalar or a tensor of the weight's type.
Result Fitted(const BuiltinCall& call) {
  const Value& weight = Target(call);
  Value& value = call[1];
  if (value.is_tensor() && !std::ranges::equal(value.sizes(), weight.sizes())) {
    if (value.element_count() != 1 || weight.element_count() != 1) {
      return CannotTake(call, value, "the shapes differ");
    }
    value = call.heap().View(value, weight.sizes());
  }
  return InWeightDType(call, std::move(value));
}

Result Assign(const BuiltinCall& call) {
  HYPHA_ASSIGN_OR_RETURN(Value value, Fitted(call));
  Value& weight = Target(call);
  if (value.is_scalar()) {
    HYPHA_RETURN_IF_ERROR(call.heap().MakeUnique(weight));
    FillElements(weight.dtype(), value.data(), weight.mutable_data(), weight.element_count());
  } else {
    // A weight outlives the run, so it must not lie on a caller's buffer.
    HYPHA_RETURN_IF_ERROR(call.heap().MakeUnique(value));
    weight = std::move(value);
  }
  return weight;
}

Result Update(const BuiltinCall& call, std::string_view primitive) {
  HYPHA_ASSIGN_OR_RETURN(const Value value, Fitted(call));
  Value& weight = Target(call);
  HYPHA_ASSIGN_OR_RETURN(weight, call.Apply(primitive, Arguments(0, 1), weight, value));
  return weight;
}

Result ScatterAdd(const BuiltinCall& call) {
  HYPHA_ASSIGN_OR_RETURN(const Value rows, InWeightDType(call, std::move(call[2])));
  Value& weight = Target(call);
  HYPHA_ASSIGN_OR_RETURN(weight, call.Apply("AddRows", Arguments(0), weight, call[1], rows));
  return weight;
}

Result StateSetItem(const BuiltinCall& call) {
  HYPHA_RETURN_IF_ERROR(Assign(call).status());
  return Value::Scalar(true);
}

Result MakeRefKey(const BuiltinCall& call) {
  const std::span<const ir::Weight> weights = call.context.declarations();
  const auto found = std::ranges::find(weights, call[0].text(), &ir::Weight::name);
  if (found == weights.end()) {
    return absl::InvalidArgumentError(absl::StrCat("no weight is named \"", call[0].text(), "\""));
  }
  return Value::Of(Kind::kRefKey, found - weights.begin());
}

bool HasSparseGradient(const Context& context, const Value& value) {
  if (value.Is(Kind::kReference)) return value.items()[0].Is(Kind::kSparseKey);
  return value.Is(Kind::kWeight) && context.declarations()[value.id()].sparse_grad;
}

Value KeyOf(ir::WeightId weight, bool is_sparse) {
  return Value::Of(is_sparse ? Kind::kSparseKey : Kind::kKey, weight);
}

Result MakeRef(const BuiltinCall& call) {
  Value parts[] = {KeyOf(Context::WeightOf(call[0]), HasSparseGradient(call.context, call[2])),
                   std::move(call[1]), call.context.Read(call[2])};
  return Pack(call.heap(), Kind::kReference, parts);
}

Result RefToEmbed(const BuiltinCall& call) {
  return KeyOf(Context::WeightOf(call[0]), HasSparseGradient(call.context, call[0]));
}

Result Read(const BuiltinCall& call) { return call.context.Read(call[0]); }

constexpr Builtin kBuiltins[] = {
    {"Load", {}, Read},
    {"UpdateState", {}, [](const BuiltinCall&) -> Result { return Value::Of(Kind::kMonad); }},
    {"Assign", {kReference, kNumeric}, Assign},
    {"AssignAdd",
     {kReference, kNumeric},
     [](const BuiltinCall& call) { return Update(call, "Add"); }},
    {"AssignSub",
     {kReference, kNumeric},
     [](const BuiltinCall& call) { return Update(call, "Sub"); }},
    {"ScatterAdd", {kReference, kNumeric, kNumeric}, ScatterAdd},
    {"StateSetItem", {kWeightName, kNumeric}, StateSetItem},
    {"MakeRefKey", {kString}, MakeRefKey},
    {"MakeRef", {kWeightName, kNumeric}, MakeRef},
    {"GetRefKey",
     {kReference},
     [](const BuiltinCall& call) -> Result {
       return Value::Of(Kind::kRefKey, Context::WeightOf(call[0]));
     }},
    {"GetRefValue", {kReference}, Read},
    {"GetRefOrigin",
     {kReference},
     [](const BuiltinCall& call) {
       return call[0].Is(Kind::kReference) ? call[0].items()[2] : Read(call);
     }},
    {"RefToEmbed", {kReference}, RefToEmbed},
    // The interpreter handles Embed of a named value itself, so only references to weights get
    // here.
    {"Embed", {kReference}, RefToEmbed},
};

}  // namespace

std::span<const Builtin> WeightBuiltins() { return kBuiltins; }

}  // namespace hypha::backend
