#include "pipeline/transforms/common/copier.h"

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace hypha::pipeline {

using ssa::Opcode;
using ssa::Operand;

ssa::CalleeSetId Copier::CopyOfSet(ssa::CalleeSetId id) {
  if (const auto found = callee_sets_.find(id); found != callee_sets_.end()) return found->second;
  const ssa::CalleeSet& original = module_.callee_sets[id];
  const Signature signature = SignatureOfCopy(id);
  const ssa::CalleeSetId copy =
      module_.AddCalleeSet(original.selection, signature.parameters, signature.results);
  for (const ssa::FunctionId member : original.members) {
    const ssa::Function& function = module_.functions[member];
    functions_[member] = module_.AddFunction(
        absl::StrCat(function.name, suffix_), function.location, copy,
        function.closure_kind == ssa::kNone ? ssa::kNone : KindOfCopy(function.closure_kind));
    pending_.push_back(member);
  }
  return callee_sets_[id] = copy;
}

ssa::FunctionId Copier::CopyOf(ssa::FunctionId id) {
  CopyOfSet(module_.functions[id].callee_set);
  return functions_.at(id);
}

std::vector<Operand> Copier::CallCopy(ssa::Builder& builder, const ssa::Instruction& call,
                                      std::span<const Operand> operands) {
  const ssa::CalleeSetId callees = CopyOfSet(module_.CalleeSetOf(call));
  int32_t target = call.opcode == Opcode::kCall ? CopyOf(call.target) : callees;
  if (call.opcode == Opcode::kTransform) {
    ssa::PendingTransform checkpoint = *module_.callee_sets[call.target].pending;
    checkpoint.subject = CopyOf(checkpoint.subject);
    target = module_.AddTransform(std::move(checkpoint));
  }
  return builder.EmitCall(call.opcode, target, operands, module_.callee_sets[callees].results);
}

std::optional<ssa::FunctionId> Copier::TakePending() {
  if (pending_.empty()) return std::nullopt;
  const ssa::FunctionId next = pending_.back();
  pending_.pop_back();
  return next;
}

std::vector<Operand> AddCopy(ssa::Builder& builder, ssa::Instruction instruction,
                             std::span<const Operand> operands) {
  const ssa::Types types = ssa::TypesOf(instruction.results);
  if (instruction.opcode != Opcode::kPrimitive && instruction.opcode != Opcode::kCheck) {
    return builder.EmitCall(instruction.opcode, instruction.target, operands, types);
  }
  instruction.operands.assign(operands.begin(), operands.end());
  return {instruction.opcode == Opcode::kCheck ? builder.AddCheck(std::move(instruction), types[0])
                                               : builder.Add(std::move(instruction), types[0])};
}

}  // namespace hypha::pipeline
