#include "pipeline/transforms/vmap/sample_loop.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/sums.h"
#include "pipeline/transforms/common/copier.h"

namespace hypha::pipeline {
namespace {

using ssa::Builder;
using ssa::Kind;
using ssa::Operand;
using ssa::Type;

// The loop carries each tensor by itself, since one inside a tuple could not be updated in place.
void AppendNumbers(Builder& builder, Operand value, std::vector<Operand>& numbers) {
  if (value.type.is_numeric()) numbers.push_back(value);
  if (!value.type.Is(Kind::kTuple)) return;
  for (int64_t i = 0; i < std::ssize(value.type.items()); ++i) {
    AppendNumbers(builder, builder.Item(value, i), numbers);
  }
}

// The inverse of AppendNumbers. Whatever is not a number is a constant.
Operand TakeNumbers(Builder& builder, Type type, std::span<const Operand>& numbers) {
  if (type.is_numeric()) return std::exchange(numbers, numbers.subspan(1)).front();
  if (!type.Is(Kind::kTuple)) return {type};
  std::vector<Operand> items;
  for (const Type item : type.items()) items.push_back(TakeNumbers(builder, item, numbers));
  return builder.Tuple(items);
}

// Scatter would broadcast a sample that is smaller than the first.
void AssertSameShape(Builder& builder, Operand sample, Operand first) {
  constexpr char kMessage[] = "Vmap: the results of two samples have different shapes";
  builder.Assert(
      builder.Call("Equal", {builder.Call("Rank", {sample}), builder.Call("Rank", {first})}),
      kMessage);
  const auto sizes = [&](Operand tensor) {
    return builder.Call("ShapeToTensor", {builder.Call("Shape", {tensor})});
  };
  const Operand differs = builder.Call("NotEqual", {sizes(sample), sizes(first)});
  builder.Assert(builder.Call("LogicalNot", {builder.Call("ReduceSum", {differs})}), kMessage);
}

// The functions of the loop take the index, the count, the operands, and then the results so far.
class SampleLoop {
 public:
  SampleLoop(const Batch& batch, const ssa::Instruction& instruction,
             std::span<const MaybeBatched> operands)
      : batch_(batch),
        builder_(batch.builder()),
        module_(builder_.module()),
        instruction_(instruction),
        operands_(operands) {}

  std::vector<Operand> Run() {
    std::vector<Operand> arguments = {builder_.Int(0), batch_.count()};
    for (const MaybeBatched& operand : operands_) arguments.push_back(operand.value);
    WriteBody(ssa::TypesOf(arguments));
    std::optional<std::vector<Operand>> stacks = ZeroStacks();
    if (!stacks) {
      stacks = StacksLikeFirstSample(arguments);
      arguments.front() = builder_.Int(1);
    }
    arguments.insert(arguments.end(), stacks->begin(), stacks->end());
    const std::vector<Operand> filled = builder_.CallFunction(WriteLoop(), arguments);
    std::span<const Operand> unread = filled;
    std::vector<Operand> results;
    for (const Operand& result : instruction_.results) {
      results.push_back(TakeNumbers(builder_, result.type, unread));
    }
    return results;
  }

 private:
  Builder NewBuilder() const {
    Builder builder(module_);
    builder.MoveTo(builder_.position());
    return builder;
  }

  const ssa::Types& SampleTypes() const {
    return module_.callee_sets[module_.functions[body_].callee_set].results;
  }

  // The body gives the numbers in the results of one sample.
  void WriteBody(const ssa::Types& argument_types) {
    inputs_ = argument_types;
    inputs_.front() = module_.lattice.Scalar(ir::DType::kI64);
    Builder body = NewBuilder();
    const std::vector<Operand> parameters = body.NewVariables(inputs_);
    std::vector<Operand> samples;
    for (size_t i = 0; i < operands_.size(); ++i) {
      MaybeBatched operand = operands_[i];
      if (!operand.value.is_constant()) operand.value = parameters[2 + i];
      samples.push_back(Batch(body, parameters[1]).Sample(operand, parameters[0]));
    }
    const std::vector<Operand> results = AddCopy(body, instruction_, samples);
    std::vector<Operand> numbers;
    for (const Operand& result : results) AppendNumbers(body, result, numbers);
    body_ = module_.AddFunction("sample", instruction_.position.location,
                                body.Finish(parameters, numbers));
  }

  // A size that has a name is found in an operand that has it too.
  Operand FindSize(const ir::Dim& size) const {
    if (size.is_constant()) return builder_.Int(size.value());
    for (const MaybeBatched& operand : operands_) {
      const Type type = operand.value.type;
      if (size.is_unknown() || !type.Is(Kind::kTensor)) continue;
      const std::vector<ir::Dim>& dims = type.shape().dims();
      if (const auto found = std::ranges::find(dims, size); found != dims.end()) {
        return batch_.SizesOf(operand.value)[found - dims.begin()];
      }
    }
    return {};
  }

  std::optional<std::vector<Operand>> ZeroStacks() const {
    std::vector<Operand> stacks;
    for (const Type type : SampleTypes()) {
      if (!type.shape().has_rank()) return std::nullopt;
      std::vector<Operand> sizes = {batch_.count()};
      for (const ir::Dim& size : type.shape().dims()) {
        if (!sizes.emplace_back(FindSize(size))) return std::nullopt;
      }
      stacks.push_back(builder_.Call(
          "Fill", {builder_.DType(type.dtype()), builder_.Tuple(sizes), builder_.Int(0)}));
    }
    return stacks;
  }

  std::vector<Operand> StacksLikeFirstSample(std::span<const Operand> arguments) const {
    builder_.Assert(builder_.Call("Greater", {batch_.count(), builder_.Int(0)}),
                    "Vmap: there is no sample to give the result its shape");
    const Operand zeros =
        builder_.Call("Fill", {builder_.DType(ir::DType::kI64), batch_.count(), builder_.Int(0)});
    std::vector<Operand> stacks;
    for (Operand first : builder_.CallFunction(body_, arguments)) {
      if (first.type.Is(Kind::kScalar)) {
        first = builder_.Call("ScalarToTensor", {first, builder_.DType(first.type.dtype())});
      }
      stacks.push_back(
          builder_.Call("Gather", {builder_.Call("ExpandDims", {first, builder_.Int(0)}), zeros}));
    }
    return stacks;
  }

  ssa::FunctionId WriteLoop() const {
    ssa::Types results;
    for (const Type type : SampleTypes()) results.push_back(batch_.TypeFor(type));
    ssa::Types types = inputs_;
    types.insert(types.end(), results.begin(), results.end());
    const ir::Location location = instruction_.position.location;
    const ssa::FunctionId loop = module_.AddFunction(
        "samples", location, module_.AddCalleeSet(ssa::Selection::kDirect, types, results));
    const ssa::CalleeSetId arms = module_.AddCalleeSet(ssa::Selection::kSwitch, types, results);
    const auto write = [&](ssa::FunctionId id, const auto& code) {
      Builder builder = NewBuilder();
      const std::vector<Operand> parameters = builder.NewVariables(types);
      const std::vector<Operand> given = code(builder, parameters);
      module_.functions[id].block = builder.Finish(parameters, given);
    };
    write(loop, [&](Builder& builder, std::vector<Operand> state) {
      state.insert(state.begin(), builder.Call("Less", {state[0], state[1]}));
      return builder.EmitCall(ssa::Opcode::kBranch, arms, state, results);
    });
    write(module_.AddFunction("samples.step", location, arms),
          [&](Builder& builder, const std::vector<Operand>& state) {
            return builder.CallFunction(loop, Step(builder, state));
          });
    write(module_.AddFunction("samples.done", location, arms),
          [&](Builder&, const std::vector<Operand>& state) {
            return std::vector(state.end() - std::ssize(results), state.end());
          });
    return loop;
  }

  std::vector<Operand> Step(Builder& builder, std::vector<Operand> state) const {
    auto stack = state.begin() + std::ssize(inputs_);
    for (const Operand& sample : builder.CallFunction(body_, {state.begin(), stack})) {
      if (!ssa::HasFixedSizes(sample.type)) {
        AssertSameShape(builder, sample, builder.Call("Gather", {*stack, builder.Int(0)}));
      }
      *stack = builder.Call("Scatter", {*stack, state[0], sample});
      ++stack;
    }
    state[0] = builder.Call("Add", {state[0], builder.Int(1)});
    return state;
  }

  const Batch& batch_;
  Builder& builder_;
  ssa::Module& module_;
  const ssa::Instruction& instruction_;
  const std::span<const MaybeBatched> operands_;
  ssa::Types inputs_;  // Of the body.
  ssa::FunctionId body_ = ssa::kNone;
};

}  // namespace

std::vector<Operand> LoopOverSamples(const Batch& batch, const ssa::Instruction& instruction,
                                     std::span<const MaybeBatched> operands) {
  return SampleLoop(batch, instruction, operands).Run();
}

}  // namespace hypha::pipeline
