#include "pipeline/transforms/forward/rules.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/ssa/sums.h"
#include "pipeline/transforms/common/copier.h"
#include "pipeline/transforms/common/dependence.h"
#include "pipeline/transforms/reverse/adjoints.h"
#include "pipeline/transforms/reverse/custom_gradient.h"
#include "pipeline/transforms/reverse/rules.h"

namespace hypha::pipeline {
namespace {

using ssa::Builder;
using ssa::Instruction;
using ssa::Opcode;
using ssa::Operand;
using ssa::PrimitiveId;
using ssa::Type;

// A primitive that is linear in these operands taken together, with a bit for each.
struct Linear {
  std::string_view name;
  uint32_t operands = 0b1;
};

// clang-format off
constexpr Linear kLinear[] = {
    {"Add", 0b11}, {"AddN"}, {"AddRows", 0b101}, {"BroadcastTo"}, {"Cast"}, {"Concat"}, {"CumSum"},
    {"EnvAdd", 0b11}, {"EnvOf", 0b10}, {"EnvSetItem", 0b101}, {"ExpandDims"}, {"Fill", 0b100},
    {"Flatten"}, {"Gather"}, {"GatherElements"}, {"GatherNd"}, {"MakeTuple", ops::kEveryArgument},
    {"Neg"}, {"Pad"}, {"ReduceMean"}, {"ReduceSum"}, {"Reshape"}, {"ScalarToTensor"},
    {"Scatter", 0b101}, {"ScatterElements", 0b101}, {"ScatterNd", 0b101}, {"Select", 0b110},
    {"Slice"}, {"Split"}, {"Squeeze"}, {"Stack"}, {"StridedSlice"}, {"StridedSliceGrad"},
    {"Sub", 0b11}, {"Switch", 0b110}, {"TensorToScalar"}, {"Tile"}, {"Transpose"},
    {"TupleGetItem"}, {"TupleSetItem", 0b101}, {"UpdateSlice", 0b11}};
// clang-format on

// These are linear in each of their first two operands.
constexpr std::string_view kProducts[] = {"BatchMatMul", "MatMul", "Mul"};

bool IsSet(uint32_t bits, size_t position) {
  return bits == ops::kEveryArgument || (position < 32 && (bits >> position & 1) != 0);
}

// Applies the instruction's primitive to other operands, which give a tangent of its result.
Operand Reapply(Builder& builder, const Instruction& instruction,
                std::span<const Operand> operands) {
  return builder.Add({.is_sum = instruction.is_sum,
                      .primitive = instruction.primitive,
                      .operands = {operands.begin(), operands.end()}},
                     builder.lattice().Sensitivity(instruction.results[0].type));
}

// The operand whose tangent is that of the result, if the instruction only hands a value on.
const Dual* FindHandedOn(const Instruction& instruction, std::span<const Dual> operands,
                         abstract::Lattice& lattice) {
  if (instruction.opcode == Opcode::kCheck || instruction.Calls(PrimitiveId::kLoad) ||
      instruction.Calls(PrimitiveId::kDepend) || instruction.Calls(PrimitiveId::kIdentity) ||
      (instruction.Calls(PrimitiveId::kGetRefOrigin) && !operands[0].value.type.parts().detached)) {
    return &operands[0];
  }
  if (instruction.Calls(PrimitiveId::kMakeRef)) return &operands[1];
  // A row-sparse entry has no tangent. That is an error only when the entry is read.
  if (instruction.Calls(PrimitiveId::kEnvSetItem) && operands[1].value.type.is_sparse()) {
    return &operands[0];
  }
  const bool is_sum = instruction.Calls(PrimitiveId::kAdd);
  if (!is_sum && !instruction.Calls(PrimitiveId::kSub)) return nullptr;
  const Type type = lattice.Sensitivity(instruction.results[0].type);
  for (const int side : {0, 1}) {
    const Dual& other = operands[1 - side];
    const bool keeps_shape =
        instruction.is_sum || ssa::HasFixedSizes(type) || other.value.type.shape() == ir::Shape();
    if (!other.is_active() && (is_sum || side == 0) && keeps_shape &&
        operands[side].tangent.type == type) {
      return &operands[side];
    }
  }
  return nullptr;
}

Operand ThroughProduct(Builder& builder, const Instruction& instruction,
                       std::span<const Dual> operands) {
  Operand sum;
  for (const int side : {0, 1}) {
    if (!operands[side].is_active()) continue;
    std::vector<Operand> factors = ValuesOf(operands);
    factors[side] = operands[side].tangent;
    const Operand term = Reapply(builder, instruction, factors);
    sum = sum ? ssa::Sum(builder, sum, term) : term;
  }
  return sum;
}

Operand ThroughEntry(Builder& builder, const Instruction& instruction,
                     std::span<const Dual> operands, Operand result) {
  const Operand key = operands[1].value;
  if (key.type.is_sparse()) {
    return ssa::Missing(builder, result,
                        "cannot differentiate EnvGetItem: a row-sparse entry has no tangent");
  }
  const Operand entry =
      Reapply(builder, instruction,
              {{TangentOrZero(builder, operands[0]), key, TangentOrZero(builder, {result})}});
  if (!operands[2].is_active()) return entry;
  return builder.Call(
      "Switch", {builder.Call("EnvHas", {operands[0].value, key}), entry, operands[2].tangent});
}

// Applies the transpose of `pullback`, whose last parameters are the seeds for `results`.
std::vector<Operand> ApplyTranspose(Builder& builder, Transform& reverse, ssa::FunctionId pullback,
                                    std::vector<Operand> arguments,
                                    std::span<const Operand> results,
                                    std::span<const Operand> tangents) {
  // A linear function has one derivative everywhere, so any seeds will do.
  for (const Operand& result : results) arguments.push_back(builder.Call("ZerosLike", {result}));
  const Operand closure = builder.CallFunction(reverse.ForwardOf(pullback), arguments).back();
  const std::vector<Operand> all = builder.Invoke(
      reverse.Of(builder.module().functions[pullback].callee_set).backward, closure, tangents);
  return {all.end() - std::ssize(results), all.end()};
}

Operand ThroughGradientRule(Builder& builder, Transform& reverse, const Instruction& instruction,
                            std::span<const Dual> operands, Operand result) {
  // The rule is written for a block that holds only this call, and `values` has its variables.
  std::vector<Operand> values = ValuesOf(operands);
  values.push_back(result);
  ssa::Block block;
  block.names.assign(values.size(), ssa::kNone);
  Instruction call = {.primitive = instruction.primitive};
  for (int32_t i = 0; i < std::ssize(values); ++i) {
    const bool is_active = i == std::ssize(operands) || operands[i].is_active();
    call.operands.push_back(
        {values[i].type, values[i].is_constant() && !is_active ? ssa::kNone : i});
  }
  call.results = {call.operands.back()};
  call.operands.pop_back();

  BackwardBuilder backward(builder.module(), block);
  backward.MoveTo(builder.position());
  const Operand seed = backward.NewVariable(builder.lattice().Sensitivity(result.type));
  Adjoint of_result;
  backward.AddDense(of_result, result.type, seed);
  std::vector<Adjoint> adjoints(operands.size());
  std::vector<Adjoint*> wanted;
  for (size_t i = 0; i < operands.size(); ++i) {
    wanted.push_back(operands[i].is_active() ? &adjoints[i] : nullptr);
  }
  ApplyGradientRule(backward, call, of_result, wanted);
  std::vector<Operand> sensitivities;
  std::vector<Operand> tangents;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (adjoints[i].IsZero()) continue;
    sensitivities.push_back(backward.Dense(adjoints[i], call.operands[i]));
    tangents.push_back(operands[i].tangent);
  }
  if (tangents.empty()) return {};
  std::vector<Operand> parameters = backward.saved_variables();
  parameters.push_back(seed);
  ssa::Block pullback = backward.Finish(parameters, sensitivities);
  // A sensitivity that does not exist does not depend on the seed, so it would transpose to zero.
  for (const Instruction& step : pullback.instructions) {
    if (step.Calls(PrimitiveId::kNoGradient)) {
      return builder.Call("NoGradient", {step.operands[0], result});
    }
  }
  std::vector<Operand> arguments;
  for (const Operand& saved : backward.saved_primals()) arguments.push_back(values[saved.variable]);
  const ssa::FunctionId function = builder.module().AddFunction(
      instruction.primitive->name, instruction.position.location, std::move(pullback));
  return ApplyTranspose(builder, reverse, function, arguments, {&result, 1}, tangents).front();
}

// Why forward mode cannot use a custom gradient here. It is empty if it can.
std::string ObjectionToCustomGradient(const ssa::Module& module,
                                      const ssa::PendingTransform& custom,
                                      std::span<const Dual> untaken, size_t seed_count) {
  if (std::ranges::any_of(untaken, &Dual::is_active)) return std::string(kCapturedByCustomGradient);
  std::vector<int32_t> seeds(seed_count);
  std::iota(seeds.begin(), seeds.end(),
            module.functions[custom.subject].block.parameters.size() - seed_count);
  if (!Dependence(module, Dependence::Of::kElements, custom.subject, seeds).marks_a_selector()) {
    return "";
  }
  return "cannot use a CustomGradient in forward mode when its backward function branches on dy; "
         "use J or Grad";
}

}  // namespace

std::vector<Operand> ValuesOf(std::span<const Dual> duals) {
  std::vector<Operand> values;
  std::ranges::transform(duals, std::back_inserter(values), &Dual::value);
  return values;
}

Operand TangentOrZero(Builder& builder, const Dual& dual) {
  return dual.is_active() ? dual.tangent : builder.Call("ZerosLike", {dual.value});
}

Dual PushThrough(Builder& builder, Transform& reverse, const Instruction& instruction,
                 std::span<const Dual> operands) {
  const auto add_primal = [&] { return AddCopy(builder, instruction, ValuesOf(operands)).front(); };
  if (const Dual* source = FindHandedOn(instruction, operands, builder.lattice())) {
    const Operand result = add_primal();
    if (!source->is_active()) return {result};
    return {result, builder.Guard(source->tangent, builder.lattice().Sensitivity(result.type))};
  }
  const bool is_standard = instruction.primitive != nullptr && !instruction.primitive->is_custom;
  const std::string_view name = is_standard ? instruction.primitive->name : std::string_view();
  if (const auto* linear = std::ranges::find(kLinear, name, &Linear::name);
      linear != std::end(kLinear)) {
    // Zeros are made first, so that the primitive can still update its operand in place.
    std::vector<Operand> tangents = ValuesOf(operands);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (IsSet(linear->operands, i)) tangents[i] = TangentOrZero(builder, operands[i]);
    }
    return {add_primal(), Reapply(builder, instruction, tangents)};
  }
  const Operand result = add_primal();
  if (instruction.opcode == Opcode::kExternal) {
    return {result, ssa::Missing(builder, result, "cannot differentiate a graph that has no body")};
  }
  if (std::ranges::count(kProducts, name) > 0) {
    return {result, ThroughProduct(builder, instruction, operands)};
  }
  if (instruction.Calls(PrimitiveId::kNoGradient)) return {result, result};
  if (instruction.Calls(PrimitiveId::kEnvGetItem)) {
    return {result, ThroughEntry(builder, instruction, operands, result)};
  }
  return {result, ThroughGradientRule(builder, reverse, instruction, operands, result)};
}

std::vector<Dual> PushThroughCustomGradient(Builder& builder, Transform& reverse,
                                            const Instruction& instruction,
                                            std::span<const Dual> operands) {
  const ssa::Module& module = builder.module();
  const ssa::PendingTransform& custom = *module.callee_sets[instruction.target].pending;
  const std::vector<Operand> values = AddCopy(builder, instruction, ValuesOf(operands));
  std::vector<Operand> seeded;
  std::ranges::copy_if(values, std::back_inserter(seeded),
                       [](const Operand& value) { return ssa::IsDifferentiable(value.type); });
  const size_t untaken = UntakenOperandCount(module, instruction);
  const std::string objection =
      ObjectionToCustomGradient(module, custom, operands.first(untaken), seeded.size());
  std::vector<Operand> pushed;
  if (objection.empty()) {
    std::vector<Operand> arguments = ValuesOf(operands.subspan(untaken));
    std::ranges::copy(values, arguments.end() - std::ssize(values));
    std::vector<Operand> tangents;
    for (const int32_t position : custom.positions) {
      tangents.push_back(TangentOrZero(builder, operands[position]));
    }
    pushed = ApplyTranspose(builder, reverse, custom.subject, arguments, seeded, tangents);
  } else {
    for (const Operand& value : seeded) pushed.push_back(ssa::Missing(builder, value, objection));
  }
  std::vector<Dual> results;
  auto next = pushed.begin();
  for (const Operand& value : values) {
    const Operand tangent = ssa::IsDifferentiable(value.type) ? *next++ : Operand();
    results.push_back({value, ssa::HasTangent(value.type) ? tangent : Operand()});
  }
  return results;
}

}  // namespace hypha::pipeline
