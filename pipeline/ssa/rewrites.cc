// The half of Builder that replaces an instruction by something simpler.

#include <array>
#include <optional>
#include <vector>

#include "ir/tensor.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/sums.h"

namespace hypha::ssa {
namespace {

// A lookup walks this many EnvSetItems before it indexes the rest, and looks this deep into sums.
constexpr int kShortChain = 8;
constexpr int kMaxSumDepth = 6;

bool IsEmptyEnv(Operand env) { return env.is_constant() && env.type.Is(Kind::kEnv); }

bool IsKnownKey(Operand key) {
  return key.type.Is(Kind::kKey) && key.type.identity() != abstract::kUnknownIdentity;
}

}  // namespace

bool IsFilledWith(Operand value, double number) {
  if (!value.is_constant() || !value.type.is_numeric()) return false;
  const ir::Literal& literal = *value.type.constant();
  if (value.type.Is(Kind::kScalar)) return literal.AsDouble() == number;
  const ir::Tensor& tensor = literal.tensor();
  return (tensor.is_splat() || tensor.element_count() == 1) && tensor.DoubleAt(0) == number;
}

Operand Builder::Filled(const ops::Primitive* filler, Operand like) {
  const Type type = lattice().Sensitivity(like.type);
  if (type.Is(Kind::kEnv)) return EmptyEnv();
  if (type.Is(Kind::kTuple)) {
    std::vector<Operand> items;
    for (int64_t i = 0; i < std::ssize(type.items()); ++i) {
      items.push_back(Add({.primitive = filler, .operands = {Item(like, i)}}, type.items()[i]));
    }
    return Tuple(items);
  }
  const std::array<int64_t, 1> number = {filler == known().ones_like ? 1 : 0};
  if (type.Is(Kind::kScalar)) return Constant(ir::Literal::Int(number[0], type.dtype()));
  if (!type.Is(Kind::kTensor) || !type.shape().is_static()) return {};
  if (!ir::CheckedElementCount(type.shape().Sizes())) return {};
  return Constant(
      ir::Literal::OfTensor(ir::Tensor::FromInts(type.dtype(), type.shape().Sizes(), number)));
}

Operand Builder::RewriteArithmetic(const Instruction& instruction, Type type) {
  const bool is_product = instruction.primitive == known().mul;
  for (const int side : {0, 1}) {
    const Operand other = instruction.operands[1 - side];
    const Operand unit = instruction.operands[side];
    // Sensitivities of one value have one shape, whatever their types leave open.
    if (instruction.is_sum && DefinitionBy(known().zeros_like, unit) != nullptr) {
      return Guard(other, type);
    }
    if (!IsFilledWith(unit, is_product ? 1 : 0)) continue;
    if (instruction.is_sum) return Guard(other, lattice().DropConstants(type));
    const bool keeps_shape = unit.type.shape().rank() == 0 || type.shape().is_static();
    if (is_product && keeps_shape && !other.type.parts().holds_reference &&
        other.type.type() == type.type()) {
      return other;
    }
  }
  return {};
}

Operand Builder::RewriteOrigin(Operand reference) {
  if (!reference.type.parts().detached) return Read(reference);
  const Instruction* made = DefinitionBy(known().make_ref, reference);
  if (made == nullptr) return {};
  // MakeRef reads its origin at once.
  const Operand origin = made->operands[2];
  const bool may_be_stale =
      origin.type.parts().holds_reference && definitions_[reference.variable] < last_write_;
  return may_be_stale ? Operand() : Read(origin);
}

const Builder::EnvIndex& Builder::IndexOf(Operand env) {
  const auto [index, is_new] = env_indices_.try_emplace(env.variable);
  if (!is_new) return index->second;
  while (const Instruction* set = DefinitionBy(known().env_set, env)) {
    index->second.entries.try_emplace(set->operands[1].type.identity(), set->operands[2]);
    env = set->operands[0];
  }
  index->second.base = env;
  return index->second;
}

Builder::Entry Builder::FindEntry(Operand env, Operand key, int depth) {
  const auto as_stored = [&](Operand value) {
    return key.type.is_sparse() && !value.type.Is(Kind::kTuple) ? AllRows(*this, value) : value;
  };
  for (int walked = 0; const Instruction* set = DefinitionBy(known().env_set, env); ++walked) {
    if (set->operands[1].type.identity() == key.type.identity()) return as_stored(set->operands[2]);
    if (walked < kShortChain) {
      env = set->operands[0];
      continue;
    }
    const EnvIndex& index = IndexOf(env);
    const auto found = index.entries.find(key.type.identity());
    if (found != index.entries.end()) return as_stored(found->second);
    env = index.base;
  }
  if (IsEmptyEnv(env)) return Operand();
  const Instruction* sum = DefinitionBy(known().env_add, env);
  if (sum == nullptr || depth == kMaxSumDepth) return std::nullopt;
  const Operands terms = sum->operands;
  const Entry left = FindEntry(terms[0], key, depth + 1);
  const Entry right = left ? FindEntry(terms[1], key, depth + 1) : std::nullopt;
  if (!right) return std::nullopt;
  if (!*left || !*right) return *left ? left : right;
  if (key.type.is_sparse()) return JoinRows(*this, {{*left, *right}});
  // Only the run can tell whether entries of sizes that are not known fit each other.
  const Type type = lattice().DropConstants(left->type);
  if (type != lattice().DropConstants(right->type) || !HasFixedSizes(type)) return std::nullopt;
  return Sum(*this, *left, *right);
}

Operand Builder::RewriteEnv(const Instruction& instruction, Type type) {
  const Operands& operands = instruction.operands;
  const ops::Primitive* primitive = instruction.primitive;
  if (primitive == known().new_env) return EmptyEnv();
  if (primitive == known().env_add) {
    return IsEmptyEnv(operands[0])   ? operands[1]
           : IsEmptyEnv(operands[1]) ? operands[0]
                                     : Operand();
  }
  if (primitive == known().env_of && IsKnownKey(operands[0])) {
    return Add({.primitive = known().env_set, .operands = {EmptyEnv(), operands[0], operands[1]}},
               type);
  }
  if ((primitive != known().env_get && primitive != known().env_has) || !IsKnownKey(operands[1])) {
    return {};
  }
  const Entry entry = FindEntry(operands[0], operands[1], 0);
  if (!entry) return {};
  if (primitive == known().env_has) return Constant(ir::Literal::Bool(static_cast<bool>(*entry)));
  const Operand value = *entry ? *entry : Read(operands[2]);
  return lattice().Join(value.type, type) ? Guard(value, type) : Operand();
}

Operand Builder::Rewrite(const Instruction& instruction, Type type) {
  const Operands& operands = instruction.operands;
  const ops::Primitive* primitive = instruction.primitive;
  if (type.Is(Kind::kUndetermined)) return {};
  if (primitive == known().identity) {
    return lattice().LiesWithin(operands[0].type, type) ? operands[0] : Operand();
  }
  if (primitive == known().stop_gradient) {
    return folding_ == Folding::kEverything ? Read(operands[0]) : Operand();
  }
  if (primitive == known().load) return Read(operands[0]);
  if (primitive == known().get_origin) return RewriteOrigin(operands[0]);
  if (primitive == known().zeros_like || primitive == known().ones_like) {
    return Filled(primitive, operands[0]);
  }
  if (primitive == known().mul || instruction.is_sum) return RewriteArithmetic(instruction, type);
  if (primitive == known().pick) {
    if (operands[1] == operands[2]) return operands[1];
    const bool is_known = operands[0].type.Is(Kind::kScalar) && operands[0].type.constant();
    return is_known ? operands[operands[0].type.constant()->AsBool() ? 1 : 2] : Operand();
  }
  if (primitive == known().get_item) {
    const Instruction* tuple = DefinitionBy(known().make_tuple, operands[0]);
    const ir::Dim index = operands[1].type.AsDim();
    if (tuple == nullptr || !index.is_constant()) return {};
    const int64_t count = std::ssize(tuple->operands);
    if (index.value() < -count || index.value() >= count) return {};
    return tuple->operands[(index.value() + count) % count];
  }
  return RewriteEnv(instruction, type);
}

}  // namespace hypha::ssa
