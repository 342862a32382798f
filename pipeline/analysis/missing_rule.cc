#include "pipeline/analysis/missing_rule.h"

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "ops/composite/library.h"

namespace hypha::pipeline {
namespace {

// What NumPy, PyTorch and Python call some primitives, in lower case and with no `_`.
constexpr std::pair<std::string_view, std::string_view> kOtherNames[] = {
    {"and", "LogicalAnd"},
    {"or", "LogicalOr"},
    {"not", "LogicalNot"},
    {"if", "Switch"},
    {"cond", "Switch"},
    {"where", "Select"},
    {"dot", "MatMul, or MatrixProduct"},
    {"interpolate", "Resize"},
    {"subtract", "Sub"},
    {"multiply", "Mul"},
    {"divide", "Div"},
    {"power", "Pow"},
    {"negative", "Neg"},
    {"cat", "Concat"},
    {"concatenate", "Concat"},
    {"permute", "Transpose"},
    {"unsqueeze", "ExpandDims"},
    {"take", "Gather"},
    {"arange", "Range"},
    {"astype", "Cast"},
    {"len", "TupleLen"},
    {"max", "ReduceMax, or Maximum"},
    {"min", "ReduceMin, or Minimum"},
    {"full", "Fill"}};

// The same word counts for more than a similar spelling: Sum is ReduceSum, though Sub is nearer.
std::string LikelyMeant(const std::string& name, const std::vector<std::string>& primitives) {
  const std::string word = absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", ""}});
  for (const std::string& primitive : primitives) {
    if (absl::EqualsIgnoreCase(primitive, word)) return primitive;
  }
  for (const auto& [other, ours] : kOtherNames) {
    if (word == other) return std::string(ours);
  }
  for (const std::string& primitive : primitives) {
    if (absl::EqualsIgnoreCase(primitive, "Reduce" + word)) return primitive;
  }
  return ir::ClosestName(name, primitives);
}

std::string Suggestion(const ops::Registry& registry, const std::string& name) {
  std::vector<std::string> names;
  for (const ops::Primitive* primitive : registry.All()) names.push_back(primitive->name);
  for (const ops::Primitive& composite : ops::CompositeLibrary().DescribeStandardOperators()) {
    names.push_back(composite.name);
  }
  const std::string closest = LikelyMeant(name, names);
  return closest.empty() ? "no primitive has a name like it; values start with % and graphs with @"
                         : absl::StrCat("did you mean ", closest, "?");
}

// How an input differs from the export, or an empty string. Old files store no usable type for
// scalars, so only tensors are compared.
std::string ChangedInput(Solution& solution, const Context& context, const Step& step) {
  const ir::Module& module = *solution.module;
  for (const Use& use : context.body->UsesOf(step)) {
    const Value value = solution.lattice.Read(context.ValueOf(use));
    if (value.Is(Kind::kPoison)) return "the type of an input could not be inferred";
    ir::Type stored;
    if (use.slot >= 0 && context.body->NodeAt(use.slot) != kNoNode) {
      stored = module.nodes[context.body->NodeAt(use.slot)].annotation.type;
    } else if (use.constant && use.constant.Is(Kind::kRef)) {
      stored = module.weights[use.constant.identity()].type;
    }
    const Value exported = solution.lattice.Read(solution.lattice.FromType(stored));
    const bool is_comparable = exported.Is(Kind::kTuple) || value.Is(Kind::kTensor);
    if (is_comparable && !solution.lattice.LiesWithin(value, exported)) {
      return absl::StrCat("an input is ", value.Brief(), ", not ", exported.Brief(),
                          " as exported");
    }
  }
  return "";
}

}  // namespace

Value InferWithoutRule(Solution& solution, Context& context, int32_t index) {
  const Step& step = context.body->steps[index];
  const std::string& name = *step.unknown_name;
  PendingDiagnostic& pending = context.diagnostics.emplace_back(PendingDiagnostic{.step = index});
  const ir::Annotation stored =
      step.node == kNoNode ? ir::Annotation() : solution.module->nodes[step.node].annotation;
  if (step.node == kNoNode && ops::CompositeLibrary().FindOperator(name) != nullptr) {
    pending.failure.message = absl::StrCat(name, " is a composite, which can only be called");
    pending.failure.hint = "pass a graph that calls it";
    return solution.lattice.Of(Kind::kPoison);
  }
  if (stored.role != ir::TypeRole::kHint) {
    pending.failure.message = absl::StrCat("there is no primitive named ", name);
    pending.failure.hint = Suggestion(solution.registry, name);
    return solution.lattice.Of(Kind::kPoison);
  }
  if (const std::string change = ChangedInput(solution, context, step); !change.empty()) {
    pending.failure.message = absl::StrCat(name, " has no inference rule, and its stored type ",
                                           stored.type.ToShortString(), " may not hold: ", change);
    pending.failure.hint = "use the input types of the export, or register the primitive";
    return solution.lattice.Of(Kind::kPoison);
  }
  pending.is_warning = true;
  pending.failure.message = absl::StrCat(name, " has no inference rule; keeping its stored type ",
                                         stored.type.ToShortString());
  return solution.lattice.FromType(stored.type);
}

}  // namespace hypha::pipeline
