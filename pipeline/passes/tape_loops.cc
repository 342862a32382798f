#include "pipeline/passes/tape_loops.h"

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "pipeline/passes/block_editor.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::Builder;
using ssa::Instruction;
using ssa::Opcode;
using ssa::Operand;
using Values = std::vector<Operand>;

// The most iterations on one tape, for a loop that counts them in advance and for any other.
constexpr int64_t kLongestCountedRun = 4096;
constexpr int64_t kLongestOpenRun = 32;

Values Joined(std::initializer_list<std::span<const Operand>> lists) {
  Values all;
  for (const std::span<const Operand> list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// Writes the instructions of a block again, on other values.
class Copy {
 public:
  Copy(Builder& builder, const Block& block) : builder_(builder), values_(block.variable_count()) {}

  void Bind(std::span<const Operand> old, std::span<const Operand> values) {
    for (size_t i = 0; i < old.size(); ++i) values_[old[i].variable] = values[i];
  }
  Operand operator()(const Operand& old) const {
    return old.is_constant() ? old : values_[old.variable];
  }
  Values operator()(std::span<const Operand> old) const {
    Values values;
    for (const Operand& operand : old) values.push_back((*this)(operand));
    return values;
  }
  void Add(Instruction step) {
    const Values operands = (*this)(step.operands);
    builder_.MoveTo(step.position);
    const Values old(step.results.begin(), step.results.end());
    step.results.clear();
    step.operands.assign(operands.begin(), operands.end());
    if (step.opcode == Opcode::kPrimitive) return Bind(old, {{builder_.Add(step, old[0].type)}});
    if (step.opcode == Opcode::kCheck) return Bind(old, {{builder_.AddCheck(step, old[0].type)}});
    Bind(old, builder_.EmitCall(step.opcode, step.target, operands, ssa::TypesOf(old)));
  }

 private:
  Builder& builder_;
  Values values_;  // By variable of the old block.
};

// Where the pullback of an iteration finds one of its captures.
struct Saved {
  enum class Place : uint8_t {
    kPullback,  // It is that of the later iterations.
    kFixed,     // It is a constant, or a parameter that is the same in every iteration.
    kCounter,   // It is a parameter that grows by 1.
    kTape,
  };

  Place place;
  Operand value;   // In the forward loop.
  int column = 0;  // Among those of its dtype, on a tape.
};

class Taper {
 public:
  Taper(ssa::Module& module, ssa::FunctionId forward, ssa::FunctionId backward)
      : module_(module),
        forward_(module.functions[forward]),
        backward_(module.functions[backward]),
        old_(forward_.block),
        old_code_(module, old_),
        branch_(old_.instructions.end()[-2]),
        closure_(old_.instructions.back()) {}

  bool Run() {
    if (!PlaceCaptures() || !FindInvoke()) return false;
    FindBound();
    const ssa::CalleeSetId arms = AddForwardArms();
    WriteEntry(arms);
    WriteIteration(arms);
    WriteEnd(arms);
    return true;
  }

 private:
  // What the parameter will be in the next iteration. Null for any other value.
  Operand Next(const Operand& value) const {
    const auto found = std::ranges::find(old_.parameters, value);
    return found == old_.parameters.end() ? Operand()
                                          : branch_.operands[1 + (found - old_.parameters.begin())];
  }
  bool IsFixed(const Operand& value) const { return value.is_constant() || Next(value) == value; }
  bool IsCounter(const Operand& value) const {
    const Instruction* sum = Next(value) ? old_code_.DefinitionOf(Next(value)) : nullptr;
    return sum != nullptr && sum->Calls(ssa::PrimitiveId::kAdd) && IsIndexSum(*sum) &&
           sum->operands[0] == value && KnownNumber(sum->operands[1]) == 1;
  }

  bool PlaceCaptures() {
    using enum Saved::Place;
    for (const Operand& value : closure_.operands) {
      Saved& saved = saved_.emplace_back(Saved{value == branch_.results.back() ? kPullback
                                               : IsFixed(value)                ? kFixed
                                               : IsCounter(value)              ? kCounter
                                                                               : kTape,
                                               value});
      if (saved.place != kTape) continue;
      const bool is_number = value.type.is_numeric() && value.type.shape() == ir::Shape() &&
                             !value.type.parts().holds_reference;
      if (!is_number || old_code_.DefinitionOf(value) == &branch_) return false;
      saved.column = widths_[value.type.dtype()]++;
    }
    return std::ranges::count(saved_, kPullback, &Saved::place) == 1;
  }

  // The method must start by passing its seeds to the later pullback, and use them for nothing
  // else. Steps that have no effect may come before that.
  bool FindInvoke() {
    const Block& method = backward_.block;
    const auto later = std::ranges::find(saved_, Saved::Place::kPullback, &Saved::place);
    const Operand pullback = method.parameters[later - saved_.begin()];
    const auto found = std::ranges::find_if(method.instructions, [](const Instruction& step) {
      return step.opcode != Opcode::kPrimitive || step.may_fail ||
             step.primitive->effect != ops::Effect::kNone;
    });
    if (found == method.instructions.end()) return false;
    invoke_ = &*found;
    const Values wanted =
        Joined({{{pullback}}, std::span(method.parameters).subspan(saved_.size())});
    const std::vector<int32_t> uses = method.CountUses();
    return invoke_->opcode == Opcode::kInvoke && invoke_->target == backward_.callee_set &&
           std::ranges::equal(invoke_->operands, wanted) &&
           std::ranges::all_of(wanted, [&](const Operand& x) { return uses[x.variable] == 1; });
  }

  // Matches the condition `counter + 1 < bound`.
  void FindBound() {
    const Instruction* test = old_code_.SafeCallOf("Less", branch_.operands[0]);
    if (test == nullptr || !IsIndex(test->operands[1].type) || !IsFixed(test->operands[1])) return;
    for (const Operand& parameter : old_.parameters) {
      if (!IsCounter(parameter) || Next(parameter) != test->operands[0]) continue;
      counter_ = parameter;
      bound_ = test->operands[1];
    }
  }

  ssa::Type IndexType() const {
    return module_.lattice.FromType(ir::Type::Scalar(ir::DType::kI64));
  }
  ssa::Types TapeTypes() const {
    ssa::Types types;
    for (const auto& [dtype, width] : widths_)
      types.push_back(module_.lattice.Tensor(dtype, ir::Shape::UnknownSizes(1)));
    return types;
  }
  int TapeOf(const Saved& saved) const {
    return static_cast<int>(std::distance(widths_.begin(), widths_.find(saved.value.type.dtype())));
  }

  // The options that select the element of one row of a tape.
  Values Subscript(Builder& builder, const Saved& saved, Operand row) const {
    const int width = widths_.at(saved.value.type.dtype());
    Operand index = builder.Call("Mul", {row, builder.Int(width)});
    if (saved.column > 0) index = builder.Call("Add", {index, builder.Int(saved.column)});
    const Operand zero = builder.Int(0);
    return {builder.Tuple({{index}}),
            builder.Tuple({{zero}}),
            builder.Tuple({{builder.Int(1)}}),
            zero,
            zero,
            zero,
            zero,
            builder.Int(1)};
  }

  // Both take the loop's parameters, the tapes, the rows that are filled and the most that fit,
  // and last, if the loop does not count, its own condition.
  ssa::CalleeSetId AddForwardArms() {
    const ssa::CalleeSet& old = module_.callee_sets[forward_.callee_set];
    ssa::Types parameters = old.parameters;
    for (const ssa::Type tape : TapeTypes()) parameters.push_back(tape);
    parameters.insert(parameters.end(), 2, IndexType());
    if (!counter_) parameters.push_back(module_.lattice.DropConstants(branch_.operands[0].type));
    const ssa::CalleeSetId arms =
        module_.AddCalleeSet(ssa::Selection::kSwitch, parameters, old.results);
    for (int i = 0; i < 2; ++i) module_.AddFunction(forward_.name, forward_.location, arms);
    return arms;
  }

  // A function of those arms, in the writing.
  struct Arm {
    Arm(const Taper& taper, ssa::CalleeSetId arms)
        : builder(taper.module_, ssa::Folding::kEverything),
          all(builder.NewVariables(taper.module_.callee_sets[arms].parameters)),
          own(std::span(all).first(taper.old_.parameters.size())),
          tapes(all.begin() + own.size(), all.begin() + own.size() + taper.widths_.size()),
          filled(all[own.size() + tapes.size()]),
          room(all[own.size() + tapes.size() + 1]),
          copy(builder, taper.old_) {
      copy.Bind(taper.old_.parameters, own);
      builder.MoveTo(taper.branch_.position);
    }

    Builder builder;
    Values all;
    std::span<const Operand> own;
    Values tapes;
    Operand filled;
    Operand room;
    Copy copy;
  };

  // The loop's own function now starts a run of iterations.
  void WriteEntry(ssa::CalleeSetId arms) {
    Builder builder(module_, ssa::Folding::kEverything);
    builder.MoveTo(branch_.position);
    const Values parameters = builder.NewVariables(ssa::TypesOf(old_.parameters));
    Copy copy(builder, old_);
    copy.Bind(old_.parameters, parameters);
    Operand room = builder.Int(kLongestOpenRun);
    if (counter_) {
      const Operand end = builder.Call("Maximum", {copy(bound_), copy(counter_)});
      const Operand left = builder.Call("Sub", {end, copy(counter_)});
      room = builder.Call("Minimum", {builder.Call("Maximum", {left, builder.Int(1)}),
                                      builder.Int(kLongestCountedRun)});
    }
    Values arguments = parameters;
    for (const auto& [dtype, width] : widths_) {
      const Operand shape = builder.Tuple({{builder.Call("Mul", {room, builder.Int(width)})}});
      arguments.push_back(builder.Call("Fill", {builder.DType(dtype), shape, builder.Int(0)}));
    }
    arguments.insert(arguments.end(), {builder.Int(0), room});
    if (!counter_) arguments.push_back(builder.Constant(ir::Literal::Bool(true)));
    forward_.block = builder.Finish(
        parameters, builder.CallFunction(module_.callee_sets[arms].members[0], arguments));
  }

  void WriteIteration(ssa::CalleeSetId arms) {
    Arm arm(*this, arms);
    Builder& builder = arm.builder;
    std::for_each(old_.instructions.begin(), old_.instructions.end() - 2,
                  [&](const Instruction& step) { arm.copy.Add(step); });
    builder.MoveTo(branch_.position);
    for (const Saved& saved : saved_) {
      if (saved.place != Saved::Place::kTape) continue;
      Operand& tape = arm.tapes[TapeOf(saved)];
      tape = builder.Call("UpdateSlice", Joined({{{tape, arm.copy(saved.value)}},
                                                 Subscript(builder, saved, arm.filled)}));
    }
    const Operand filled = builder.Call("Add", {arm.filled, builder.Int(1)});
    const Operand has_room = builder.Call("Less", {filled, arm.room});
    Values operands = Joined({arm.copy(branch_.operands), arm.tapes, {{filled, arm.room}}});
    if (!counter_) operands.push_back(operands[0]);
    operands[0] = counter_ ? has_room : builder.Call("LogicalAnd", {operands[0], has_room});
    const ssa::CalleeSet& set = module_.callee_sets[arms];
    module_.functions[set.members[0]].block =
        builder.Finish(arm.all, builder.EmitCall(Opcode::kBranch, arms, operands, set.results));
  }

  // Goes on with the rest of the loop, and then makes the closure for this run.
  void WriteEnd(ssa::CalleeSetId arms) {
    Arm arm(*this, arms);
    Builder& builder = arm.builder;
    const Operand goes_on =
        counter_ ? builder.Call("Less", {arm.copy(counter_), arm.copy(bound_)}) : arm.all.back();
    Values results =
        builder.EmitCall(Opcode::kBranch, branch_.target, Joined({{{goes_on}}, arm.own}),
                         ssa::TypesOf(branch_.results));
    Values captures = Joined({{{results.back(), arm.filled}}, arm.tapes});
    for (const Saved& saved : saved_) {
      if (IsCarried(saved)) captures.push_back(arm.copy(saved.value));
    }
    const ssa::Types types = ssa::TypesOf(captures);
    const ssa::ClosureKindId kind = module_.AddClosureKind(types);
    results.back() = builder.Closure(kind, captures);
    module_.functions[module_.callee_sets[arms].members[1]].block =
        builder.Finish(arm.all, results);
    WriteMethod(kind, types);
  }

  static bool IsCarried(const Saved& saved) {
    return saved.place == Saved::Place::kCounter ||
           (saved.place == Saved::Place::kFixed && !saved.value.is_constant());
  }

  // The arms of the backward loop take the sensitivities, and then all captures but the first.
  void WriteMethod(ssa::ClosureKindId kind, const ssa::Types& captures) {
    const ssa::CalleeSet& methods = module_.callee_sets[backward_.callee_set];
    ssa::Types parameters = methods.results;
    parameters.insert(parameters.end(), captures.begin() + 1, captures.end());
    const ssa::CalleeSetId arms =
        module_.AddCalleeSet(ssa::Selection::kSwitch, parameters, methods.results);
    const ssa::FunctionId loop = WriteBackwardIteration(arms);

    Builder done(module_, ssa::Folding::kEverything);
    const Values last = done.NewVariables(parameters);
    module_.functions[module_.AddFunction(backward_.name, backward_.location, arms)].block =
        done.Finish(last, std::span(last).first(methods.results.size()));

    Builder builder(module_, ssa::Folding::kEverything);
    builder.MoveTo(invoke_->position);
    const Values held = builder.NewVariables(captures);
    const Values seeds = builder.NewVariables(methods.parameters);
    const Values later = builder.Invoke(backward_.callee_set, held[0], seeds);
    const Values results = builder.CallFunction(loop, Joined({later, std::span(held).subspan(1)}));
    const ssa::FunctionId method =
        module_.AddFunction(backward_.name, backward_.location, backward_.callee_set, kind);
    module_.functions[method].block = builder.Finish(Joined({held, seeds}), results);
  }

  ssa::FunctionId WriteBackwardIteration(ssa::CalleeSetId arms) {
    const Block& method = backward_.block;
    Builder builder(module_, ssa::Folding::kEverything);
    builder.MoveTo(invoke_->position);
    const Values parameters = builder.NewVariables(module_.callee_sets[arms].parameters);
    Values state(parameters.begin() + invoke_->results.size(), parameters.end());
    const Operand row = state[0] = builder.Call("Sub", {state[0], builder.Int(1)});
    Copy copy(builder, method);
    copy.Bind(invoke_->results, parameters);
    auto carried = state.begin() + 1 + widths_.size();
    for (size_t i = 0; i < saved_.size(); ++i) {
      const Saved& saved = saved_[i];
      if (saved.place == Saved::Place::kPullback) continue;
      if (saved.place == Saved::Place::kCounter)
        *carried = builder.Call("Sub", {*carried, builder.Int(1)});
      Operand value = IsCarried(saved) ? *carried++ : saved.value;
      if (saved.place == Saved::Place::kTape) {
        value = builder.Call(
            "StridedSlice", Joined({{{state[1 + TapeOf(saved)]}}, Subscript(builder, saved, row)}));
        if (saved.value.type.Is(ssa::Kind::kScalar))
          value = builder.Call("TensorToScalar", {value});
      }
      copy.Bind({{method.parameters[i]}}, {{value}});
    }
    for (const Instruction& step : method.instructions) {
      if (&step != invoke_) copy.Add(step);
    }
    const Operand goes_on = builder.Call("Less", {builder.Int(0), row});
    const Values results =
        builder.EmitCall(Opcode::kBranch, arms, Joined({{{goes_on}}, copy(method.results), state}),
                         module_.callee_sets[arms].results);
    const ssa::FunctionId loop = module_.AddFunction(backward_.name, backward_.location, arms);
    module_.functions[loop].block = builder.Finish(parameters, results);
    return loop;
  }

  ssa::Module& module_;
  ssa::Function& forward_;
  const ssa::Function& backward_;
  Block old_;
  const BlockEditor old_code_;
  const Instruction& branch_;
  const Instruction& closure_;
  const Instruction* invoke_ = nullptr;
  std::vector<Saved> saved_;         // By capture.
  std::map<ir::DType, int> widths_;  // Of the tapes: the numbers that one iteration writes.
  Operand counter_;                  // These two are null unless the loop counts.
  Operand bound_;
};

}  // namespace

bool MayNeedTape(const ssa::Function& function) {
  const Block& block = function.block;
  if (block.instructions.size() < 2 || block.instructions.back().opcode != Opcode::kClosure)
    return false;
  const Instruction& branch = block.instructions.end()[-2];
  const Instruction& closure = block.instructions.back();
  const auto is_small = [&](const Operand& value) {
    return value == branch.results.back() || value.is_constant() ||
           (value.type.is_numeric() && value.type.shape() == ir::Shape()) ||
           std::ranges::count(branch.operands, value) > 0;
  };
  return branch.opcode == Opcode::kBranch && branch.target == function.callee_set &&
         !block.results.empty() && block.results.back() == closure.results[0] &&
         std::equal(block.results.begin(), block.results.end() - 1, branch.results.begin()) &&
         branch.operands[0].type.Is(ssa::Kind::kScalar) &&
         branch.operands[0].type.dtype() == ir::DType::kBool &&
         std::ranges::all_of(closure.operands, is_small);
}

bool TapeLoops(ssa::Module& module) {
  std::vector<ssa::FunctionId> loops;
  absl::flat_hash_map<ssa::ClosureKindId, std::vector<ssa::FunctionId>> methods;
  for (ssa::FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    module.functions.PrefetchAfter(id);
    const ssa::Function& function = module.functions[id];
    if (function.is_removed()) continue;
    if (function.closure_kind != ssa::kNone) methods[function.closure_kind].push_back(id);
    const ssa::CalleeSet& arms = module.callee_sets[function.callee_set];
    if (MayNeedTape(function) && arms.selection == ssa::Selection::kSwitch && arms.members[0] == id)
      loops.push_back(id);
  }
  bool has_changed = false;
  for (const ssa::FunctionId loop : loops) {
    const auto& found = methods[module.functions[loop].block.instructions.back().target];
    if (found.size() == 1) has_changed |= Taper(module, loop, found[0]).Run();
  }
  return has_changed;
}

}  // namespace hypha::pipeline
