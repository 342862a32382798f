#include "pipeline/passes/unpack_captures.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/literal.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::Instruction;
using ssa::Operand;
using ssa::PrimitiveId;
using ssa::Type;

constexpr size_t kMostItems = 4;

bool IsIndices(Type type) {
  return type.Is(ssa::Kind::kTuple) && !type.items().empty() && type.items().size() <= kMostItems &&
         std::ranges::all_of(type.items(), IsIndex);
}

// The type of `Shape(tensor)`, if that is its only use. Otherwise null.
Type ShapeIfOnlyUse(const Block& block, Operand tensor, int uses) {
  if (uses != 1 || !tensor.type.Is(ssa::Kind::kTensor)) return {};
  for (const Instruction& instruction : block.instructions) {
    if (instruction.Calls(PrimitiveId::kShape) && instruction.operands[0] == tensor &&
        IsIndices(instruction.results[0].type)) {
      return instruction.results[0].type;
    }
  }
  return {};
}

class Unpacker {
 public:
  explicit Unpacker(ssa::Module& module) : module_(module) {}

  bool Run() {
    std::map<ssa::ClosureKindId, std::vector<ssa::Function*>> methods;
    for (ssa::Function& function : module_.functions) {
      const ssa::ClosureKindId kind = function.closure_kind;
      if (kind != ssa::kNone && std::ranges::any_of(module_.closure_kinds[kind].captures, IsIndices,
                                                    &ssa::Capture::type)) {
        methods[kind].push_back(&function);
      }
    }
    for (const auto& [kind, functions] : methods) {
      if (functions.size() == 1) UnpackMethod(kind, functions[0]->block);
    }
    if (tuples_.empty()) return false;
    for (ssa::Function& function : module_.functions) UnpackUses(function.block);
    return true;
  }

 private:
  void UnpackMethod(ssa::ClosureKindId kind, Block& block) {
    const std::vector<int32_t> uses = block.CountUses();
    auto& captures = module_.closure_kinds[kind].captures;
    std::vector<Type>& tuples = tuples_[kind];
    std::vector<Operand> parameters;
    std::vector<Instruction> prologue;
    const std::vector<ssa::Capture> old(captures.begin(), captures.end());
    captures.clear();
    for (const ssa::Capture& capture : old) {
      Operand whole = block.parameters[tuples.size()];
      tuples.push_back(IsIndices(capture.type)
                           ? capture.type
                           : ShapeIfOnlyUse(block, whole, uses[whole.variable]));
      if (!tuples.back()) {
        captures.push_back(capture);
        parameters.push_back(whole);
        continue;
      }
      if (!IsIndices(capture.type)) {
        const auto shape = std::ranges::find_if(block.instructions, [&](const Instruction& x) {
          return x.Calls(PrimitiveId::kShape) && x.operands[0] == whole;
        });
        whole = shape->results[0];
        block.instructions.erase(shape);
      }
      Instruction& tuple = prologue.emplace_back(Instruction{
          .position = block.instructions.empty() ? ssa::Position() : block.instructions[0].position,
          .primitive = module_.registry.Find(PrimitiveId::kMakeTuple),
          .results = {whole}});
      for (const Type item : tuples.back().items()) {
        captures.push_back({item, module_.key_count++});
        tuple.operands.push_back(parameters.emplace_back(AddVariable(block, item)));
      }
    }
    parameters.insert(parameters.end(), block.parameters.begin() + tuples.size(),
                      block.parameters.end());
    block.parameters.assign(parameters.begin(), parameters.end());
    block.instructions.insert(block.instructions.begin(), prologue.begin(), prologue.end());
    block.is_simplified = false;
  }

  const std::vector<Type>* TuplesOf(const Instruction& instruction) const {
    const auto found = tuples_.find(KindGivenCaptures(module_, instruction));
    return found == tuples_.end() ? nullptr : &found->second;
  }

  void UnpackUses(Block& block) const {
    if (std::ranges::none_of(block.instructions,
                             [&](const Instruction& x) { return TuplesOf(x) != nullptr; }))
      return;
    // The shape of a tensor is taken as soon as there is one, so that it may then be overwritten.
    const std::vector<Instruction> old = std::exchange(block.instructions, {});
    std::vector<size_t> defined_before(block.variable_count(), 0);
    std::vector<std::vector<Instruction>> added(old.size() + 1);
    std::vector<Instruction> changed = old;
    for (size_t position = 0, next = 1; position < old.size(); position = next++) {
      Instruction& instruction = changed[position];
      if (const std::vector<Type>* tuples = TuplesOf(instruction)) {
        instruction.operands.clear();
        for (size_t i = 0; const Operand operand : old[position].operands) {
          const Type tuple = i < tuples->size() ? (*tuples)[i++] : Type();
          if (!tuple) {
            instruction.operands.push_back(operand);
            continue;
          }
          AddItems(operand, tuple, instruction, block,
                   added[operand.is_constant() ? position : defined_before[operand.variable]]);
        }
      }
      for (const Operand& result : instruction.results) defined_before[result.variable] = next;
    }
    for (size_t position = 0; position < old.size(); ++position) {
      block.instructions.insert(block.instructions.end(), added[position].begin(),
                                added[position].end());
      block.instructions.push_back(std::move(changed[position]));
    }
    block.is_simplified = false;
  }

  // Gives `user` the items of a tuple, or the sizes of a tensor, which `code` then computes.
  void AddItems(Operand whole, Type tuple, Instruction& user, Block& block,
                std::vector<Instruction>& code) const {
    const auto call = [&](PrimitiveId primitive, ssa::Operands operands, Type type) {
      code.push_back({.position = user.position,
                      .primitive = module_.registry.Find(primitive),
                      .operands = std::move(operands),
                      .results = {AddVariable(block, type)}});
      return code.back().results[0];
    };
    if (whole.type.Is(ssa::Kind::kTensor)) whole = call(PrimitiveId::kShape, {whole}, tuple);
    for (int64_t i = 0; const Type item : tuple.items()) {
      const Operand index = {module_.lattice.Constant(ir::Literal::Int(i++))};
      user.operands.push_back(call(PrimitiveId::kTupleGetItem, {whole, index}, item));
    }
  }

  ssa::Module& module_;
  // By kind of closure, for each capture that it had: the tuple that is unpacked, or null.
  absl::flat_hash_map<ssa::ClosureKindId, std::vector<Type>> tuples_;
};

}  // namespace

bool UnpackCaptures(ssa::Module& module) {
  return !module.closure_kinds.empty() && Unpacker(module).Run();
}

}  // namespace hypha::pipeline
