#include "backend/kernels/plan.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "backend/kernels/attention.h"
#include "backend/kernels/fused_group.h"
#include "backend/kernels/math/fused_loop.h"
#include "backend/kernels/shape/slice_view.h"
#include "backend/runtime/context.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/status_macros.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/concrete.h"
#include "ops/linalg/signatures.h"

namespace hypha::backend {
namespace {

constexpr double kMostBriefCycles = 2000;

// The rules remember the constants that they see, so these must not share the run's memory, or a
// caller's.
std::optional<ir::Literal> CopyAsLiteral(const Value& value) {
  if (value.is_tensor()) {
    std::vector<int64_t> elements(value.element_count());
    for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = value.AsWrappedInt(i);
    return ir::Literal::OfTensor(ir::Tensor::FromInts(
        value.dtype(), {value.sizes().begin(), value.sizes().end()}, elements));
  }
  if (!value.is_tuple()) return ToLiteral(value);
  std::vector<ir::Literal> items;
  for (const Value& item : value.items()) {
    std::optional<ir::Literal> literal = CopyAsLiteral(item);
    if (!literal.has_value()) return std::nullopt;
    items.push_back(*std::move(literal));
  }
  return ir::Literal::Tuple(std::move(items));
}

bool IsStatic(const ir::Type& type) {
  return type.kind() == ir::TypeKind::kScalar ||
         (type.kind() == ir::TypeKind::kTensor && type.shape().is_static());
}

class Planner {
 public:
  Planner(Context& context, ops::ConcreteRules& rules, GroupCall& call)
      : context_(context), rules_(rules), call_(call), group_(call.group) {}

  absl::StatusOr<Plan> Make() {
    for (size_t i = 0; i < call_.inputs.size(); ++i) {
      const Value& input = *call_.inputs[i];
      inputs_.push_back({context_.TypeOf(input),
                         IsShown(input, IsData(group_, i)) ? CopyAsLiteral(input) : std::nullopt});
    }
    for (const FusedGroup::Step& step : group_.steps) HYPHA_RETURN_IF_ERROR(Infer(step));
    plan_.result_type = types_.back();
    const int count = static_cast<int>(group_.steps.size());
    if (group_.steps.back().elementwise != nullptr) {
      plan_.fused_loop = PlanFusedLoop(group_.kernel != nullptr ? 1 : 0, count);
    }
    if (group_.kernel != nullptr) group_.is_attention ? PlanAttention() : PlanKernel();
    plan_.is_brief = (group_.kernel == nullptr || plan_.small) && HasBriefLoop();
    if (!plan_.is_brief) plan_.small = {};
    if (group_.kernel == nullptr || !group_.kernel->makes_result || plan_.small)
      HYPHA_RETURN_IF_ERROR(PlanParts());
    HYPHA_RETURN_IF_ERROR(PlanReuse());
    return std::move(plan_);
  }

 private:
  // Whether the fused loop, if there is one, is short and cannot fail.
  bool HasBriefLoop() const {
    if (!plan_.fused_loop) return true;
    const auto count =
        static_cast<double>(*ir::CheckedElementCount(plan_.result_type.shape().Sizes()));
    return !plan_.divides_integers && count * plan_.fused_loop->cost() < kMostBriefCycles;
  }

  absl::Status Infer(const FusedGroup::Step& step) {
    std::vector<ops::ConcreteArgument> arguments;
    for (const int argument : step.arguments) {
      arguments.push_back(argument >= 0 ? inputs_[argument]
                                        : ops::ConcreteArgument{types_[~argument]});
    }
    for (const ir::Literal& option : step.slice_options)
      arguments.push_back({option.type(), option});
    absl::StatusOr<ir::Type> type = rules_.ResultType(*step.primitive, arguments);
    if (!type.ok()) {
      call_.failed_step = static_cast<int>(types_.size());
      return absl::InvalidArgumentError(
          absl::StripPrefix(type.status().message(), absl::StrCat(step.primitive->name, ": ")));
    }
    types_.push_back(*std::move(type));
    return absl::OkStatus();
  }

  absl::Status PlanParts() {
    const ir::Type& type = plan_.result_type;
    const bool is_tuple = type.kind() == ir::TypeKind::kTuple;
    for (const ir::Type& part : is_tuple ? std::span(type.items()) : std::span(&type, 1)) {
      if (!IsStatic(part)) {
        return absl::InternalError(absl::StrCat("its rule gives ", type.ToShortString(),
                                                ", but a run needs every size of the result"));
      }
      plan_.parts.push_back({part.kind() == ir::TypeKind::kScalar ? Kind::kScalar : Kind::kTensor,
                             part.dtype(), part.shape().Sizes()});
    }
    return absl::OkStatus();
  }

  // Makes one loop of the steps in [begin, end). It works in place on the result of the step before
  // them, if there is one.
  std::optional<FusedLoop> PlanFusedLoop(int begin, int end) {
    if (begin == end) return std::nullopt;
    FusedLoop fused_loop(types_[end - 1].shape().Sizes());
    std::vector<FusedLoop::Operand> terms(begin);
    if (begin > 0) terms.back() = FusedLoop::Output(types_[begin - 1]);
    for (int i = begin; i < end; ++i) {
      const FusedGroup::Step& step = group_.steps[i];
      if (step.is_slice()) {
        const int input = step.arguments[0];
        const std::span<const int64_t> sizes = call_.inputs[input]->sizes();
        terms.push_back({types_[i], input, -1, SliceView(sizes, step.slice_options)});
        if (input < 32) sliced_ |= Arguments(input);
        continue;
      }
      std::vector<FusedLoop::Operand> operands;
      for (const int argument : std::span(step.arguments).first(step.elementwise->operand_count)) {
        operands.push_back(argument >= 0 ? FusedLoop::Operand{inputs_[argument].type, argument}
                                         : terms[~argument]);
      }
      plan_.divides_integers |= step.elementwise->divides && !ir::IsFloat(types_[i].dtype());
      terms.push_back(fused_loop.Append(*step.elementwise, operands, types_[i], i));
    }
    fused_loop.Finish(terms.back());
    return fused_loop;
  }

  void PlanAttention() {
    int softmax = 1;
    while (group_.steps[softmax].elementwise != nullptr) ++softmax;
    const int last = static_cast<int>(group_.steps.size()) - 1;
    plan_.function = Attention{PlanFusedLoop(1, softmax), PlanFusedLoop(softmax + 1, last)};
  }

  void PlanKernel() {
    const Kernel& kernel = *group_.kernel;
    Value no_result;
    KernelCall call(context_, call_.inputs.first(group_.steps[0].arguments.size()),
                    plan_.result_type, no_result);
    if (group_.accumulation.has_value()) call.set_accumulation(group_.accumulation->multiple);
    plan_.function = kernel.plan ? kernel.plan(call) : kernel.run;
    if (kernel.plan_small && plan_.result_type.kind() == ir::TypeKind::kTensor &&
        IsStatic(plan_.result_type)) {
      plan_.small = kernel.plan_small(call);
    }
  }

  absl::Status PlanReuse() {
    uint32_t candidates = kEveryArgument;
    if (group_.kernel != nullptr) {
      plan_.starts_from =
          group_.accumulation.has_value() ? group_.accumulation->input : group_.kernel->starts_from;
      candidates = plan_.starts_from.has_value()  ? Arguments(*plan_.starts_from)
                   : plan_.fused_loop.has_value() ? 0
                                                  : group_.kernel->overwrites;
    }
    if (plan_.starts_from.has_value() && inputs_[*plan_.starts_from].type != plan_.result_type) {
      return absl::InternalError(
          absl::StrCat("a result of type ", plan_.result_type.ToShortString(),
                       " cannot start from ", inputs_[*plan_.starts_from].type.ToShortString()));
    }
    for (int i = 0; i < std::min<int>(inputs_.size(), 32); ++i) {
      if (HasBit(candidates, i) && !HasBit(sliced_, i) && call_.inputs[i]->Is(Kind::kTensor) &&
          inputs_[i].type == plan_.result_type) {
        plan_.overwrites |= Arguments(i);
      }
    }
    return absl::OkStatus();
  }

  Context& context_;
  ops::ConcreteRules& rules_;
  GroupCall& call_;
  const FusedGroup& group_;
  std::vector<ops::ConcreteArgument> inputs_;
  std::vector<ir::Type> types_;  // Of the steps.
  uint32_t sliced_ = 0;          // The inputs whose elements are read out of step with the result.
  Plan plan_;
};

}  // namespace

absl::StatusOr<Plan> MakePlan(Context& context, ops::ConcreteRules& rules, GroupCall& call) {
  return Planner(context, rules, call).Make();
}

bool IsData(const FusedGroup& group, int input) {
  // The flags of the second product decide the sizes of the result.
  if (group.is_attention && input >= group.steps.back().arguments[ops::kMatMul.transpose_a])
    return false;
  return group.kernel == nullptr || input >= std::ssize(group.steps[0].arguments) ||
         HasBit(group.kernel->data, input);
}

bool IsShown(const Value& value, bool is_data) {
  if (value.is_tuple()) {
    return std::ranges::all_of(value.items(),
                               [&](const Value& item) { return IsShown(item, is_data); });
  }
  if (value.is_tensor())
    return !is_data && ops::IsOptionTensor(value.dtype(), value.element_count());
  return !value.is_scalar() || !is_data;
}

bool FusedGroup::MayVary(int input, const ir::Type& type) const {
  if (type.kind() == ir::TypeKind::kTuple) {
    return std::ranges::any_of(type.items(),
                               [&](const ir::Type& item) { return MayVary(input, item); });
  }
  if (!IsStatic(type)) return true;
  if (IsData(*this, input)) return false;
  if (type.kind() == ir::TypeKind::kScalar) return true;
  const ir::Dim count = type.shape().ElementCount();
  return count.is_constant() && ops::IsOptionTensor(type.dtype(), count.value());
}

}  // namespace hypha::backend
