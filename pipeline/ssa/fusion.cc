#include "pipeline/ssa/fusion.h"

#include <optional>
#include <span>

#include "ir/dtype.h"
#include "ir/literal.h"
#include "pipeline/ssa/sums.h"

namespace hypha::ssa {
namespace {

// The operand of a binary instruction that is not `value`. Null unless exactly one is `value`.
Operand OtherOperand(const Instruction& binary, Operand value) {
  const Operands& operands = binary.operands;
  if (operands.size() != 2 || (operands[0] == value) == (operands[1] == value)) return {};
  return operands[operands[0] == value ? 1 : 0];
}

// The number in a constant that leaves the dtype of a tensor beside it as it is.
std::optional<double> Factor(Operand operand, ir::DType dtype) {
  if (!operand || !operand.is_constant() || !operand.type.is_numeric()) return std::nullopt;
  const ir::Literal& literal = *operand.type.constant();
  if (operand.type.Is(Kind::kScalar)) {
    return ir::Literal::Float(literal.AsDouble(), dtype).AsDouble();
  }
  if (literal.tensor().element_count() != 1 || literal.dtype() != dtype) return std::nullopt;
  return literal.tensor().DoubleAt(0);
}

}  // namespace

bool LiesInMemory(Type type) {
  return type.Is(Kind::kTensor) && type.shape().has_rank() && type.shape().rank() > 0;
}

bool IsWeightUpdate(const Instruction& instruction) {
  if (!instruction.Calls(PrimitiveId::kAssignAdd) && !instruction.Calls(PrimitiveId::kAssignSub)) {
    return false;
  }
  if (!instruction.operands[0].is_constant()) return false;
  const Type weight = instruction.operands[0].type.inner();
  return LiesInMemory(weight) && HasFixedSizes(weight) &&
         weight.type() == instruction.operands[1].type.type();
}

std::optional<Accumulation> MatchAccumulation(const Instruction& kernel,
                                              std::span<const Instruction* const> following) {
  const Type type = kernel.results[0].type;
  Operand term = kernel.results[0];
  std::optional<double> multiple = 1;
  int length = 1;
  if (!following.empty() && following[0]->Calls(PrimitiveId::kMul)) {
    multiple = Factor(OtherOperand(*following[0], term), type.dtype());
    term = following[0]->results[0];
    length = 2;
  }
  if (!multiple || std::ssize(following) < length) return std::nullopt;
  const Instruction& sum = *following[length - 1];
  const bool adds = sum.Calls(PrimitiveId::kAdd) || sum.Calls(PrimitiveId::kAssignAdd);
  const bool subtracts = (sum.Calls(PrimitiveId::kSub) || sum.Calls(PrimitiveId::kAssignSub)) &&
                         sum.operands[1] == term;
  const Operand addend = adds || subtracts ? OtherOperand(sum, term) : Operand();
  if (!addend || addend.type.Is(Kind::kScalar) || addend.type.dtype() != type.dtype() ||
      addend.type.shape() != type.shape()) {
    return std::nullopt;
  }
  return Accumulation{addend, adds ? *multiple : -*multiple, length};
}

}  // namespace hypha::ssa
