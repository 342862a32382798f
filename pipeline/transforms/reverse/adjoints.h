// The sensitivities that have reached each value of a function, kept symbolic for as long as they
// can be: a zero is never written, a tuple is kept by item, and rows stay apart from a dense sum.

#ifndef HYPHA_PIPELINE_TRANSFORMS_REVERSE_ADJOINTS_H_
#define HYPHA_PIPELINE_TRANSFORMS_REVERSE_ADJOINTS_H_

#include <map>
#include <span>
#include <string>
#include <vector>

#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {

struct Adjoint {
  // A term that is zero except in some rows of a tensor. For an env, `indices` is a key and
  // `values` is its entry.
  struct Rows {
    ssa::Operand indices;
    ssa::Operand values;
  };

  ssa::Operand dense;
  std::vector<Rows> rows;
  std::vector<Adjoint> items;  // Of a tuple; empty while all are zero.

  bool IsZero() const;
};

// Writes a backward function. "Primal" operands are those of the function being differentiated.
class BackwardBuilder : public ssa::Builder {
 public:
  BackwardBuilder(ssa::Module& module, const ssa::Block& primal);

  // Returns the variable that holds a primal value here, and has the forward pass save that value.
  ssa::Operand Saved(ssa::Operand primal);
  // The primal values to save, and the variables that stand for them here.
  const std::vector<ssa::Operand>& saved_primals() const { return saved_primals_; }
  const std::vector<ssa::Operand>& saved_variables() const { return saved_variables_; }

  // Adds to the sensitivity of a value of type `primal`.
  void AddDense(Adjoint& adjoint, ssa::Type primal, ssa::Operand sensitivity);
  void AddAdjoint(Adjoint& adjoint, ssa::Type primal, Adjoint more);
  // The same for a sensitivity in the form that a value of type `form` takes: rows, or dense.
  void AddInForm(Adjoint& adjoint, ssa::Type primal, ssa::Type form, ssa::Operand sensitivity);
  // Adds a sensitivity that does not exist, and fails with `reason` if it is ever computed.
  void AddMissing(Adjoint& adjoint, ssa::Operand primal, const std::string& reason);

  // Adds up the terms of `adjoint`, the sensitivity of `primal`, into one dense value. Mostly it is
  // one already, and then `primal` need not be saved for its shape.
  ssa::Operand Dense(const Adjoint& adjoint, ssa::Operand primal);
  ssa::Operand InForm(const Adjoint& adjoint, ssa::Operand primal, ssa::Type form);

 private:
  ssa::Operand DenseLike(const Adjoint& adjoint, ssa::Operand saved);
  ssa::Operand EnvOfEntries(std::span<const Adjoint::Rows> entries);

  const ssa::Block& primal_;
  std::vector<int32_t> saved_positions_;                          // By primal variable.
  std::map<int32_t, std::span<const ssa::Operand>> tuple_items_;  // Of tuples saved by item.
  std::vector<ssa::Operand> saved_primals_;
  std::vector<ssa::Operand> saved_variables_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_REVERSE_ADJOINTS_H_
