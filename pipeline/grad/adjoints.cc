#include "pipeline/grad/adjoints.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/flat/sums.h"

namespace hypha::pipeline {

using flat::Atom;
using flat::Kind;
using flat::Value;

bool Adjoint::IsZero() const {
  return !dense && rows.empty() && std::ranges::all_of(items, &Adjoint::IsZero);
}

BackwardBuilder::BackwardBuilder(flat::Program& program, const flat::Code& primal)
    : Builder(program), primal_(primal), saved_positions_(primal.variable_count(), flat::kNone) {}

Atom BackwardBuilder::Saved(Atom primal) {
  if (primal.is_constant()) return primal;
  int32_t& position = saved_positions_[primal.variable];
  if (position == flat::kNone) {
    position = static_cast<int32_t>(saved_primals_.size());
    saved_primals_.push_back(primal);
    saved_variables_.push_back(NewVariable(primal.type));
    Name(saved_variables_.back(), primal_.origins[primal.variable]);
  }
  return saved_variables_[position];
}

void BackwardBuilder::AddDense(Adjoint& adjoint, Value primal, Atom sensitivity) {
  if (!flat::IsDifferentiable(primal) || flat::IsFilledWith(sensitivity, 0)) return;
  if (primal.Is(Kind::kTuple)) {
    adjoint.items.resize(primal.items().size());
    for (int64_t i = 0; i < std::ssize(adjoint.items); ++i) {
      AddDense(adjoint.items[i], primal.items()[i], Item(sensitivity, i));
    }
    return;
  }
  // A sensitivity has its value's type, even where the rules could not show that.
  const Value expected = lattice().Sensitivity(primal);
  const Value narrowed = lattice().Refine(sensitivity.type, expected.type());
  sensitivity = Claim(sensitivity, narrowed ? narrowed : expected);
  adjoint.dense = adjoint.dense ? flat::Sum(*this, adjoint.dense, sensitivity) : sensitivity;
}

void BackwardBuilder::AddAdjoint(Adjoint& adjoint, Value primal, Adjoint more) {
  if (!flat::IsDifferentiable(primal)) return;
  if (more.dense) AddDense(adjoint, primal, more.dense);
  adjoint.rows.insert(adjoint.rows.end(), more.rows.begin(), more.rows.end());
  if (more.items.empty()) return;
  adjoint.items.resize(more.items.size());
  for (size_t i = 0; i < more.items.size(); ++i) {
    AddAdjoint(adjoint.items[i], primal.items()[i], std::move(more.items[i]));
  }
}

void BackwardBuilder::AddInForm(Adjoint& adjoint, Value primal, Value form, Atom sensitivity) {
  if (!flat::HasRows(form)) return AddDense(adjoint, primal, sensitivity);
  if (primal.shape() == ir::Shape()) {
    return AddDense(adjoint, primal, Call("ReduceSum", {Item(sensitivity, 1)}));
  }
  adjoint.rows.push_back({Item(sensitivity, 0), Item(sensitivity, 1)});
}

Atom BackwardBuilder::Dense(const Adjoint& adjoint, Atom saved) {
  if (!adjoint.items.empty()) {
    std::vector<Atom> items;
    for (int64_t i = 0; i < std::ssize(adjoint.items); ++i) {
      items.push_back(Dense(adjoint.items[i], Item(saved, i)));
    }
    return Tuple(items);
  }
  Atom dense = adjoint.dense ? adjoint.dense : Call("ZerosLike", {saved});
  for (const auto& [indices, values] : adjoint.rows) {
    dense = Call("AddRows", {dense, indices, values});
  }
  return dense;
}

Atom BackwardBuilder::InForm(const Adjoint& adjoint, Atom saved, Value form) {
  if (!flat::HasRows(form)) return Dense(adjoint, saved);
  if (adjoint.dense) return flat::AllRows(*this, Dense(adjoint, saved));
  if (adjoint.rows.empty()) return flat::NoRows(*this, saved);
  std::vector<Atom> terms;
  for (const auto& [indices, values] : adjoint.rows) {
    terms.push_back(flat::SomeRows(*this, saved, indices, values));
  }
  return flat::JoinRows(*this, terms);
}

void BackwardBuilder::AddMissing(Adjoint& adjoint, Atom primal, const std::string& reason) {
  AddDense(adjoint, primal.type,
           Call("NoGradient", {Constant(ir::Literal::String(reason)), Saved(primal)}));
}

}  // namespace hypha::pipeline
