#include "pipeline/transforms/forward/forward.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/sums.h"
#include "pipeline/transforms/common/copier.h"
#include "pipeline/transforms/common/dependence.h"
#include "pipeline/transforms/forward/rules.h"
#include "pipeline/transforms/reverse/transform.h"

namespace hypha::pipeline {
namespace {

using ssa::Instruction;
using ssa::Kind;
using ssa::Opcode;
using ssa::Operand;

class ForwardMode final : public Copier {
 public:
  ForwardMode(ssa::Module& module, const ssa::PendingTransform& request)
      : Copier(module, ".jvp"),
        dependence(module, Dependence::Of::kTangents, request.subject, request.positions),
        reverse(module) {}

  const Dependence dependence;
  Transform reverse;  // For the rules that come from transposing a pullback.

 private:
  Signature SignatureOfCopy(ssa::CalleeSetId id) override {
    abstract::Lattice& lattice = module().lattice;
    const ssa::CalleeSet& original = module().callee_sets[id];
    Signature copy = {original.parameters, original.results};
    if (original.selection == ssa::Selection::kMethod) {
      copy.parameters.push_back(lattice.Of(Kind::kEnv));
    }
    for (size_t i = 0; i < original.parameters.size(); ++i) {
      if (!dependence.IsParameterMarked(id, i)) continue;
      copy.parameters.push_back(lattice.Sensitivity(original.parameters[i]));
    }
    for (size_t i = 0; i < original.results.size(); ++i) {
      if (!dependence.IsResultMarked(id, i)) continue;
      copy.results.push_back(lattice.Sensitivity(original.results[i]));
    }
    return copy;
  }
};

// Unlike a sensitivity, the tangent of a weight is never row-sparse.
Operand TangentKey(abstract::Lattice& lattice, const ssa::Capture& capture) {
  return {lattice.Key(capture.key, lattice.Sensitivity(capture.type), /*sparse=*/false)};
}

// Writes the copy of one function.
class FunctionWriter {
 public:
  FunctionWriter(ssa::Module& module, ForwardMode& mode, ssa::FunctionId id)
      : module_(module),
        mode_(mode),
        id_(id),
        original_(module.functions[id]),
        builder_(module),
        duals_(original_.block.variable_count()) {}

  void Write() {
    builder_.MoveTo({original_.location});
    const std::vector<Operand> parameters = TakeParameters();
    for (const Instruction& instruction : original_.block.instructions) {
      builder_.MoveTo(instruction.position);
      Differentiate(instruction);
    }
    const std::vector<Dual> duals = DualsOf(original_.block.results);
    std::vector<Operand> results = ValuesOf(duals);
    for (size_t i = 0; i < duals.size(); ++i) {
      if (!mode_.dependence.IsResultMarked(original_.callee_set, i)) continue;
      results.push_back(TangentOrZero(builder_, duals[i]));
    }
    module_.functions[mode_.CopyOf(id_)].block = builder_.Finish(parameters, results);
  }

 private:
  std::vector<Operand> TakeParameters() {
    const ssa::Block& block = original_.block;
    const int captures = module_.CaptureCount(id_);
    std::vector<Operand> parameters =
        builder_.NewVariables(ssa::TypesOf(std::span(block.parameters).first(captures)));
    for (const ssa::Type type :
         module_.callee_sets[mode_.CopyOfSet(original_.callee_set)].parameters) {
      parameters.push_back(builder_.NewVariable(type));
    }
    auto extra = parameters.begin() + std::ssize(block.parameters);
    const Operand env = original_.closure_kind == ssa::kNone ? Operand() : *extra++;
    for (int i = 0; i < std::ssize(block.parameters); ++i) {
      Dual dual = {parameters[i]};
      if (i >= captures) {
        if (mode_.dependence.IsParameterMarked(original_.callee_set, i - captures)) {
          dual.tangent = *extra++;
        }
      } else if (mode_.dependence.IsMarked(id_, block.parameters[i])) {
        const ssa::Capture& capture = module_.closure_kinds[original_.closure_kind].captures[i];
        dual.tangent = builder_.Call("EnvGetItem", {env, TangentKey(module_.lattice, capture),
                                                    TangentOrZero(builder_, dual)});
      }
      Define(block.parameters[i], dual);
    }
    return parameters;
  }

  void Define(const Operand& original, const Dual& dual) {
    duals_[original.variable] = dual;
    builder_.Name(dual.value, original_.block.names[original.variable]);
  }

  std::vector<Dual> DualsOf(std::span<const Operand> originals) const {
    std::vector<Dual> duals;
    for (const Operand& original : originals) {
      duals.push_back(original.is_constant() ? Dual{original} : duals_[original.variable]);
    }
    return duals;
  }

  void Differentiate(const Instruction& instruction) {
    const std::vector<Dual> operands = DualsOf(instruction.operands);
    const auto is_marked = [&](const Operand& result) {
      return mode_.dependence.IsMarked(id_, result);
    };
    const bool is_active = std::ranges::any_of(instruction.results, is_marked) &&
                           std::ranges::any_of(operands, &Dual::is_active);
    std::vector<Dual> results;
    if (!is_active) {
      for (const Operand& value : AddCopy(builder_, instruction, ValuesOf(operands))) {
        results.push_back({value});
      }
    } else if (module_.TransformOf(instruction, ssa::TransformKind::kCustomGradient) != nullptr) {
      results = PushThroughCustomGradient(builder_, mode_.reverse, instruction, operands);
    } else if (instruction.is_call()) {
      results = Call(instruction, operands);
    } else if (instruction.opcode == Opcode::kClosure) {
      results = {{builder_.Closure(instruction.target, ValuesOf(operands)),
                  EnvOfCaptures(instruction.target, operands)}};
    } else {
      results = {PushThrough(builder_, mode_.reverse, instruction, operands)};
    }
    for (size_t i = 0; i < results.size(); ++i) Define(instruction.results[i], results[i]);
  }

  Operand EnvOfCaptures(ssa::ClosureKindId kind, std::span<const Dual> operands) {
    const std::span<const ssa::Capture> captures = module_.closure_kinds[kind].captures;
    Operand env = builder_.EmptyEnv();
    for (size_t i = 0; i < captures.size(); ++i) {
      if (!operands[i].is_active()) continue;
      env = builder_.Call("EnvSetItem",
                          {env, TangentKey(module_.lattice, captures[i]), operands[i].tangent});
    }
    return env;
  }

  std::vector<Dual> Call(const Instruction& call, std::span<const Dual> operands) {
    const ssa::CalleeSetId callees = module_.CalleeSetOf(call);
    std::vector<Operand> arguments = ValuesOf(operands);
    if (call.opcode == Opcode::kInvoke) {
      arguments.push_back(TangentOrZero(builder_, operands.front()));
    } else if (module_.callee_sets[callees].selection == ssa::Selection::kMethod) {
      arguments.push_back(EnvOfCaptures(module_.functions[call.target].closure_kind, operands));
    }
    const std::span<const Dual> passed = operands.subspan(module_.FirstArgument(call));
    for (size_t i = 0; i < passed.size(); ++i) {
      if (!mode_.dependence.IsParameterMarked(callees, i)) continue;
      arguments.push_back(TangentOrZero(builder_, passed[i]));
    }
    const std::vector<Operand> given = mode_.CallCopy(builder_, call, arguments);
    auto tangent = given.begin() + std::ssize(call.results);
    std::vector<Dual> results;
    for (size_t i = 0; i < call.results.size(); ++i) {
      results.push_back(
          {given[i], mode_.dependence.IsResultMarked(callees, i) ? *tangent++ : Operand()});
    }
    return results;
  }

  ssa::Module& module_;
  ForwardMode& mode_;
  const ssa::FunctionId id_;
  const ssa::Function& original_;
  ssa::Builder builder_;
  std::vector<Dual> duals_;  // By variable of the original.
};

}  // namespace

ssa::FunctionId WriteForwardMode(ssa::Module& module, ssa::CalleeSetId request,
                                 ir::Location location) {
  const ssa::CalleeSet& signature = module.callee_sets[request];
  const ssa::Function& subject = module.functions[signature.pending->subject];
  ForwardMode mode(module, *signature.pending);
  ssa::Builder builder(module);
  builder.MoveTo({location});
  const std::vector<Operand> parameters = builder.NewVariables(signature.parameters);
  // Nothing else calls the subject, so its marked parameters are those that were given tangents.
  std::vector<Operand> results =
      builder.CallFunction(mode.CopyOf(signature.pending->subject), parameters);
  const size_t count = subject.block.results.size();
  for (size_t i = 0; i < count; ++i) {
    if (mode.dependence.IsResultMarked(subject.callee_set, i)) continue;
    results.insert(results.begin() + static_cast<ptrdiff_t>(count + i),
                   builder.Call("ZerosLike", {results[i]}));
  }
  while (const std::optional<ssa::FunctionId> next = mode.TakePending()) {
    FunctionWriter(module, mode, *next).Write();
  }
  mode.reverse.WritePending();
  return module.AddFunction(subject.name, location, builder.Finish(parameters, results));
}

}  // namespace hypha::pipeline
