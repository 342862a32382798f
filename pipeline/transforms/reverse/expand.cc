#include "pipeline/transforms/reverse/expand.h"

#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/transforms/reverse/transform.h"

namespace hypha::pipeline {
namespace {

using ssa::CalleeSetId;
using ssa::FunctionId;
using ssa::Opcode;
using ssa::Operand;

// The pullbacks that an instruction of the program makes, with the place of one such instruction.
std::map<CalleeSetId, ir::Location> FindPullbacks(const ssa::Module& module) {
  std::map<CalleeSetId, ir::Location> pullbacks;
  for (const ssa::Function& function : module.functions) {
    for (const ssa::Instruction& instruction : function.block.instructions) {
      if (instruction.opcode == Opcode::kDifferentiate)
        pullbacks.emplace(instruction.target, instruction.location);
    }
  }
  return pullbacks;
}

// For each function, a pullback that it makes or calls, itself or through others, or none.
std::vector<CalleeSetId> FindObstacles(const ssa::Module& module,
                                       const std::map<CalleeSetId, ir::Location>& pullbacks) {
  std::vector<CalleeSetId> obstacles(module.functions.size(), ssa::kNone);
  std::vector<FunctionId> pending;
  for (FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    for (const ssa::Instruction& instruction : module.functions[id].block.instructions) {
      if (instruction.opcode != Opcode::kDifferentiate && instruction.opcode != Opcode::kInvoke)
        continue;
      if (!pullbacks.contains(instruction.target)) continue;
      obstacles[id] = instruction.target;
      pending.push_back(id);
      break;
    }
  }
  const std::vector<std::vector<FunctionId>> callers = module.Callers();
  while (!pending.empty()) {
    const FunctionId callee = pending.back();
    pending.pop_back();
    for (const FunctionId caller : callers[callee]) {
      if (obstacles[caller] != ssa::kNone) continue;
      obstacles[caller] = obstacles[callee];
      pending.push_back(caller);
    }
  }
  return obstacles;
}

// A function like forward(f), whose closure answers to the method that callers already invoke.
FunctionId WriteAdapter(ssa::Module& module, Transform& transform, CalleeSetId pullback,
                        ir::Location location) {
  ssa::CalleeSet& outer = module.callee_sets[pullback];
  const ssa::Function& primal = module.functions[outer.pullback_of];
  const auto [forward_id, backward_id] = transform.Of(primal.callee_set);
  const ssa::CalleeSet& forward = module.callee_sets[forward_id];
  const ssa::ClosureKindId kind = module.AddClosureKind({&forward.results.back(), 1});

  ssa::Builder method(module);
  method.MoveTo(location);
  std::vector<Operand> parameters = method.NewVariables(outer.parameters);
  const Operand inner = method.NewVariable(forward.results.back());
  std::vector<Operand> results = method.Invoke(backward_id, inner, parameters);
  parameters.insert(parameters.begin(), inner);
  const FunctionId method_id =
      module.AddFunction(absl::StrCat(primal.name, ".backward"), location, pullback, kind);
  module.functions[method_id].block = method.Finish(std::move(parameters), std::move(results));

  ssa::Builder adapter(module);
  adapter.MoveTo(location);
  parameters = adapter.NewVariables(forward.parameters);
  results = adapter.EmitCall(Opcode::kCall, transform.ForwardOf(outer.pullback_of), parameters,
                             forward.results);
  results.back() = adapter.Closure(kind, {&results.back(), 1});
  const FunctionId id = module.AddFunction(
      absl::StrCat(primal.name, ".forward"), location,
      module.AddCalleeSet(ssa::Selection::kDirect, forward.parameters, forward.results));
  module.functions[id].block = adapter.Finish(std::move(parameters), std::move(results));
  outer.awaits_expansion = false;
  return id;
}

std::string Subject(const ir::Module& source, std::span<const ir::GraphId> graphs) {
  std::string names;
  for (const ir::GraphId graph : graphs) {
    absl::StrAppend(&names, names.empty() ? "@" : " or @", source.graphs[graph].name);
  }
  return names.empty() ? "the function that is differentiated here" : names;
}

}  // namespace

absl::Status ExpandInnermostGradients(ssa::Module& module) {
  const std::map<CalleeSetId, ir::Location> pullbacks = FindPullbacks(module);
  const std::vector<CalleeSetId> obstacles = FindObstacles(module, pullbacks);
  const auto obstacle_of = [&](CalleeSetId id) {
    return obstacles[module.callee_sets[id].pullback_of];
  };

  Transform transform(module);
  std::map<CalleeSetId, FunctionId> adapters;
  for (const auto& [pullback, location] : pullbacks) {
    if (obstacle_of(pullback) != ssa::kNone) continue;
    adapters[pullback] = WriteAdapter(module, transform, pullback, location);
  }
  if (adapters.empty()) {
    CalleeSetId cyclic = pullbacks.begin()->first;
    for (std::set<CalleeSetId> seen; seen.insert(cyclic).second;) cyclic = obstacle_of(cyclic);
    return ir::ErrorAt(
        *module.source.source, pullbacks.at(cyclic),
        absl::StrCat(
            Subject(module.source, module.callee_sets[cyclic].differentiated),
            " reaches J of itself, so the order of its derivative is not known until it runs"),
        "make the condition that ends this recursion a constant");
  }
  transform.WritePending();

  for (ssa::Function& function : module.functions) {
    for (ssa::Instruction& instruction : function.block.instructions) {
      if (instruction.opcode != Opcode::kDifferentiate || !adapters.contains(instruction.target))
        continue;
      instruction.opcode = Opcode::kCall;
      instruction.target = adapters.at(instruction.target);
    }
  }
  return absl::OkStatus();
}

}  // namespace hypha::pipeline
