#include "backend/kernels/fused_group.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/kernels/plan.h"
#include "backend/runtime/context.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/concrete.h"
#include "ops/definition/registry.h"

namespace hypha::backend {

namespace {

// A loop whose shapes keep changing would otherwise keep plans without end.
constexpr size_t kMaxRememberedPlans = 4096;
// A full cache takes no more plans until it has missed this often. Such a loop then frees each
// plan at once, which costs half as much as keeping it for a while.
constexpr size_t kMissesBeforeClearing = 32 * kMaxRememberedPlans;

// The updates of a deferred tensor are added on one thread. A tensor with more elements than this
// is better written out, and then added on all threads.
constexpr int64_t kMostListed = 1 << 18;

int64_t HeadOf(const Value& value) {
  return static_cast<int>(value.kind()) | static_cast<int>(value.dtype()) << 8 | value.rank() << 16;
}

// Appends to `signature` everything about `value` on which a plan may depend.
void Sign(const Context& context, const Value& value, bool is_data, Signature& signature) {
  signature.push_back(HeadOf(value));
  if (value.is_numeric()) {
    for (const int64_t size : value.sizes()) signature.push_back(size);
    if (!IsShown(value, is_data)) return;
    for (int64_t i = 0; i < value.element_count(); ++i) {
      signature.push_back(ir::IsFloat(value.dtype()) ? std::bit_cast<int64_t>(value.AsDouble(i))
                                                     : value.AsWrappedInt(i));
    }
  } else if (value.is_tuple()) {
    signature.push_back(std::ssize(value.items()));
    for (const Value& item : value.items()) Sign(context, item, is_data, signature);
  } else if (value.Is(Kind::kString)) {
    signature.push_back(std::ssize(value.text()));
    signature.insert(signature.end(), value.text().begin(), value.text().end());
  } else if (value.is_reference()) {
    Sign(context, context.Read(value), /*is_data=*/true, signature);
  }
}

absl::Status Allocate(Heap& heap, const Plan::Part& part, Value& value) {
  if (part.kind == Kind::kScalar) {
    value = Value::Zero(Kind::kScalar, part.dtype);
    return absl::OkStatus();
  }
  HYPHA_ASSIGN_OR_RETURN(value, heap.Tensor(part.dtype, part.sizes));
  return absl::OkStatus();
}

// Whether `part` fits where the first item of `items` lies, and is that item with more rows.
bool CanGrowInto(const Value& items, const Plan::Part& part) {
  if (!items.is_tuple() || items.items().empty() || !items.is_unique()) return false;
  const Value& first = items.items()[0];
  if (!first.Is(Kind::kTensor) || !first.is_unique() || first.element_count() == 0 ||
      first.dtype() != part.dtype || first.rank() != std::ssize(part.sizes) ||
      !std::ranges::equal(first.sizes().subspan(1), std::span(part.sizes).subspan(1))) {
    return false;
  }
  return part.sizes[0] <= Heap::Capacity(first) / (first.byte_size() / first.size(0));
}

// A weight is written whole or not at all, so work that may have to stop partway goes to a copy.
// Of the work that ends in a weight, only a product takes too long to finish after a timeout.
bool MayStopPartway(const Context& context, const Plan& plan, const FusedGroup& group) {
  const bool may_be_stopped = context.options().timeout || context.options().should_stop;
  return plan.divides_integers || (group.accumulation.has_value() && may_be_stopped);
}

absl::Status PrepareResult(Context& context, const Plan& plan, const GroupCall& call,
                           Value& result) {
  Heap& heap = context.heap();
  if (plan.result_type.kind() == ir::TypeKind::kTuple) {
    result = heap.Aggregate(Kind::kTuple, plan.parts.size());
    for (size_t i = 0; i < plan.parts.size(); ++i) {
      HYPHA_RETURN_IF_ERROR(Allocate(heap, plan.parts[i], result.mutable_items()[i]));
    }
    return absl::OkStatus();
  }
  if (call.group.kernel != nullptr && call.group.kernel->appends && HasBit(call.expiring, 0) &&
      CanGrowInto(*call.inputs[0], plan.parts[0])) {
    result = heap.View(call.inputs[0]->items()[0], plan.parts[0].sizes);
    return absl::OkStatus();
  }
  for (uint32_t bits = plan.overwrites & call.expiring; bits != 0; bits &= bits - 1) {
    const Value& input = *call.inputs[std::countr_zero(bits)];
    if (!input.is_unique()) continue;
    if (context.IsWeight(input)) {
      if (MayStopPartway(context, plan, call.group)) continue;
      context.set_is_writing_weight(true);
    }
    result = input;
    return absl::OkStatus();
  }
  HYPHA_RETURN_IF_ERROR(Allocate(heap, plan.parts[0], result));
  if (plan.starts_from.has_value()) {
    std::copy_n(call.inputs[*plan.starts_from]->data(), result.byte_size(), result.mutable_data());
  }
  return absl::OkStatus();
}

// The result as a deferred tensor, if the call changes only a few elements of zeros or of another
// deferred tensor.
absl::StatusOr<std::optional<Value>> Defer(Context& context, const Plan& plan,
                                           const GroupCall& call) {
  const Kernel& kernel = *call.group.kernel;
  const DeferralPolicy& policy = context.deferral();
  if (kernel.starts_from && !call.inputs[*kernel.starts_from]->is_deferred()) return std::nullopt;
  const Plan::Part& part = plan.parts[0];
  const int64_t count = ir::CheckedElementCount(part.sizes).value_or(0);
  const Value& values = *call.inputs[kernel.sparse_values];
  // Even a long list is added to a sum in one pass, where writing it out first would take three.
  const bool is_worth_listing = policy.IsSparse(values.element_count(), count) ||
                                (call.is_term && !kernel.starts_from && count <= kMostListed);
  if (part.sizes.empty() || !policy.Allows(part.dtype, count) || values.dtype() != part.dtype ||
      !is_worth_listing) {
    return std::nullopt;
  }
  HYPHA_RETURN_IF_ERROR(Materialize(context.heap(), values));
  Value no_result;
  HYPHA_ASSIGN_OR_RETURN(std::optional<SparseUpdate> update,
                         kernel.sparse({context, call.inputs, plan.result_type, no_result}));
  if (!update) return std::nullopt;
  // One tensor may be both the base and the values, and has then just been written out.
  const Value base = kernel.starts_from ? *call.inputs[*kernel.starts_from]
                                        : context.heap().Deferred(part.dtype, part.sizes, Value());
  if (!base.is_deferred()) return std::nullopt;
  return WithUpdate(context.heap(), policy, base, *std::move(update));
}

absl::Status Compute(Context& context, const Plan& plan, GroupCall& call, Value& result) {
  const FusedGroup& group = call.group;
  const size_t arguments = group.is_attention ? call.inputs.size()
                           : group.kernel     ? group.steps[0].arguments.size()
                                              : 0;
  KernelCall kernel_call(context, call.inputs.first(arguments), plan.result_type, result);
  if (group.accumulation.has_value()) kernel_call.set_accumulation(group.accumulation->multiple);
  if (!plan.fused_loop.has_value()) return plan.function(kernel_call);

  std::atomic<int> failed_step = -1;
  const auto run_fused_loop = [&](int64_t begin, int64_t end) {
    std::byte* const output = result.mutable_data() + begin * ir::ByteSize(result.dtype());
    if (const auto step = plan.fused_loop->Run(call.inputs, output, begin, end)) {
      failed_step.store(*step, std::memory_order_relaxed);
    }
  };
  const Epilogue epilogue = run_fused_loop;
  if (group.kernel != nullptr) {
    if (group.kernel->takes_epilogue) kernel_call.set_epilogue(&epilogue);
    HYPHA_RETURN_IF_ERROR(plan.function(kernel_call));
  }
  if (!kernel_call.has_epilogue()) {
    kernel_call.ParallelFor(result.element_count(), plan.fused_loop->cost(), epilogue);
  }
  if (failed_step.load(std::memory_order_relaxed) < 0) return absl::OkStatus();
  call.failed_step = failed_step;
  return DivisionByZero();
}

}  // namespace

absl::Status NoKernel() {
  return absl::UnimplementedError("there is no kernel for this primitive, so it cannot be run");
}

std::optional<FusedGroup> FusedGroup::Of(const ops::Primitive& primitive,
                                         const KernelRegistry& kernels, int argument_count) {
  const Kernel* kernel = kernels.Find(primitive.name);
  if (kernel == nullptr || kernel->builtin != nullptr) return std::nullopt;
  Step step = {&primitive, kernel->elementwise, absl::InlinedVector<int, 4>(argument_count)};
  std::iota(step.arguments.begin(), step.arguments.end(), 0);
  if (kernel->elementwise != nullptr) kernel = nullptr;
  return FusedGroup{.kernel = kernel, .steps = {std::move(step)}};
}

struct GroupRunner::Caches {
  struct LoneGroup {
    FusedGroup group;
    std::shared_ptr<const Plan> plan;
  };

  ops::ConcreteRules rules;
  Signature signature;
  absl::flat_hash_map<Signature, std::shared_ptr<const Plan>> plans;
  size_t misses = 0;
  // By the primitive's own name, and the number of arguments.
  absl::node_hash_map<std::pair<std::string_view, size_t>, LoneGroup> lone_groups;
};

GroupRunner::GroupRunner(const ops::Registry& primitives, const KernelRegistry& kernels)
    : primitives_(primitives), kernels_(kernels), caches_(std::make_unique<Caches>()) {}

GroupRunner::~GroupRunner() = default;

absl::Status GroupRunner::FindPlan(Context& context, GroupCall& call) {
  Signature& signature = caches_->signature;
  signature.assign(1, reinterpret_cast<intptr_t>(&call.group));
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    Sign(context, *call.inputs[i], IsData(call.group, i), signature);
  }
  if (call.plan != nullptr && call.plan->signature == signature) return absl::OkStatus();
  auto& plans = caches_->plans;
  if (const auto found = plans.find(signature); found != plans.end()) {
    call.plan = found->second;
    return absl::OkStatus();
  }
  HYPHA_ASSIGN_OR_RETURN(Plan plan, MakePlan(context, caches_->rules, call));
  plan.signature = signature;
  call.plan = std::make_shared<const Plan>(std::move(plan));
  if (++caches_->misses % kMissesBeforeClearing == 0) plans.clear();
  if (plans.size() < kMaxRememberedPlans) plans.emplace(signature, call.plan);
  return absl::OkStatus();
}

absl::Status GroupRunner::Run(Context& context, GroupCall& call, Value& result) {
  const Kernel* lone_kernel = call.group.steps.size() == 1 ? call.group.kernel : nullptr;
  if (call.may_take_shortcut && lone_kernel != nullptr && lone_kernel->shortcut != nullptr &&
      lone_kernel->shortcut({context, call.inputs, call.expiring, result})) {
    return absl::OkStatus();
  }
  if (call.plan == nullptr || !call.is_fixed) HYPHA_RETURN_IF_ERROR(FindPlan(context, call));
  const Plan& plan = *call.plan;
  if (lone_kernel != nullptr && lone_kernel->sparse) {
    HYPHA_ASSIGN_OR_RETURN(std::optional<Value> deferred, Defer(context, plan, call));
    if (deferred) {
      result = *std::move(deferred);
      return absl::OkStatus();
    }
  }
  if (lone_kernel == nullptr || lone_kernel->tensor_use == TensorUse::kElements || plan.small) {
    for (const Value* input : call.inputs)
      HYPHA_RETURN_IF_ERROR(Materialize(context.heap(), *input));
  }
  if (call.group.kernel == nullptr || !call.group.kernel->makes_result || plan.small) {
    HYPHA_RETURN_IF_ERROR(PrepareResult(context, plan, call, result));
  }
  if (plan.is_brief && plan.RunBriefly(call.inputs, result)) {
    context.set_is_writing_weight(false);
    return absl::OkStatus();
  }
  absl::Status status = Compute(context, plan, call, result);
  context.scratch().clear();
  context.set_is_writing_weight(false);
  // The timeout is reported first, since a kernel whose tasks were skipped may have failed for that
  // reason.
  if (context.must_stop()) return context.Stopped();
  return status;
}

absl::StatusOr<Value> GroupRunner::Apply(Context& context, std::string_view primitive,
                                         std::span<const Value* const> arguments,
                                         uint32_t expiring) {
  auto& groups = caches_->lone_groups;
  auto found = groups.find(std::pair(primitive, arguments.size()));
  if (found == groups.end()) {
    const ops::Primitive* known = primitives_.Find(primitive);
    std::optional<FusedGroup> group =
        known ? FusedGroup::Of(*known, kernels_, arguments.size()) : std::nullopt;
    if (!group.has_value()) return NoKernel();
    found =
        groups.try_emplace({known->name, arguments.size()}, Caches::LoneGroup{*std::move(group)})
            .first;
  }
  GroupCall call = {.group = found->second.group,
                    .inputs = arguments,
                    .expiring = expiring,
                    .plan = found->second.plan};
  Value result;
  HYPHA_RETURN_IF_ERROR(Run(context, call, result));
  return result;
}

}  // namespace hypha::backend
