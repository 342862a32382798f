#include "pipeline/transforms/reverse/rules.h"

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ops/definition/gradient_builder.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {
namespace {

using ops::Term;
using ssa::Kind;
using ssa::Operand;
using ssa::Type;

class RuleSite final : public ops::GradientBuilder {
 public:
  RuleSite(BackwardBuilder& builder, const ssa::Instruction& instruction, const Adjoint& result,
           std::span<Adjoint* const> operands)
      : builder_(builder), instruction_(instruction), result_(result), operands_(operands) {}

  void Run() {
    const ops::Primitive& primitive = *instruction_.primitive;
    if (primitive.gradient == nullptr) {
      Refuse("it has no gradient rule");
    } else {
      primitive.gradient(*this);
    }
    if (refusal_.empty()) return;
    const std::string reason =
        absl::StrCat("cannot differentiate ", primitive.name, ": ", refusal_);
    for (int i = 0; i < size(); ++i) {
      if (wants(i)) builder_.AddMissing(*operands_[i], instruction_.operands[i], reason);
    }
  }

  int size() const override { return static_cast<int>(operands_.size()); }

  Term x(int index) override {
    if (!IsArgument(index)) return TermOf({builder_.lattice().Of(Kind::kPoison)});
    return TermOf(builder_.Saved(instruction_.operands[index]));
  }

  Term y() override { return TermOf(builder_.Saved(instruction_.results[0])); }

  Term dy() override {
    if (!dy_) dy_ = builder_.Dense(result_, instruction_.results[0]);
    return TermOf(dy_);
  }

  bool has_dy(int item) const override {
    return item >= 0 && item < std::ssize(result_.items) && !result_.items[item].IsZero();
  }

  bool wants(int index) const override { return IsArgument(index) && operands_[index] != nullptr; }

  void Pass(int index, const Term& sensitivity) override {
    if (!wants(index)) return;
    PassTo(*operands_[index], instruction_.operands[index].type,
           builder_.Read(OperandOf(sensitivity)));
  }

  void PassRows(int index, const Term& indices, const Term& rows) override {
    if (!wants(index)) return;
    // Nothing uses this sum. It is emitted so that a run checks that the rows fit the table.
    Call("AddRows", {x(index), indices, rows});
    if (refusal_.empty()) operands_[index]->rows.push_back({OperandOf(indices), OperandOf(rows)});
  }

  void Refuse(std::string reason) override {
    if (refusal_.empty()) refusal_ = std::move(reason);
  }

  Term Emit(std::string_view primitive, std::span<const Term> arguments) override {
    ssa::Operands operands;
    for (const Term& argument : arguments) operands.push_back(OperandOf(argument));
    // Only an embedder's rule can mean an embedder's primitive.
    const ops::Primitive* own =
        instruction_.primitive->is_custom ? builder_.module().registry.Find(primitive) : nullptr;
    return TermOf(Checked(own != nullptr ? builder_.Call(*own, operands)
                                         : builder_.Call(primitive, operands)));
  }

 private:
  bool IsArgument(int index) const {
    if (index >= 0 && index < size()) return true;
    if (refusal_.empty()) {
      refusal_ = absl::StrCat("its rule names argument ", index, ", but the call has ", size());
    }
    return false;
  }

  Term TermOf(Operand value) { return {this, value.variable, value.type}; }

  Operand OperandOf(const Term& term) const {
    return term.builder() == nullptr ? builder_.Constant(term.literal())
                                     : Operand{term.type(), term.id()};
  }

  Operand Checked(Operand value) {
    if (value.type.Is(Kind::kPoison)) Refuse(absl::StrCat("its rule fails: ", builder_.failure()));
    return value;
  }

  Operand Converted(Operand sensitivity, Type operand) {
    const Operand dtype = builder_.Constant(ir::Literal::OfDType(operand.dtype()));
    if (sensitivity.type.Is(Kind::kScalar) && !operand.Is(Kind::kScalar)) {
      return builder_.Call("ScalarToTensor", {sensitivity, dtype});
    }
    if (sensitivity.type.Is(Kind::kTensor) && operand.Is(Kind::kScalar)) {
      sensitivity = builder_.Call("TensorToScalar", {sensitivity});
    }
    if (sensitivity.type.dtype() == operand.dtype()) return sensitivity;
    return builder_.Call("Cast", {sensitivity, dtype});
  }

  void PassTo(Adjoint& adjoint, Type operand, Operand sensitivity) {
    if (!refusal_.empty() || !ssa::IsDifferentiable(operand)) return;
    const Type given = sensitivity.type;
    if (operand.Is(Kind::kTuple) && given.Is(Kind::kTuple) &&
        operand.items().size() == given.items().size()) {
      adjoint.items.resize(operand.items().size());
      for (int64_t i = 0; i < std::ssize(adjoint.items); ++i) {
        PassTo(adjoint.items[i], operand.items()[i], builder_.Item(sensitivity, i));
      }
      return;
    }
    const Type expected = builder_.lattice().Sensitivity(operand);
    if (given == expected) return builder_.AddDense(adjoint, operand, sensitivity);
    if (given.is_numeric() && expected.is_numeric()) {
      sensitivity = Checked(Converted(sensitivity, operand));
    }
    if (!builder_.lattice().Refine(sensitivity.type, expected.type())) {
      Refuse(absl::StrCat("its rule gives ", given.Brief(), " for an operand of type ",
                          operand.Brief()));
    }
    if (refusal_.empty()) builder_.AddDense(adjoint, operand, sensitivity);
  }

  BackwardBuilder& builder_;
  const ssa::Instruction& instruction_;
  const Adjoint& result_;
  std::span<Adjoint* const> operands_;
  Operand dy_;
  mutable std::string refusal_;  // Even asking about an argument can be a fault.
};

}  // namespace

void ApplyGradientRule(BackwardBuilder& builder, const ssa::Instruction& instruction,
                       const Adjoint& result, std::span<Adjoint* const> operands) {
  RuleSite(builder, instruction, result, operands).Run();
}

}  // namespace hypha::pipeline
