#include "backend/vm/replay.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "backend/kernels/fused_group.h"
#include "backend/kernels/plan.h"
#include "backend/runtime/context.h"
#include "backend/runtime/heap.h"
#include "backend/runtime/kernel.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/registers.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/registry.h"

namespace hypha::backend::vm {
namespace {

// A larger result is not kept. Nor does a replay allocate one, since it does so without checking
// the run's limit on memory.
constexpr int64_t kMostElements = 1024;
constexpr size_t kMostKept = 4096;

Value& RegisterAt(Value* frame, Slot slot) {
  return *reinterpret_cast<Value*>(reinterpret_cast<std::byte*>(frame) + slot);
}

bool IsSmall(const ir::Type& type) {
  if (type.kind() == ir::TypeKind::kTuple) return std::ranges::all_of(type.items(), IsSmall);
  if (type.kind() != ir::TypeKind::kTensor) return true;
  return type.shape().is_static() &&
         ir::CheckedElementCount(type.shape().Sizes()).value_or(INT64_MAX) <= kMostElements;
}

// The sizes of a range are no part of its type, so they are judged from its bounds.
bool IsQuick(const GroupCall& call, const Plan& plan) {
  const auto is_small = [](const Value* x) {
    return x->is_numeric() && x->element_count() <= kMostElements;
  };
  if (IsSmall(plan.result_type)) {
    return plan.is_brief ||
           (call.group.kernel && call.group.kernel->tensor_use == TensorUse::kSizes) ||
           std::ranges::all_of(call.inputs,
                               [&](const Value* x) { return !x->is_tensor() || is_small(x); });
  }
  return call.group.steps[0].primitive->name == "Range" &&
         std::ranges::all_of(call.inputs.first(3), [&](const Value* x) {
           return is_small(x) && !ir::IsFloat(x->dtype()) && x->AsInt() >= -kMostElements &&
                  x->AsInt() <= kMostElements;
         });
}

}  // namespace

inline bool Replay::Guard::Holds(const Value& value) const {
  if (Registers::TagOf(value) != tag) return false;
  if (test == Test::kType) return true;
  if (test == Test::kPayload) return value.id() == words[0];
  const Object& object = *Registers::Read<const Object*>(value);
  if (object.count != words[0]) return false;
  if (test == Test::kItemCount) return true;
  const auto& tensor = static_cast<const TensorObject&>(object);
  if (tensor.rank != rank || (tensor.data == nullptr && test != Test::kSizes)) return false;
  // The first size follows from the count and the others.
  const auto* const sizes = reinterpret_cast<const int64_t*>(&tensor + 1);
  for (int axis = 1; axis < rank; ++axis) {
    if (sizes[axis] != words[axis]) return false;
  }
  return true;
}

bool Replay::AddGuard(Guard guard, const Value& value, Detail detail, const KeptResults* kept) {
  guard.tag = Registers::TagOf(value);
  const bool is_kept =
      value.is_shared() && kept != nullptr && kept->contains(value.id()) && !value.is_lent();
  if (value.is_reference()) return false;
  if (!value.is_shared() || (is_kept && detail >= Detail::kOptions)) {
    const bool is_compared = detail >= Detail::kOptions || !value.is_numeric();
    guard.test = is_compared ? Guard::Test::kPayload : Guard::Test::kType;
    guard.words[0] = value.id();
    if (is_kept) held_.push_back(value);
  } else if (value.is_tuple() && guard.item < 0 && std::ssize(value.items()) <= kSmallCount) {
    guard.test = Guard::Test::kItemCount;
    guard.words[0] = std::ssize(value.items());
    guards_.push_back(guard);
    return std::ranges::all_of(value.items(), [&](const Value& item) {
      ++guard.item;
      return AddGuard(guard, item, detail, kept);
    });
  } else if (value.Is(Kind::kTensor) && detail != Detail::kEverything &&
             !IsShown(value, detail != Detail::kOptions) && value.element_count() > 0 &&
             value.rank() <= Heap::Form::kMostAxes) {
    guard.test = detail == Detail::kSizes ? Guard::Test::kSizes : Guard::Test::kSizesWithElements;
    guard.rank = value.rank();
    std::ranges::copy(value.sizes(), guard.words.begin());
    guard.words[0] = value.element_count();
  } else {
    return false;
  }
  guards_.push_back(guard);
  return true;
}

// With `kept`, the guards pin down everything that the result depends on.
bool Replay::AddGuards(const GroupCall& call, std::span<const Slot> slots,
                       const KeptResults* kept) {
  const Kernel* kernel = call.group.kernel;
  guards_.clear();
  held_.clear();
  const auto count = static_cast<int16_t>(slots.size());
  for (int16_t i = 0; i < count; ++i) {
    if ((slots[i] & kInConstants) != 0) continue;
    const Detail detail = kernel != nullptr && kernel->tensor_use == TensorUse::kSizes
                              ? Detail::kSizes
                          : kept != nullptr       ? Detail::kEverything
                          : IsData(call.group, i) ? Detail::kData
                                                  : Detail::kOptions;
    if (!AddGuard({slots[i] & ~kLastUse, i}, *call.inputs[i], detail, kept)) return false;
  }
  return true;
}

std::unique_ptr<Replay> Replay::Record(Context& context, GroupRunner& runner, GroupCall call,
                                       std::span<const Slot> slots, bool may_keep,
                                       KeptResults& kept) {
  const ops::Primitive& first = *call.group.steps[0].primitive;
  if (first.is_custom || first.effect != ops::Effect::kNone || slots.size() > 32 ||
      std::ranges::any_of(slots, [](Slot slot) { return (slot & kInWeights) != 0; }) ||
      !runner.FindPlan(context, call).ok()) {
    return nullptr;
  }
  auto replay = std::make_unique<Replay>();
  const Plan& plan = *(replay->plan_ = call.plan);
  replay->inputs_.assign(call.inputs.begin(), call.inputs.end());
  for (size_t i = 0; i < slots.size(); ++i) {
    if ((slots[i] & kLastUse) == 0) continue;
    replay->dropped_.push_back(slots[i] - kLastUse);
    if (HasBit(plan.overwrites & call.expiring, i))
      replay->overwritten_.push_back(slots[i] - kLastUse);
  }
  if (may_keep && IsQuick(call, plan) && replay->AddGuards(call, slots, &kept)) {
    call.expiring = 0;
    Value& result = replay->result_;
    if (!runner.Run(context, call, result).ok() || result.is_deferred()) return nullptr;
    // A view would keep the whole of its tensor alive.
    if (result.is_tensor() && !context.heap().MakeUnique(result).ok()) return nullptr;
    // Forgetting an address costs only a chance to keep what is made from it.
    if (kept.size() == kMostKept) kept.clear();
    kept.insert(result.id());
    replay->action_ = Action::kKeep;
    return replay;
  }
  if (!plan.is_brief || !replay->AddGuards(call, slots, nullptr)) return nullptr;
  const Plan::Part& part = plan.parts[0];
  if (plan.small.copies_first) {
    replay->action_ = Action::kPassFirst;
  } else if (part.sizes.empty()) {
    replay->result_ =
        Value::Zero(part.kind == Kind::kScalar ? part.kind : Kind::kRankZero, part.dtype);
  } else if (IsSmall(plan.result_type) && part.sizes.size() <= Heap::Form::kMostAxes) {
    replay->form_.emplace(part.dtype, part.sizes);
  } else if (replay->overwritten_.empty()) {
    return nullptr;
  }
  return replay;
}

[[gnu::always_inline]] inline bool Replay::Compute(Heap& heap, Value* frame, Value& result) {
  for (const Slot slot : overwritten_) {
    Value& input = RegisterAt(frame, slot);
    if (!input.is_unique()) continue;
    if (!plan_->RunBriefly(inputs_, input)) return false;
    Registers::Move(result, input);
    return true;
  }
  if (form_) {
    Value made = heap.Tensor(*form_);
    Registers::Move(result, made);
  } else if (result_.is_numeric()) {
    Registers::Copy(result, result_);
  } else {
    return false;
  }
  if (plan_->starts_from)
    std::memcpy(result.mutable_data(), inputs_[*plan_->starts_from]->data(), result.byte_size());
  return plan_->RunBriefly(inputs_, result);
}

bool Replay::Run(Heap& heap, Value* frame, Slot out) {
  const Value** const inputs = inputs_.data();
  for (const Guard& guard : guards_) {
    const Value& input = RegisterAt(frame, guard.slot);
    if (!guard.Holds(guard.item < 0 ? input : input.items()[guard.item])) return false;
    inputs[guard.input] = &input;
  }
  Value result;
  if (action_ != Action::kBrief) {
    Registers::Copy(result, action_ == Action::kKeep ? result_ : *inputs[0]);
  } else if (!Compute(heap, frame, result)) {
    return false;
  }
  for (const Slot slot : dropped_) Registers::Drop(RegisterAt(frame, slot));
  Registers::Move(RegisterAt(frame, out), result);
  return true;
}

void SiteState::Record(Context& context, GroupRunner& runner, const GroupCall& call,
                       std::span<const Slot> slots, KeptResults& kept) {
  constexpr int kMostPatience = 8192;
  const bool has_paid = hits >= 4U * misses;
  if (replay != nullptr && replay->keeps_result() && !has_paid) {
    may_keep = false;
  } else {
    patience = has_paid ? kLeastPatience : std::min(2 * patience, kMostPatience);
  }
  hits = misses = 0;
  replay = Replay::Record(context, runner, call, slots, may_keep, kept);
}

}  // namespace hypha::backend::vm
