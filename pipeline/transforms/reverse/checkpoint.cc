#include "pipeline/transforms/reverse/checkpoint.h"

#include <algorithm>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "pipeline/ssa/builder.h"

namespace hypha::pipeline {
namespace {

using ssa::Builder;
using ssa::Kind;
using ssa::Operand;

// Marks the weights that an instruction's operands may stand for.
void MarkWeights(const ssa::Instruction& instruction, std::vector<bool>& weights) {
  for (const Operand& operand : instruction.operands) {
    const ssa::Type type = operand.type;
    if (!type.parts().holds_reference && !type.Is(Kind::kRefKey) && !type.Is(Kind::kKey)) continue;
    if (type.identity() == abstract::kUnknownIdentity) {
      weights.assign(weights.size(), true);
    } else if (type.identity() < std::ssize(weights)) {
      weights[type.identity()] = true;
    }
  }
}

// The weights that may change between the two runs of `subject`, which reads them.
std::vector<ir::WeightId> FindWeightsAtRisk(const ssa::Module& module, ssa::FunctionId subject,
                                            const std::vector<bool>& written) {
  if (std::ranges::count(written, true) == 0) return {};
  std::vector<bool> is_read(written.size());
  for (const ssa::FunctionId id : module.ReachableFrom({&subject, 1})) {
    for (const ssa::Instruction& instruction : module.functions[id].block.instructions) {
      const ops::Primitive* primitive = instruction.primitive;
      if (primitive != nullptr && primitive->effect == ops::Effect::kReads) {
        MarkWeights(instruction, is_read);
      }
    }
  }
  std::vector<ir::WeightId> weights;
  for (ir::WeightId id = 0; id < std::ssize(written); ++id) {
    if (written[id] && is_read[id]) weights.push_back(id);
  }
  return weights;
}

void AssertUnchanged(Builder& builder, ir::WeightId weight, Operand before) {
  const Operand now = builder.Read({builder.module().ReferenceTo(weight)});
  const Operand are_nan =
      builder.Call("LogicalAnd", {builder.Call("IsNan", {before}), builder.Call("IsNan", {now})});
  const Operand is_same =
      builder.Call("LogicalOr", {builder.Call("Equal", {before, now}), are_nan});
  const Operand changes = builder.Call("ReduceSum", {builder.Call("LogicalNot", {is_same})});
  builder.Assert(builder.Call("LogicalNot", {changes}),
                 absl::StrCat("Checkpoint: %", builder.module().weights[weight].name,
                              " was written before the gradient could run this function again; "
                              "write it later, or pass its loaded value as an argument"));
}

}  // namespace

ssa::FunctionId WriteRecomputingForward(ssa::Module& module, Transform& transform,
                                        ssa::CalleeSetId checkpoint,
                                        const std::vector<bool>& written) {
  const ssa::FunctionId subject = module.callee_sets[checkpoint].pending->subject;
  const ssa::Function& primal = module.functions[subject];
  const ssa::CalleeSet& signature = module.callee_sets[primal.callee_set];
  const std::vector<ir::WeightId> weights = FindWeightsAtRisk(module, subject, written);
  const ssa::CalleeSetId pullback = transform.Of(primal.callee_set).backward;

  Builder forward(module);
  forward.MoveTo({primal.location});
  const std::vector<Operand> arguments = forward.NewVariables(signature.parameters);
  std::vector<Operand> saved = arguments;
  for (const ir::WeightId id : weights) saved.push_back(forward.Read({module.ReferenceTo(id)}));
  const ssa::ClosureKindId kind = module.AddClosureKind(ssa::TypesOf(saved));
  std::vector<Operand> results =
      forward.EmitCall(ssa::Opcode::kTransform, checkpoint, arguments, signature.results);
  results.push_back(forward.Closure(kind, saved));

  Builder method(module);
  method.MoveTo({primal.location});
  std::vector<Operand> parameters = method.NewVariables(ssa::TypesOf(saved));
  const std::vector<Operand> seeds = method.NewVariables(module.callee_sets[pullback].parameters);
  for (size_t i = 0; i < weights.size(); ++i) {
    AssertUnchanged(method, weights[i], parameters[arguments.size() + i]);
  }
  const Operand closure =
      method
          .CallFunction(transform.ForwardOf(subject), std::span(parameters).first(arguments.size()))
          .back();
  const std::vector<Operand> sensitivities = method.Invoke(pullback, closure, seeds);
  parameters.insert(parameters.end(), seeds.begin(), seeds.end());
  const ssa::FunctionId method_id =
      module.AddFunction(absl::StrCat(primal.name, ".again"), primal.location, pullback, kind);
  module.functions[method_id].block = method.Finish(parameters, sensitivities);

  return module.AddFunction(absl::StrCat(primal.name, ".forward"), primal.location,
                            forward.Finish(arguments, results));
}

}  // namespace hypha::pipeline
