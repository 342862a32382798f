#include "pipeline/analysis/body.h"

#include <span>
#include <vector>

#include "ir/binding.h"

namespace hypha::pipeline {

bool Body::IsTail(int32_t step) const {
  int32_t slot = result.slot;
  while (slot > SlotOf(step) && steps[slot - input_count()].kind == StepKind::kRefine) --slot;
  return slot == SlotOf(step) && result.slot + 1 == SlotOf(static_cast<int32_t>(steps.size()));
}

Use Body::Append(Step step, std::span<const Use> step_uses) {
  step.first_use = static_cast<int32_t>(uses.size());
  step.use_count = static_cast<int32_t>(step_uses.size());
  uses.insert(uses.end(), step_uses.begin(), step_uses.end());
  steps.push_back(step);
  return {.slot = SlotOf(static_cast<int32_t>(steps.size()) - 1)};
}

Use Body::AppendPrimitive(Step step, std::span<const Use> arguments, abstract::Lattice& lattice) {
  const std::vector<ir::Parameter>& parameters = step.primitive->params;
  if (step.keywords.empty() && arguments.size() == parameters.size()) {
    return Append(step, arguments);
  }
  const absl::StatusOr<ir::Binding> binding = ir::BindArguments(
      step.primitive->name, parameters, static_cast<int>(arguments.size()), step.keywords);
  if (!binding.ok()) {
    step.kind = StepKind::kMisbound;
    return Append(step, arguments);
  }
  std::vector<Use> bound;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const int source = binding->sources[i];
    if (source >= 0) bound.push_back(arguments[source]);
    if (source == ir::Binding::kDefault) {
      bound.push_back({.constant = lattice.Constant(*parameters[i].default_value)});
    }
  }
  for (const int position : binding->rest) bound.push_back(arguments[position]);
  step.keywords = {};
  return Append(step, bound);
}

}  // namespace hypha::pipeline
