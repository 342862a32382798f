#include "pipeline/analysis/evaluators.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pipeline/analysis/context_policy.h"

namespace hypha::pipeline {
namespace {

bool Any(std::span<const Value> values, Kind kind) {
  return std::ranges::any_of(values, [kind](Value value) { return value.Is(kind); });
}

std::vector<Value> Pick(std::span<const Value> values, std::span<const int> positions) {
  std::vector<Value> picked;
  for (const int position : positions) picked.push_back(values[position]);
  return picked;
}

}  // namespace

absl::StatusOr<ir::Binding> BindToGraph(const ir::Graph& graph, const Step& call,
                                        int argument_count) {
  return ir::BindArguments(absl::StrCat("@", graph.name), graph.signature, argument_count,
                           call.keywords);
}

bool IsPlainCall(const ir::Graph& graph, const Step& call, size_t argument_count) {
  return call.keywords.empty() && argument_count == graph.signature.size() &&
         std::ranges::all_of(graph.signature, [](const ir::Parameter& parameter) {
           return parameter.kind == ir::ParameterKind::kPlain;
         });
}

Outcome Evaluators::Fail(std::string message, std::vector<int> blamed, std::string hint) {
  return {.result = lattice_.Of(Kind::kPoison),
          .failure = ops::Failure{std::move(message), std::move(blamed), std::move(hint)}};
}

Value Evaluators::DeclaredResult(ir::GraphId graph) {
  const ir::Annotation& declared = solution_.module->graphs[graph].result_annotation;
  return callables_.Instantiate(declared.is_binding() ? declared.type : ir::Type());
}

Outcome Evaluators::CallGraph(ir::GraphId id, std::span<const Value> captures, const Step& call,
                              std::span<const Value> arguments) {
  const ir::Graph& graph = solution_.module->graphs[id];
  const int count = static_cast<int>(arguments.size());
  const bool is_plain = IsPlainCall(graph, call, arguments.size());
  const absl::StatusOr<ir::Binding> binding =
      is_plain ? ir::Binding() : BindToGraph(graph, call, count);
  if (!binding.ok()) return Fail(std::string(binding.status().message()));
  if (Any(arguments, Kind::kUndetermined)) return {.result = DeclaredResult(id)};

  const Body& body = bodies_.OfGraph(id);
  std::vector<Value> inputs;
  // A new context takes over this list, and adds the value of each step.
  inputs.reserve(body.input_count() + body.steps.size());
  inputs.assign(captures.begin(), captures.end());
  for (size_t i = 0; i < graph.signature.size(); ++i) {
    const int source = is_plain ? static_cast<int>(i) : binding->sources[i];
    if (source >= 0) {
      inputs.push_back(arguments[source]);
    } else if (source == ir::Binding::kDefault) {
      inputs.push_back(lattice_.Constant(*graph.signature[i].default_value));
    } else if (source == ir::Binding::kRest) {
      inputs.push_back(lattice_.Tuple(Pick(arguments, binding->rest)));
    } else {
      std::vector<std::string> names;
      for (const int position : binding->keywords) {
        names.push_back(call.keywords[position - (count - call.keywords.size())]);
      }
      inputs.push_back(lattice_.Dict(std::move(names), Pick(arguments, binding->keywords)));
    }
    if (source < 0 && Any(inputs.back().items(), Kind::kPoison)) {
      inputs.back() = lattice_.Of(Kind::kPoison);
    }
    if (const auto excess = ExcessOf(inputs.back())) return Fail(excess->message);
  }
  return {.body = &body, .inputs = std::move(inputs)};
}

Outcome Evaluators::CallComposite(const Step& call, std::span<const Value> arguments) {
  if (Any(arguments, Kind::kPoison)) return {.result = lattice_.Of(Kind::kPoison)};
  if (std::ranges::any_of(arguments,
                          [](Value value) { return value.parts().holds_undetermined; })) {
    return {.result = lattice_.Of(Kind::kUndetermined)};
  }
  std::variant<const Body*, ops::Failure> expanded = bodies_.OfComposite(call, arguments);
  if (auto* failure = std::get_if<ops::Failure>(&expanded)) {
    return {.result = lattice_.Of(Kind::kPoison), .failure = std::move(*failure)};
  }
  return {.body = std::get<const Body*>(expanded), .inputs = {arguments.begin(), arguments.end()}};
}

Outcome Evaluators::CallGenerated(const Callable& callable, const Step& call,
                                  std::span<const Value> arguments) {
  const int count = static_cast<int>(arguments.size());
  const bool has_value = callable.IsMadeBy(ops::PrimitiveId::kValueAndGrad);
  if (has_value && !callable.captures[2].constant()) {
    return Fail("ValueAndGrad: has_aux must be a constant");
  }
  if (callable.kind == CallableKind::kGrad || has_value) {
    const Value wrt = callable.captures[1];
    for (const Value position : wrt.Is(Kind::kTuple) ? wrt.items() : std::vector{wrt}) {
      const ir::Dim index = position.AsDim();
      if (index.is_constant() && index.value() >= 0 && index.value() < count) continue;
      return Fail(absl::StrCat(has_value ? "ValueAndGrad" : "Grad", ": wrt names argument ",
                               index.ToString(), ", but the call has ", count,
                               count == 1 ? " argument" : " arguments"),
                  {}, "arguments are counted from 0; for weights and captured values, use J");
    }
  }
  if (callable.kind == CallableKind::kPartial && count > kMaxGrowingArguments &&
      std::ranges::any_of(callable.captures.front().functions(), [&](CallableId inner) {
        return &solution_.callables[inner] == &callable;
      })) {
    return Fail("a Partial that wraps itself binds arguments without end");
  }
  std::vector<Value> inputs = callable.captures;
  inputs.insert(inputs.end(), arguments.begin(), arguments.end());
  return {.body = &bodies_.OfFunction(callable, call, count), .inputs = std::move(inputs)};
}

Outcome Evaluators::CallBackprop(const Callable& callable, std::span<const Value> arguments) {
  if (arguments.size() != 1) {
    return Fail(absl::StrCat("a backpropagator takes 1 argument but was given ", arguments.size()));
  }
  if (Any(arguments, Kind::kUndetermined) || Any(arguments, Kind::kPoison)) {
    return {.result = arguments.front()};
  }
  const Value expected = lattice_.Sensitivity(callable.captures[kPrimalResult]);
  if (!lattice_.Refine(lattice_.Read(arguments.front()), expected.type())) {
    return Fail(absl::StrCat("this backpropagator takes ", expected.Brief(),
                             ", the sensitivity of the function's result, but was given ",
                             arguments.front().Brief()),
                {1}, "OnesLike(result) makes a seed of the right type");
  }
  std::vector<Value> sensitivities = {lattice_.Of(Kind::kEnv)};
  for (const Value argument : std::span(callable.captures).subspan(kPrimalArguments)) {
    sensitivities.push_back(lattice_.Sensitivity(argument));
  }
  return {.result = lattice_.Tuple(std::move(sensitivities))};
}

Outcome Evaluators::CallSignature(const ir::Type& signature, const Step& call,
                                  std::span<const Value> arguments) {
  if (signature.kind() != ir::TypeKind::kSignature) return {.result = lattice_.FromType({})};
  const std::vector<ir::Type>& parameters = signature.items();
  if (arguments.size() != parameters.size() || !call.keywords.empty()) {
    return Fail(absl::StrCat(signature.ToShortString(), " takes ", parameters.size(),
                             " positional arguments but was given ",
                             arguments.size() - call.keywords.size(), " and ", call.keywords.size(),
                             " keywords"));
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (lattice_.Refine(arguments[i], parameters[i])) continue;
    return Fail(absl::StrCat("argument ", i, " is ", arguments[i].Brief(), ", but ",
                             signature.ToShortString(), " takes ", parameters[i].ToShortString()),
                {static_cast<int>(i) + 1});
  }
  return {.result = callables_.Instantiate(signature.inner())};
}

Outcome Evaluators::CallFunction(const Callable& callable, const Step& call,
                                 std::span<const Value> arguments) {
  switch (callable.kind) {
    case CallableKind::kGraph:
      return CallGraph(callable.graph, callable.captures, call, arguments);
    case CallableKind::kBackprop:
      return CallBackprop(callable, arguments);
    case CallableKind::kSignature:
      return CallSignature(callable.signature, call, arguments);
    case CallableKind::kDeclared: {
      Outcome declared = CallSignature(callable.signature, call, arguments);
      return declared.failure ? declared : CallGenerated(callable, call, arguments);
    }
    default:
      return CallGenerated(callable, call, arguments);
  }
}

}  // namespace hypha::pipeline
