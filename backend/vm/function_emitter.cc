#include "backend/vm/function_emitter.h"

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "backend/kernels/core/builtin.h"
#include "backend/kernels/math/elementwise.h"
#include "backend/runtime/literals.h"
#include "backend/runtime/value.h"
#include "backend/vm/assembler.h"
#include "backend/vm/code.h"
#include "backend/vm/size_uses.h"
#include "ir/tensor.h"
#include "ops/definition/registry.h"
#include "pipeline/ssa/module.h"

namespace hypha::backend::vm {
namespace {

// Past this, a splat is expanded where it is used, and so counts against the run's memory.
constexpr int64_t kMostConstantBytes = int64_t{16} << 20;

}  // namespace

Callee FindCallee(const ops::Primitive& primitive, const KernelRegistry& kernels) {
  // A primitive that has no rule may share its name with one that can be run.
  if (primitive.infer == nullptr) return {&primitive};
  const Kernel* kernel = kernels.Find(primitive.name);
  if (kernel == nullptr) return {&primitive};
  if (kernel->builtin != nullptr) return {&primitive, kernel->builtin};
  if (kernel->elementwise == nullptr) return {&primitive, nullptr, nullptr, kernel};
  return {&primitive, nullptr, primitive.is_elementwise ? kernel->elementwise : nullptr};
}

FunctionEmitter::FunctionEmitter(const KernelRegistry& kernels, Code& code)
    : kernels_(kernels), code_(code), heap_(kMostConstantBytes) {}

const Callee& FunctionEmitter::CalleeOf(const ops::Primitive& primitive) {
  const auto [entry, is_new] = code_.callees.try_emplace(&primitive);
  if (is_new) entry->second = FindCallee(primitive, kernels_);
  return entry->second;
}

void FunctionEmitter::StartFunction(ssa::FunctionId function) {
  const ssa::Block& block = code_.module->functions[function].block;
  function_ = function;
  slots_.resize(block.variable_count());
  use_counts_ = block.CountUses();
  stand_ins_.clear();
  actions_.clear();
  actions_.reserve(2 * block.instructions.size());  // The unused end is never touched.
  variable_count_ = 0;
  for (const ssa::Operand& parameter : block.parameters) {
    Define(parameter, SlotAt(variable_count_++));
  }
}

void FunctionEmitter::FinishFunction() {
  AssembleFunction(function_, code_.module->functions[function_].block.parameters.size(),
                   variable_count_, actions_, code_);
  // The list is used again, unless a very long function has made it a waste of memory.
  constexpr size_t kMostKept = 4096;
  if (actions_.size() > kMostKept) actions_ = std::vector<Action>();
}

Slot FunctionEmitter::Add(Action action, int output_count) {
  if (output_count > 0) action.output = SlotAt(variable_count_);
  action.output_count = output_count;
  variable_count_ += output_count;
  return actions_.emplace_back(std::move(action)).output;
}

Slot FunctionEmitter::Constant(Value value) {
  heap_.Release(value);
  return SlotAt(AddTo(code_.constants, std::move(value)), kInConstants);
}

Value FunctionEmitter::ValueOf(ssa::Type constant) {
  if (constant.Is(ssa::Kind::kEnv)) return heap_.Aggregate(Kind::kEnv, 0);
  if (constant.identity() < std::ssize(code_.module->weights)) UseWeight(constant.identity());
  const Kind kind = constant.Is(ssa::Kind::kRef)      ? Kind::kWeight
                    : constant.Is(ssa::Kind::kRefKey) ? Kind::kRefKey
                    : constant.is_sparse()            ? Kind::kSparseKey
                                                      : Kind::kKey;
  return Value::Of(kind, constant.identity());
}

Slot FunctionEmitter::SlotOf(const ssa::Operand& operand, ssa::Position position) {
  if (!operand.is_constant()) return slots_[operand.variable];
  const ssa::Type type = operand.type;
  if (const auto found = constants_.find(type); found != constants_.end()) return found->second;
  absl::StatusOr<Value> value =
      type.constant() ? FromLiteral(*type.constant(), heap_) : ValueOf(type);
  if (value.ok()) return constants_[type] = Constant(*std::move(value));
  return Add({Opcode::kLiteral, {}, position, AddTo(code_.literals, &*type.constant())});
}

Slot FunctionEmitter::DeferrableSlotOf(const ssa::Operand& operand, ssa::Position position) {
  if (!operand.is_constant() || !MayBeDeferred(operand.type, code_.deferral)) {
    return SlotOf(operand, position);
  }
  const ir::Tensor& tensor = operand.type.constant()->tensor();
  const bool is_zeros = (tensor.is_splat() || tensor.element_count() == 1) &&
                        std::bit_cast<uint64_t>(tensor.DoubleAt(0)) == 0;
  if (!is_zeros) return SlotOf(operand, position);
  return Add({Opcode::kZeros, {}, position, AddTo(code_.literals, &*operand.type.constant())});
}

Slot FunctionEmitter::StandInFor(const ssa::Operand& operand, ssa::Position position) {
  if (operand.is_constant()) return SlotOf(operand, position);
  const auto [entry, is_new] = stand_ins_.try_emplace(operand.variable);
  if (is_new) entry->second = Add({Opcode::kStandIn, {slots_[operand.variable]}, position});
  return entry->second;
}

Slot FunctionEmitter::SizesOf(const ssa::Operand& operand, ssa::Position position) {
  const auto found = stand_ins_.find(operand.variable);
  return found != stand_ins_.end() ? found->second : SlotOf(operand, position);
}

}  // namespace hypha::backend::vm
