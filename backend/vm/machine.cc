#include "backend/vm/machine.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "backend/kernels/fused_group.h"
#include "backend/runtime/context.h"
#include "backend/runtime/type_check.h"
#include "backend/runtime/value.h"
#include "backend/vm/code.h"
#include "backend/vm/machine_state.h"
#include "backend/vm/native/native_loop.h"
#include "backend/vm/registers.h"
#include "ops/math/scalar_math.h"

namespace hypha::backend::vm {
namespace {

namespace scalar = ops::scalar;

template <typename T>
T Divide(T x, T y) {
  return x / y;
}

}  // namespace

bool Machine::Dispatch(const Instruction* at) {
  const Instruction* const start = start_;
  // The slot of a constant has the flag kInConstants added to its offset. Taking the flag off the
  // base once saves masking it at each use. No Value lies at that base, so it is kept as a number.
  const uintptr_t constants = AddressOf(code_.constants.data()) - kInConstants;
  Value* frame = frame_;  // A copy that can stay in a machine register.
  int steps = JumpsUntilCheck();
  const std::unique_ptr<NativeLoop>* native = NativeTable();

  const auto operand = [&](Slot slot) -> const Value& {
    return At((slot & kInConstants) != 0 ? constants : AddressOf(frame), slot);
  };
  const auto compute = [&]<typename T>(T (*function)(T, T)) {
    const T result =
        function(Registers::Read<T>(operand(at->a)), Registers::Read<T>(operand(at->b)));
    Registers::Write(At(frame, at->out), at->tag, result);
    ++at;
  };
  const auto multiply_add = [&]<typename T>(T) {
    const T product =
        scalar::Mul(Registers::Read<T>(operand(at->a)), Registers::Read<T>(operand(at->b)));
    Registers::Write(At(frame, at->out), at->tag,
                     scalar::Add(product, Registers::Read<T>(operand(at->c))));
    ++at;
  };
  const auto holds = [&]<typename T, template <typename> typename Relation>(Relation<T> relation) {
    return relation(Registers::Read<T>(operand(at->a)), Registers::Read<T>(operand(at->b)));
  };
  // Follows each change of the flow of control, and gives false after a failure.
  const auto arrive = [&](const Instruction* from,
                          const Instruction* target) __attribute__((always_inline)) {
    at = target;
    if (--steps == 0) [[unlikely]] {
      if (!CheckLimits(from, steps)) return false;
      if (context_.options().native_code)
        caches_.native.Sample(code_, caches_.sites, static_cast<int32_t>(at - start));
      native = NativeTable();
    }
    if (native != nullptr && native[at - start] != nullptr) [[unlikely]] {
      at = RunNative(at, *native[at - start]);
    }
    frame = frame_;
    return at != nullptr;
  };

  while (true) {
    bool is_taken = true;
    // Straight-line instructions continue. Those that may close a loop break, to be counted.
    // clang-format off
    switch (at->opcode) {
      case Opcode::kAddI64: compute(scalar::Add<int64_t>); continue;
      case Opcode::kAddF32: compute(scalar::Add<float>); continue;
      case Opcode::kAddF64: compute(scalar::Add<double>); continue;
      case Opcode::kSubI64: compute(scalar::Sub<int64_t>); continue;
      case Opcode::kSubF32: compute(scalar::Sub<float>); continue;
      case Opcode::kSubF64: compute(scalar::Sub<double>); continue;
      case Opcode::kMulI64: compute(scalar::Mul<int64_t>); continue;
      case Opcode::kMulF32: compute(scalar::Mul<float>); continue;
      case Opcode::kMulF64: compute(scalar::Mul<double>); continue;
      case Opcode::kMulAddI64: multiply_add(int64_t{}); continue;
      case Opcode::kMulAddF32: multiply_add(float{}); continue;
      case Opcode::kMulAddF64: multiply_add(double{}); continue;
      case Opcode::kDivF32: compute(Divide<float>); continue;
      case Opcode::kDivF64: compute(Divide<double>); continue;
      case Opcode::kIfLessI64: is_taken = holds(std::less<int64_t>()); break;
      case Opcode::kIfLessF32: is_taken = holds(std::less<float>()); break;
      case Opcode::kIfLessF64: is_taken = holds(std::less<double>()); break;
      case Opcode::kIfLessEqualI64: is_taken = holds(std::less_equal<int64_t>()); break;
      case Opcode::kIfLessEqualF32: is_taken = holds(std::less_equal<float>()); break;
      case Opcode::kIfLessEqualF64: is_taken = holds(std::less_equal<double>()); break;
      case Opcode::kIfEqualI64: is_taken = holds(std::equal_to<int64_t>()); break;
      case Opcode::kIfEqualF32: is_taken = holds(std::equal_to<float>()); break;
      case Opcode::kIfEqualF64: is_taken = holds(std::equal_to<double>()); break;
      case Opcode::kIf: is_taken = Registers::Read<bool>(operand(at->a)); break;
      case Opcode::kJump: break;
      case Opcode::kMove: Registers::Move(At(frame, at->out), At(frame, at->a)); ++at; continue;
      case Opcode::kCopy: Registers::Copy(At(frame, at->out), Find(at->a)); ++at; continue;
      case Opcode::kDrop: Registers::Drop(At(frame, at->a)); ++at; continue;
      case Opcode::kHalt: return true;
      // clang-format on
      case Opcode::kLoop:
        if (at = RunLoop(at); at == nullptr) return false;
        continue;
      case Opcode::kAssert:
        if (at = Assert(at); at == nullptr) return false;
        continue;
      case Opcode::kSelect:
        at = Select(at);
        continue;
      case Opcode::kSize:
        at = Size(at);
        continue;
      case Opcode::kGetElement:
        if (at = GetElement(at); at == nullptr) return false;
        continue;
      case Opcode::kRecord:
        if (at = Record(at); at == nullptr) return false;
        continue;
      case Opcode::kRecorded:
        at = Recorded(at);
        continue;
      case Opcode::kGroup:
        if (at = RunGroup(at); at == nullptr) return false;
        continue;
      case Opcode::kSetElement:
      case Opcode::kAddElement:
        if (at = UpdateElement(at); at == nullptr) return false;
        continue;
      case Opcode::kCall:
        if (!Push(at)) return false;
        break;
      case Opcode::kInvoke:
        if (!Push(at)) return false;
        [[fallthrough]];
      case Opcode::kTailInvoke:
        if (!arrive(at, Enter(at))) return false;
        continue;
      case Opcode::kReturn:
        Take(frame[0], at->a);
        [[fallthrough]];
      case Opcode::kReturnFrame:
        if (!arrive(at, Pop())) return false;
        continue;
      case Opcode::kLoad:
      case Opcode::kItem:
      case Opcode::kStandIn:
      case Opcode::kZeros:
      case Opcode::kRecall:
      case Opcode::kZerosOf:
      case Opcode::kLiteral:
      case Opcode::kPack:
      case Opcode::kBuiltin:
      case Opcode::kPush:
      case Opcode::kPop:
      case Opcode::kCheck:
      case Opcode::kRequire:
      case Opcode::kFail:
        if (at = RunSlow(at); at == nullptr) return false;
        continue;
      default:
        __builtin_unreachable();
    }
    // As a branch, not a selection, so that the next instruction need not wait for the comparison.
    const Instruction* target = start + at->c;
    if (is_taken) [[likely]] {
      target = start + at->out;
    }
    if (!arrive(at, target)) return false;
  }
}

absl::StatusOr<Value> Execute(const Code& code, std::span<const Value> inputs, Context& context,
                              TypeCheck& types, Caches& caches, Memos& memos) {
  caches.native.StartRun();
  return Machine(code, context, types, caches, memos).Run(/*start=*/0, inputs);
}

}  // namespace hypha::backend::vm
