#include "pipeline/specialize/primitives.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/ssa/inference.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {
namespace {

using Site = PrimitiveSite;

// Each arm of a choice is written out with the choices that it holds. Past this many, they are made
// into closures instead, or choices in a row would be written once for each path through them.
constexpr int kMaxNestedChoices = 4;

Tree Emit(const Site& site, const ops::Primitive* primitive, ssa::Operands operands,
          bool may_fail = false) {
  const Value type = site.type.Is(Kind::kBottom) ? site.emitter.lattice().Of(Kind::kUndetermined)
                                                 : site.emitter.layout().Representation(site.type);
  return {
      site.type,
      site.emitter.Add(
          {.may_fail = may_fail, .primitive = primitive, .operands = std::move(operands)}, type)};
}

ssa::Operands PackOperands(const Site& site) {
  ssa::Operands operands;
  for (const Tree& operand : site.operands) operands.push_back(site.emitter.Pack(operand));
  return operands;
}

// Emits a call of the same primitive. A structural primitive only moves values about, so it cannot
// fail.
Tree Plain(const Site& site) {
  const ops::Primitive& primitive = *site.step.primitive;
  ssa::Operands operands = PackOperands(site);
  const bool may_fail = site.type.Is(Kind::kBottom) ||
                        (primitive.flow != ops::Flow::kStructural &&
                         ssa::MayFail(site.emitter.module(), primitive, operands, site.type));
  return Emit(site, &primitive, std::move(operands), may_fail);
}

Tree WithoutRule(const Site& site) {
  return Emit(
      site, site.emitter.module().AddUnknownPrimitive(*site.step.unknown_name, site.step.keywords),
      PackOperands(site));
}

Tree Forward(const Site& site) { return site.emitter.Coerce(site.operands[0], site.type); }

// A large tuple is packed at once, so that one built of shared parts is never walked in full.
Tree Gather(const Site& site) {
  const Tree tree = Tree::Of(site.type, {site.operands.begin(), site.operands.end()});
  // To pack a tuple that is being updated would copy it each time.
  const auto is_updated = [](const Tree& operand) { return operand.updates != nullptr; };
  if (site.type.parts().leaves <= kMaxSplitLeaves ||
      std::ranges::any_of(site.operands, is_updated)) {
    return tree;
  }
  return {site.type, site.emitter.Pack(tree)};
}

Tree Enclose(const Site& site) {
  if (!site.type.Is(Kind::kFunction)) return Gather(site);
  return site.emitter.MakeClosure(site.type, {site.operands.begin(), site.operands.end()});
}

Tree KnownOrPlain(const Site& site) {
  const bool is_known = site.type.constant() || site.type.identity() != abstract::kUnknownIdentity;
  return is_known ? site.emitter.Known(site.type) : Plain(site);
}

Tree KeyOfReference(const Site& site) {
  if (site.type.identity() != abstract::kUnknownIdentity) return site.emitter.Known(site.type);
  return Emit(site, site.emitter.Find(ops::PrimitiveId::kRefToEmbed), PackOperands(site));
}

std::optional<size_t> KnownPosition(const Tree& index, const Tree& tuple) {
  const ir::Dim position = index.type.AsDim();
  if (!position.is_constant() || !tuple.type.Is(Kind::kTuple)) return std::nullopt;
  const auto count = static_cast<int64_t>(tuple.type.item_count());
  return (position.value() + count) % count;
}

Operand Selector(const Site& site, const Tree& operand) {
  return site.emitter.Read(site.emitter.Pack(operand));
}

// Checks that an index is in range for `count` items, and gives it counted from the first.
Operand CheckedPosition(Emitter& emitter, Operand index, size_t count) {
  std::vector<int64_t> positions(count);
  std::iota(positions.begin(), positions.end(), 0);
  return emitter.Add({.may_fail = true,
                      .primitive = emitter.Find(ops::PrimitiveId::kTupleGetItem),
                      .operands = {emitter.Constant(ir::Literal::Ints(positions)), index}},
                     emitter.lattice().Scalar(ir::DType::kI64));
}

Tree Choice(const Site& site, ssa::Selection selection, Operand selector, std::vector<Tree> arms) {
  int nested = 0;
  for (Tree& arm : arms) {
    if (arm.is_choice() || nested + arm.choice_count > kMaxNestedChoices) {
      arm = site.emitter.PackChoices(arm);
    }
    nested += arm.choice_count;
  }
  Tree choice = Tree::Of(site.type, std::move(arms));
  ++choice.choice_count;
  choice.value = selector;
  choice.choice = selection;
  return choice;
}

Tree Switch(const Site& site) {
  const Value condition = site.operands[0].type;
  if (condition.Is(Kind::kScalar) && condition.constant()) {
    return site.operands[condition.constant()->AsBool() ? 1 : 2];
  }
  const Operand selector = site.emitter.Condition(site.operands[0]);
  if (site.type.functions().size() > 1) {
    return Choice(site, ssa::Selection::kSwitch, selector, {site.operands[1], site.operands[2]});
  }
  const Tree on_true = site.emitter.Coerce(site.operands[1], site.type);
  return site.emitter.Select(selector, on_true, site.emitter.Coerce(site.operands[2], site.type));
}

// Whether the function that a step gives is called with no write or other call in between.
bool IsCalledAtOnce(const Site& site) {
  constexpr int32_t kMostStepsSearched = 16;
  const Body& body = site.body;
  const auto index = static_cast<int32_t>(&site.step - body.steps.data());
  const int32_t end = std::min<int32_t>(std::ssize(body.steps), index + kMostStepsSearched);
  for (int32_t next = index + 1; next < end; ++next) {
    const Step& step = body.steps[next];
    if (step.kind == StepKind::kCall) return body.UsesOf(step).front().slot == body.SlotOf(index);
    const bool is_plain = step.kind == StepKind::kPrimitive &&
                          step.primitive->effect != ops::Effect::kWrites &&
                          step.primitive->name != "HyperMap";
    if (!is_plain && step.kind != StepKind::kClosure) return false;
  }
  return false;
}

Tree Pick(const Site& site, const Tree& tuple, const Tree& index) {
  Emitter& emitter = site.emitter;
  if (const std::optional<size_t> position = KnownPosition(index, tuple)) {
    return emitter.Part(tuple, *position);
  }
  const Operand selector = Selector(site, index);
  if (site.type.functions().size() > 1 &&
      site.step.primitive->id != ops::PrimitiveId::kTupleGetItem) {
    // The branch checks the index, but only if and when the function that is chosen is called.
    if (!IsCalledAtOnce(site)) CheckedPosition(emitter, selector, tuple.type.items().size());
    return Choice(site, ssa::Selection::kLayer, selector, emitter.Parts(tuple));
  }
  const bool needs_one_layout = site.type.parts().holds_function;
  const Value alike =
      needs_one_layout ? emitter.lattice().Tuple(std::vector(tuple.type.items().size(), site.type))
                       : tuple.type;
  return Emit(site, emitter.Find(ops::PrimitiveId::kTupleGetItem),
              {emitter.Pack(emitter.Coerce(tuple, alike)), selector},
              /*may_fail=*/true);
}

Tree TupleGetItem(const Site& site) { return Pick(site, site.operands[0], site.operands[1]); }

Tree SwitchLayer(const Site& site) { return Pick(site, site.operands[1], site.operands[0]); }

Tree TupleSetItem(const Site& site) {
  Emitter& emitter = site.emitter;
  if (const std::optional<size_t> position = KnownPosition(site.operands[1], site.operands[0])) {
    return emitter.WithPart(site.operands[0], *position, site.operands[2], site.type);
  }
  if (!site.type.Is(Kind::kTuple) || emitter.IsUpdatedWhole(site.type)) {
    return Emit(site, site.step.primitive, PackOperands(site), /*may_fail=*/true);
  }
  std::vector<Tree> items = emitter.Parts(site.operands[0]);
  const Operand position = CheckedPosition(emitter, Selector(site, site.operands[1]), items.size());
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    const Value type = site.type.items()[i];
    const Operand is_set = emitter.Call("Equal", {position, emitter.Int(i)});
    const Tree replacement = emitter.Coerce(site.operands[2], type);
    items[i] = emitter.Select(is_set, replacement, emitter.Coerce(items[i], type));
  }
  return Tree::Of(site.type, std::move(items));
}

Tree DictGetItem(const Site& site) {
  const std::vector<std::string>& names = site.operands[0].type.parts().names;
  const auto name = std::ranges::find(names, site.operands[1].type.constant()->text());
  return site.emitter.Part(site.operands[0], name - names.begin());
}

Tree MakeDict(const Site& site) {
  return Tree::Of(site.type, site.emitter.Parts(site.operands[1]));
}

Tree Untag(const Site& site) { return site.emitter.Part(site.operands[0], 0); }

Tree Load(const Site& site) {
  return Emit(site, site.emitter.Find(ops::PrimitiveId::kLoad),
              {site.operands[0].value, site.emitter.Constant(ir::Literal())});
}

// The entry has checked most conditions already.
Tree Requires(const Site& site) {
  const std::string_view condition = site.operands[0].type.constant()->text();
  return site.emitter.module().requirements.contains(condition) ? site.emitter.Known(site.type)
                                                                : Plain(site);
}

Tree ControlDepend(const Site& site) {
  return {site.type, site.emitter.Constant(ir::Literal::Bool(true))};
}

Tree Fill(const Site& site) {
  return {site.type, site.emitter.Filled(site.operands[0], site.step.primitive->name)};
}

// It may fail, because the entry may have been set with another type in another context.
Tree EnvGetItem(const Site& site) {
  ssa::Operands operands = PackOperands(site);
  if (site.type.Is(Kind::kTuple) && operands[1].type.is_sparse() &&
      !operands[2].type.Is(Kind::kTuple)) {
    operands[2] = ssa::NoRows(site.emitter, operands[2]);
  }
  return Emit(site, site.step.primitive, std::move(operands), /*may_fail=*/true);
}

}  // namespace

PrimitiveSpecializer::PrimitiveSpecializer(const ops::Registry& registry) {
  constexpr std::pair<std::string_view, Tree (*)(const Site&)> kSpecial[] = {
      {"Checkpoint", Enclose},
      {"ControlDepend", ControlDepend},
      {"CustomGradient", Enclose},
      {"Depend", Forward},
      {"DictGetItem", DictGetItem},
      {"Embed", KeyOfReference},
      {"EnvGetItem", EnvGetItem},
      {"GetRefValue", Load},
      {"Grad", Enclose},
      {"Identity", Forward},
      {"J", Enclose},
      {"Jinv", Untag},
      {"Jvp", Enclose},
      {"Load", Load},
      {"MakeDict", MakeDict},
      {"MakeKey", KnownOrPlain},
      {"MakeTuple", Gather},
      {"OnesLike", Fill},
      {"Partial", Enclose},
      {"Requires", Requires},
      {"Switch", Switch},
      {"SwitchLayer", SwitchLayer},
      {"TupleGetItem", TupleGetItem},
      {"TupleLen", KnownOrPlain},
      {"TupleSetItem", TupleSetItem},
      {"UpdateState", KnownOrPlain},
      {"ValueAndGrad", Enclose},
      {"Vmap", Enclose},
      {"ZerosLike", Fill}};
  for (const auto& [name, specialize] : kSpecial) {
    special_[registry.FindStandard(name)] = specialize;
  }
}

Tree PrimitiveSpecializer::Specialize(const PrimitiveSite& site) const {
  if (site.step.primitive == nullptr) return WithoutRule(site);
  // Only a graph with no body gives an undetermined value, and calling that has already failed.
  if (site.type.Is(Kind::kUndetermined)) return site.emitter.Unreachable(site.type);
  const auto special = special_.find(site.step.primitive);
  return special == special_.end() ? Plain(site) : special->second(site);
}

}  // namespace hypha::pipeline
