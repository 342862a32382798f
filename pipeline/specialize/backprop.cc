#include "pipeline/specialize/backprop.h"

#include <memory>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "pipeline/analysis/captures.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {
namespace {

Operand TakeFirst(std::span<const Operand>& values) {
  return std::exchange(values, values.subspan(1)).front();
}

Operand Lookup(Emitter& emitter, Operand env, Operand key, Operand zero) {
  const Value type = key.type.is_sparse() ? emitter.lattice().SparseRows(key.type.inner())
                                          : emitter.lattice().Widen(zero.type, key.type.inner());
  return emitter.Add(
      {.primitive = emitter.Find(ops::PrimitiveId::kEnvGetItem), .operands = {env, key, zero}},
      type);
}

// Appends the operands of a sensitivity of `primal`, one for each of its differentiable leaves.
void SplitSensitivity(Emitter& emitter, Value primal, Operand sensitivity,
                      std::vector<Operand>& leaves) {
  if (!ssa::IsDifferentiable(primal)) return;
  if (!primal.Is(Kind::kTuple)) {
    const bool is_dense_for_rows = ssa::HasRows(primal) && !sensitivity.type.Is(Kind::kTuple);
    return leaves.push_back(is_dense_for_rows ? ssa::AllRows(emitter, sensitivity) : sensitivity);
  }
  for (int64_t i = 0; i < std::ssize(primal.items()); ++i) {
    SplitSensitivity(emitter, primal.items()[i], emitter.Item(sensitivity, i), leaves);
  }
}

// The inverse of SplitSensitivity: builds the sensitivity of `primal` from those of its leaves.
Operand MergeSensitivity(Emitter& emitter, Operand primal, std::span<const Operand>& leaves,
                         bool is_packed) {
  if (!ssa::IsDifferentiable(primal.type)) return emitter.Call("ZerosLike", {primal});
  if (!primal.type.Is(Kind::kTuple)) {
    const Operand leaf = TakeFirst(leaves);
    return is_packed && ssa::HasRows(primal.type) ? ssa::DenseFromRows(emitter, primal, leaf)
                                                  : leaf;
  }
  std::vector<Operand> items;
  for (int64_t i = 0; i < std::ssize(primal.type.items()); ++i) {
    items.push_back(MergeSensitivity(emitter, emitter.Item(primal, i), leaves, true));
  }
  return emitter.Tuple(items);
}

}  // namespace

ssa::CalleeSetId Backprops::PullbackOf(CallableId backpropagator) {
  const auto [entry, is_new] = pullbacks_.try_emplace(backpropagator);
  if (!is_new) return entry->second;
  const std::vector<Value>& captures = solution_.callables[backpropagator].captures;
  std::vector<Value> inputs = {captures[kPrimalFunction]};
  inputs.insert(inputs.end(), captures.begin() + kPrimalArguments, captures.end());
  const auto sensitivities = [&](std::span<const Value> types) {
    return ssa::SensitivityTypes(module_.lattice, layout_.LeafTypes(types, kSplitEverything));
  };
  entry->second = module_.AddCalleeSet(
      ssa::Selection::kMethod, sensitivities({&captures[kPrimalResult], 1}), sensitivities(inputs));
  module_.callee_sets[entry->second].pending = std::make_unique<ssa::PendingTransform>();
  return entry->second;
}

Tree Backprops::Call(Emitter& emitter, CallableId backpropagator, std::span<const Tree> captures,
                     const Tree& seed, Value type) {
  if (type.Is(Kind::kUndetermined)) return emitter.Unreachable(type);
  std::vector<Operand> seeds;
  Absorb(emitter, captures[kPrimalResult], emitter.Read(emitter.Pack(seed)), seeds);
  const std::vector<Operand> results =
      emitter.Invoke(PullbackOf(backpropagator), captures[kPullback].value, seeds);
  std::span<const Operand> leaves = results;
  std::vector<Operand> sensitivities = {
      Publish(emitter, captures[kPrimalFunction], leaves, nullptr)};
  for (const Tree& argument : captures.subspan(kPrimalArguments)) {
    sensitivities.push_back(Publish(emitter, argument, leaves, nullptr));
  }
  return {type, emitter.Tuple(sensitivities)};
}

Operand Backprops::KeyOfCapture(CallableId id, size_t index) {
  const Callable& callable = solution_.callables[id];
  const Value sensitivity = module_.lattice.Sensitivity(callable.captures[index]);
  if (callable.kind == CallableKind::kGraph) {
    const ir::Operand captured = solution_.captured[callable.graph][index];
    if (captured.kind == ir::OperandKind::kNode) {
      return {module_.lattice.Key(solution_.KeyOfNode(captured.index), sensitivity, false)};
    }
  }
  const auto [entry, is_new] = unnamed_keys_.try_emplace({callable.site, index}, module_.key_count);
  if (is_new) ++module_.key_count;
  return {module_.lattice.Key(entry->second, sensitivity, false)};
}

Operand Backprops::KeyOfWeight(ir::WeightId weight) {
  const Value reference = solution_.references[weight];
  return {module_.lattice.Key(weight, reference.inner(), reference.is_sparse())};
}

bool Backprops::CapturesBundle(CallableId id) const {
  const Callable& callable = solution_.callables[id];
  return callable.kind == CallableKind::kGraph && !callable.captures.empty() &&
         solution_.captured[callable.graph].back() == kWeightBundle;
}

// Adds to the share of each of these weights its entry in `env`.
void Backprops::ShareEntries(Emitter& emitter, Operand env, std::span<const ir::WeightId> weights,
                             WeightShares& shares) {
  for (const ir::WeightId weight : weights) {
    const Value reference = solution_.references[weight];
    if (!ssa::IsDifferentiable(reference)) continue;
    shares.known[weight].push_back(
        Lookup(emitter, env, KeyOfWeight(weight), ssa::Zero(emitter, {reference}, reference)));
  }
}

std::vector<ir::WeightId> Backprops::WeightsWithin(Value type) const {
  std::vector<ir::GraphId> bundled;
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
    for (const CallableId member : value.functions()) {
      const std::vector<Value>& captures = solution_.callables[member].captures;
      pending.insert(pending.end(), captures.begin(), captures.end());
      if (CapturesBundle(member)) bundled.push_back(solution_.callables[member].graph);
    }
  }
  for (const ir::WeightId id : WeightsReachedBy(*solution_.module, bundled)) weights.insert(id);
  return {weights.begin(), weights.end()};
}

Operand Backprops::PublishReference(Emitter& emitter, const Tree& primal, Operand sensitivity,
                                    WeightShares* shares) {
  const Value type = primal.type;
  // What MakeRef made reads as another value, whose sensitivity is not its weight's.
  if (shares != nullptr && !type.parts().detached) {
    if (type.identity() != abstract::kUnknownIdentity) {
      shares->known[type.identity()].push_back(sensitivity);
    } else {
      const Operand key = emitter.Call("RefToEmbed", {primal.value});
      shares->envs.push_back(emitter.Call("EnvOf", {key, sensitivity}));
    }
  }
  return ssa::HasRows(type) ? ssa::DenseFromRows(emitter, primal.value, sensitivity) : sensitivity;
}

Operand Backprops::Publish(Emitter& emitter, const Tree& primal, std::span<const Operand>& leaves,
                           WeightShares* shares) {
  const Value type = primal.type;
  if (layout_.PartsOf(type) != nullptr) {
    const std::vector<Tree> parts = emitter.Parts(primal);
    if (type.Is(Kind::kFunction)) {
      return PublishClosure(emitter, type.functions().front(), parts, leaves, shares);
    }
    std::vector<Operand> items;
    for (const Tree& part : parts) items.push_back(Publish(emitter, part, leaves, shares));
    return type.Is(Kind::kTagged) ? items.front() : emitter.Tuple(items);
  }
  if (!ssa::IsDifferentiable(type)) return emitter.Call("ZerosLike", {primal.value});
  const Operand sensitivity = TakeFirst(leaves);
  if (type.Is(Kind::kRef)) return PublishReference(emitter, primal, sensitivity, shares);
  if (type.functions().empty()) return sensitivity;
  const Operand env = Convert(emitter, Direction::kPublish, primal, sensitivity);
  if (shares != nullptr) ShareEntries(emitter, env, WeightsWithin(type), *shares);
  return env;
}

Operand Backprops::PublishClosure(Emitter& emitter, CallableId callable,
                                  std::span<const Tree> captures, std::span<const Operand>& leaves,
                                  WeightShares* outer) {
  const auto set = [&](Operand env, Operand key, Operand value) {
    return emitter.Add(
        {.primitive = emitter.Find(ops::PrimitiveId::kEnvSetItem), .operands = {env, key, value}},
        env.type);
  };
  Operand env = emitter.EmptyEnv();
  WeightShares shares;
  // A wrapper such as a partial application captures whatever the function inside it captures.
  const bool is_wrapper = solution_.callables[callable].is_wrapper();
  const Operand wrapped = is_wrapper ? Publish(emitter, captures.front(), leaves, outer) : env;
  for (size_t i = is_wrapper ? 1 : 0; i < captures.size(); ++i) {
    const Operand sensitivity = Publish(emitter, captures[i], leaves, &shares);
    env = set(env, KeyOfCapture(callable, i), sensitivity);
    if (i + 1 == captures.size() && CapturesBundle(callable)) {
      const ir::GraphId graph = solution_.callables[callable].graph;
      ShareEntries(emitter, sensitivity, WeightsReachedBy(*solution_.module, {graph}), shares);
    }
  }
  for (const auto& [weight, terms] : shares.known) {
    Operand total = terms.front();
    if (solution_.weights[weight].sparse_grad) {
      total = ssa::JoinRows(emitter, terms);
    } else {
      for (const Operand& term : std::span(terms).subspan(1))
        total = ssa::Sum(emitter, total, term);
    }
    env = set(env, KeyOfWeight(weight), total);
    if (outer != nullptr) outer->known[weight].push_back(total);
  }
  for (const Operand& share : shares.envs) {
    env = ssa::Sum(emitter, env, share);
    if (outer != nullptr) outer->envs.push_back(share);
  }
  return ssa::Sum(emitter, wrapped, env);
}

void Backprops::Absorb(Emitter& emitter, const Tree& primal, Operand sensitivity,
                       std::vector<Operand>& leaves) {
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
  } else if (ssa::IsDifferentiable(type)) {
    SplitSensitivity(emitter, type, ssa::CheckSensitivity(emitter, sensitivity, primal.value),
                     leaves);
  }
}

void Backprops::AbsorbClosure(Emitter& emitter, CallableId callable, std::span<const Tree> captures,
                              Operand env, std::vector<Operand>& leaves) {
  const bool is_wrapper = solution_.callables[callable].is_wrapper();
  if (is_wrapper) Absorb(emitter, captures.front(), env, leaves);
  for (size_t i = is_wrapper ? 1 : 0; i < captures.size(); ++i) {
    const Operand zero = emitter.Filled(captures[i], "ZerosLike");
    Absorb(emitter, captures[i], Lookup(emitter, env, KeyOfCapture(callable, i), zero), leaves);
  }
}

Operand Backprops::Convert(Emitter& emitter, Direction direction, const Tree& boxed, Operand env) {
  const auto [entry, is_new] = conversions_.try_emplace({direction, boxed.type});
  if (is_new) {
    const Value type = emitter.EmptyEnv().type;
    entry->second = module_.AddCalleeSet(ssa::Selection::kMethod, {type}, {type});
    for (const CallableId member : boxed.type.functions()) {
      const ssa::FunctionId function =
          module_.AddFunction(direction == Direction::kPublish ? "to_env" : "from_env",
                              emitter.position().location, entry->second, layout_.KindOf(member));
      pending_.push_back({direction, member, function});
    }
  }
  return emitter.Invoke(entry->second, emitter.Pack(boxed), {&env, 1}).front();
}

// The sensitivity of a boxed closure is an env with an entry for each operand that it holds.
void Backprops::WriteConversion(const Conversion& conversion) {
  ssa::Function& function = module_.functions[conversion.function];
  const std::vector<Value>& cells = solution_.callables[conversion.callable].captures;
  const std::span<const ssa::Capture> held = module_.closure_kinds[function.closure_kind].captures;
  Emitter emitter(layout_, function.location);
  std::vector<Operand> parameters = emitter.NewVariables(layout_.LeafTypes(cells));
  std::span<const Operand> unread = parameters;
  const std::vector<Tree> captures = emitter.Unflatten(cells, unread);
  const Operand env = emitter.NewVariable(emitter.EmptyEnv().type);

  std::vector<Operand> leaves;
  if (conversion.direction == Direction::kAbsorb) {
    AbsorbClosure(emitter, conversion.callable, captures, env, leaves);
  }
  Operand result = emitter.EmptyEnv();
  unread = leaves;
  for (size_t i = 0; i < held.size(); ++i) {
    if (!ssa::IsDifferentiable(held[i].type)) continue;
    const Operand key = ssa::KeyOf(module_.lattice, held[i]);
    if (conversion.direction == Direction::kAbsorb) {
      const Operand entry = MergeSensitivity(emitter, parameters[i], unread, /*is_packed=*/false);
      result = emitter.Call("EnvSetItem", {result, key, entry});
    } else {
      const Operand zero = ssa::Zero(emitter, parameters[i], held[i].type);
      SplitSensitivity(emitter, held[i].type, Lookup(emitter, env, key, zero), leaves);
    }
  }
  if (conversion.direction == Direction::kPublish) {
    unread = leaves;
    result = PublishClosure(emitter, conversion.callable, captures, unread, nullptr);
  }
  parameters.push_back(env);
  function.block = emitter.Finish(parameters, {result});
}

void Backprops::WriteConversions() {
  while (!pending_.empty()) {
    const Conversion conversion = pending_.back();
    pending_.pop_back();
    WriteConversion(conversion);
  }
}

}  // namespace hypha::pipeline
