// The sensitivities that have reached each value of a routine, kept symbolic for as long as they
// can be: a zero is never written, a tuple is kept by item, and rows stay apart from a dense sum.

#ifndef HYPHA_PIPELINE_GRAD_ADJOINTS_H_
#define HYPHA_PIPELINE_GRAD_ADJOINTS_H_

#include <string>
#include <vector>

#include "pipeline/flat/builder.h"
#include "pipeline/flat/program.h"

namespace hypha::pipeline {

struct Adjoint {
  struct Rows {
    flat::Atom indices;
    flat::Atom values;
  };

  flat::Atom dense;
  std::vector<Rows> rows;
  std::vector<Adjoint> items;  // Of a tuple; empty while all are zero.

  bool IsZero() const;
};

// Writes a backward routine. "Primal" atoms are those of the routine being differentiated.
class BackwardBuilder : public flat::Builder {
 public:
  BackwardBuilder(flat::Program& program, const flat::Code& primal);

  // A primal value, as the forward pass saved it.
  flat::Atom Saved(flat::Atom primal);
  // The primal values to save, and the variables that stand for them here.
  const std::vector<flat::Atom>& saved_primals() const { return saved_primals_; }
  const std::vector<flat::Atom>& saved_variables() const { return saved_variables_; }

  // Adds to the sensitivity of a value of type `primal`.
  void AddDense(Adjoint& adjoint, flat::Value primal, flat::Atom sensitivity);
  void AddAdjoint(Adjoint& adjoint, flat::Value primal, Adjoint more);
  // The same for a sensitivity in the form that a value of type `form` takes: rows, or dense.
  void AddInForm(Adjoint& adjoint, flat::Value primal, flat::Value form, flat::Atom sensitivity);
  // Adds a sensitivity that does not exist, and fails with `reason` if it is ever computed.
  void AddMissing(Adjoint& adjoint, flat::Atom primal, const std::string& reason);

  // `saved` is the value whose sensitivity it is.
  flat::Atom Dense(const Adjoint& adjoint, flat::Atom saved);
  flat::Atom InForm(const Adjoint& adjoint, flat::Atom saved, flat::Value form);

 private:
  const flat::Code& primal_;
  std::vector<int32_t> saved_positions_;  // By primal variable.
  std::vector<flat::Atom> saved_primals_;
  std::vector<flat::Atom> saved_variables_;
};

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_GRAD_ADJOINTS_H_
