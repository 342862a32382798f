#include "pipeline/passes/tape_loops.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "pipeline/passes/editing.h"
#include "pipeline/passes/recorders.h"
#include "pipeline/passes/tape_plan.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"
#include "pipeline/ssa/tape.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::Builder;
using ssa::CalleeSetId;
using ssa::FunctionId;
using ssa::Instruction;
using ssa::Opcode;
using ssa::Operand;
using Values = std::vector<Operand>;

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

// The last three parameters, and the last three results, of every taped function. See ssa/tape.h.
struct Tape {
  static constexpr int kParts = 3;

  static Tape TakeFrom(Values& values) {
    const Tape last = {values.end()[-3], values.end()[-2], values.back()};
    values.resize(values.size() - kParts);
    return last;
  }
  Values After(std::span<const Operand> values) const {
    return Joined({values, {{numbers, position, stack}}});
  }

  Operand numbers;
  Operand position;
  Operand stack;
};

// The values of a forward function that its backward code needs and cannot derive.
struct Stored {
  Values numbers;
  Values sized;  // Their sizes follow those numbers.
  Values others;
  bool has_base = false;  // The base and then the tag follow the sizes.
  bool has_tag = false;

  int64_t NumberCount() const {
    int64_t count = std::ssize(numbers) + (has_base ? 1 : 0) + (has_tag ? 1 : 0);
    for (const Operand& value : sized) count += value.type.shape().rank();
    return count;
  }
};

Operand CallOnTape(Builder& builder, const char* primitive, const Values& operands,
                   ssa::Type type) {
  return builder.Add({.primitive = builder.module().registry.Find(primitive),
                      .operands = {operands.begin(), operands.end()}},
                     type);
}

Operand Moved(Builder& builder, Operand position, int64_t distance) {
  return distance == 0 ? position : builder.Call("Add", {position, builder.Int(distance)});
}

void Record(Builder& builder, Tape& tape, std::span<const Operand> numbers) {
  if (numbers.empty()) return;
  tape.numbers =
      CallOnTape(builder, ssa::kRecordName, Joined({{{tape.numbers, tape.position}}, numbers}),
                 builder.lattice().Tensor(ir::DType::kI64, ir::Shape::UnknownSizes(1)));
  tape.position = Moved(builder, tape.position, std::ssize(numbers));
}

Operand Recorded(Builder& builder, const Tape& tape, int64_t offset, ssa::Type type) {
  return CallOnTape(builder, ssa::kRecordedName, {tape.numbers, tape.position, builder.Int(offset)},
                    type);
}

// If the step takes the shape of a stand-in, that shape, so that the stand-in need not be made.
Operand RecordedShape(const Builder& builder, const Instruction& step, const Copy& copy) {
  if (!step.Calls(ssa::PrimitiveId::kShape)) return {};
  const Instruction* stand_in = builder.DefinitionOf(copy(step.operands[0]));
  return stand_in != nullptr && stand_in->Calls(ssa::kStandInName) ? stand_in->operands[0]
                                                                   : Operand();
}

int64_t TagOf(const Gate& gate, const Pullback* way) {
  return std::ranges::find(gate.ways, way) - gate.ways.begin();
}

class Taper {
 public:
  Taper(ssa::Module& module, const TapePlan& plan)
      : module_(module),
        plan_(plan),
        index_(module.lattice.FromType(ir::Type::Scalar(ir::DType::kI64))),
        numbers_(module.lattice.Tensor(ir::DType::kI64, ir::Shape::UnknownSizes(1))) {}

  void Run(const std::set<CalleeSetId>& roots) {
    for (const auto& [id, set] : plan_.sets) Declare(id, set);
    for (const auto& [id, set] : plan_.sets) {
      for (const Pullback& member : set.recorder->members) WriteForward(id, member);
      WriteGate(set.before, set, GateParameters(id));
      if (set.entry == id) WriteGate(set.exits, set, WithTape(MethodsOf(set).parameters));
    }
    std::map<CalleeSetId, ssa::ClosureKindId> kinds;
    for (const CalleeSetId root : roots) kinds[root] = AddTapeClosure(plan_.sets.at(root));
    for (ssa::Function& function : module_.functions) StartTapes(function.block, kinds);
  }

 private:
  ssa::Types WithTape(absl::Span<const ssa::Type> types) const {
    ssa::Types all(types.begin(), types.end());
    all.insert(all.end(), {numbers_, index_, module_.lattice.Of(ssa::Kind::kEnv)});
    return all;
  }

  const ssa::CalleeSet& MethodsOf(const TapePlan::Set& set) const {
    return module_.callee_sets[set.recorder->methods];
  }

  // Every backward function of a region ends by giving these.
  ssa::Types RegionResults(const TapePlan::Set& set) const {
    return WithTape(MethodsOf(plan_.sets.at(set.entry)).results);
  }

  // What the gate before a recorder takes: the results of its backward functions, its carried
  // parameters, the base and the seeds of the region, and the tape. The gate of the exits takes
  // only the last two.
  ssa::Types GateParameters(CalleeSetId id) const {
    const TapePlan::Set& set = plan_.sets.at(id);
    ssa::Types types = MethodsOf(set).results;
    for (const int32_t i : set.carried) types.push_back(module_.callee_sets[id].parameters[i]);
    types.push_back(index_);
    for (const ssa::Type seed : MethodsOf(plan_.sets.at(set.entry)).parameters)
      types.push_back(seed);
    return WithTape(types);
  }

  FunctionId AddBackward(const TapePlan::Set& set, CalleeSetId callee_set) {
    const ssa::Function& first = module_.functions[set.recorder->members[0].backward];
    return module_.AddFunction(first.name, first.location, callee_set);
  }

  void Declare(CalleeSetId id, const TapePlan::Set& set) {
    const ssa::CalleeSet& old = module_.callee_sets[id];
    ssa::Types parameters = old.parameters;
    parameters.push_back(index_);  // The base of the region.
    const CalleeSetId taped = taped_sets_[id] =
        module_.AddCalleeSet(old.selection, WithTape(parameters),
                             WithTape({old.results.data(), old.results.size() - 1}));
    for (const FunctionId member : old.members) {
      const ssa::Function& function = module_.functions[member];
      taped_[member] = module_.AddFunction(function.name, function.location, taped);
    }
    const auto declare = [&](const Gate& gate, const ssa::Types& types) {
      gates_[&gate] = AddBackward(
          set, module_.AddCalleeSet(ssa::Selection::kDirect, types, RegionResults(set)));
    };
    declare(set.before, GateParameters(id));
    if (set.entry == id) declare(set.exits, WithTape(MethodsOf(set).parameters));
  }

  // Writes a call of a recorder again, and gives its results but the pullback.
  Values CallTaped(Builder& builder, const Instruction& call, const Copy& copy, Operand base,
                   Tape& tape) const {
    Values results = builder.EmitCall(
        call.opcode, (call.opcode == Opcode::kCall ? taped_ : taped_sets_).at(call.target),
        tape.After(Joined({copy(call.operands), {{base}}})),
        WithTape(ssa::TypesOf(std::span(call.results).first(call.results.size() - 1))));
    tape = Tape::TakeFrom(results);
    return results;
  }

  Stored StoredBy(CalleeSetId own, const Pullback& member) const {
    const Block& block = module_.functions[member.forward].block;
    std::set<int32_t> known;
    for (const auto& [variable, derivation] : plan_.DerivationsIn(module_, member)) {
      known.insert(variable);
    }
    Values wanted = member.saved;
    for (const int32_t i : plan_.sets.at(own).carried) wanted.push_back(block.parameters[i]);
    Stored stored;
    for (const Operand& value : wanted) {
      if (!known.insert(value.variable).second) continue;
      (IsNumber(value.type) ? stored.numbers : stored.others).push_back(value);
    }
    for (const Operand& value : member.sized) {
      if (known.insert(value.variable).second) stored.sized.push_back(value);
    }
    const Gate& gate = plan_.GateOf(member, own);
    const Gate& start = plan_.sets.at(plan_.sets.at(own).entry).before;
    stored.has_base = plan_.NextOf(member) == ssa::kNone && !start.ways.empty();
    // The backward loop stops when the tape is back at the base, so each trip must store something.
    stored.has_tag = gate.ways.size() > 1 || (gate.is_entry && stored.NumberCount() == 0);
    return stored;
  }

  void WriteForward(CalleeSetId own, const Pullback& member) {
    const Block& block = module_.functions[member.forward].block;
    Builder builder(module_, ssa::Folding::kEverything);
    const Values parameters =
        builder.NewVariables(module_.callee_sets[taped_sets_[own]].parameters);
    Values own_parameters = parameters;
    Tape tape = Tape::TakeFrom(own_parameters);
    Copy copy(builder, block);
    copy.Bind(block.parameters, own_parameters);
    const Operand base = own_parameters.back();

    // The sizes of a tensor are read as soon as it is defined, since it may be overwritten later.
    const Stored stored = StoredBy(own, member);
    std::map<int32_t, Values> sizes;
    for (const Operand& value : stored.sized) sizes[value.variable] = {};
    const auto read_sizes = [&](std::span<const Operand> defined) {
      for (const Operand& value : defined) {
        if (!sizes.contains(value.variable)) continue;
        const Operand shape = builder.Call("Shape", {copy(value)});
        for (int i = 0; i < value.type.shape().rank(); ++i)
          sizes[value.variable].push_back(builder.Item(shape, i));
      }
    };
    const auto record = [&] {
      Values numbers = copy(stored.numbers);
      for (const Operand& value : stored.sized) {
        numbers.insert(numbers.end(), sizes[value.variable].begin(), sizes[value.variable].end());
      }
      if (stored.has_base) numbers.push_back(base);
      if (stored.has_tag) numbers.push_back(builder.Int(TagOf(plan_.GateOf(member, own), &member)));
      Record(builder, tape, numbers);
      if (stored.others.empty()) return;
      tape.stack = CallOnTape(builder, ssa::kPushName,
                              Joined({{{tape.stack}}, copy(stored.others)}), tape.stack.type);
    };

    builder.MoveTo(block.instructions.back().position);
    read_sizes(block.parameters);
    const bool has_tail_call = plan_.NextOf(member) != ssa::kNone;
    auto nested = member.nested.begin();
    for (int32_t i = 0; i + 1 < std::ssize(block.instructions); ++i) {
      const Instruction& step = block.instructions[i];
      if (nested == member.nested.end() || nested->call != i) {
        copy.Add(step);
      } else {
        builder.MoveTo(step.position);
        const bool is_tail = ++nested == member.nested.end() && has_tail_call;
        if (is_tail) record();
        copy.Bind(std::span(step.results).first(step.results.size() - 1),
                  CallTaped(builder, step, copy, is_tail ? base : tape.position, tape));
      }
      read_sizes(step.results);
    }
    if (!has_tail_call) record();
    module_.functions[taped_[member.forward]].block = builder.Finish(
        parameters, tape.After(copy(std::span(block.results).first(block.results.size() - 1))));
  }

  void WriteGate(const Gate& gate, const TapePlan::Set& set, const ssa::Types& types) {
    WriteWays(gates_[&gate], gate, set, types, 0, gate.ways.size() + (gate.is_entry ? 1 : 0));
  }

  // Fills in `function` with a search for the tag, among the ways from `first` up to `end`.
  // The call that enters the region comes after all the ways.
  void WriteWays(FunctionId function, const Gate& gate, const TapePlan::Set& set,
                 const ssa::Types& types, size_t first, size_t end) {
    Builder builder(module_, ssa::Folding::kEverything);
    builder.MoveTo({module_.functions[function].location});
    const Values parameters = builder.NewVariables(types);
    Values given = parameters;
    Tape tape = Tape::TakeFrom(given);
    Values results;
    if (end - first > 1) {
      const size_t middle = end > gate.ways.size() ? gate.ways.size() : (first + end) / 2;
      const CalleeSetId arms =
          module_.AddCalleeSet(ssa::Selection::kSwitch, types, RegionResults(set));
      WriteWays(AddBackward(set, arms), gate, set, types, first, middle);
      WriteWays(AddBackward(set, arms), gate, set, types, middle, end);
      const Operand is_first =
          end > gate.ways.size()
              ? builder.Call("Less", {given[given.size() - set.seeds.size() - 1], tape.position})
              : builder.Call("Less", {Recorded(builder, tape, -1, index_),
                                      builder.Int(static_cast<int64_t>(middle))});
      results = builder.EmitCall(Opcode::kBranch, arms, Joined({{{is_first}}, parameters}),
                                 RegionResults(set));
    } else if (first == gate.ways.size()) {
      results = tape.After(std::span(given).first(MethodsOf(set).results.size()));
    } else {
      module_.functions[function].name = module_.functions[gate.ways[first]->backward].name;
      results = WriteBackward(builder, *gate.ways[first], given, tape);
    }
    module_.functions[function].block = builder.Finish(parameters, results);
  }

  // Reads what a forward function has stored, and moves the tape back past it. Gives the base of
  // the region, if that is part of it.
  Operand ReadStored(Builder& builder, CalleeSetId own, const Pullback& member, Tape& tape,
                     Copy& primal) const {
    const Stored stored = StoredBy(own, member);
    const int64_t count = stored.NumberCount();
    int64_t offset = -count;
    for (const Operand& value : stored.numbers) {
      primal.Bind({{value}}, {{Recorded(builder, tape, offset++, value.type)}});
    }
    for (const Operand& value : stored.sized) {
      Values sizes;
      while (std::ssize(sizes) < value.type.shape().rank())
        sizes.push_back(Recorded(builder, tape, offset++, index_));
      primal.Bind({{value}}, {{CallOnTape(builder, ssa::kStandInName, {builder.Tuple(sizes)},
                                          module_.lattice.DropConstants(value.type))}});
    }
    const Operand base = stored.has_base ? Recorded(builder, tape, offset, index_) : builder.Int(0);
    tape.position = Moved(builder, tape.position, -count);
    if (stored.others.empty()) return base;
    const ssa::Types types = ssa::TypesOf(Joined({{{tape.stack}}, stored.others}));
    const Operand popped = CallOnTape(builder, ssa::kPopName, {tape.stack},
                                      module_.lattice.Tuple({types.begin(), types.end()}));
    tape.stack = builder.Item(popped, 0);
    for (int64_t item = 1; const Operand& value : stored.others) {
      primal.Bind({{value}}, {{builder.Item(popped, item++)}});
    }
    return base;
  }

  // Writes a method again, on what its gate is given, and goes on to the gate before its recorder.
  Values WriteBackward(Builder& builder, const Pullback& member, const Values& given, Tape tape) {
    const Block& block = module_.functions[member.forward].block;
    const Block& method = module_.functions[member.backward].block;
    const CalleeSetId own = module_.functions[member.forward].callee_set;
    const TapePlan::Set& set = plan_.sets.at(own);
    const auto seeds = std::span(given).last(plan_.sets.at(set.entry).seeds.size());

    Copy primal(builder, block);
    Copy copy(builder, method);
    Operand base = ReadStored(builder, own, member, tape, primal);
    auto nested = member.nested.rbegin();
    const Instruction* tail_invoke = nullptr;
    if (const CalleeSetId next = plan_.NextOf(member); next != ssa::kNone) {
      tail_invoke = &method.instructions[nested++->invoke];
      copy.Bind(tail_invoke->results, given);
      base = given[given.size() - seeds.size() - 1];
      const std::vector<int32_t>& carried = plan_.sets.at(next).carried;
      for (const auto& [variable, derivation] : plan_.DerivationsIn(module_, member)) {
        const auto place = std::ranges::find(carried, derivation.parameter) - carried.begin();
        Operand value = given[tail_invoke->results.size() + place];
        if (derivation.less != 0)
          value = builder.Call("Sub", {value, builder.Int(derivation.less)});
        primal.Bind({{Operand{value.type, variable}}}, {{value}});
      }
    }
    Values arguments = primal(block.instructions.back().operands);
    for (const int32_t seed : set.seeds) arguments.push_back(seeds[seed]);
    copy.Bind(method.parameters, arguments);

    for (const Instruction& step : method.instructions) {
      if (nested != member.nested.rend() && &step == &method.instructions[nested->invoke]) {
        builder.MoveTo(step.position);
        Values results =
            builder.CallFunction(gates_[&plan_.sets.at(nested++->callee_set).exits],
                                 tape.After(copy(std::span(step.operands).subspan(1))));
        tape = Tape::TakeFrom(results);
        copy.Bind(step.results, results);
      } else if (const Operand shape = RecordedShape(builder, step, copy)) {
        copy.Bind(step.results, {{shape}});
      } else if (&step != tail_invoke) {
        copy.Add(step);
      }
    }
    Values passed = copy(method.results);
    for (const int32_t i : set.carried) passed.push_back(primal(block.parameters[i]));
    return builder.CallFunction(gates_[&set.before], tape.After(Joined({passed, {{base}}, seeds})));
  }

  // The closure that stands for all those that a call of this recorder would have made.
  ssa::ClosureKindId AddTapeClosure(const TapePlan::Set& root) {
    const ssa::ClosureKindId kind = module_.AddClosureKind(WithTape({}));
    const ssa::Function& exits = module_.functions[gates_[&root.exits]];
    Builder builder(module_, ssa::Folding::kEverything);
    builder.MoveTo({exits.location});
    const Values held = builder.NewVariables(WithTape({}));
    const Values seeds = builder.NewVariables(MethodsOf(root).parameters);
    Values results = builder.CallFunction(gates_[&root.exits], Joined({seeds, held}));
    Tape::TakeFrom(results);
    module_.functions[module_.AddFunction(exits.name, exits.location, root.recorder->methods, kind)]
        .block = builder.Finish(Joined({held, seeds}), results);
    return kind;
  }

  // Gives each call of a root a new tape. The old recorders are changed too, but nothing calls
  // them.
  void StartTapes(Block& block, const std::map<CalleeSetId, ssa::ClosureKindId>& kinds) {
    const auto is_root = [&](const Instruction& step) {
      return step.is_call() && kinds.contains(module_.CalleeSetOf(step));
    };
    if (std::ranges::none_of(block.instructions, is_root)) return;
    Builder builder(module_, ssa::Folding::kEverything);
    const Values parameters = builder.NewVariables(ssa::TypesOf(block.parameters));
    Copy copy(builder, block);
    copy.Bind(block.parameters, parameters);
    for (const Instruction& step : block.instructions) {
      if (!is_root(step)) {
        copy.Add(step);
        continue;
      }
      builder.MoveTo(step.position);
      Tape tape = {
          builder.Constant(ir::Literal::OfTensor(ir::Tensor::FromInts(ir::DType::kI64, {0}, {}))),
          builder.Int(0), builder.EmptyEnv()};
      Values results = CallTaped(builder, step, copy, tape.position, tape);
      results.push_back(builder.Closure(kinds.at(module_.CalleeSetOf(step)), tape.After({})));
      copy.Bind(step.results, results);
    }
    block = builder.Finish(parameters, copy(block.results));
  }

  ssa::Module& module_;
  const TapePlan& plan_;
  const ssa::Type index_;
  const ssa::Type numbers_;
  std::map<CalleeSetId, CalleeSetId> taped_sets_;
  std::map<FunctionId, FunctionId> taped_;
  std::map<const Gate*, FunctionId> gates_;
};

}  // namespace

bool TapeLoops(ssa::Module& module) {
  const Recorders recorders = FindRecorders(module);
  const std::optional<TapePlan> plan = PlanTapes(module, recorders);
  if (recorders.roots.empty() || !plan) return false;
  Taper(module, *plan).Run(recorders.roots);
  return true;
}

}  // namespace hypha::pipeline
