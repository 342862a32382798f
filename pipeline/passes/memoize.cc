#include "pipeline/passes/memoize.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "pipeline/passes/editing.h"
#include "pipeline/ssa/fusion.h"
#include "pipeline/ssa/module.h"
#include "pipeline/ssa/partition.h"

namespace hypha::pipeline {
namespace {

using ssa::Block;
using ssa::Instruction;
using ssa::Kind;
using ssa::Operand;
using ssa::PrimitiveId;

// A result that is kept may be this many times as large as its operands, and these bytes more.
constexpr double kMostGrowth = 4;
constexpr double kFreeBytes = 64 << 10;

// Nothing for a value that is not plain data of known sizes.
std::optional<double> BytesOf(ssa::Type type) {
  if (type.parts().holds_reference) return std::nullopt;
  if (type.Is(Kind::kTuple)) {
    double total = 0;
    for (const ssa::Type item : type.items()) {
      const std::optional<double> bytes = BytesOf(item);
      if (!bytes) return std::nullopt;
      total += *bytes;
    }
    return total;
  }
  if (!type.Is(Kind::kTensor))
    return type.Is(Kind::kScalar) || type.constant() ? std::optional(0) : std::nullopt;
  if (type.constant() && type.constant()->tensor().is_splat()) return 0;
  if (!type.shape().is_static()) return std::nullopt;
  return static_cast<double>(ir::CheckedElementCount(type.shape().Sizes()).value_or(INT64_MAX)) *
         ir::ByteSize(type.dtype());
}

// Finds the pieces of one block that are worth memoizing. Instructions that pass values to each
// other are in one piece, except that each piece loads its weights itself.
class Pieces {
 public:
  Pieces(const Block& block, const std::vector<bool>& is_written, const ssa::FusionTarget& target)
      : block_(block) {
    for (int32_t position = 0; position < std::ssize(block.instructions); ++position) {
      const Instruction& step = block.instructions[position];
      if (LoadsUnwrittenWeight(step, is_written) || IsFixed(step))
        fixed_.emplace(step.results[0].variable, position);
    }
    if (fixed_.empty()) return;
    ssa::Partition partition(block.instructions.size());
    std::vector<int32_t> members;
    for (int32_t position = 0; position < std::ssize(block.instructions); ++position) {
      const Instruction& step = block.instructions[position];
      if (step.primitive == nullptr || !IsComputed(step.results[0])) continue;
      members.push_back(position);
      for (const Operand& operand : step.operands) {
        if (IsComputed(operand)) partition.Unite(position, fixed_[operand.variable]);
      }
    }
    std::map<int32_t, std::vector<int32_t>> all;
    for (const int32_t position : members) all[partition.Find(position)].push_back(position);
    const auto is_work = [&](int32_t position) {
      const Instruction& step = block.instructions[position];
      return !target(*step.primitive).may_skip_elements &&
             std::ranges::any_of(step.operands, ssa::LiesInMemory, &Operand::type);
    };
    for (auto& [root, piece] : all) {
      if (std::ranges::any_of(piece, is_work)) pieces_.push_back(std::move(piece));
    }
  }

  // Each lists the positions of its instructions, in order.
  const std::vector<std::vector<int32_t>>& all() const { return pieces_; }
  // Requires a variable that a piece uses.
  const Instruction& DefinitionOf(const Operand& value) const {
    return block_.instructions[fixed_.at(value.variable)];
  }

 private:
  bool IsFixed(const Instruction& step) const {
    const auto is_known = [&](const Operand& x) {
      return x.is_constant() || fixed_.contains(x.variable);
    };
    if (step.opcode != ssa::Opcode::kPrimitive || !std::ranges::all_of(step.operands, is_known) ||
        step.may_fail || step.primitive->effect != ops::Effect::kNone ||
        step.primitive->is_custom) {
      return false;
    }
    double room = kFreeBytes;
    for (const Operand& operand : step.operands) {
      const std::optional<double> bytes = BytesOf(operand.type);
      if (!bytes) return false;
      room += kMostGrowth * *bytes;
    }
    const std::optional<double> bytes = BytesOf(step.results[0].type);
    return bytes && *bytes <= room;
  }

  bool IsComputed(const Operand& value) const {
    return fixed_.contains(value.variable) && !DefinitionOf(value).Calls(PrimitiveId::kLoad);
  }

  const Block& block_;
  absl::flat_hash_map<int32_t, int32_t> fixed_;  // By variable: the position of its definition.
  std::vector<std::vector<int32_t>> pieces_;
};

class Outliner {
 public:
  Outliner(ssa::Module& module, ssa::Function& function, const Pieces& pieces)
      : module_(module),
        function_(function),
        pieces_(pieces),
        outside_uses_(function.block.CountUses()) {}

  void Run() {
    std::vector<Instruction>& instructions = function_.block.instructions;
    // By position: what stands there instead.
    absl::flat_hash_map<int32_t, std::vector<Instruction>> replacements;
    for (const std::vector<int32_t>& piece : pieces_.all()) {
      for (const int32_t position : piece) replacements[position] = {};
      replacements[piece.front()] = Outline(piece);
    }
    for (int32_t position = 0; Instruction& step : std::exchange(instructions, {})) {
      const auto found = replacements.find(position++);
      if (found == replacements.end()) {
        instructions.push_back(std::move(step));
      } else {
        instructions.insert(instructions.end(), found->second.begin(), found->second.end());
      }
    }
  }

 private:
  // Gives the call of a new function, and the instructions that take its result apart.
  std::vector<Instruction> Outline(const std::vector<int32_t>& piece) {
    const std::vector<Instruction>& instructions = function_.block.instructions;
    Block body;
    absl::flat_hash_map<int32_t, Operand> inside;  // By the variable outside.
    const auto append = [&](Instruction step) {
      const Operand result = AddVariable(body, step.results[0].type);
      inside[std::exchange(step.results[0], result).variable] = result;
      body.instructions.push_back(std::move(step));
    };
    for (const int32_t position : piece) {
      Instruction step = instructions[position];
      for (Operand& operand : step.operands) {
        if (operand.is_constant()) continue;
        --outside_uses_[operand.variable];
        if (!inside.contains(operand.variable)) append(pieces_.DefinitionOf(operand));
        operand = inside[operand.variable];
      }
      append(std::move(step));
    }
    const ssa::Position place = {instructions[piece.front()].position.location};
    Instruction tuple = {.position = place,
                         .primitive = module_.registry.Find(PrimitiveId::kMakeTuple)};
    ssa::Operands needed;
    for (const int32_t position : piece) {
      const Operand result = instructions[position].results[0];
      if (outside_uses_[result.variable] == 0) continue;
      needed.push_back(result);
      tuple.operands.push_back(inside[result.variable]);
    }
    std::vector<Instruction> code = {{.opcode = ssa::Opcode::kCall, .position = place}};
    if (needed.size() == 1) {
      body.results = tuple.operands;
      code[0].results = {needed[0]};
    } else {
      const ssa::Types types = ssa::TypesOf(needed);
      const ssa::Type type = module_.lattice.Tuple({types.begin(), types.end()});
      body.results = {tuple.results.emplace_back(AddVariable(body, type))};
      body.instructions.push_back(std::move(tuple));
      const Operand all = code[0].results.emplace_back(AddVariable(function_.block, type));
      for (int64_t i = 0; const Operand& item : needed) {
        code.push_back({.position = place,
                        .primitive = module_.registry.Find(PrimitiveId::kTupleGetItem),
                        .operands = {all, {module_.lattice.Constant(ir::Literal::Int(i++))}},
                        .results = {item}});
      }
    }
    code[0].target = module_.AddFunction("folded", place.location, std::move(body));
    module_.functions[code[0].target].is_memoized = true;
    return code;
  }

  ssa::Module& module_;
  ssa::Function& function_;
  const Pieces& pieces_;
  std::vector<int32_t> outside_uses_;  // By variable, leaving out those in the pieces so far.
};

}  // namespace

bool HasWorkToMemoize(const ssa::Module& module, const ssa::FusionTarget& target) {
  const std::vector<bool> is_written = module.WrittenWeights();
  for (ssa::FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    module.PrefetchOperandsAfter(id);
    if (!Pieces(module.functions[id].block, is_written, target).all().empty()) return true;
  }
  return false;
}

bool Memoize(ssa::Module& module, const ssa::FusionTarget& target) {
  const std::vector<bool> is_written = module.WrittenWeights();
  const auto count = std::ssize(module.functions);
  for (ssa::FunctionId id = 0; id < count; ++id) {
    module.functions.PrefetchAfter(id);
    const Pieces pieces(module.functions[id].block, is_written, target);
    if (!pieces.all().empty()) Outliner(module, module.functions[id], pieces).Run();
  }
  return std::ssize(module.functions) > count;
}

}  // namespace hypha::pipeline
