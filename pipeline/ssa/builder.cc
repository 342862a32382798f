#include "pipeline/ssa/builder.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "glog/logging.h"
#include "ir/binding.h"
#include "ops/definition/call.h"

namespace hypha::ssa {
namespace {

// SSA code makes functions and keys by other means than primitives, so only weights are left.
class WeightsOnly final : public ops::InferenceHost {
 public:
  explicit WeightsOnly(const Module& module) : module_(module) {}
  std::span<const ir::Weight> weights() const override { return module_.weights; }
  Type Wrap(ops::Wrapper, std::span<const Type>) override { return {}; }
  std::optional<int32_t> KeyOfArgument() override { return std::nullopt; }
  int32_t NumberedKey(int64_t) override { return abstract::kUnknownIdentity; }

 private:
  const Module& module_;
};

bool IsKnownWhole(Type type) {
  return type.constant() ||
         (type.identity() != abstract::kUnknownIdentity && !type.parts().detached);
}

}  // namespace

Operand Builder::NewVariable(Type type) {
  definitions_.push_back(kNone);
  origins_.push_back(kNone);
  return {type, static_cast<int32_t>(definitions_.size()) - 1};
}

std::vector<Operand> Builder::NewVariables(std::span<const Type> types) {
  std::vector<Operand> variables;
  variables.reserve(types.size());
  for (const Type type : types) variables.push_back(NewVariable(type));
  return variables;
}

void Builder::Name(Operand value, ir::NodeId origin) {
  if (value.is_constant() || origin == kNone || origins_[value.variable] != kNone) return;
  if (!module_.source.nodes[origin].name.empty()) origins_[value.variable] = origin;
}

Operand Builder::Folded(Operand value) const {
  const bool carries_sensitivity =
      value.type.is_numeric() || value.type.Is(Kind::kRef) || value.type.Is(Kind::kTuple);
  const bool may_fold = folding_ == Folding::kEverything || !carries_sensitivity;
  return may_fold && IsKnownWhole(value.type) ? Operand{value.type} : value;
}

Type Builder::Infer(const ops::Primitive& primitive, std::span<const Operand> operands) {
  absl::InlinedVector<Type, 8> types;
  for (const Operand& operand : operands) {
    if (operand.type.Is(Kind::kPoison)) return operand.type;
    if (operand.type.parts().holds_undetermined) return lattice().Of(Kind::kUndetermined);
    types.push_back(lattice().Read(operand.type));
    if (primitive.KeepsReference(static_cast<int>(types.size()) - 1)) types.back() = operand.type;
  }
  WeightsOnly host(module_);
  ops::Call call(primitive, types, lattice(), &host);
  const Type type = primitive.infer(call);
  if (!type || type.Is(Kind::kPoison)) call.Fail("it has no type here");
  if (!call.failed()) return type;
  failure_ = call.failure()->message;
  return lattice().Of(Kind::kPoison);
}

Operand Builder::Call(std::string_view name, std::span<const Operand> operands) {
  const Operand poison = {lattice().Of(Kind::kPoison)};
  const ops::Primitive* primitive = module_.registry.Find(name);
  if (primitive == nullptr) {
    failure_ = absl::StrCat("there is no primitive named ", name);
    return poison;
  }
  Instruction instruction{.primitive = primitive, .operands = {operands.begin(), operands.end()}};
  if (operands.size() != primitive->params.size()) {
    const auto binding =
        ir::BindArguments(name, primitive->params, static_cast<int>(operands.size()), {});
    if (!binding.ok()) {
      failure_ = binding.status().message();
      return poison;
    }
    for (size_t i = operands.size(); i < primitive->params.size(); ++i) {
      const std::optional<ir::Literal>& default_value = primitive->params[i].default_value;
      if (default_value) instruction.operands.push_back(Constant(*default_value));
    }
  }
  const Type type = Infer(*primitive, instruction.operands);
  return type.Is(Kind::kPoison) ? poison : Add(std::move(instruction), type);
}

Operand Builder::AddInferringAgain(Instruction instruction, Type type) {
  if (instruction.primitive->infer != nullptr && !instruction.is_checked) {
    // A rule that now fails will fail when run, if the instruction is ever reached.
    const Type inferred = Infer(*instruction.primitive, instruction.operands);
    const bool is_value = !inferred.Is(Kind::kPoison) && !inferred.Is(Kind::kBottom);
    if (is_value && lattice().LiesWithin(inferred, type)) type = inferred;
  }
  return Add(std::move(instruction), type);
}

bool Builder::IsFoldable(const Instruction& instruction, Type type) const {
  if (instruction.is_checked || instruction.primitive->effect == ops::Effect::kWrites) return false;
  return IsKnownWhole(type) &&
         (folding_ == Folding::kEverything || instruction.primitive->flow == ops::Flow::kZero ||
          std::ranges::all_of(instruction.operands, &Operand::is_constant));
}

Operand Builder::Add(Instruction instruction, Type type) {
  if (IsFoldable(instruction, type)) return {type};
  if (const Operand simpler = Rewrite(instruction, type)) return simpler;
  for (int i = 0; i < std::ssize(instruction.operands); ++i) {
    Operand& operand = instruction.operands[i];
    if (!instruction.primitive->KeepsReference(i)) operand = Read(operand);
  }
  return Append(std::move(instruction), type);
}

Operand Builder::Append(Instruction instruction, Type type) {
  const auto index = static_cast<int32_t>(instructions_.size());
  const ops::Effect effect = instruction.primitive->effect;
  if (effect == ops::Effect::kWrites) {
    last_write_ = index;
  } else {
    const size_t hash = absl::HashOf(instruction.primitive, type, instruction.operands);
    const auto [entry, is_new] = shared_.try_emplace(hash, index);
    if (!is_new) {
      const Instruction& twin = instructions_[entry->second];
      if (twin.primitive == instruction.primitive && twin.operands == instruction.operands &&
          twin.results[0].type == type && twin.is_checked == instruction.is_checked &&
          (effect == ops::Effect::kNone || entry->second > last_write_)) {
        return twin.results[0];
      }
      entry->second = index;
    }
  }
  const Operand result = NewVariable(type);
  definitions_.back() = index;
  instruction.location = location_;
  instruction.results = {result};
  instructions_.push_back(std::move(instruction));
  return result;
}

std::vector<Operand> Builder::EmitCall(Opcode opcode, int32_t target,
                                       std::span<const Operand> operands,
                                       std::span<const Type> result_types) {
  const auto index = static_cast<int32_t>(instructions_.size());
  std::vector<Operand> results = NewVariables(result_types);
  instructions_.push_back({.opcode = opcode,
                           .target = target,
                           .location = location_,
                           .operands = {operands.begin(), operands.end()},
                           .results = {results.begin(), results.end()}});
  if (opcode != Opcode::kClosure) last_write_ = index;
  for (Operand& result : results) {
    definitions_[result.variable] = index;
    result = Folded(result);
  }
  return results;
}

std::vector<Operand> Builder::Invoke(CalleeSetId method, Operand closure,
                                     std::span<const Operand> arguments) {
  std::vector<Operand> operands = {closure};
  operands.insert(operands.end(), arguments.begin(), arguments.end());
  return EmitCall(Opcode::kInvoke, method, operands, module_.callee_sets[method].results);
}

Operand Builder::Closure(ClosureKindId kind, std::span<const Operand> captures) {
  return EmitCall(Opcode::kClosure, kind, captures, {{lattice().Of(Kind::kFunction)}}).front();
}

Operand Builder::Tuple(std::span<const Operand> items) {
  return Add({.primitive = known().make_tuple, .operands = {items.begin(), items.end()}},
             lattice().Tuple(TypesOf(items)));
}

Operand Builder::Item(Operand tuple, int64_t index) {
  if (!tuple.type.Is(Kind::kTuple)) return Call("TupleGetItem", {tuple, Int(index)});
  return Add({.primitive = known().get_item, .operands = {tuple, Int(index)}},
             tuple.type.items()[index]);
}

Operand Builder::Read(Operand value) {
  if (!value.type.parts().holds_reference) return value;
  if (!value.type.Is(Kind::kTuple)) {
    return Append({.primitive = known().load, .operands = {value, Constant(ir::Literal())}},
                  lattice().Read(value.type));
  }
  std::vector<Operand> items;
  for (int64_t i = 0; i < std::ssize(value.type.items()); ++i)
    items.push_back(Read(Item(value, i)));
  return Tuple(items);
}

Operand Builder::Guard(Operand value, Type type) {
  return Add({.is_checked = true, .primitive = known().identity, .operands = {value}}, type);
}

const Instruction* Builder::DefinitionOf(Operand value) const {
  if (value.is_constant() || definitions_[value.variable] == kNone) return nullptr;
  return &instructions_[definitions_[value.variable]];
}

const Instruction* Builder::DefinitionBy(const ops::Primitive* primitive, Operand value) const {
  const Instruction* definition = DefinitionOf(value);
  return definition != nullptr && definition->primitive == primitive ? definition : nullptr;
}

Block Builder::Finish(std::vector<Operand> parameters, std::vector<Operand> results) {
  instructions_.shrink_to_fit();
  return {std::move(parameters), std::move(instructions_), std::move(results), std::move(origins_)};
}

}  // namespace hypha::ssa
