#include "pipeline/transforms/vmap/vmap.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/sums.h"
#include "pipeline/transforms/common/copier.h"
#include "pipeline/transforms/common/dependence.h"
#include "pipeline/transforms/vmap/batch.h"
#include "pipeline/transforms/vmap/rules.h"
#include "pipeline/transforms/vmap/sample_loop.h"

namespace hypha::pipeline {
namespace {

using ssa::Instruction;
using ssa::Opcode;
using ssa::Operand;
using ssa::Type;

bool HoldsFunction(const Operand& value) { return value.type.parts().holds_function; }

// The number of samples is the last parameter of each copy.
class Batching final : public Copier {
 public:
  Batching(ssa::Module& module, const ssa::PendingTransform& request, Type count)
      : Copier(module, ".vmap"),
        dependence(module, Dependence::Of::kElements, request.subject, request.positions),
        count_(count) {}

  ssa::ClosureKindId KindOfCopy(ssa::ClosureKindId kind) override {
    if (const auto found = kinds_.find(kind); found != kinds_.end()) return found->second;
    ssa::Types types;
    bool has_batched = false;
    for (const ssa::Capture& capture : module().closure_kinds[kind].captures) {
      const bool is_batched = dependence.IsCaptureMarked(kind, types.size());
      types.push_back(TypeIf(is_batched, capture.type));
      has_batched |= is_batched;
    }
    return kinds_[kind] = has_batched ? module().AddClosureKind(types) : kind;
  }

  // A closure with batched captures is of a kind that only the copies can call. The copies cannot
  // call the original kind either, so no closure may pass between them and other code.
  bool CanPassOutside(std::span<const Operand> values) const {
    return !dependence.marks_a_capture() || std::ranges::none_of(values, HoldsFunction);
  }

  const Dependence dependence;
  bool has_failed = false;

 private:
  Type TypeIf(bool is_batched, Type sample) {
    if (!is_batched) return sample;
    has_failed |= !CanBatch(sample);
    return BatchedType(module().lattice, count_.AsDim(), sample);
  }

  Signature SignatureOfCopy(ssa::CalleeSetId id) override {
    Signature copy;
    for (const Type type : module().callee_sets[id].parameters) {
      copy.parameters.push_back(
          TypeIf(dependence.IsParameterMarked(id, copy.parameters.size()), type));
    }
    copy.parameters.push_back(count_);
    for (const Type type : module().callee_sets[id].results) {
      copy.results.push_back(TypeIf(dependence.IsResultMarked(id, copy.results.size()), type));
    }
    return copy;
  }

  const Type count_;
  absl::flat_hash_map<ssa::ClosureKindId, ssa::ClosureKindId> kinds_;
};

// Writes the copy of one function, or sets `has_failed`.
class FunctionWriter {
 public:
  FunctionWriter(ssa::Module& module, Batching& batching, ssa::FunctionId id)
      : module_(module),
        batching_(batching),
        dependence_(batching.dependence),
        id_(id),
        original_(module.functions[id]),
        copy_(module.functions[batching.CopyOf(id)]),
        builder_(module),
        parameters_(NewParameters()),
        batch_(builder_, parameters_.back()),
        items_(original_.block.variable_count()) {}

  void Write() {
    const ssa::Block& block = original_.block;
    for (size_t i = 0; i < block.parameters.size(); ++i) {
      Define(block.parameters[i], parameters_[i], dependence_.IsMarked(id_, block.parameters[i]));
    }
    for (const Instruction& instruction : block.instructions) {
      builder_.MoveTo(instruction.position);
      if (!BatchInstruction(instruction)) batching_.has_failed = true;
      if (batching_.has_failed) return;
    }
    std::vector<Operand> results;
    for (const MaybeBatched& result : ItemsOf(block.results)) {
      results.push_back(
          StretchIf(dependence_.IsResultMarked(original_.callee_set, results.size()), result));
    }
    copy_.block = builder_.Finish(parameters_, results);
  }

 private:
  std::vector<Operand> NewParameters() {
    builder_.MoveTo({original_.location});
    ssa::Types types;
    if (copy_.closure_kind != ssa::kNone) {
      for (const ssa::Capture& capture : module_.closure_kinds[copy_.closure_kind].captures) {
        types.push_back(capture.type);
      }
    }
    const ssa::Types& own = module_.callee_sets[copy_.callee_set].parameters;
    types.insert(types.end(), own.begin(), own.end());
    return builder_.NewVariables(types);
  }

  void Define(const Operand& original, Operand value, bool is_batched) {
    items_[original.variable] = {value, original.type, is_batched};
    builder_.Name(value, original_.block.names[original.variable]);
  }

  std::vector<MaybeBatched> ItemsOf(std::span<const Operand> originals) const {
    std::vector<MaybeBatched> items;
    for (const Operand& original : originals) {
      items.push_back(original.is_constant() ? MaybeBatched{original, original.type}
                                             : items_[original.variable]);
    }
    return items;
  }

  Operand StretchIf(bool is_wanted, const MaybeBatched& item) {
    if (!is_wanted) return item.value;
    if (CanBatch(module_.lattice.Read(item.sample))) return batch_.Stretch(item);
    batching_.has_failed = true;
    return item.value;
  }

  bool BatchInstruction(const Instruction& instruction) {
    const std::vector<MaybeBatched> operands = ItemsOf(instruction.operands);
    const bool is_custom = module_.TransformOf(instruction, ssa::TransformKind::kCustomGradient);
    const bool has_selector =
        instruction.opcode == Opcode::kBranch || instruction.opcode == Opcode::kInvoke;
    if (instruction.opcode == Opcode::kClosure) {
      const Operand closure = builder_.Closure(batching_.KindOfCopy(instruction.target),
                                               Captures(instruction.target, operands));
      Define(instruction.results[0], closure, /*is_batched=*/false);
      return true;
    }
    if (instruction.is_call() && !is_custom && !(has_selector && operands[0].is_batched)) {
      Call(instruction, operands);
      return true;
    }
    if (instruction.is_call() && !batching_.CanPassOutside(instruction.operands)) return false;
    const bool is_shared = std::ranges::none_of(operands, &MaybeBatched::is_batched);
    const std::optional<std::vector<Operand>> results =
        is_shared ? Copy(instruction, operands) : BatchByRuleOrLoop(instruction, operands);
    if (!results) return false;
    for (size_t i = 0; i < results->size(); ++i) {
      const Operand& original = instruction.results[i];
      Define(original, (*results)[i], !is_shared && dependence_.IsMarked(id_, original));
    }
    return true;
  }

  std::vector<Operand> Copy(const Instruction& instruction, std::span<const MaybeBatched> items) {
    std::vector<Operand> operands;
    for (const MaybeBatched& item : items) operands.push_back(item.value);
    return AddCopy(builder_, instruction, operands);
  }

  std::optional<std::vector<Operand>> BatchByRuleOrLoop(const Instruction& instruction,
                                                        std::span<const MaybeBatched> operands) {
    const auto types = ssa::TypesOf(instruction.results);
    if (!std::ranges::all_of(types, CanBatch)) return std::nullopt;
    if (const Operand result = ApplyBatchingRule(batch_, instruction, operands)) return {{result}};
    // A value on the way to the result may have another shape for each sample.
    if (!std::ranges::all_of(types, ssa::HasFixedSizes)) return std::nullopt;
    const auto is_marked = [&](const Operand& result) { return dependence_.IsMarked(id_, result); };
    if (!std::ranges::all_of(instruction.results, is_marked)) return std::nullopt;
    return LoopOverSamples(batch_, instruction, operands);
  }

  std::vector<Operand> Captures(ssa::ClosureKindId kind, std::span<const MaybeBatched> items) {
    std::vector<Operand> captures;
    for (const MaybeBatched& item : items) {
      captures.push_back(StretchIf(dependence_.IsCaptureMarked(kind, captures.size()), item));
    }
    return captures;
  }

  void Call(const Instruction& call, std::span<const MaybeBatched> items) {
    const ssa::CalleeSetId callees = module_.CalleeSetOf(call);
    const int first = module_.FirstArgument(call);
    std::vector<Operand> operands;
    if (call.opcode == Opcode::kCall) {
      operands = Captures(module_.functions[call.target].closure_kind, items.first(first));
    } else if (first > 0) {
      operands.push_back(items.front().value);
    }
    for (int i = first; i < std::ssize(items); ++i) {
      operands.push_back(StretchIf(dependence_.IsParameterMarked(callees, i - first), items[i]));
    }
    operands.push_back(batch_.count());
    const std::vector<Operand> results = batching_.CallCopy(builder_, call, operands);
    for (size_t i = 0; i < results.size(); ++i) {
      Define(call.results[i], results[i], dependence_.IsResultMarked(callees, i));
      items_[call.results[i].variable].sample = module_.callee_sets[callees].results[i];
    }
  }

  ssa::Module& module_;
  Batching& batching_;
  const Dependence& dependence_;
  const ssa::FunctionId id_;
  const ssa::Function& original_;
  ssa::Function& copy_;
  ssa::Builder builder_;
  const std::vector<Operand> parameters_;
  const Batch batch_;
  std::vector<MaybeBatched> items_;  // By variable of the original.
};

// The copies of a try that fails are never called, and go with the dead code.
std::optional<std::vector<Operand>> TryCopies(const Batch& batch,
                                              const ssa::PendingTransform& request,
                                              std::span<const Operand> arguments) {
  ssa::Module& module = batch.builder().module();
  const ssa::Function& subject = module.functions[request.subject];
  for (const ssa::FunctionId id : module.ReachableFrom({&request.subject, 1})) {
    const std::vector<Instruction>& instructions = module.functions[id].block.instructions;
    if (std::ranges::any_of(instructions, &Instruction::is_observable)) return std::nullopt;
  }
  const ssa::Types& types = module.callee_sets[subject.callee_set].results;
  Batching batching(module, request, batch.count().type);
  if (!batching.CanPassOutside(arguments) || !std::ranges::all_of(types, CanBatch)) {
    return std::nullopt;
  }
  const ssa::FunctionId copy = batching.CopyOf(request.subject);
  while (!batching.has_failed) {
    const std::optional<ssa::FunctionId> next = batching.TakePending();
    if (!next) break;
    FunctionWriter(module, batching, *next).Write();
  }
  if (batching.has_failed) return std::nullopt;
  // Nothing else calls the subject, so its marked parameters are those that are mapped.
  std::vector<Operand> operands(arguments.begin(), arguments.end());
  operands.push_back(batch.count());
  std::vector<Operand> results = batch.builder().CallFunction(copy, operands);
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = batch.Stretch(
        {results[i], types[i], batching.dependence.IsResultMarked(subject.callee_set, i)});
  }
  return results;
}

std::vector<Operand> LoopOverSubject(const Batch& batch, const ssa::PendingTransform& request,
                                     std::span<const Operand> arguments) {
  const ssa::Block& block = batch.builder().module().functions[request.subject].block;
  std::vector<MaybeBatched> items;
  for (size_t i = 0; i < arguments.size(); ++i) {
    items.push_back({arguments[i], block.parameters[i].type});
  }
  for (const int32_t position : request.positions) items[position].is_batched = true;
  return LoopOverSamples(batch,
                         {.opcode = Opcode::kCall,
                          .target = request.subject,
                          .position = batch.builder().position(),
                          .results = {block.results.begin(), block.results.end()}},
                         items);
}

ssa::FunctionId Write(ssa::Module& module, ssa::CalleeSetId request, ir::Location location,
                      bool may_copy) {
  const ssa::PendingTransform& pending = *module.callee_sets[request].pending;
  ssa::Builder builder(module);
  builder.MoveTo({location});
  const std::vector<Operand> parameters =
      builder.NewVariables(module.callee_sets[request].parameters);
  const Batch batch(builder, parameters.front());
  const std::span<const Operand> arguments = std::span(parameters).subspan(1);
  std::optional<std::vector<Operand>> results;
  if (may_copy) results = TryCopies(batch, pending, arguments);
  if (!results) results = LoopOverSubject(batch, pending, arguments);
  return module.AddFunction(module.functions[pending.subject].name, location,
                            builder.Finish(parameters, *results));
}

}  // namespace

ssa::FunctionId WriteVmap(ssa::Module& module, ssa::CalleeSetId request, ir::Location location) {
  return Write(module, request, location, /*may_copy=*/true);
}

ssa::FunctionId WriteVmapAsLoop(ssa::Module& module, ssa::CalleeSetId request,
                                ir::Location location) {
  return Write(module, request, location, /*may_copy=*/false);
}

}  // namespace hypha::pipeline
