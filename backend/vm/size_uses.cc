#include "backend/vm/size_uses.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "backend/kernels/core/builtin.h"
#include "backend/vm/function_emitter.h"

namespace hypha::backend::vm {

bool MayBeDeferred(ssa::Type type, const DeferralPolicy& policy) {
  if (!type.Is(ssa::Kind::kTensor) || type.shape() == ir::Shape()) return false;
  if (!type.shape().is_static()) return ir::IsFloat(type.dtype());
  return policy.Allows(type.dtype(), type.shape().ElementCount().value());
}

SizeUses::SizeUses(FunctionEmitter& emitter)
    : emitter_(emitter),
      module_(*emitter.code().module),
      needs_elements_(module_.closure_kinds,
                      [](const ssa::ClosureKind& kind) { return kind.captures.size(); }) {
  if (module_.closure_kinds.empty()) return;
  // A capture needs elements if a method uses them, or hands it to a closure that needs them.
  using Capture = std::pair<ssa::ClosureKindId, size_t>;
  std::vector<Capture> needed;
  std::multimap<Capture, Capture> handed_from;
  for (ssa::FunctionId id = 0; id < std::ssize(module_.functions); ++id) {
    module_.PrefetchOperandsAfter(id);
    const ssa::Function& method = module_.functions[id];
    if (method.is_removed() || module_.CaptureCount(id) == 0) continue;
    std::vector<int> captures(method.block.variable_count(), ssa::kNone);  // By variable.
    for (int i = 0; i < module_.CaptureCount(id); ++i)
      captures[method.block.parameters[i].variable] = i;
    const auto is_capture = [&](const ssa::Operand& value) {
      return !value.is_constant() && captures[value.variable] != ssa::kNone;
    };
    for (const ssa::Instruction& instruction : method.block.instructions) {
      for (size_t i = 0; i < instruction.operands.size(); ++i) {
        if (!is_capture(instruction.operands[i])) continue;
        const Capture capture = {method.closure_kind, captures[instruction.operands[i].variable]};
        if (instruction.opcode == ssa::Opcode::kClosure) {
          handed_from.emplace(Capture{instruction.target, i}, capture);
        } else if (!NeedsOnlySizes(instruction, i)) {
          needed.push_back(capture);
        }
      }
    }
    for (const ssa::Operand& result : method.block.results) {
      if (is_capture(result)) needed.emplace_back(method.closure_kind, captures[result.variable]);
    }
  }
  while (!needed.empty()) {
    const Capture capture = needed.back();
    needed.pop_back();
    if (needs_elements_[capture.first][capture.second]) continue;
    needs_elements_[capture.first][capture.second] = true;
    for (auto [next, end] = handed_from.equal_range(capture); next != end; ++next) {
      needed.push_back(next->second);
    }
  }
}

bool SizeUses::ReadsOnlySizes(const ops::Primitive& primitive) const {
  const Callee& callee = emitter_.CalleeOf(primitive);
  return (callee.builtin != nullptr && callee.builtin->tensor_use == TensorUse::kSizes) ||
         (callee.kernel != nullptr && callee.kernel->tensor_use == TensorUse::kSizes);
}

bool SizeUses::NeedsOnlySizes(const ssa::Instruction& instruction, size_t operand) const {
  const bool reads_only_sizes =
      instruction.opcode == ssa::Opcode::kClosure
          ? !needs_elements_[instruction.target][operand]
          : instruction.primitive != nullptr && ReadsOnlySizes(*instruction.primitive);
  return reads_only_sizes &&
         MayBeDeferred(instruction.operands[operand].type, emitter_.code().deferral);
}

std::vector<SizeUses::Handover> SizeUses::HandoversIn(ssa::FunctionId function) const {
  enum class Use : uint8_t { kNone, kSizes, kElements };
  const ssa::Block& block = module_.functions[function].block;
  // What the instructions after this one need.
  absl::InlinedVector<Use, 64> later(block.variable_count());
  for (const ssa::Operand& result : block.results) {
    if (!result.is_constant()) later[result.variable] = Use::kElements;
  }
  std::vector<Handover> handovers;
  const auto stop_needing = [&](size_t index, const ssa::Operand& value) {
    if (later[value.variable] == Use::kSizes) handovers.push_back({index, value});
    later[value.variable] = Use::kElements;
  };
  for (size_t index = block.instructions.size(); index-- > 0;) {
    const ssa::Instruction& instruction = block.instructions[index];
    for (const ssa::Operand& result : instruction.results) stop_needing(index + 1, result);
    for (size_t i = 0; i < instruction.operands.size(); ++i) {
      const ssa::Operand& operand = instruction.operands[i];
      if (operand.is_constant()) continue;
      if (!NeedsOnlySizes(instruction, i)) {
        stop_needing(index, operand);
      } else if (later[operand.variable] == Use::kNone) {
        later[operand.variable] = Use::kSizes;
      }
    }
  }
  for (const ssa::Operand& parameter : block.parameters) stop_needing(0, parameter);
  std::ranges::reverse(handovers);
  return handovers;
}

}  // namespace hypha::backend::vm
