#include "pipeline/transforms/reverse/reverse.h"

#include <map>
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

// A function like forward(f), whose closure answers to the method that callers already invoke.
FunctionId WriteAdapter(ssa::Module& module, Transform& transform, CalleeSetId pullback,
                        ir::Location location) {
  const ssa::CalleeSet& outer = module.callee_sets[pullback];
  const ssa::Function& primal = module.functions[outer.pending->subject];
  const auto [forward_id, backward_id] = transform.Of(primal.callee_set);
  const ssa::CalleeSet& forward = module.callee_sets[forward_id];
  const ssa::ClosureKindId kind = module.AddClosureKind({&forward.results.back(), 1});

  ssa::Builder method(module);
  method.MoveTo({location});
  std::vector<Operand> parameters = method.NewVariables(outer.parameters);
  const Operand inner = method.NewVariable(forward.results.back());
  std::vector<Operand> results = method.Invoke(backward_id, inner, parameters);
  parameters.insert(parameters.begin(), inner);
  const FunctionId method_id =
      module.AddFunction(absl::StrCat(primal.name, ".backward"), location, pullback, kind);
  module.functions[method_id].block = method.Finish(parameters, results);

  ssa::Builder adapter(module);
  adapter.MoveTo({location});
  parameters = adapter.NewVariables(forward.parameters);
  results = adapter.EmitCall(Opcode::kCall, transform.ForwardOf(outer.pending->subject), parameters,
                             forward.results);
  results.back() = adapter.Closure(kind, {&results.back(), 1});
  const FunctionId id = module.AddFunction(
      absl::StrCat(primal.name, ".forward"), location,
      module.AddCalleeSet(ssa::Selection::kDirect, forward.parameters, forward.results));
  module.functions[id].block = adapter.Finish(parameters, results);
  return id;
}

}  // namespace

std::map<CalleeSetId, FunctionId> WriteReverseMode(
    ssa::Module& module, const std::map<CalleeSetId, ir::Location>& pullbacks) {
  Transform transform(module);
  std::map<CalleeSetId, FunctionId> adapters;
  for (const auto& [pullback, location] : pullbacks) {
    adapters[pullback] = WriteAdapter(module, transform, pullback, location);
  }
  transform.WritePending();
  return adapters;
}

}  // namespace hypha::pipeline
