#include "pipeline/passes/data_flow.h"

#include <cstddef>
#include <cstdint>
#include <span>

#include "abstract/stable_vector.h"

namespace hypha::pipeline {
namespace {

DataFlow::Instruction Summarize(const ssa::Instruction& instruction,
                                DataFlow::UseId first_operand) {
  using enum DataFlow::EnvAccess;
  const auto summary = [&](DataFlow::EnvAccess access, int32_t target) {
    return DataFlow::Instruction{instruction.opcode, access, instruction.is_call(), target,
                                 first_operand};
  };
  if (instruction.opcode == ssa::Opcode::kExternal) {
    return summary(kReads, abstract::kUnknownIdentity);
  }
  if (instruction.Calls(ops::PrimitiveId::kEnvSetItem)) {
    return summary(kSets, instruction.operands[1].type.identity());
  }
  if (instruction.Calls(ops::PrimitiveId::kEnvGetItem) ||
      instruction.Calls(ops::PrimitiveId::kEnvHas)) {
    return summary(kReads, instruction.operands[1].type.identity());
  }
  return summary(kNone, instruction.target);
}

}  // namespace

DataFlow::DataFlow(const ssa::Module& module) {
  for (ssa::FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    module.PrefetchOperandsAfter(id);
    Add(module.functions[id]);
  }
}

void DataFlow::Add(const ssa::Function& function) {
  constexpr size_t kLead = 8;  // How many instructions ahead the walk prefetches.
  const ssa::Block& block = function.block;
  const auto id = static_cast<ssa::FunctionId>(functions.size());
  const auto first_variable = static_cast<VariableId>(variables.size());
  const auto variable_of = [&](const ssa::Operand& value) {
    return value.is_constant() ? ssa::kNone : first_variable + value.variable;
  };
  const auto define = [&](std::span<const ssa::Operand> values, int32_t definer,
                          bool is_parameter) {
    for (int32_t position = 0; const ssa::Operand& value : values) {
      variables[variable_of(value)] = {definer, position++, is_parameter};
    }
  };
  functions.push_back({static_cast<InstructionId>(instructions.size()),
                       static_cast<InstructionId>(instructions.size() + block.instructions.size()),
                       static_cast<UseId>(results.size()), function.callee_set,
                       function.closure_kind});
  for (int32_t i = 0; i < block.variable_count(); ++i) variables.emplace_back();
  define(block.parameters, id, /*is_parameter=*/true);
  for (size_t i = 0; i < block.instructions.size(); ++i) {
    if (i + kLead < block.instructions.size()) {
      abstract::Prefetch(block.instructions[i + kLead].operands.data());
      abstract::Prefetch(block.instructions[i + kLead].results.data());
    }
    const ssa::Instruction& instruction = block.instructions[i];
    has_root |= IsRoot(instruction);
    has_transform |= instruction.opcode == ssa::Opcode::kTransform;
    define(instruction.results, static_cast<InstructionId>(instructions.size()),
           /*is_parameter=*/false);
    instructions.push_back(Summarize(instruction, static_cast<UseId>(operands.size())));
    for (const ssa::Operand& operand : instruction.operands)
      operands.push_back(variable_of(operand));
  }
  for (const ssa::Operand& result : block.results) results.push_back(variable_of(result));
}

}  // namespace hypha::pipeline
