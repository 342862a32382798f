// Defines the steps of the virtual machine that work on tensors and other shared values.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/deferred.h"
#include "backend/runtime/dispatch.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/machine_state.h"
#include "backend/vm/registers.h"
#include "backend/vm/tape_stack.h"

namespace hypha::backend::vm {
namespace {

void CopyElement(ir::DType dtype, void* to, int64_t to_index, const void* from,
                 int64_t from_index) {
  DispatchWidth(dtype, [&]<typename T>() {
    std::memcpy(static_cast<T*>(to) + to_index, static_cast<const T*>(from) + from_index,
                sizeof(T));
  });
}

// Outside a sum, the tensor is all zeros and the amount is copied, so that -0.0 stays as it is.
template <typename T>
void AddToElement(const Site& site, T& element, T amount) {
  element = site.is_sum ? element + amount : amount;
}

template <template <typename> typename Relation>
bool Compare(int dtype, const Value& x, const Value& y) {
  const auto as = [&]<typename T>(T) {
    return Relation<T>()(Registers::Read<T>(x), Registers::Read<T>(y));
  };
  return dtype == 0 ? as(int64_t{}) : dtype == 1 ? as(float{}) : as(double{});
}

// Whether this branch would be taken.
bool Holds(Opcode branch, const Value& x, const Value& y) {
  const int position = static_cast<int>(branch) - static_cast<int>(Opcode::kIfLessI64);
  return position < 3   ? Compare<std::less>(position, x, y)
         : position < 6 ? Compare<std::less_equal>(position - 3, x, y)
                        : Compare<std::equal_to>(position - 6, x, y);
}

}  // namespace

const Instruction* Machine::Store(const Instruction* at, absl::StatusOr<Value> result) {
  if (!result.ok()) return Fail(at, result.status());
  Registers::Move(At(frame_, at->out), *result);
  return context_.must_stop() ? Fail(at, context_.Stopped()) : at + 1;
}

const Instruction* Machine::RunBuiltin(const Instruction* at) {
  const Site& site = code_.sites[at->table];
  for (const Slot input : code_.InputsOf(site)) Take(arguments_.emplace_back(), input);
  absl::StatusOr<Value> result = backend::RunBuiltin(*site.callee->builtin, *site.callee->primitive,
                                                     {context_, caches_.runner, arguments_});
  arguments_.clear();
  return Store(at, std::move(result));
}

const Instruction* Machine::PlanAndRunGroup(const Instruction* at) {
  const Site& site = code_.sites[at->table];
  pointers_.clear();
  for (const Slot input : code_.InputsOf(site)) pointers_.push_back(&Find(input));
  if (site.is_sum && pointers_.size() == 2 && CanAddDeferred(*pointers_[0], *pointers_[1])) {
    Value first = Take(code_.InputsOf(site)[0]);
    return Store(at, AddDeferred(heap_, std::move(first), Take(code_.InputsOf(site)[1])));
  }
  SiteState& state = sites_[at->a];
  GroupCall call = {*site.group,   pointers_,  site.expiring,
                    site.is_fixed, state.plan, /*may_take_shortcut=*/!site.is_fixed,
                    site.is_term};
  if (code_.native.compiles_everything || state.IsDueToRecord()) {
    if (state.replay.use_count() > 1) caches_.native.NoteStaleReplay();
    state.Record(context_, caches_.runner, call, code_.InputsOf(site), caches_.kept);
    // Later calls can only keep their results if they are given this one.
    if (state.replay != nullptr && state.replay->Run(heap_, frame_, at->out)) return at + 1;
  }
  Value result;
  if (const absl::Status status = caches_.runner.Run(context_, call, result); !status.ok()) {
    return FailAt(*code_.steps[site.first_step + call.failed_step], status);
  }
  for (const Slot input : code_.InputsOf(site)) {
    if ((input & kLastUse) != 0) Registers::Drop(At(frame_, input - kLastUse));
  }
  Find(at->out) = std::move(result);
  return at + 1;
}

const Instruction* Machine::Recall(const Instruction* at) {
  const Memo& memo = code_.memos[at->table];
  if (std::optional<Value> kept = memos_.Find(memo, context_.weights()))
    return Store(at, *std::move(kept));
  const bool should_keep = memos_.ShouldKeep(memo, context_.weights());
  if (memo.is_optional) {
    // What only saves time must not bring a run near its limit on memory.
    constexpr int64_t kLeastRoom = int64_t{1} << 30;
    if (!should_keep || heap_.available() < kLeastRoom)
      return Store(at, heap_.Tensor(ir::DType::kF32, {{0}}));
  }
  if (inner_ == nullptr)
    inner_ = std::make_unique<Machine>(code_, context_, types_, caches_, memos_);
  absl::StatusOr<Value> result = inner_->Run(memo.start, {});
  if (!result.ok()) return PassIfOk(at, result.status());
  if (should_keep) memos_.Keep(memo, context_.weights(), *result, heap_);
  return Store(at, std::move(result));
}

const Instruction* Machine::RunLoop(const Instruction* at) {
  uint64_t bits = 0;
  const ScalarLoop& loop = code_.loops[at->table];
  if (!loop.loop(&bits, 1, Registers::Element(Find(at->a)), Registers::Element(Find(at->b)),
                 Registers::Element(Find(at->c)))) {
    return FailAt(*loop.origin, DivisionByZero());
  }
  Registers::Write(At(frame_, at->out), at->tag, bits);
  return at + 1;
}

const Instruction* Machine::Select(const Instruction* at) {
  const Site& site = code_.sites[at->table];
  const Slot* inputs = code_.InputsOf(site).data();
  const Slot chosen = inputs[Holds(site.comparison, Find(inputs[0]), Find(inputs[1])) ? 2 : 3];
  Registers::Write(At(frame_, at->out), at->tag, Registers::Read<uint64_t>(Find(chosen)));
  return at + 1;
}

int64_t Machine::PositionIn(const Instruction* at, const Value& tensor, const Slot* indices) {
  int64_t position = 0;
  for (const int64_t size : tensor.sizes()) {
    const auto index = Registers::Read<int64_t>(Find(*indices++));
    const int64_t place = index < 0 ? index + size : index;
    if (static_cast<uint64_t>(place) >= static_cast<uint64_t>(size)) [[unlikely]] {
      FailOutOfRange(at, index, size);
      return -1;
    }
    position = position * size + place;
  }
  return position;
}

void Machine::FailOutOfRange(const Instruction* at, int64_t index, int64_t size) {
  const std::string& primitive = code_.sites[at->table].callee->primitive->name;
  Fail(at, Attributed(IndexOutOfRange(index, size), primitive));
}

const Instruction* Machine::GetElement(const Instruction* at) {
  const Slot* inputs = code_.InputsOf(code_.sites[at->table]).data();
  Value& tensor = Find(inputs[0]);
  const int64_t position = PositionIn(at, tensor, inputs + 1);
  if (position < 0 || (tensor.is_deferred() && !Succeeds(at, WriteOut(heap_, tensor))))
    return nullptr;
  uint64_t bits = 0;
  CopyElement(tensor.dtype(), &bits, 0, tensor.data(), position);
  if ((inputs[0] & kLastUse) != 0) Registers::Drop(tensor);
  Registers::Write(At(frame_, at->out), at->tag, bits);
  return at + 1;
}

const Instruction* Machine::UpdateElement(const Instruction* at) {
  const Site& site = code_.sites[at->table];
  const Slot* inputs = code_.InputsOf(site).data();
  Value tensor = Take(inputs[0]);
  const int64_t position = PositionIn(at, tensor, inputs + 2);
  if (position < 0) return nullptr;
  const Value& number = Find(inputs[1]);
  const bool adds = at->opcode == Opcode::kAddElement;
  if (tensor.is_deferred() && adds) [[unlikely]] {
    return Store(at, WithUpdate(heap_, code_.deferral, tensor,
                                {Value::Scalar(position), number, /*is_copy=*/!site.is_sum}));
  }
  if (tensor.is_deferred() || !tensor.is_unique()) [[unlikely]] {
    if (!Succeeds(at, Materialize(heap_, tensor)) || !Succeeds(at, heap_.MakeUnique(tensor)))
      return nullptr;
  }
  if (!adds) {
    CopyElement(tensor.dtype(), tensor.mutable_data(), position, Registers::Element(number), 0);
  } else if (tensor.dtype() == ir::DType::kF64) {
    AddToElement(site, tensor.mutable_data<double>()[position], Registers::Read<double>(number));
  } else {
    AddToElement(site, tensor.mutable_data<float>()[position], Registers::Read<float>(number));
  }
  Registers::Move(At(frame_, at->out), tensor);
  return at + 1;
}

const Instruction* Machine::Record(const Instruction* at) {
  constexpr int64_t kShortestTape = 64;
  constexpr int64_t kLongTape = 4096;
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at->table]);
  const std::span<const Slot> numbers = inputs.subspan(2);
  const auto top = Registers::Read<int64_t>(Find(inputs[1]));
  const int64_t end = top + std::ssize(numbers);
  Value tape = Take(inputs[0]);
  if (end > tape.element_count() || !tape.is_unique()) [[unlikely]] {
    // The pages of a long tape take no memory until they are written, so it grows in larger steps.
    const bool is_long = end > kLongTape && end < heap_.available() / 128;
    const int64_t size = std::max((is_long ? 4 : 2) * end, kShortestTape);
    absl::StatusOr<Value> longer = heap_.Tensor(ir::DType::kI64, {&size, 1});
    if (!longer.ok()) return Fail(at, longer.status());
    std::copy_n(tape.data<uint64_t>(), top, longer->mutable_data<uint64_t>());
    tape = *std::move(longer);
  }
  uint64_t* word = tape.mutable_data<uint64_t>() + top;
  for (const Slot number : numbers) *word++ = Registers::Read<uint64_t>(Find(number));
  Registers::Move(At(frame_, at->out), tape);
  return at + 1;
}

const Instruction* Machine::Recorded(const Instruction* at) {
  const Slot* inputs = code_.InputsOf(code_.sites[at->table]).data();
  Value& tape = Find(inputs[0]);
  const uint64_t bits = tape.data<uint64_t>()[Registers::Read<int64_t>(Find(inputs[1])) +
                                              Registers::Read<int64_t>(Find(inputs[2]))];
  if ((inputs[0] & kLastUse) != 0) Registers::Drop(tape);
  Registers::Write(At(frame_, at->out), at->tag, bits);
  return at + 1;
}

const Instruction* Machine::Save(const Instruction* at) {
  const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at->table]);
  Value stack = Take(inputs[0]);
  pointers_.clear();
  for (const Slot input : inputs.subspan(1)) pointers_.push_back(&Find(input));
  if (!Succeeds(at, PushOnTape(heap_, stack, pointers_))) return nullptr;
  for (const Slot input : inputs.subspan(1)) {
    if ((input & kLastUse) != 0) Registers::Drop(Find(input));
  }
  Registers::Move(At(frame_, at->out), stack);
  return at + 1;
}

const Instruction* Machine::Restore(const Instruction* at) {
  Value stack = Take(code_.InputsOf(code_.sites[at->table])[0]);
  Value* const results = &At(frame_, at->out);
  PopFromTape(heap_, stack, {results + 1, static_cast<size_t>(at->c)});
  Registers::Move(*results, stack);
  return at + 1;
}

absl::StatusOr<Value> Machine::ZerosOf(const Value& shape, ir::DType dtype) {
  const std::vector<int64_t> sizes = shape.AsInts();
  if (code_.deferral.Allows(dtype, ir::CheckedElementCount(sizes).value_or(0)))
    return heap_.Deferred(dtype, sizes, Value());
  absl::StatusOr<Value> zeros = heap_.Tensor(dtype, sizes);
  if (zeros.ok()) std::fill_n(zeros->mutable_data(), zeros->byte_size(), std::byte{0});
  return zeros;
}

const Instruction* Machine::RunSlow(const Instruction* at) {
  Value result;
  switch (at->opcode) {
    case Opcode::kBuiltin:
      return RunBuiltin(at);
    case Opcode::kPush:
      return Save(at);
    case Opcode::kPop:
      return Restore(at);
    case Opcode::kLiteral:
      return Store(at, FromLiteral(*code_.literals[at->table], heap_));
    case Opcode::kRecall:
      return Recall(at);
    case Opcode::kZerosOf:
      return Store(at, ZerosOf(Take(at->a), static_cast<ir::DType>(at->tag >> 8)));
    case Opcode::kZeros: {
      const ir::Tensor& like = code_.literals[at->table]->tensor();
      result = heap_.Deferred(like.dtype(), like.sizes(), Value());
      break;
    }
    case Opcode::kStandIn:
      Take(result, at->a);
      if (code_.deferral.Allows(result)) result = DeferredZeros(heap_, result);
      break;
    case Opcode::kLoad:
      Take(result, at->a);
      if (result.is_reference()) result = context_.Read(result);
      break;
    case Opcode::kItem:
      Registers::Copy(result, Find(at->a).items()[at->table]);
      if ((at->a & kLastUse) != 0) Registers::Drop(Find(at->a));
      break;
    case Opcode::kPack: {
      const std::span<const Slot> inputs = code_.InputsOf(code_.sites[at->table]);
      result = heap_.Aggregate(static_cast<Kind>(at->tag), std::ssize(inputs));
      for (size_t i = 0; i < inputs.size(); ++i) Take(result.mutable_items()[i], inputs[i]);
      if (!result.is_tuple()) break;
      for (const Value& item : result.items()) {
        if (item.is_deferred() && !Succeeds(at, WriteOut(heap_, item))) return nullptr;
      }
      break;
    }
    case Opcode::kCheck:
      return PassIfOk(at, types_.Check(code_.checks[at->table], Take(at->a)));
    case Opcode::kRequire:
      return PassIfOk(at, types_.Require(code_.conditions[at->table], PositionOf(at).location));
    default:
      return Fail(at, code_.failures[at->table]);
  }
  Registers::Move(At(frame_, at->out), result);
  return at + 1;
}

}  // namespace hypha::backend::vm
