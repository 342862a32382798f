#include "pipeline/transforms/reverse/transform.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "pipeline/ssa/sums.h"
#include "pipeline/transforms/reverse/adjoints.h"
#include "pipeline/transforms/reverse/checkpoint.h"
#include "pipeline/transforms/reverse/custom_gradient.h"
#include "pipeline/transforms/reverse/rules.h"

namespace hypha::pipeline {
namespace {

using ssa::Instruction;
using ssa::IsDifferentiable;
using ssa::Kind;
using ssa::Opcode;
using ssa::Operand;
using ssa::Type;

constexpr size_t kLead = 8;  // How many instructions ahead a walk prefetches.

// Whether one of these functions, or one that they reach, has a GetRefOrigin.
bool ReadsOrigins(const ssa::Module& module, std::span<const ssa::FunctionId> functions) {
  const std::vector<bool> reads = module.FunctionsThatReach(
      [](const Instruction& step) { return step.Calls(ops::PrimitiveId::kGetRefOrigin); });
  return std::ranges::any_of(functions, [&](ssa::FunctionId id) { return reads[id]; });
}

ssa::Block WithRoomForClosure(const ssa::Block& block) {
  ssa::Block copy;
  copy.instructions.reserve(block.instructions.size() + 1);
  copy = block;
  return copy;
}

// Writes forward(f) and backward(f) for one function.
class FunctionTransform {
 public:
  FunctionTransform(ssa::Module& module, Transform& transform, ssa::FunctionId id,
                    bool reads_origins)
      : module_(module),
        transform_(transform),
        id_(id),
        reads_origins_(reads_origins),
        primal_(module.functions[id]),
        forward_(WithRoomForClosure(primal_.block)),
        is_active_(forward_.variable_count()) {}

  void Write() {
    WriteForwardCalls();
    BackwardBuilder backward(module_, forward_);
    adjoints_.resize(forward_.variable_count());
    backward.MoveTo({primal_.location});
    const std::vector<Operand> seeds = Seed(backward);
    for (size_t i = forward_.instructions.size(); i-- > 0;) {
      if (i >= kLead) {
        abstract::Prefetch(&primal_.block.instructions[i - kLead]);
        abstract::Prefetch(&forward_.instructions[i - kLead]);
      }
      if (is_followed_[i])
        Reverse(backward, primal_.block.instructions[i], forward_.instructions[i]);
    }
    backward.MoveTo({primal_.location});
    std::vector<Operand> results = Collect(backward);

    const std::vector<Operand>& saved = backward.saved_primals();
    const ssa::ClosureKindId kind = module_.AddClosureKind(ssa::TypesOf(saved));
    std::vector<Operand> parameters = backward.saved_variables();
    parameters.insert(parameters.end(), seeds.begin(), seeds.end());
    const ssa::FunctionId method =
        module_.AddFunction(absl::StrCat(primal_.name, ".backward"), primal_.location,
                            transform_.Of(primal_.callee_set).backward, kind);
    forward_.results.push_back(NewClosureVariable());
    forward_.instructions.push_back({.opcode = Opcode::kClosure,
                                     .target = kind,
                                     .position = {primal_.location},
                                     .operands = {saved.begin(), saved.end()},
                                     .results = {forward_.results.back()}});
    module_.functions[method].block = backward.Finish(parameters, results);
    module_.functions[transform_.ForwardOf(id_)].block = std::move(forward_);
  }

 private:
  bool IsActive(const Operand& value) const {
    return !value.is_constant() && is_active_[value.variable];
  }
  void Activate(const Operand& value) { is_active_[value.variable] = IsDifferentiable(value.type); }

  bool IsCustom(const Instruction& instruction) const {
    return module_.TransformOf(instruction, ssa::TransformKind::kCustomGradient) != nullptr;
  }

  Operand NewClosureVariable() {
    forward_.names.push_back(ssa::kNone);
    return {module_.lattice.Of(Kind::kFunction), forward_.variable_count() - 1};
  }

  // Follows the instructions that a parameter's value reaches, and makes the calls among them give
  // their pullbacks too.
  void WriteForwardCalls() {
    for (const Operand& parameter : forward_.parameters) Activate(parameter);
    for (Instruction& instruction : forward_.instructions) {
      const auto is_active = [&](const Operand& value) { return IsActive(value); };
      const std::span<const Operand> inputs =
          std::span(instruction.operands).subspan(instruction.opcode == Opcode::kBranch ? 1 : 0);
      bool is_followed = std::ranges::any_of(inputs, is_active) &&
                         (instruction.opcode != Opcode::kPrimitive ||
                          instruction.primitive->flow != ops::Flow::kZero);
      if (is_followed) {
        for (const Operand& result : instruction.results) Activate(result);
        is_followed = std::ranges::any_of(instruction.results, is_active);
      }
      is_followed_.push_back(is_followed);
      if (!is_followed || !instruction.is_call() || IsCustom(instruction)) continue;
      if (instruction.opcode == Opcode::kCall) {
        instruction.target = transform_.ForwardOf(instruction.target);
      } else if (instruction.opcode == Opcode::kTransform) {
        instruction.opcode = Opcode::kCall;
        instruction.target = transform_.ForwardOfCheckpoint(instruction.target);
      } else {
        instruction.target = transform_.Of(instruction.target).forward;
      }
      instruction.results.push_back(NewClosureVariable());
    }
  }

  void AddInForm(BackwardBuilder& backward, const Operand& primal, Type form, Operand sensitivity) {
    if (IsActive(primal))
      backward.AddInForm(adjoints_[primal.variable], primal.type, form, sensitivity);
  }

  Operand InForm(BackwardBuilder& backward, const Operand& primal, Type form) {
    return backward.InForm(adjoints_[primal.variable], primal, form);
  }

  std::vector<Operand> Seed(BackwardBuilder& backward) {
    const ssa::Types& forms = module_.callee_sets[primal_.callee_set].results;
    std::vector<Operand> seeds =
        backward.NewVariables(ssa::SensitivityTypes(module_.lattice, forms));
    auto seed = seeds.begin();
    for (size_t i = 0; i < forms.size(); ++i) {
      if (IsDifferentiable(forms[i])) AddInForm(backward, forward_.results[i], forms[i], *seed++);
    }
    return seeds;
  }

  std::vector<Operand> Collect(BackwardBuilder& backward) {
    const int captures = module_.CaptureCount(id_);
    std::vector<Operand> results;
    if (primal_.closure_kind != ssa::kNone) {
      Operand env = backward.EmptyEnv();
      for (int i = 0; i < captures; ++i) {
        const Operand& parameter = forward_.parameters[i];
        if (adjoints_[parameter.variable].IsZero()) continue;
        const ssa::Capture& capture = module_.closure_kinds[primal_.closure_kind].captures[i];
        env = backward.Call("EnvSetItem", {env, ssa::KeyOf(module_.lattice, capture),
                                           InForm(backward, parameter, capture.type)});
      }
      results.push_back(env);
    }
    const ssa::Types& forms = module_.callee_sets[primal_.callee_set].parameters;
    for (size_t i = 0; i < forms.size(); ++i) {
      if (!IsDifferentiable(forms[i])) continue;
      results.push_back(InForm(backward, forward_.parameters[captures + i], forms[i]));
    }
    return results;
  }

  void Reverse(BackwardBuilder& backward, const Instruction& primal, const Instruction& forward) {
    const auto is_zero = [&](const Operand& result) { return adjoints_[result.variable].IsZero(); };
    if (std::ranges::all_of(primal.results, is_zero)) return;
    backward.MoveTo(primal.position);
    if (IsCustom(primal)) return ReverseCustom(backward, primal);
    if (primal.is_call()) return ReverseCall(backward, primal, forward.results.back());
    if (primal.Calls(ops::PrimitiveId::kDepend)) return ReverseWeight(backward, primal);
    Adjoint result = std::move(adjoints_[primal.results[0].variable]);
    if (primal.opcode == Opcode::kClosure) {
      return ReverseClosure(backward, primal.target, primal.operands, result.dense);
    }
    if (primal.opcode == Opcode::kExternal) return ReverseExternal(backward, primal);
    ReversePrimitive(backward, primal, std::move(result));
  }

  // Depend(weight, bundle) takes a weight out of the bundle that pipeline/analysis/captures.h
  // describes. The weight's sensitivity becomes an entry in that of the bundle.
  void ReverseWeight(BackwardBuilder& backward, const Instruction& primal) {
    const Type weight = primal.operands[0].type;
    const Operand key = ssa::KeyOf(module_.lattice, {weight, weight.identity()});
    adjoints_[primal.operands[1].variable].rows.push_back(
        {key, InForm(backward, primal.results[0], weight)});
  }

  // The item that was replaced gets zero, and the new item gets what its place received.
  void ReverseSetItem(BackwardBuilder& backward, const Instruction& primal, const Adjoint& result) {
    const Operand& tuple = primal.operands[0];
    const Operand& item = primal.operands[2];
    const Operand index = backward.Saved(primal.operands[1]);
    const Operand dense = backward.Dense(result, primal.results[0]);
    if (IsActive(item)) {
      backward.AddDense(adjoints_[item.variable], item.type,
                        backward.Call("TupleGetItem", {dense, index}));
    }
    if (!IsActive(tuple)) return;
    const Operand replaced = backward.Call("TupleGetItem", {backward.Saved(tuple), index});
    const Operand zeros = backward.Call("ZerosLike", {replaced});
    backward.AddDense(adjoints_[tuple.variable], tuple.type,
                      backward.Call("TupleSetItem", {dense, index, zeros}));
  }

  void ReverseClosure(BackwardBuilder& backward, ssa::ClosureKindId kind,
                      std::span<const Operand> operands, Operand env) {
    const std::span<const ssa::Capture> captures = module_.closure_kinds[kind].captures;
    for (size_t i = 0; i < captures.size(); ++i) {
      if (!IsActive(operands[i]) || !IsDifferentiable(captures[i].type)) continue;
      const Operand zero = ssa::Zero(backward, backward.Saved(operands[i]), captures[i].type);
      AddInForm(backward, operands[i], captures[i].type,
                backward.Call("EnvGetItem", {env, ssa::KeyOf(module_.lattice, captures[i]), zero}));
    }
  }

  void ReverseCall(BackwardBuilder& backward, const Instruction& primal, Operand pullback) {
    const ssa::CalleeSetId id = module_.CalleeSetOf(primal);
    const ssa::CalleeSet& callee_set = module_.callee_sets[id];
    std::vector<Operand> seeds;
    for (size_t i = 0; i < callee_set.results.size(); ++i) {
      if (!IsDifferentiable(callee_set.results[i])) continue;
      seeds.push_back(InForm(backward, primal.results[i], callee_set.results[i]));
    }
    const std::vector<Operand> results =
        backward.Invoke(transform_.Of(id).backward, backward.Saved(pullback), seeds);
    auto result = results.begin();
    if (primal.opcode == Opcode::kInvoke) {
      AddInForm(backward, primal.operands[0], primal.operands[0].type, *result++);
    } else if (callee_set.selection == ssa::Selection::kMethod) {
      ReverseClosure(backward, module_.functions[primal.target].closure_kind, primal.operands,
                     *result++);
    }
    const int first = module_.FirstArgument(primal);
    for (size_t i = 0; i < callee_set.parameters.size(); ++i) {
      if (!IsDifferentiable(callee_set.parameters[i])) continue;
      AddInForm(backward, primal.operands[first + i], callee_set.parameters[i], *result++);
    }
  }

  // The pullback is given the instruction's results, and not the operands that they copy, so that a
  // second derivative goes through the custom gradient again.
  void ReverseCustom(BackwardBuilder& backward, const Instruction& primal) {
    const ssa::PendingTransform& custom = *module_.callee_sets[primal.target].pending;
    const size_t untaken = UntakenOperandCount(module_, primal);
    std::vector<Operand> arguments;
    for (size_t i = 0; i < primal.operands.size() - primal.results.size(); ++i) {
      const Operand& operand = primal.operands[i];
      if (i >= untaken) {
        arguments.push_back(backward.Saved(operand));
      } else if (IsActive(operand)) {
        backward.AddMissing(adjoints_[operand.variable], operand,
                            std::string(kCapturedByCustomGradient));
      }
    }
    for (const Operand& result : primal.results) arguments.push_back(backward.Saved(result));
    for (const Operand& result : primal.results) {
      if (IsDifferentiable(result.type)) arguments.push_back(InForm(backward, result, result.type));
    }
    const std::vector<Operand> sensitivities = backward.CallFunction(custom.subject, arguments);
    for (size_t i = 0; i < sensitivities.size(); ++i) {
      const Operand& operand = primal.operands[custom.positions[i]];
      AddInForm(backward, operand, operand.type, sensitivities[i]);
    }
  }

  void ReverseExternal(BackwardBuilder& backward, const Instruction& primal) {
    const std::string reason =
        primal.target == ssa::kNone
            ? "cannot differentiate a function known only by its signature"
            : absl::StrCat("cannot differentiate @", module_.externals[primal.target].name,
                           ": it has no body");
    for (const Operand& operand : primal.operands) {
      if (IsActive(operand)) backward.AddMissing(adjoints_[operand.variable], operand, reason);
    }
  }

  void ReversePrimitive(BackwardBuilder& backward, const Instruction& primal, Adjoint result) {
    const auto pass = [&](const Operand& operand, Adjoint adjoint) {
      if (IsActive(operand))
        backward.AddAdjoint(adjoints_[operand.variable], operand.type, std::move(adjoint));
    };
    if (primal.Calls(ops::PrimitiveId::kLoad) || primal.opcode == Opcode::kCheck) {
      return pass(primal.operands[0], std::move(result));
    }
    // The terms of a sum of sensitivities have its shape, so there is no broadcast to undo.
    if (primal.is_sum) {
      pass(primal.operands[0], result);
      return pass(primal.operands[1], std::move(result));
    }
    if (primal.Calls(ops::PrimitiveId::kMakeTuple)) {
      for (size_t i = 0; i < result.items.size(); ++i) {
        pass(primal.operands[i], std::move(result.items[i]));
      }
      return;
    }
    if (primal.Calls(ops::PrimitiveId::kTupleGetItem)) {
      const Operand& tuple = primal.operands[0];
      if (!IsActive(tuple)) return;
      if (const ir::Dim index = primal.operands[1].type.AsDim(); index.is_constant()) {
        std::vector<Adjoint>& items = adjoints_[tuple.variable].items;
        items.resize(tuple.type.items().size());
        const size_t position = (index.value() + items.size()) % items.size();
        return backward.AddAdjoint(items[position], tuple.type.items()[position],
                                   std::move(result));
      }
    }
    if (primal.Calls(ops::PrimitiveId::kTupleSetItem))
      return ReverseSetItem(backward, primal, result);
    // A reference has one sensitivity, that of its value, so none can reach its origin.
    if (primal.Calls(ops::PrimitiveId::kMakeRef) && reads_origins_ &&
        IsActive(primal.operands[2])) {
      backward.AddMissing(adjoints_[primal.operands[2].variable], primal.operands[2],
                          "cannot differentiate MakeRef: GetRefOrigin reads an origin after a "
                          "branch, a call or a write; use the origin itself");
    }
    absl::InlinedVector<Adjoint*, 4> operands;
    for (const Operand& operand : primal.operands) {
      operands.push_back(IsActive(operand) ? &adjoints_[operand.variable] : nullptr);
    }
    ApplyGradientRule(backward, primal, result, operands);
  }

  ssa::Module& module_;
  Transform& transform_;
  const ssa::FunctionId id_;
  const bool reads_origins_;  // Whether any differentiated function has a GetRefOrigin.
  const ssa::Function& primal_;
  ssa::Block forward_;             // Has the primal's variables, and more.
  std::vector<bool> is_active_;    // By variable.
  std::vector<bool> is_followed_;  // By instruction.
  std::vector<Adjoint> adjoints_;  // By variable.
};

}  // namespace

Transform::CalleeSets Transform::Of(ssa::CalleeSetId id) {
  if (id >= std::ssize(callee_sets_)) callee_sets_.resize(module_.callee_sets.size());
  if (callee_sets_[id].forward != ssa::kNone) return callee_sets_[id];
  abstract::Lattice& lattice = module_.lattice;
  const ssa::CalleeSet& callee_set = module_.callee_sets[id];
  ssa::Types results = callee_set.results;
  results.push_back(lattice.Of(Kind::kFunction));
  std::vector<Type> sensitivities = ssa::SensitivityTypes(lattice, callee_set.parameters);
  if (callee_set.selection == ssa::Selection::kMethod) {
    sensitivities.insert(sensitivities.begin(), lattice.Of(Kind::kEnv));
  }
  const CalleeSets made = {
      module_.AddCalleeSet(callee_set.selection, callee_set.parameters, std::move(results)),
      module_.AddCalleeSet(ssa::Selection::kMethod,
                           ssa::SensitivityTypes(lattice, callee_set.results),
                           std::move(sensitivities))};
  for (const ssa::FunctionId member : callee_set.members) {
    const ssa::Function& primal = module_.functions[member];
    if (member >= std::ssize(forwards_)) forwards_.resize(module_.functions.size(), ssa::kNone);
    forwards_[member] = module_.AddFunction(absl::StrCat(primal.name, ".forward"), primal.location,
                                            made.forward, primal.closure_kind);
    pending_.push_back(member);
  }
  return callee_sets_[id] = made;
}

ssa::FunctionId Transform::ForwardOf(ssa::FunctionId function) {
  Of(module_.functions[function].callee_set);
  return forwards_[function];
}

ssa::FunctionId Transform::ForwardOfCheckpoint(ssa::CalleeSetId checkpoint) {
  if (checkpoints_.empty()) written_weights_ = module_.WrittenWeights();
  if (!checkpoints_.contains(checkpoint)) {
    checkpoints_[checkpoint] =
        WriteRecomputingForward(module_, *this, checkpoint, written_weights_);
  }
  return checkpoints_[checkpoint];
}

void Transform::WritePending() {
  const bool reads_origins = ReadsOrigins(module_, pending_);
  for (size_t next = 0; next < pending_.size(); ++next) {
    module_.PrefetchOperandsAfter(pending_[next]);
    FunctionTransform(module_, *this, pending_[next], reads_origins).Write();
  }
  pending_.clear();
}

}  // namespace hypha::pipeline
