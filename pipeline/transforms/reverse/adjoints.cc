#include "pipeline/transforms/reverse/adjoints.h"

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {

using ssa::Kind;
using ssa::Operand;
using ssa::Type;

namespace {

// The backward function makes such a tuple again from its items, at each use. An item of which it
// needs only the sizes, as with the operands of Concat, then does not keep its elements alive.
bool MakesShortTupleOfTensors(const ssa::Instruction& instruction) {
  constexpr size_t kMostItems = 32;
  return instruction.Calls(ops::PrimitiveId::kMakeTuple) &&
         instruction.operands.size() <= kMostItems &&
         std::ranges::all_of(instruction.operands,
                             [](const Operand& item) { return item.type.Is(Kind::kTensor); });
}

}  // namespace

bool Adjoint::IsZero() const {
  return !dense && rows.empty() && std::ranges::all_of(items, &Adjoint::IsZero);
}

BackwardBuilder::BackwardBuilder(ssa::Module& module, const ssa::Block& primal)
    : Builder(module), primal_(primal), saved_positions_(primal.variable_count(), ssa::kNone) {
  Reserve(3 * primal.instructions.size());
  for (const ssa::Instruction& instruction : primal.instructions) {
    if (MakesShortTupleOfTensors(instruction))
      tuple_items_[instruction.results[0].variable] = instruction.operands;
  }
}

Operand BackwardBuilder::Saved(Operand primal) {
  if (primal.is_constant()) return primal;
  if (const auto tuple = tuple_items_.find(primal.variable); tuple != tuple_items_.end()) {
    std::vector<Operand> items;
    for (const Operand& item : tuple->second) items.push_back(Saved(item));
    return Tuple(items);
  }
  int32_t& position = saved_positions_[primal.variable];
  if (position == ssa::kNone) {
    position = static_cast<int32_t>(saved_primals_.size());
    saved_primals_.push_back(primal);
    saved_variables_.push_back(NewVariable(primal.type));
    Name(saved_variables_.back(), primal_.names[primal.variable]);
  }
  return saved_variables_[position];
}

void BackwardBuilder::AddDense(Adjoint& adjoint, Type primal, Operand sensitivity) {
  if (!ssa::IsDifferentiable(primal) || ssa::IsFilledWith(sensitivity, 0)) return;
  if (primal.Is(Kind::kTuple)) {
    adjoint.items.resize(primal.items().size());
    for (int64_t i = 0; i < std::ssize(adjoint.items); ++i) {
      AddDense(adjoint.items[i], primal.items()[i], Item(sensitivity, i));
    }
    return;
  }
  // A sensitivity has its value's type, even where the rules could not show that.
  const Type expected = lattice().Sensitivity(primal);
  if (sensitivity.type != expected) {
    const Type narrowed = lattice().Refine(sensitivity.type, expected.type());
    sensitivity = Guard(sensitivity, narrowed ? narrowed : expected);
  }
  adjoint.dense = adjoint.dense ? ssa::Sum(*this, adjoint.dense, sensitivity) : sensitivity;
}

void BackwardBuilder::AddAdjoint(Adjoint& adjoint, Type primal, Adjoint more) {
  if (!ssa::IsDifferentiable(primal)) return;
  if (more.dense) AddDense(adjoint, primal, more.dense);
  adjoint.rows.insert(adjoint.rows.end(), more.rows.begin(), more.rows.end());
  if (more.items.empty()) return;
  adjoint.items.resize(more.items.size());
  for (size_t i = 0; i < more.items.size(); ++i) {
    AddAdjoint(adjoint.items[i], primal.items()[i], std::move(more.items[i]));
  }
}

void BackwardBuilder::AddInForm(Adjoint& adjoint, Type primal, Type form, Operand sensitivity) {
  if (!ssa::HasRows(form)) return AddDense(adjoint, primal, sensitivity);
  if (primal.shape() == ir::Shape()) {
    return AddDense(adjoint, primal, Call("ReduceSum", {Item(sensitivity, 1)}));
  }
  adjoint.rows.push_back({Item(sensitivity, 0), Item(sensitivity, 1)});
}

// Setting the entries one after another, and not adding envs, lets the builder find each again.
Operand BackwardBuilder::EnvOfEntries(std::span<const Adjoint::Rows> entries) {
  std::map<int32_t, Operand> sums;  // By key.
  Operand env = EmptyEnv();
  for (const auto& [key, value] : entries) {
    Operand& sum = sums[key.type.identity()];
    if (!sum) {
      sum = value;
    } else {
      sum =
          key.type.is_sparse() ? ssa::JoinRows(*this, {{sum, value}}) : ssa::Sum(*this, sum, value);
    }
    env = Call("EnvSetItem", {env, key, sum});
  }
  return env;
}

Operand BackwardBuilder::Dense(const Adjoint& adjoint, Operand primal) {
  if (adjoint.dense && adjoint.rows.empty() && adjoint.items.empty()) return adjoint.dense;
  return DenseLike(adjoint, Saved(primal));
}

Operand BackwardBuilder::DenseLike(const Adjoint& adjoint, Operand saved) {
  if (!adjoint.items.empty()) {
    std::vector<Operand> items;
    for (int64_t i = 0; i < std::ssize(adjoint.items); ++i) {
      items.push_back(DenseLike(adjoint.items[i], Item(saved, i)));
    }
    return Tuple(items);
  }
  Operand dense = adjoint.dense ? adjoint.dense : Call("ZerosLike", {saved});
  if (saved.type.Is(Kind::kEnv)) return ssa::Sum(*this, dense, EnvOfEntries(adjoint.rows));
  for (const auto& [indices, values] : adjoint.rows) {
    dense = Call("AddRows", {dense, indices, values});
  }
  return dense;
}

Operand BackwardBuilder::InForm(const Adjoint& adjoint, Operand primal, Type form) {
  if (!ssa::HasRows(form)) return Dense(adjoint, primal);
  if (adjoint.dense) return ssa::AllRows(*this, Dense(adjoint, primal));
  const Operand saved = Saved(primal);
  if (adjoint.rows.empty()) return ssa::NoRows(*this, saved);
  std::vector<Operand> terms;
  for (const auto& [indices, values] : adjoint.rows) {
    terms.push_back(ssa::SomeRows(*this, saved, indices, values));
  }
  return ssa::JoinRows(*this, terms);
}

void BackwardBuilder::AddMissing(Adjoint& adjoint, Operand primal, const std::string& reason) {
  AddDense(adjoint, primal.type, ssa::Missing(*this, Saved(primal), reason));
}

}  // namespace hypha::pipeline
