#include "pipeline/analysis/bodies.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "glog/logging.h"
#include "pipeline/analysis/captures.h"
#include "pipeline/analysis/prefetch.h"
#include "pipeline/analysis/transformed_calls.h"

namespace hypha::pipeline {
namespace {

Use Annotated(Body& body, Use use, const ir::Annotation& annotation, ir::NodeId node,
              ir::Location location) {
  if (!annotation.is_binding()) return use;
  return body.Append({.kind = StepKind::kRefine,
                      .node = node,
                      .location = location,
                      .annotation = &annotation.type},
                     {&use, 1});
}

std::vector<Use> Inputs(const Body& body) {
  std::vector<Use> inputs(body.input_count());
  for (int32_t slot = 0; slot < body.input_count(); ++slot) inputs[slot].slot = slot;
  return inputs;
}

// Appends a call of the first input with the other inputs as its arguments. The arguments and the
// result are checked against `signature`.
Use CallDeclared(Body& body, const ir::Type& signature, std::vector<Use> inputs) {
  const auto refine = [&](Use use, const ir::Type& type) {
    return body.Append({.kind = StepKind::kRefine, .location = body.location, .annotation = &type},
                       {&use, 1});
  };
  for (size_t i = 1; i < inputs.size(); ++i)
    inputs[i] = refine(inputs[i], signature.items()[i - 1]);
  return refine(body.Append({.kind = StepKind::kCall, .location = body.location}, inputs),
                signature.inner());
}

std::vector<uint8_t> CountUses(const ir::Module& module) {
  std::vector<uint8_t> counts(module.nodes.size());
  const auto count = [&](ir::Operand operand) {
    if (operand.kind == ir::OperandKind::kNode && counts[operand.index] < 2)
      ++counts[operand.index];
  };
  for (const ir::Node& node : module.nodes) {
    if (!node.is_parameter) count(node.callee);
    std::ranges::for_each(node.arguments, count);
  }
  for (const ir::Graph& graph : module.graphs) {
    if (graph.result) count(*graph.result);
  }
  return counts;
}

// A reader puts its format's name before an unknown operator whose own is taken, as in
// `mindspore.Cholesky`. An embedder's primitive that has taken that name in turn is meant for it.
const ops::Primitive* FindPrimitive(const ops::Registry& registry, ops::CompositeLibrary& library,
                                    std::string_view name) {
  if (const ops::Primitive* primitive = registry.Find(name)) return primitive;
  const ops::Primitive* bare = registry.Find(name.substr(name.find('.') + 1));
  const bool is_meant = bare != nullptr && bare->is_custom && library.FindOperator(name) == nullptr;
  return is_meant ? bare : nullptr;
}

std::string_view NameOf(const Callable& callable) {
  switch (callable.kind) {
    case CallableKind::kPartial:
      return "Partial";
    case CallableKind::kJ:
      return "J";
    case CallableKind::kGrad:
      return "Grad";
    case CallableKind::kDeclared:
      return "fn";
    default:
      return callable.primitive->name;
  }
}

}  // namespace

Bodies::Bodies(Solution& solution, Callables& callables)
    : solution_(solution),
      callables_(callables),
      module_(*solution.module),
      graphs_(module_.graphs.size()),
      use_counts_(CountUses(module_)),
      composites_(solution.registry, solution.lattice, solution.weights),
      slots_(module_.nodes.size()),
      closures_(module_.graphs.size()) {
  for (const std::string& name : module_.primitives) {
    primitives_.push_back(FindPrimitive(solution.registry, composites_.library(), name));
  }
}

Use Bodies::Find(Body& body, ir::Operand value) {
  if (value.kind == ir::OperandKind::kNode) return {.slot = slots_[value.index]};
  const auto captured = weight_slots_.find(value.index);
  if (captured != weight_slots_.end()) return {.slot = captured->second};
  const Use weight = {.constant = solution_.references[value.index]};
  const auto bundle = weight_slots_.find(kWeightBundle.index);
  if (bundle == weight_slots_.end()) return weight;
  const Step step = {.kind = StepKind::kWeight, .location = module_.weights[value.index].location};
  const Use taken = body.Append(step, {{weight, {.slot = bundle->second}}});
  weight_slots_[value.index] = taken.slot;
  return taken;
}

void Bodies::AppendCaptures(Body& body, ir::GraphId graph, std::vector<Use>& uses) {
  for (const ir::Operand value : solution_.captured[graph]) uses.push_back(Find(body, value));
}

Use Bodies::Lower(Body& body, ir::Operand operand, ir::Location location) {
  abstract::Lattice& lattice = solution_.lattice;
  switch (operand.kind) {
    case ir::OperandKind::kNode:
    case ir::OperandKind::kWeight:
      return Find(body, operand);
    case ir::OperandKind::kLiteral:
      return {.constant = lattice.Constant(module_.literals[operand.index])};
    case ir::OperandKind::kPrimitive:
      if (const ops::Primitive* primitive = primitives_[operand.index]) {
        return {.constant = callables_.OfPrimitive(*primitive)};
      }
      return body.Append({.kind = StepKind::kUnknownPrimitive,
                          .location = location,
                          .unknown_name = &module_.primitives[operand.index]},
                         {});
    case ir::OperandKind::kGraph:
      break;
  }
  if (solution_.captured[operand.index].empty()) {
    return {.constant = callables_.OfGraph(operand.index)};
  }
  LocalSlot& closure = closures_[operand.index];
  if (closure.body != body.id) {
    captured_uses_.clear();
    AppendCaptures(body, operand.index, captured_uses_);
    const Step step = {.kind = StepKind::kClosure, .graph = operand.index, .location = location};
    closure = {body.id, body.Append(step, captured_uses_).slot};
  }
  return {.slot = closure.slot};
}

Use Bodies::LowerCall(Body& body, ir::NodeId id) {
  const ir::Node& node = module_.nodes[id];
  Step step{.node = id, .location = node.location, .keywords = node.keywords};
  std::vector<Use>& uses = call_uses_;
  uses.clear();
  if (node.callee.kind == ir::OperandKind::kGraph) {
    step.kind = StepKind::kCallGraph;
    step.graph = node.callee.index;
    AppendCaptures(body, step.graph, uses);
  } else if (node.callee.kind != ir::OperandKind::kPrimitive) {
    step.kind = StepKind::kCall;
    uses.push_back(Lower(body, node.callee, node.location));
  }
  for (const ir::Operand argument : node.arguments) {
    uses.push_back(Lower(body, argument, node.location));
  }
  if (step.kind != StepKind::kPrimitive) return body.Append(step, uses);
  step.primitive = primitives_[node.callee.index];
  if (step.primitive != nullptr) return body.AppendPrimitive(step, uses, solution_.lattice);
  step.unknown_name = &module_.primitives[node.callee.index];
  const bool is_composite = composites_.library().FindOperator(*step.unknown_name) != nullptr;
  step.kind = is_composite ? StepKind::kComposite : StepKind::kUnknownPrimitive;
  return body.Append(step, uses);
}

// Whether the first statement only chooses which of two graphs the second one calls.
bool Bodies::IsBranch(ir::NodeId choice, ir::NodeId call) const {
  const ir::Node& node = module_.nodes[choice];
  if (module_.nodes[call].callee != ir::Operand::OfNode(choice) || use_counts_[choice] != 1 ||
      node.callee.kind != ir::OperandKind::kPrimitive || !node.name.empty() ||
      node.annotation.role != ir::TypeRole::kAbsent || !node.keywords.empty()) {
    return false;
  }
  const ops::Primitive* primitive = primitives_[node.callee.index];
  return primitive != nullptr && primitive->id == ops::PrimitiveId::kSwitch &&
         node.arguments.size() == 3 && node.arguments[1].kind == ir::OperandKind::kGraph &&
         node.arguments[2].kind == ir::OperandKind::kGraph &&
         node.arguments[1] != node.arguments[2];
}

Use Bodies::LowerBranch(Body& body, ir::NodeId id) {
  const ir::Node& call = module_.nodes[id];
  const ir::Node& choice = module_.nodes[call.callee.index];
  std::vector<Use>& uses = call_uses_;
  uses = {Lower(body, choice.arguments[0], choice.location)};
  for (const int arm : {1, 2}) AppendCaptures(body, choice.arguments[arm].index, uses);
  for (const ir::Operand argument : call.arguments) {
    uses.push_back(Lower(body, argument, call.location));
  }
  return body.Append({.kind = StepKind::kBranch,
                      .graph = choice.arguments[1].index,
                      .other_graph = choice.arguments[2].index,
                      .node = id,
                      .location = call.location,
                      .keywords = call.keywords},
                     uses);
}

const Body& Bodies::OfGraph(ir::GraphId id) {
  if (graphs_[id] != nullptr) return *graphs_[id];
  PrefetchGraphsAfter(module_, id);
  const ir::Graph& graph = module_.graphs[id];
  Body& body = solution_.bodies.emplace_back(
      Body{.id = static_cast<int32_t>(solution_.bodies.size()),
           .name = graph.name,
           .graph = id,
           .location = graph.location,
           .capture_count = static_cast<int32_t>(solution_.captured[id].size()),
           .result_location = graph.result ? graph.result_location : graph.location});
  graphs_[id] = &body;
  body.steps.reserve(graph.statements.size());
  body.uses.reserve(3 * graph.statements.size());
  body.inputs.reserve(body.capture_count + graph.parameters.size());
  if (!weight_slots_.empty()) weight_slots_ = {};
  const auto add_input = [&](ir::Operand value) {
    const bool is_node = value.kind == ir::OperandKind::kNode;
    (is_node ? slots_[value.index] : weight_slots_[value.index]) = body.input_count();
    body.inputs.push_back(is_node ? value.index : kNoNode);
  };
  for (const ir::Operand value : solution_.captured[id]) add_input(value);
  for (const ir::NodeId node : graph.parameters) add_input(ir::Operand::OfNode(node));

  const auto define = [&](ir::NodeId node, Use use) {
    const ir::Node& source = module_.nodes[node];
    slots_[node] = Annotated(body, use, source.annotation, node, source.location).slot;
  };
  // The entry's annotations are only defaults for its inputs.
  if (id != solution_.entry) {
    for (const ir::NodeId node : graph.parameters) define(node, {.slot = slots_[node]});
  }
  for (size_t i = 0; i < graph.statements.size(); ++i) {
    PrefetchStatementsAfter(module_, graph, i);
    const bool is_branch =
        i + 1 < graph.statements.size() && IsBranch(graph.statements[i], graph.statements[i + 1]);
    if (is_branch) PrefetchStatementsAfter(module_, graph, ++i);
    const ir::NodeId node = graph.statements[i];
    define(node, is_branch ? LowerBranch(body, node) : LowerCall(body, node));
  }
  if (!graph.result) {
    body.result = body.Append(
        {.kind = StepKind::kBodiless, .graph = id, .location = graph.location}, Inputs(body));
    return body;
  }
  body.result = Annotated(body, Lower(body, *graph.result, body.result_location),
                          graph.result_annotation, kNoNode, body.result_location);
  return body;
}

Body& Bodies::NewGenerated(std::string_view name, ir::Location location, int capture_count,
                           int input_count) {
  return solution_.bodies.emplace_back(Body{.id = static_cast<int32_t>(solution_.bodies.size()),
                                            .name = std::string(name),
                                            .location = location,
                                            .capture_count = capture_count,
                                            .inputs = std::vector(input_count, kNoNode),
                                            .result_location = location});
}

Use Bodies::Apply(Body& body, std::string_view primitive, std::span<const Use> arguments) {
  return body.Append({.location = body.location, .primitive = solution_.registry.Find(primitive)},
                     arguments);
}

Use Bodies::Item(Body& body, Use tuple, int64_t index) {
  return Apply(body, "TupleGetItem", {{tuple, {.constant = solution_.lattice.Size(index)}}});
}

Use Bodies::PickGradients(Body& body, Use differentiated, Use seed, Value wrt) {
  const Use sensitivities = body.Append({.kind = StepKind::kCall, .location = body.location},
                                        {{Item(body, differentiated, 1), seed}});
  const auto pick = [&](Value position) {
    return Item(body, sensitivities, position.AsDim().value() + 1);
  };
  if (!wrt.Is(Kind::kTuple)) return pick(wrt);
  std::vector<Use> picked;
  for (const Value position : wrt.items()) picked.push_back(pick(position));
  return Apply(body, "MakeTuple", picked);
}

// The body of J, Grad or another transform of a function, which is the first capture.
Use Bodies::CallTransformed(Body& body, const Callable& callable, const Step& call) {
  using enum ops::PrimitiveId;
  std::vector<Use> uses = Inputs(body);
  uses.erase(uses.begin() + 1, uses.begin() + body.capture_count);
  Step step = {.kind = StepKind::kTransform,
               .location = call.location,
               .primitive = callable.primitive,
               .keywords = call.keywords};
  if (callable.IsMadeBy(kCustomGradient)) {
    const Use y = body.Append(
        {.kind = StepKind::kCall, .location = call.location, .keywords = call.keywords}, uses);
    // Depend forgets that the zeros are zeros, which leaves the type of any seed.
    const Use seed = Apply(body, "Depend", {{Apply(body, "ZerosLike", {{y}})}});
    uses.front() = {.slot = 1};
    uses.insert(uses.end(), {y, seed});
    return body.Append(step, uses);
  }
  if (callable.kind == CallableKind::kTransformed && !callable.IsMadeBy(kValueAndGrad)) {
    return body.Append(step, uses);
  }
  step.kind = StepKind::kDifferentiate;
  const Use differentiated = body.Append(step, uses);
  if (callable.kind == CallableKind::kJ) return differentiated;
  Use y = Item(body, differentiated, 0);
  Use seed;
  if (HasAux(step, callable.captures)) {
    static const auto* const pair = new ir::Type(ir::Type::Tuple({ir::Type(), ir::Type()}));
    y = body.Append({.kind = StepKind::kRefine, .location = call.location, .annotation = pair},
                    {{y}});
    seed = Apply(body, "MakeTuple",
                 {{Apply(body, "OnesLike", {{Item(body, y, 0)}}),
                   Apply(body, "ZerosLike", {{Item(body, y, 1)}})}});
  } else {
    seed = Apply(body, "OnesLike", {{y}});
  }
  const Use gradients = PickGradients(body, differentiated, seed, callable.captures[1]);
  return callable.kind == CallableKind::kGrad ? gradients
                                              : Apply(body, "MakeTuple", {{y, gradients}});
}

const Body& Bodies::OfFunction(const Callable& callable, const Step& call, int argument_count) {
  const int capture_count = static_cast<int>(callable.captures.size());
  const bool picks_gradients =
      callable.kind == CallableKind::kGrad || callable.IsMadeBy(ops::PrimitiveId::kValueAndGrad);
  const Value options =
      picks_gradients
          ? solution_.lattice.Tuple({callable.captures.begin() + 1, callable.captures.end()})
          : solution_.lattice.Function(kNoCallable, callable.signature);
  // A primitive such as Vmap, and the function that it makes, differ in their captures.
  const Body*& known = generated_[{call.location.index, NameOf(callable), capture_count,
                                   argument_count, call.keywords.data(), options}];
  if (known != nullptr) return *known;
  Body& body =
      NewGenerated(NameOf(callable), call.location, capture_count, capture_count + argument_count);
  Step step{.location = call.location, .primitive = callable.primitive, .keywords = call.keywords};
  if (callable.kind == CallableKind::kPrimitive) {
    body.result = body.AppendPrimitive(step, Inputs(body), solution_.lattice);
  } else if (callable.kind == CallableKind::kDeclared) {
    body.result = CallDeclared(body, callable.signature, Inputs(body));
  } else if (callable.kind == CallableKind::kPartial) {
    step.kind = StepKind::kCall;
    body.result = body.Append(step, Inputs(body));
  } else {
    body.result = CallTransformed(body, callable, call);
  }
  return *(known = &body);
}

const Body& Bodies::OfHyperMap(const Step& call, std::span<const Value> arguments) {
  const int count = static_cast<int>(arguments.size());
  const int width =
      arguments[1].Is(Kind::kTuple) ? static_cast<int>(arguments[1].items().size()) : -1;
  const Body*& known = generated_[{call.location.index, "", width, count, nullptr, Value()}];
  if (known != nullptr) return *known;
  Body& body = NewGenerated("HyperMap", call.location, /*capture_count=*/0, count);
  const std::vector<Use> inputs = Inputs(body);
  if (width < 0) {
    body.result = body.Append({.kind = StepKind::kCall, .location = call.location}, inputs);
    return *(known = &body);
  }
  std::vector<Use> results;
  for (int item = 0; item < width; ++item) {
    std::vector<Use> level = {inputs.front()};
    for (int tree = 1; tree < count; ++tree) level.push_back(Item(body, inputs[tree], item));
    results.push_back(Apply(body, "HyperMap", level));
  }
  body.result = Apply(body, "MakeTuple", results);
  return *(known = &body);
}

std::variant<const Body*, ops::Failure> Bodies::OfComposite(const Step& call,
                                                            std::span<const Value> arguments) {
  const Body*& known = expansions_[{call.node, {arguments.begin(), arguments.end()}}];
  if (known != nullptr) return known;
  ops::Expansion expansion = composites_.Expand(
      *composites_.library().FindOperator(*call.unknown_name), arguments, call.keywords);
  if (expansion.failure) return *std::move(expansion.failure);
  Body& body = NewGenerated(*call.unknown_name, call.location, /*capture_count=*/0,
                            static_cast<int>(arguments.size()));
  const auto use_of = [&](const ops::Expansion::Operand& operand) -> Use {
    if (operand.slot >= 0) return {.slot = operand.slot};
    return {.constant =
                operand.primitive ? callables_.OfPrimitive(*operand.primitive) : operand.type};
  };
  std::vector<Use> uses;
  for (const ops::Expansion::Step& step : expansion.steps) {
    CHECK(step.foreign.empty()) << *call.unknown_name << " calls " << step.foreign;
    uses.clear();
    for (const ops::Expansion::Operand& operand : step.operands) uses.push_back(use_of(operand));
    body.Append({.kind = step.primitive != nullptr ? StepKind::kPrimitive : StepKind::kCall,
                 .location = call.location,
                 .primitive = step.primitive},
                uses);
  }
  body.result = use_of(expansion.result);
  return known = &body;
}

}  // namespace hypha::pipeline
