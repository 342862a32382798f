// For the passes that replace patterns of primitives. It writes a block again, instruction by
// instruction, and leaves those that are no longer needed to the removal of dead code.

#ifndef HYPHA_PIPELINE_PASSES_BLOCK_EDITOR_H_
#define HYPHA_PIPELINE_PASSES_BLOCK_EDITOR_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "ir/literal.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

class BlockEditor {
 public:
  BlockEditor(ssa::Module& module, ssa::Block& block);

  // These describe the block as it was, and give null where there is no such instruction.
  std::span<const ssa::Instruction> instructions() const { return block_.instructions; }
  const ssa::Instruction* DefinitionOf(const ssa::Operand& value) const;
  // The definition, if it calls this primitive and cannot fail.
  const ssa::Instruction* SafeCallOf(std::string_view primitive, const ssa::Operand& value) const;
  const ssa::Instruction* SoleUserOf(const ssa::Operand& value) const;
  // An instruction is listed once for each use, and the block's results are left out.
  std::span<const ssa::Instruction* const> UsersOf(const ssa::Operand& value) const {
    return users_[value.variable];
  }
  int UseCount(const ssa::Operand& value) const { return use_counts_[value.variable]; }

  // Calls `replace` with each call of a primitive that cannot fail. It returns a value to stand for
  // the result, or null to keep the call. Returns whether any was replaced. The editor must not be
  // used afterwards.
  bool Rewrite(absl::FunctionRef<ssa::Operand(const ssa::Instruction&)> replace);
  // Adds a call before the instruction that `replace` was given. Requires that it cannot fail, and
  // that its operands are complete.
  ssa::Operand Call(std::string_view primitive, ssa::Operands operands);
  // The same for a result whose type is known better than the rule could show.
  ssa::Operand Call(std::string_view primitive, ssa::Operands operands, ssa::Type type);

  ssa::Operand Constant(const ir::Literal& literal) const {
    return {module_.lattice.Constant(literal)};
  }
  ssa::Operand Int(int64_t number) const { return Constant(ir::Literal::Int(number)); }
  ssa::Operand Ints(const std::vector<int64_t>& numbers) const {
    return Constant(ir::Literal::Ints(numbers));
  }

 private:
  ssa::Module& module_;
  ssa::Block& block_;
  const std::vector<int32_t> use_counts_;
  std::vector<const ssa::Instruction*> definitions_;                    // By variable.
  std::vector<absl::InlinedVector<const ssa::Instruction*, 1>> users_;  // By variable.
  std::vector<ssa::Instruction> written_;
  ssa::Position position_;
};

// A scalar, or a tensor of rank 0, whose value is known.
std::optional<double> KnownNumber(const ssa::Operand& value);
// An integer, a tuple of them or a short vector of them, whose values are known.
std::optional<std::vector<int64_t>> KnownInts(const ssa::Operand& value);

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_BLOCK_EDITOR_H_
