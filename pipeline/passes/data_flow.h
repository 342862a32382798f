// Which variables each instruction of a module uses and defines, without types, names or positions.
//
// Liveness follows these links backwards, jumping about the whole module. The tables here are
// much smaller than the module, so those jumps wait for memory less often. Instructions and
// variables are numbered across all functions.

#ifndef HYPHA_PIPELINE_PASSES_DATA_FLOW_H_
#define HYPHA_PIPELINE_PASSES_DATA_FLOW_H_

#include <cstdint>
#include <iterator>

#include "abstract/stable_vector.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

// Whether an instruction must run even if nothing uses its results.
inline bool IsRoot(const ssa::Instruction& instruction) {
  return instruction.has_effect() || instruction.may_fail;
}

struct DataFlow {
  using InstructionId = int32_t;
  using VariableId = int32_t;  // `kNone` stands for a constant.
  using UseId = int32_t;

  enum class EnvAccess : uint8_t { kNone, kSets, kReads };

  struct Function {
    InstructionId first_instruction;
    InstructionId end_instruction;
    UseId first_result;
    ssa::CalleeSetId callee_set;
    ssa::ClosureKindId closure_kind;
  };
  struct Instruction {
    ssa::Opcode opcode;
    EnvAccess env_access;
    bool is_call;
    // The target of the original, or the identity of the key if it accesses an env.
    int32_t target;
    UseId first_operand;
  };
  struct Variable {
    int32_t definer = ssa::kNone;  // An instruction, or the function of a parameter.
    int32_t position : 31 = 0;     // Among the results, or among the captures and parameters.
    uint32_t is_parameter : 1 = 0;
  };

  explicit DataFlow(const ssa::Module& module);

  UseId EndOfOperands(InstructionId id) const {
    return id + 1 < std::ssize(instructions) ? instructions[id + 1].first_operand
                                             : static_cast<UseId>(operands.size());
  }

  // Their small blocks fit in memory that earlier stages have freed, where one large one would not.
  abstract::StableVector<Function> functions;
  abstract::StableVector<Instruction> instructions;
  abstract::StableVector<Variable> variables;
  abstract::StableVector<VariableId> operands;  // Of the instructions.
  abstract::StableVector<VariableId> results;   // Of the functions.
  bool has_root = false;
  bool has_transform = false;

 private:
  void Add(const ssa::Function& function);
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_PASSES_DATA_FLOW_H_
