#include "pipeline/specialize/specializer.h"

#include <algorithm>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "pipeline/analysis/evaluators.h"
#include "pipeline/specialize/backprop.h"
#include "pipeline/specialize/emitter.h"
#include "pipeline/specialize/layout.h"
#include "pipeline/specialize/lifter.h"
#include "pipeline/specialize/primitives.h"
#include "pipeline/specialize/symbols.h"
#include "pipeline/specialize/transforms.h"

namespace hypha::pipeline {
namespace {

using ssa::FunctionId;
using ssa::Opcode;
using ssa::Selection;

// A context that has one caller is inlined there, unless this many are being inlined already.
constexpr int kMaxWrittenInPlace = 16;
// Every arm of a branch takes what any arm captures. With more arms and more captures than these,
// the arms are made into closures instead, so that each takes only its own.
constexpr size_t kMaxArmsWithAllCaptures = 16;
constexpr size_t kMaxCapturesOfAllArms = 64;

// A step that calls something, with what analysis recorded for it.
struct CallSite {
  const Step& step;
  std::span<const Target> targets;
  Value type;

  const Target& TargetFor(CallableId callable) const {
    return *std::ranges::lower_bound(targets, callable, {}, &Target::callable);
  }
};

// By slot: the last step that uses it. The result counts as one more step.
std::vector<int32_t> FindLastUses(const Body& body) {
  const auto count = static_cast<int32_t>(body.steps.size());
  std::vector<int32_t> last_uses(body.SlotOf(count));
  for (int32_t index = 0; index < count; ++index) {
    for (const Use& use : body.UsesOf(body.steps[index])) {
      if (use.slot >= 0) last_uses[use.slot] = index;
    }
  }
  if (body.result.slot >= 0) last_uses[body.result.slot] = count;
  return last_uses;
}

class Specializer {
 public:
  Specializer(Solution& solution, ssa::Module& module)
      : solution_(solution),
        module_(module),
        functions_(solution.contexts.size(), ssa::kNone),
        calls_left_(solution.contexts.size()) {
    ++calls_left_.front();
    for (const ContextId id : solution.reached) {
      solution.contexts.PrefetchAfter(id);
      for (const Target& target : solution.contexts[id].targets) {
        if (target.context != kNoContext) ++calls_left_[target.context];
      }
    }
  }

  void Run() {
    WriteEntry();
    for (size_t next = 0; next < pending_.size(); ++next) WriteFunction(pending_[next]);
    backprops_.WriteConversions();
  }

 private:
  using MethodKey = std::tuple<std::vector<Value>, std::vector<ContextId>, const std::string*>;

  std::vector<Value> LeafTypes(Value type) { return layout_.LeafTypes({&type, 1}); }

  static Tree Result(Emitter& emitter, Value type, std::span<const Operand> results) {
    return emitter.Unflatten({&type, 1}, results).front();
  }

  void Finish(FunctionId id, Emitter& emitter, std::vector<Operand> parameters, const Tree& result,
              Value type) {
    std::vector<Operand> results = emitter.Flatten({{emitter.Coerce(result, type)}});
    module_.functions[id].block = emitter.Finish(parameters, results);
  }

  // The conditions on named sizes that every run must meet are checked once, at its start.
  void WriteRequirements(Emitter& emitter) {
    const ssa::Position outside = emitter.position();
    emitter.MoveTo({solution_.contexts.front().body->location});
    for (const ir::SizeCondition& condition : solution_.conditions) {
      module_.requirements.insert(condition.ToString());
      emitter.Call("Requires", {emitter.Constant(ir::Literal::String(condition.ToString()))});
    }
    emitter.MoveTo(outside);
  }

  void WriteEntry() {
    const Context& context = solution_.contexts.front();
    const Body& body = *context.body;
    const ssa::CalleeSetId callee_set = module_.AddCalleeSet(Selection::kDirect, {}, {});
    ssa::Function& function =
        module_.functions[module_.AddFunction("main", body.location, callee_set)];
    if (solution_.entry == solution_.module->entry) {
      module_.output_names = solution_.module->output_names;
    }
    Emitter emitter(layout_, body.result_location);
    std::vector<Operand> parameters;
    for (const Value input : context.inputs().subspan(body.capture_count)) {
      const bool is_plain = layout_.Representation(input) == input;
      parameters.push_back(
          emitter.NewVariable(is_plain ? input : solution_.lattice.FromType(input.type())));
    }
    const ir::Graph& entry = solution_.module->graphs[solution_.entry];
    for (size_t i = 0; i < parameters.size(); ++i) {
      const ir::Node& node = solution_.module->nodes[entry.parameters[i]];
      module_.inputs.push_back({node.name, node.location, entry.signature[i].default_value});
      emitter.Name(parameters[i], symbols_.OfNode(entry.parameters[i]));
    }
    WriteRequirements(emitter);
    std::vector<Tree> inputs;
    for (int32_t slot = 0; slot < body.input_count(); ++slot) {
      const Value input = context.values[slot];
      inputs.push_back(slot < body.capture_count
                           ? emitter.Known(input)
                           : emitter.FromExternal(parameters[slot - body.capture_count], input));
    }
    const Operand result = emitter.ToExternal(CallContext(emitter, 0, std::move(inputs)));
    module_.callee_sets[callee_set].parameters = ssa::TypesOf(parameters);
    module_.callee_sets[callee_set].results = {solution_.lattice.DropConstants(result.type)};
    function.block = emitter.Finish(parameters, {result});
  }

  void WriteFunction(ContextId id) {
    const Context& context = solution_.contexts[id];
    const ssa::CalleeSet& callee_set =
        module_.callee_sets[module_.functions[functions_[id]].callee_set];
    Emitter emitter(layout_, context.body->location);
    const std::vector<Operand> parameters = emitter.NewVariables(callee_set.parameters);
    std::span<const Operand> unread = parameters;
    const Tree result = WriteBody(emitter, context, emitter.Unflatten(context.inputs(), unread));
    Finish(functions_[id], emitter, parameters, result, context.result);
  }

  // Writes the steps of a context. On entry, `slots` holds the context's inputs.
  Tree WriteBody(Emitter& emitter, const Context& context, std::vector<Tree> slots) {
    const Body& body = *context.body;
    solution_.bodies.PrefetchAfter(body.id);
    const auto name = [&](int32_t slot) {
      const Tree& tree = slots[slot];
      if (!tree.value || tree.value.is_constant() || tree.is_choice()) return;
      emitter.Name(tree.value, symbols_.OfNode(body.NodeAt(slot)));
    };
    const auto tree_of = [&](const Use& use) {
      return use.slot < 0 ? emitter.Known(use.constant) : slots[use.slot];
    };
    for (int32_t slot = 0; slot < body.input_count(); ++slot) name(slot);
    slots.reserve(context.values.size());
    emitter.Reserve(context.steps_reached());
    const ssa::CallStackId calls = emitter.position().calls;
    std::vector<Tree> operands;
    std::vector<int32_t> last_uses;
    for (int32_t index = 0; index < context.steps_reached(); ++index) {
      const Step& step = body.steps[index];
      operands.clear();
      for (const Use& use : body.UsesOf(step)) operands.push_back(tree_of(use));
      emitter.MoveTo({step.location, calls});
      slots.push_back(WriteStep(
          emitter, body, {step, context.TargetsOf(index), context.values[body.SlotOf(index)]},
          std::span(slots).first(body.capture_count), operands));
      name(body.SlotOf(index));
      // Keeping every version of a long tuple would take many times the memory of the last.
      for (const Use& use : body.UsesOf(step)) {
        if (use.slot < body.input_count() || slots[use.slot].updates == nullptr) continue;
        if (last_uses.empty()) last_uses = FindLastUses(body);
        if (last_uses[use.slot] == index) slots[use.slot] = {};
      }
    }
    const bool stops = !slots.empty() && slots.back().type.Is(Kind::kBottom);
    return emitter.Coerce(stops ? slots.back() : tree_of(body.result), context.result);
  }

  Tree WriteStep(Emitter& emitter, const Body& body, const CallSite& site,
                 std::span<const Tree> own_captures, std::span<const Tree> operands) {
    const Step& step = site.step;
    switch (step.kind) {
      case StepKind::kClosure:
        return emitter.MakeClosure(site.type, {operands.begin(), operands.end()});
      case StepKind::kCallGraph: {
        const size_t captures = solution_.captured[step.graph].size();
        return CallTarget(emitter, step, site.targets.front(), operands.first(captures),
                          operands.subspan(captures));
      }
      case StepKind::kCall:
        return emitter.Coerce(Call(emitter, site, operands.front(), operands.subspan(1)),
                              site.type);
      case StepKind::kBranch:
        return BranchToGraphs(emitter, site, operands);
      case StepKind::kDifferentiate:
      case StepKind::kTransform:
        return Transform(emitter, site, own_captures, operands);
      case StepKind::kRefine:
        if (!site.type.functions().empty() && site.type != operands.front().type) {
          return emitter.MakeClosure(site.type, {operands.front()});
        }
        return emitter.Refine(operands.front(), site.type,
                              solution_.lattice.FromType(*step.annotation),
                              [&] { return symbols_.OfAnnotated(body, step); });
      case StepKind::kWeight:
        return {site.type, emitter.Add({.primitive = emitter.Find(ops::PrimitiveId::kDepend),
                                        .operands = {operands[0].value, operands[1].value}},
                                       site.type)};
      case StepKind::kBodiless:
        return CallExternal(emitter, symbols_.ExternalOf(step.graph), {}, operands, site.type);
      default:
        if (site.targets.empty())
          return primitives_.Specialize({emitter, body, step, operands, site.type});
        return CallTarget(emitter, step, site.targets.front(), {}, operands);
    }
  }

  static Tree CallExternal(Emitter& emitter, int32_t external, std::vector<Operand> operands,
                           std::span<const Tree> arguments, Value type) {
    for (const Tree& argument : arguments) operands.push_back(emitter.ToExternal(argument));
    return emitter.CallExternal(external, operands, type);
  }

  FunctionId FunctionOf(ContextId id) {
    if (functions_[id] == ssa::kNone) {
      const Context& context = solution_.contexts[id];
      const ssa::CalleeSetId callee_set = module_.AddCalleeSet(
          Selection::kDirect, layout_.LeafTypes(context.inputs()), LeafTypes(context.result));
      functions_[id] =
          module_.AddFunction(symbols_.OfFunction(id), context.body->location, callee_set);
      pending_.push_back(id);
    }
    return functions_[id];
  }

  Tree CallContext(Emitter& emitter, ContextId id, std::vector<Tree> inputs) {
    solution_.contexts.PrefetchAfter(id);
    const Context& callee = solution_.contexts[id];
    for (size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = emitter.Coerce(inputs[i], callee.values[i]);
    if (std::exchange(calls_left_[id], 0) == 1 && depth_ < kMaxWrittenInPlace) {
      const ssa::Position call = emitter.position();
      // Neither the entry nor a generated body has a call in the source that an error could show.
      if (id != 0 && callee.body->graph != ir::kNoGraph) {
        emitter.MoveTo(
            {call.location, module_.call_stacks.Push(symbols_.OfGraph(callee.body->graph), call)});
      }
      ++depth_;
      Tree result = WriteBody(emitter, callee, std::move(inputs));
      --depth_;
      emitter.MoveTo(call);
      return result;
    }
    const FunctionId function = FunctionOf(id);
    const ssa::CalleeSet& callee_set = module_.callee_sets[module_.functions[function].callee_set];
    return Result(
        emitter, callee.result,
        emitter.EmitCall(Opcode::kCall, function, emitter.Flatten(inputs), callee_set.results));
  }

  void BindArguments(Emitter& emitter, const Step& step, const Context& callee,
                     std::span<const Tree> arguments, std::vector<Tree>& inputs) const {
    const ir::Graph& graph = solution_.module->graphs[callee.body->graph];
    const ir::Binding binding = *BindToGraph(graph, step, static_cast<int>(arguments.size()));
    for (size_t i = 0; i < graph.signature.size(); ++i) {
      const int source = binding.sources[i];
      if (source >= 0) {
        inputs.push_back(arguments[source]);
      } else if (source == ir::Binding::kDefault) {
        inputs.push_back(
            emitter.Known(solution_.lattice.Constant(*graph.signature[i].default_value)));
      } else {
        const bool is_rest = source == ir::Binding::kRest;
        std::vector<Tree> items;
        for (const int position : is_rest ? binding.rest : binding.keywords) {
          items.push_back(arguments[position]);
        }
        const Value type = is_rest
                               ? solution_.lattice.Tuple(TypesOf(items))
                               : solution_.lattice.Dict(callee.values[inputs.size()].parts().names,
                                                        TypesOf(items));
        inputs.push_back(Tree::Of(type, std::move(items)));
      }
    }
  }

  // Calls one closure, given its captures.
  Tree CallTarget(Emitter& emitter, const Step& step, const Target& target,
                  std::span<const Tree> captures, std::span<const Tree> arguments) {
    if (target.context != kNoContext) {
      const Context& callee = solution_.contexts[target.context];
      std::vector<Tree> inputs;
      inputs.reserve(callee.values.size());
      inputs.assign(captures.begin(), captures.end());
      if (callee.body->graph == ir::kNoGraph ||
          IsPlainCall(solution_.module->graphs[callee.body->graph], step, arguments.size())) {
        inputs.insert(inputs.end(), arguments.begin(), arguments.end());
      } else {
        BindArguments(emitter, step, callee, arguments, inputs);
      }
      return CallContext(emitter, target.context, std::move(inputs));
    }
    const CallableKind kind = target.callable == kNoCallable
                                  ? CallableKind::kGraph
                                  : solution_.callables[target.callable].kind;
    if (kind == CallableKind::kBackprop) {
      return backprops_.Call(emitter, target.callable, captures, arguments.front(), target.result);
    }
    if (kind == CallableKind::kSignature) {
      return CallExternal(emitter, ssa::kNone, {captures.front().value}, arguments, target.result);
    }
    return emitter.Unreachable(target.result);
  }

  // The result may be narrower than the site's type.
  Tree Call(Emitter& emitter, const CallSite& site, const Tree& callee,
            std::span<const Tree> arguments) {
    if (callee.type.functions().empty()) {
      return CallExternal(emitter, ssa::kNone, {emitter.Pack(callee)}, arguments, site.type);
    }
    if (callee.is_choice()) return Branch(emitter, site, callee, arguments);
    if (layout_.PartsOf(callee.type) != nullptr) {
      return CallTarget(emitter, site.step, site.TargetFor(callee.type.functions().front()),
                        emitter.Parts(callee), arguments);
    }
    const ssa::CalleeSetId method = MethodFor(site, callee.type, TypesOf(arguments));
    return Result(emitter, site.type,
                  emitter.Invoke(method, callee.value, emitter.Flatten(arguments)));
  }

  Tree Branch(Emitter& emitter, const CallSite& site, const Tree& choice,
              std::span<const Tree> arguments) {
    Lifter lifter(emitter);
    const std::vector<Tree> arms = lifter.Lift(*choice.parts);
    if (arms.size() > kMaxArmsWithAllCaptures &&
        lifter.arguments().size() > kMaxCapturesOfAllArms) {
      return Call(emitter, site, emitter.PackChoices(choice), arguments);
    }
    const std::vector<Tree> lifted = lifter.Lift(arguments);
    return WriteArms(
        emitter, site, choice.choice, choice.value, lifter, arms.size(),
        [&](size_t i) {
          const abstract::CallableIds& members = arms[i].type.functions();
          return members.empty() ? kNoContext : site.TargetFor(members.front()).context;
        },
        [&](size_t i, Emitter& inner) { return Call(inner, site, arms[i], lifted); });
  }

  Tree BranchToGraphs(Emitter& emitter, const CallSite& site, std::span<const Tree> operands) {
    if (site.targets.empty()) return emitter.Unreachable(site.type);
    const auto call = [&](Emitter& caller, size_t side, const Target& target,
                          std::span<const Tree> trees) {
      const Arm arm = solution_.ArmOf(site.step, side);
      return CallTarget(caller, site.step, target,
                        trees.subspan(arm.first_capture - 1, arm.capture_count),
                        trees.subspan(arm.first_argument - 1));
    };
    if (site.targets.size() == 1) {
      const size_t side = operands.front().type.constant()->AsBool() ? 0 : 1;
      return emitter.Coerce(call(emitter, side, site.targets[0], operands.subspan(1)), site.type);
    }
    const Operand condition = emitter.Condition(operands.front());
    Lifter lifter(emitter);
    const std::vector<Tree> lifted = lifter.Lift(operands.subspan(1));
    return WriteArms(
        emitter, site, Selection::kSwitch, condition, lifter, 2,
        [&](size_t side) { return site.targets[side].context; },
        [&](size_t side, Emitter& inner) { return call(inner, side, site.targets[side], lifted); });
  }

  // Writes a function for each arm, which takes what `lifter` has lifted, and branches to them.
  Tree WriteArms(Emitter& emitter, const CallSite& site, Selection selection, Operand selector,
                 const Lifter& lifter, size_t count, absl::FunctionRef<ContextId(size_t)> callee_of,
                 absl::FunctionRef<Tree(size_t, Emitter&)> write) {
    const ssa::CalleeSetId id =
        module_.AddCalleeSet(selection, ssa::TypesOf(lifter.arguments()), LeafTypes(site.type));
    const ssa::CalleeSet& callee_set = module_.callee_sets[id];
    for (size_t i = 0; i < count; ++i) {
      const FunctionId function =
          module_.AddFunction(symbols_.OfFunction(callee_of(i)), site.step.location, id);
      Emitter inner(layout_, site.step.location);
      std::vector<Operand> parameters = inner.NewVariables(callee_set.parameters);
      Finish(function, inner, std::move(parameters), write(i, inner), site.type);
    }
    std::vector<Operand> operands = {selector};
    operands.insert(operands.end(), lifter.arguments().begin(), lifter.arguments().end());
    return Result(emitter, site.type,
                  emitter.EmitCall(Opcode::kBranch, id, operands, callee_set.results));
  }

  // Calls that reach the same contexts with the same types share a method.
  ssa::CalleeSetId MethodFor(const CallSite& site, Value callee,
                             const std::vector<Value>& arguments) {
    MethodKey key = {arguments, {}, site.step.keywords.data()};
    std::get<0>(key).insert(std::get<0>(key).end(), {callee, site.type});
    for (const CallableId member : callee.functions()) {
      std::get<1>(key).push_back(site.TargetFor(member).context);
    }
    const auto [entry, is_new] = methods_.try_emplace(std::move(key));
    if (!is_new) return entry->second;
    const ssa::CalleeSetId callee_set = entry->second = module_.AddCalleeSet(
        Selection::kMethod, layout_.LeafTypes(arguments), LeafTypes(site.type));
    for (const CallableId member : callee.functions()) {
      const FunctionId function =
          module_.AddFunction(symbols_.OfFunction(site.TargetFor(member).context),
                              site.step.location, callee_set, layout_.KindOf(member));
      std::vector<Value> types = solution_.callables[member].captures;
      const size_t captures = types.size();
      types.insert(types.end(), arguments.begin(), arguments.end());
      Emitter inner(layout_, site.step.location);
      const std::vector<Operand> parameters = inner.NewVariables(layout_.LeafTypes(types));
      std::span<const Operand> unread = parameters;
      const std::vector<Tree> inputs = inner.Unflatten(types, unread);
      const Tree result =
          CallTarget(inner, site.step, site.TargetFor(member), std::span(inputs).first(captures),
                     std::span(inputs).subspan(captures));
      Finish(function, inner, parameters, result, site.type);
    }
    return callee_set;
  }

  Tree Transform(Emitter& emitter, const CallSite& site, std::span<const Tree> captures,
                 std::span<const Tree> operands) {
    const bool is_reverse = site.step.kind == StepKind::kDifferentiate;
    if (is_reverse && site.type.Is(Kind::kBottom)) {
      return Call(emitter, site, operands.front(), operands.subspan(1));
    }
    const Value inner_type = InnerType(site);
    const auto call = [&](Emitter& inner, std::span<const Tree> own) {
      return inner.Coerce(
          Call(inner, {site.step, site.targets, inner_type}, own.front(), own.subspan(1)),
          inner_type);
    };
    const ContextId callee = site.targets.empty() ? kNoContext : site.targets.front().context;
    const TransformSite request = {emitter,
                                   site.step,
                                   captures,
                                   operands,
                                   site.type,
                                   call,
                                   symbols_.OfFunction(callee),
                                   symbols_.DescribeCallees(site.targets)};
    return is_reverse ? SpecializeDifferentiation(request, backprops_)
                      : SpecializeTransform(request);
  }

  // The type of the call that a transform makes of its subject.
  Value InnerType(const CallSite& site) const {
    if (site.step.kind == StepKind::kDifferentiate) {
      const CallableId backpropagator = site.type.items()[1].functions().front();
      return solution_.callables[backpropagator].captures[kPrimalResult];
    }
    std::vector<Value> results;
    for (const Target& target : site.targets) results.push_back(target.result);
    return results.empty() ? site.type : solution_.lattice.JoinAll(results);
  }

  Solution& solution_;
  ssa::Module& module_;
  Symbols symbols_{solution_, module_};
  Layout layout_{solution_, module_};
  Backprops backprops_{layout_};
  const PrimitiveSpecializer primitives_{solution_.registry};
  std::vector<FunctionId> functions_;  // By context.
  // By context: how many steps call it, or 0 once one of those calls is written. A step can be
  // written twice, and must then not write its callee in place again.
  std::vector<int32_t> calls_left_;
  int depth_ = 0;  // How many contexts are being written in place, one inside another.
  std::vector<ContextId> pending_;
  absl::flat_hash_map<MethodKey, ssa::CalleeSetId> methods_;
};

}  // namespace

std::unique_ptr<ssa::Module> Specialize(Solution& solution) {
  auto module = std::make_unique<ssa::Module>(solution.module->source, solution.registry,
                                              solution.shared_lattice);
  module->weights = solution.weights;
  module->key_count = solution.key_count();
  Specializer(solution, *module).Run();
  return module;
}

}  // namespace hypha::pipeline
