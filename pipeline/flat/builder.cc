#include "pipeline/flat/builder.h"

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
#include "ops/call.h"

namespace hypha::pipeline::flat {
namespace {

// Flat code makes functions and keys by other means than primitives, so only weights are left.
class WeightsOnly final : public ops::Surroundings {
 public:
  explicit WeightsOnly(const Program& program) : program_(program) {}
  std::span<const ir::Weight> weights() const override { return program_.weights; }
  Value Wrap(ops::Wrapper, std::span<const Value>) override { return {}; }
  std::optional<int32_t> KeyOfArgument() override { return std::nullopt; }
  int32_t NumberedKey(int64_t) override { return abstract::kUnknownIdentity; }

 private:
  const Program& program_;
};

bool IsKnownWhole(Value type) {
  return type.constant() ||
         (type.identity() != abstract::kUnknownIdentity && !type.parts().detached);
}

}  // namespace

Atom Builder::NewVariable(Value type) {
  definitions_.push_back(kNone);
  origins_.push_back(kNone);
  return {type, static_cast<int32_t>(definitions_.size()) - 1};
}

std::vector<Atom> Builder::NewVariables(std::span<const Value> types) {
  std::vector<Atom> variables;
  variables.reserve(types.size());
  for (const Value type : types) variables.push_back(NewVariable(type));
  return variables;
}

void Builder::Name(Atom atom, ir::NodeId origin) {
  if (atom.is_constant() || origin == kNone || origins_[atom.variable] != kNone) return;
  if (!program_.source.nodes[origin].name.empty()) origins_[atom.variable] = origin;
}

Atom Builder::Folded(Atom atom) const {
  const bool carries_sensitivity =
      atom.type.is_numeric() || atom.type.Is(Kind::kRef) || atom.type.Is(Kind::kTuple);
  const bool may_fold = folding_ == Folding::kEverything || !carries_sensitivity;
  return may_fold && IsKnownWhole(atom.type) ? Atom{atom.type} : atom;
}

Value Builder::Infer(const ops::Primitive& primitive, std::span<const Atom> operands) {
  absl::InlinedVector<Value, 8> types;
  for (const Atom& operand : operands) {
    if (operand.type.Is(Kind::kPoison)) return operand.type;
    if (operand.type.parts().holds_undetermined) return lattice().Of(Kind::kUndetermined);
    types.push_back(lattice().Read(operand.type));
    if (primitive.KeepsReference(static_cast<int>(types.size()) - 1)) types.back() = operand.type;
  }
  WeightsOnly surroundings(program_);
  ops::Call call(primitive, types, lattice(), &surroundings);
  const Value type = primitive.infer(call);
  if (!type || type.Is(Kind::kPoison)) call.Fail("it has no type here");
  if (!call.failed()) return type;
  failure_ = call.failure()->message;
  return lattice().Of(Kind::kPoison);
}

Atom Builder::Call(std::string_view name, std::span<const Atom> operands) {
  const Atom poison = {lattice().Of(Kind::kPoison)};
  const ops::Primitive* primitive = program_.registry.Find(name);
  if (primitive == nullptr) {
    failure_ = absl::StrCat("there is no primitive named ", name);
    return poison;
  }
  Statement statement{.primitive = primitive, .operands = {operands.begin(), operands.end()}};
  if (operands.size() != primitive->params.size()) {
    const auto binding =
        ir::BindArguments(name, primitive->params, static_cast<int>(operands.size()), {});
    if (!binding.ok()) {
      failure_ = binding.status().message();
      return poison;
    }
    for (size_t i = operands.size(); i < primitive->params.size(); ++i) {
      const std::optional<ir::Literal>& default_value = primitive->params[i].default_value;
      if (default_value) statement.operands.push_back(Constant(*default_value));
    }
  }
  const Value type = Infer(*primitive, statement.operands);
  return type.Is(Kind::kPoison) ? poison : Add(std::move(statement), type);
}

Atom Builder::AddInferringAgain(Statement statement, Value type) {
  if (statement.primitive->infer != nullptr && !statement.is_checked) {
    // A rule that now fails will fail when run, if the statement is ever reached.
    const Value inferred = Infer(*statement.primitive, statement.operands);
    const bool is_value = !inferred.Is(Kind::kPoison) && !inferred.Is(Kind::kBottom);
    if (is_value && lattice().LiesWithin(inferred, type)) type = inferred;
  }
  return Add(std::move(statement), type);
}

bool Builder::IsFoldable(const Statement& statement, Value type) const {
  if (statement.is_checked || statement.primitive->effect == ops::Effect::kWrites) return false;
  return IsKnownWhole(type) &&
         (folding_ == Folding::kEverything || statement.primitive->flow == ops::Flow::kZero ||
          std::ranges::all_of(statement.operands, &Atom::is_constant));
}

Atom Builder::Add(Statement statement, Value type) {
  if (IsFoldable(statement, type)) return {type};
  if (const Atom simpler = Rewrite(statement, type)) return simpler;
  for (int i = 0; i < std::ssize(statement.operands); ++i) {
    Atom& operand = statement.operands[i];
    if (!statement.primitive->KeepsReference(i)) operand = Read(operand);
  }
  return Append(std::move(statement), type);
}

Atom Builder::Append(Statement statement, Value type) {
  const auto index = static_cast<int32_t>(statements_.size());
  const ops::Effect effect = statement.primitive->effect;
  if (effect == ops::Effect::kWrites) {
    last_write_ = index;
  } else {
    const size_t hash = absl::HashOf(statement.primitive, type, statement.operands);
    const auto [entry, is_new] = shared_.try_emplace(hash, index);
    if (!is_new) {
      const Statement& twin = statements_[entry->second];
      if (twin.primitive == statement.primitive && twin.operands == statement.operands &&
          twin.results[0].type == type && twin.is_checked == statement.is_checked &&
          (effect == ops::Effect::kNone || entry->second > last_write_)) {
        return twin.results[0];
      }
      entry->second = index;
    }
  }
  const Atom result = NewVariable(type);
  definitions_.back() = index;
  statement.location = location_;
  statement.results = {result};
  statements_.push_back(std::move(statement));
  return result;
}

std::vector<Atom> Builder::Transfer(Op op, int32_t target, std::span<const Atom> operands,
                                    std::span<const Value> result_types) {
  const auto index = static_cast<int32_t>(statements_.size());
  std::vector<Atom> results = NewVariables(result_types);
  statements_.push_back({.op = op,
                         .target = target,
                         .location = location_,
                         .operands = {operands.begin(), operands.end()},
                         .results = {results.begin(), results.end()}});
  if (op != Op::kClosure) last_write_ = index;
  for (Atom& result : results) {
    definitions_[result.variable] = index;
    result = Folded(result);
  }
  return results;
}

std::vector<Atom> Builder::Invoke(FamilyId method, Atom closure, std::span<const Atom> arguments) {
  std::vector<Atom> operands = {closure};
  operands.insert(operands.end(), arguments.begin(), arguments.end());
  return Transfer(Op::kInvoke, method, operands, program_.families[method].results);
}

Atom Builder::Closure(ClosureKindId kind, std::span<const Atom> captures) {
  return Transfer(Op::kClosure, kind, captures, {{lattice().Of(Kind::kFunction)}}).front();
}

Atom Builder::Tuple(std::span<const Atom> items) {
  return Add({.primitive = known().make_tuple, .operands = {items.begin(), items.end()}},
             lattice().Tuple(TypesOf(items)));
}

Atom Builder::Item(Atom tuple, int64_t index) {
  if (!tuple.type.Is(Kind::kTuple)) return Call("TupleGetItem", {tuple, Int(index)});
  return Add({.primitive = known().get_item, .operands = {tuple, Int(index)}},
             tuple.type.items()[index]);
}

Atom Builder::Read(Atom value) {
  if (!value.type.parts().holds_reference) return value;
  if (!value.type.Is(Kind::kTuple)) {
    return Append({.primitive = known().load, .operands = {value, Constant(ir::Literal())}},
                  lattice().Read(value.type));
  }
  std::vector<Atom> items;
  for (int64_t i = 0; i < std::ssize(value.type.items()); ++i)
    items.push_back(Read(Item(value, i)));
  return Tuple(items);
}

Atom Builder::Claim(Atom value, Value type) {
  return Add({.is_checked = true, .primitive = known().identity, .operands = {value}}, type);
}

const Statement* Builder::DefinitionOf(Atom atom) const {
  if (atom.is_constant() || definitions_[atom.variable] == kNone) return nullptr;
  return &statements_[definitions_[atom.variable]];
}

const Statement* Builder::DefinitionBy(const ops::Primitive* primitive, Atom atom) const {
  const Statement* definition = DefinitionOf(atom);
  return definition != nullptr && definition->primitive == primitive ? definition : nullptr;
}

Code Builder::Finish(std::vector<Atom> parameters, std::vector<Atom> results) {
  statements_.shrink_to_fit();
  return {std::move(parameters), std::move(statements_), std::move(results), std::move(origins_)};
}

}  // namespace hypha::pipeline::flat
