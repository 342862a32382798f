#include "pipeline/specialize/backprop.h"

#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "pipeline/flat/sums.h"

namespace hypha::pipeline {
namespace {

Atom TakeFirst(std::span<const Atom>& atoms) {
  return std::exchange(atoms, atoms.subspan(1)).front();
}

Atom Lookup(Emitter& emitter, Atom env, Atom key, Atom zero) {
  const Value type = key.type.is_sparse() ? emitter.lattice().SparseRows(key.type.inner())
                                          : emitter.lattice().Widen(zero.type, key.type.inner());
  return emitter.Add(
      {.is_checked = true, .primitive = emitter.known().env_get, .operands = {env, key, zero}},
      type);
}

// A seed must have the shape of the result, which its type alone may not ensure.
Atom FitSeed(Emitter& emitter, Atom seed, Atom primal) {
  const Value type = emitter.lattice().Sensitivity(primal.type);
  if (!type.Is(Kind::kTensor) || flat::HasFixedSizes(type)) return emitter.Claim(seed, type);
  const flat::Statement* ones = emitter.DefinitionBy(emitter.known().ones_like, seed);
  if (ones != nullptr && ones->operands.front() == primal) return seed;
  // AddN takes only equal shapes.
  const Atom terms =
      emitter.Tuple({{emitter.Claim(seed, type), emitter.Call("ZerosLike", {primal})}});
  return emitter.Call("AddN", {terms});
}

// Appends the atoms of a sensitivity of `primal`, one for each of its differentiable leaves.
void SplitSensitivity(Emitter& emitter, Value primal, Atom sensitivity, std::vector<Atom>& leaves) {
  if (!flat::IsDifferentiable(primal)) return;
  if (!primal.Is(Kind::kTuple)) {
    const bool is_dense_for_rows = flat::HasRows(primal) && !sensitivity.type.Is(Kind::kTuple);
    return leaves.push_back(is_dense_for_rows ? flat::AllRows(emitter, sensitivity) : sensitivity);
  }
  for (int64_t i = 0; i < std::ssize(primal.items()); ++i) {
    SplitSensitivity(emitter, primal.items()[i], emitter.Item(sensitivity, i), leaves);
  }
}

// The reverse, for a value that is packed in a tuple or not at all.
Atom MergeSensitivity(Emitter& emitter, Atom primal, std::span<const Atom>& leaves,
                      bool is_packed) {
  if (!flat::IsDifferentiable(primal.type)) return emitter.Call("ZerosLike", {primal});
  if (!primal.type.Is(Kind::kTuple)) {
    const Atom leaf = TakeFirst(leaves);
    return is_packed && flat::HasRows(primal.type) ? flat::DenseFromRows(emitter, primal, leaf)
                                                   : leaf;
  }
  std::vector<Atom> items;
  for (int64_t i = 0; i < std::ssize(primal.type.items()); ++i) {
    items.push_back(MergeSensitivity(emitter, emitter.Item(primal, i), leaves, true));
  }
  return emitter.Tuple(items);
}

}  // namespace

flat::FamilyId Backprops::PullbackOf(FunctionId backpropagator) {
  const auto [entry, is_new] = pullbacks_.try_emplace(backpropagator);
  if (!is_new) return entry->second;
  const std::vector<Value>& captures = solution_.functions[backpropagator].captures;
  std::vector<Value> inputs = {captures[kPrimalFunction]};
  inputs.insert(inputs.end(), captures.begin() + kPrimalArguments, captures.end());
  const auto sensitivities = [&](std::span<const Value> types) {
    return flat::SensitivityTypes(program_.lattice, layout_.LeafTypes(types, kSplitEverything));
  };
  entry->second =
      program_.AddFamily(flat::Selection::kMethod, sensitivities({&captures[kPrimalResult], 1}),
                         sensitivities(inputs));
  program_.families[entry->second].awaits_expansion = true;
  return entry->second;
}

Tree Backprops::Call(Emitter& emitter, FunctionId backpropagator, std::span<const Tree> captures,
                     const Tree& seed, Value type) {
  if (type.Is(Kind::kUndetermined)) return emitter.Unreachable(type);
  std::vector<Atom> seeds;
  Absorb(emitter, captures[kPrimalResult], emitter.Read(emitter.Pack(seed)), seeds);
  const std::vector<Atom> results =
      emitter.Invoke(PullbackOf(backpropagator), captures[kPullback].atom, seeds);
  std::span<const Atom> leaves = results;
  std::vector<Atom> sensitivities = {Publish(emitter, captures[kPrimalFunction], leaves, nullptr)};
  for (const Tree& argument : captures.subspan(kPrimalArguments)) {
    sensitivities.push_back(Publish(emitter, argument, leaves, nullptr));
  }
  return {type, emitter.Tuple(sensitivities)};
}

Atom Backprops::KeyOfCapture(FunctionId id, size_t index) {
  const Function& function = solution_.functions[id];
  const Value sensitivity = program_.lattice.Sensitivity(function.captures[index]);
  if (function.kind == FunctionKind::kGraph) {
    const ir::Operand captured = solution_.captured[function.graph][index];
    if (captured.kind == ir::OperandKind::kNode) {
      return {program_.lattice.Key(solution_.KeyOfNode(captured.index), sensitivity, false)};
    }
  }
  const auto [entry, is_new] =
      unnamed_keys_.try_emplace({function.site, index}, program_.key_count);
  if (is_new) ++program_.key_count;
  return {program_.lattice.Key(entry->second, sensitivity, false)};
}

Atom Backprops::KeyOfWeight(ir::WeightId weight) {
  const Value reference = solution_.ReferenceTo(weight);
  return {program_.lattice.Key(weight, reference.inner(), reference.is_sparse())};
}

std::vector<ir::WeightId> Backprops::WeightsWithin(Value type) const {
  std::set<ir::WeightId> weights;
  absl::flat_hash_set<Value> seen;
  std::vector<Value> pending = {type};
  while (!pending.empty() && weights.size() < solution_.weights.size()) {
    const Value value = pending.back();
    pending.pop_back();
    if (!seen.insert(value).second) continue;
    if (value.Is(Kind::kRef) && value.identity() != abstract::kUnknownIdentity) {
      weights.insert(value.identity());
    } else if (value.Is(Kind::kRef) || value.parts().may_be_reference) {
      for (ir::WeightId id = 0; id < std::ssize(solution_.weights); ++id) weights.insert(id);
    }
    pending.insert(pending.end(), value.items().begin(), value.items().end());
    for (const FunctionId member : value.functions()) {
      const std::vector<Value>& captures = solution_.functions[member].captures;
      pending.insert(pending.end(), captures.begin(), captures.end());
    }
  }
  return {weights.begin(), weights.end()};
}

Atom Backprops::PublishReference(Emitter& emitter, const Tree& primal, Atom sensitivity,
                                 WeightShares* shares) {
  const Value type = primal.type;
  // What MakeRef made reads as another value, whose sensitivity is not its weight's.
  if (shares != nullptr && !type.parts().detached) {
    if (type.identity() != abstract::kUnknownIdentity) {
      shares->known[type.identity()].push_back(sensitivity);
    } else {
      const Atom key = emitter.Call("RefToEmbed", {primal.atom});
      shares->envs.push_back(emitter.Call("EnvOf", {key, sensitivity}));
    }
  }
  return flat::HasRows(type) ? flat::DenseFromRows(emitter, primal.atom, sensitivity) : sensitivity;
}

Atom Backprops::Publish(Emitter& emitter, const Tree& primal, std::span<const Atom>& leaves,
                        WeightShares* shares) {
  const Value type = primal.type;
  if (layout_.PartsOf(type) != nullptr) {
    const std::vector<Tree> parts = emitter.Parts(primal);
    if (type.Is(Kind::kFunction)) {
      return PublishClosure(emitter, type.functions().front(), parts, leaves, shares);
    }
    std::vector<Atom> items;
    for (const Tree& part : parts) items.push_back(Publish(emitter, part, leaves, shares));
    return type.Is(Kind::kTagged) ? items.front() : emitter.Tuple(items);
  }
  if (!flat::IsDifferentiable(type)) return emitter.Call("ZerosLike", {primal.atom});
  const Atom sensitivity = TakeFirst(leaves);
  if (type.Is(Kind::kRef)) return PublishReference(emitter, primal, sensitivity, shares);
  if (type.functions().empty()) return sensitivity;
  const Atom env = Convert(emitter, Direction::kPublish, primal, sensitivity);
  if (shares == nullptr) return env;
  for (const ir::WeightId weight : WeightsWithin(type)) {
    const Value reference = solution_.ReferenceTo(weight);
    if (!flat::IsDifferentiable(reference)) continue;
    shares->known[weight].push_back(
        Lookup(emitter, env, KeyOfWeight(weight), flat::Zero(emitter, {reference}, reference)));
  }
  return env;
}

Atom Backprops::PublishClosure(Emitter& emitter, FunctionId function,
                               std::span<const Tree> captures, std::span<const Atom>& leaves,
                               WeightShares* outer) {
  const auto set = [&](Atom env, Atom key, Atom value) {
    return emitter.Add({.primitive = emitter.known().env_set, .operands = {env, key, value}},
                       env.type);
  };
  Atom env = emitter.EmptyEnv();
  WeightShares shares;
  // What a wrapped function captures, its wrapper captures.
  const bool is_wrapper = solution_.functions[function].is_wrapper();
  const Atom wrapped = is_wrapper ? Publish(emitter, captures.front(), leaves, outer) : env;
  for (size_t i = is_wrapper ? 1 : 0; i < captures.size(); ++i) {
    const Atom sensitivity = Publish(emitter, captures[i], leaves, &shares);
    env = set(env, KeyOfCapture(function, i), sensitivity);
  }
  for (const auto& [weight, terms] : shares.known) {
    Atom total = terms.front();
    if (solution_.weights[weight].sparse_grad) {
      total = flat::JoinRows(emitter, terms);
    } else {
      for (const Atom& term : std::span(terms).subspan(1)) total = flat::Sum(emitter, total, term);
    }
    env = set(env, KeyOfWeight(weight), total);
    if (outer != nullptr) outer->known[weight].push_back(total);
  }
  for (const Atom& share : shares.envs) {
    env = flat::Sum(emitter, env, share);
    if (outer != nullptr) outer->envs.push_back(share);
  }
  return flat::Sum(emitter, wrapped, env);
}

void Backprops::Absorb(Emitter& emitter, const Tree& primal, Atom sensitivity,
                       std::vector<Atom>& leaves) {
  const Value type = primal.type;
  if (layout_.PartsOf(type) != nullptr) {
    const std::vector<Tree> parts = emitter.Parts(primal);
    if (type.Is(Kind::kFunction)) {
      return AbsorbClosure(emitter, type.functions().front(), parts, sensitivity, leaves);
    }
    if (type.Is(Kind::kTagged)) return Absorb(emitter, parts.front(), sensitivity, leaves);
    for (int64_t i = 0; i < std::ssize(parts); ++i) {
      Absorb(emitter, parts[i], emitter.Item(sensitivity, i), leaves);
    }
  } else if (!type.functions().empty()) {
    leaves.push_back(Convert(emitter, Direction::kAbsorb, primal, sensitivity));
  } else if (flat::IsDifferentiable(type)) {
    SplitSensitivity(emitter, type, FitSeed(emitter, sensitivity, primal.atom), leaves);
  }
}

void Backprops::AbsorbClosure(Emitter& emitter, FunctionId function, std::span<const Tree> captures,
                              Atom env, std::vector<Atom>& leaves) {
  const bool is_wrapper = solution_.functions[function].is_wrapper();
  if (is_wrapper) Absorb(emitter, captures.front(), env, leaves);
  for (size_t i = is_wrapper ? 1 : 0; i < captures.size(); ++i) {
    const Atom zero = emitter.Filled(captures[i], "ZerosLike");
    Absorb(emitter, captures[i], Lookup(emitter, env, KeyOfCapture(function, i), zero), leaves);
  }
}

Atom Backprops::Convert(Emitter& emitter, Direction direction, const Tree& boxed, Atom env) {
  const auto [entry, is_new] = conversions_.try_emplace({direction, boxed.type});
  if (is_new) {
    const Value type = emitter.EmptyEnv().type;
    entry->second = program_.AddFamily(flat::Selection::kMethod, {type}, {type});
    for (const FunctionId member : boxed.type.functions()) {
      const flat::RoutineId routine =
          program_.AddRoutine(direction == Direction::kPublish ? "to_env" : "from_env",
                              emitter.location(), entry->second, layout_.KindOf(member));
      pending_.push_back({direction, member, routine});
    }
  }
  return emitter.Invoke(entry->second, emitter.Pack(boxed), {&env, 1}).front();
}

// The sensitivity of a boxed closure is an env with an entry for each atom that it holds.
void Backprops::WriteConversion(const Conversion& conversion) {
  flat::Routine& routine = program_.routines[conversion.routine];
  const std::vector<Value>& cells = solution_.functions[conversion.function].captures;
  const std::vector<flat::Capture>& held = program_.closure_kinds[routine.closure_kind].captures;
  Emitter emitter(layout_, routine.location);
  std::vector<Atom> parameters = emitter.NewVariables(layout_.LeafTypes(cells));
  std::span<const Atom> unread = parameters;
  const std::vector<Tree> captures = emitter.Unflatten(cells, unread);
  const Atom env = emitter.NewVariable(emitter.EmptyEnv().type);

  std::vector<Atom> leaves;
  if (conversion.direction == Direction::kAbsorb) {
    AbsorbClosure(emitter, conversion.function, captures, env, leaves);
  }
  Atom result = emitter.EmptyEnv();
  unread = leaves;
  for (size_t i = 0; i < held.size(); ++i) {
    if (!flat::IsDifferentiable(held[i].type)) continue;
    const Atom key = flat::KeyOf(program_.lattice, held[i]);
    if (conversion.direction == Direction::kAbsorb) {
      const Atom entry = MergeSensitivity(emitter, parameters[i], unread, /*is_packed=*/false);
      result = emitter.Call("EnvSetItem", {result, key, entry});
    } else {
      const Atom zero = flat::Zero(emitter, parameters[i], held[i].type);
      SplitSensitivity(emitter, held[i].type, Lookup(emitter, env, key, zero), leaves);
    }
  }
  if (conversion.direction == Direction::kPublish) {
    unread = leaves;
    result = PublishClosure(emitter, conversion.function, captures, unread, nullptr);
  }
  parameters.push_back(env);
  routine.code = emitter.Finish(std::move(parameters), {result});
}

void Backprops::WriteConversions() {
  while (!pending_.empty()) {
    const Conversion conversion = pending_.back();
    pending_.pop_back();
    WriteConversion(conversion);
  }
}

}  // namespace hypha::pipeline
