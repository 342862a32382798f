#include "pipeline/passes/block_editor.h"

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "ops/definition/arguments.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/inference.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

using ssa::Instruction;
using ssa::Operand;

BlockEditor::BlockEditor(ssa::Module& module, ssa::Block& block)
    : module_(module),
      block_(block),
      use_counts_(block.CountUses()),
      definitions_(block.variable_count()),
      users_(block.variable_count()) {
  for (const Instruction& instruction : block.instructions) {
    for (const Operand& result : instruction.results) definitions_[result.variable] = &instruction;
    for (const Operand& operand : instruction.operands) {
      if (!operand.is_constant()) users_[operand.variable].push_back(&instruction);
    }
  }
}

const Instruction* BlockEditor::DefinitionOf(const Operand& value) const {
  const bool is_old = !value.is_constant() && value.variable < std::ssize(definitions_);
  return is_old ? definitions_[value.variable] : nullptr;
}

const Instruction* BlockEditor::SafeCallOf(std::string_view primitive, const Operand& value) const {
  const Instruction* call = DefinitionOf(value);
  return call != nullptr && call->Calls(primitive) && !call->may_fail ? call : nullptr;
}

const Instruction* BlockEditor::SoleUserOf(const Operand& value) const {
  return UseCount(value) == 1 && !UsersOf(value).empty() ? UsersOf(value)[0] : nullptr;
}

bool BlockEditor::Rewrite(absl::FunctionRef<Operand(const Instruction&)> replace) {
  bool has_changed = false;
  for (const Instruction& instruction : block_.instructions) {
    position_ = instruction.position;
    const bool is_offered = instruction.opcode == ssa::Opcode::kPrimitive && !instruction.may_fail;
    const Operand value = is_offered ? replace(instruction) : Operand();
    has_changed |= static_cast<bool>(value);
    // The clean-up puts the value itself in the place of each Identity.
    written_.push_back(
        !value ? instruction
               : Instruction{.position = position_,
                             .primitive = module_.registry.Find(ssa::PrimitiveId::kIdentity),
                             .operands = {value},
                             .results = instruction.results});
  }
  block_.instructions = std::move(written_);
  block_.is_simplified &= !has_changed;
  return has_changed;
}

Operand BlockEditor::Call(std::string_view primitive, ssa::Operands operands) {
  const ssa::Type type =
      ssa::InferType(module_, *module_.registry.FindStandard(primitive), operands).value();
  return Call(primitive, std::move(operands), type);
}

Operand BlockEditor::Call(std::string_view primitive, ssa::Operands operands, ssa::Type type) {
  written_.push_back({.position = position_,
                      .primitive = module_.registry.FindStandard(primitive),
                      .operands = std::move(operands),
                      .results = {AddVariable(block_, type)}});
  return written_.back().results[0];
}

std::optional<double> KnownNumber(const Operand& value) {
  if (!IsNumber(value.type) || !value.type.constant()) return std::nullopt;
  const ir::Literal& literal = *value.type.constant();
  return value.type.Is(ssa::Kind::kScalar) ? literal.AsDouble() : literal.tensor().DoubleAt(0);
}

std::optional<std::vector<int64_t>> KnownInts(const Operand& value) {
  const std::optional<ops::Integers> numbers = ops::AsIntegers(value.type);
  return numbers ? numbers->Constants() : std::nullopt;
}

}  // namespace hypha::pipeline
