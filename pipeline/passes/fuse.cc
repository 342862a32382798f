#include "pipeline/passes/fuse.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "ir/dtype.h"
#include "ops/indexing/signatures.h"
#include "pipeline/ssa/sums.h"

namespace hypha::pipeline {
namespace {

using ssa::Fusion;
using ssa::Instruction;
using ssa::IsWeightUpdate;
using ssa::LiesInMemory;
using ssa::Operand;
using ssa::Type;

// An instruction that is moved down keeps its operands alive, so it is not moved further than this.
constexpr int kFurthestDelay = 64;

bool IsConstantSlice(const Instruction& instruction) {
  const auto is_integer = [](Type type) { return type.Is(ssa::Kind::kScalar); };
  const auto is_option = [&](const Operand& option) {
    return option.is_constant() &&
           (option.type.Is(ssa::Kind::kTuple) ? std::ranges::all_of(option.type.items(), is_integer)
                                              : is_integer(option.type));
  };
  return instruction.Calls(ssa::PrimitiveId::kStridedSlice) &&
         !instruction.operands[0].is_constant() &&
         instruction.operands[ops::kStridedSlice.options.begin].type.Is(ssa::Kind::kTuple) &&
         instruction.operands[ops::kStridedSlice.options.end].type.Is(ssa::Kind::kTuple) &&
         instruction.operands[ops::kStridedSlice.options.strides].type.Is(ssa::Kind::kTuple) &&
         std::all_of(instruction.operands.begin() + 1, instruction.operands.end(), is_option);
}

// Walks a block backwards. An instruction joins the group that holds every use of its result.
class Fuser {
 public:
  Fuser(ssa::Block& block, const ssa::FusionTarget& target)
      : instructions_(block.instructions),
        target_(target),
        use_counts_(block.CountUses()),
        group_of_(instructions_.size(), ssa::kNone),
        is_dense_(block.variable_count()),
        wanted_(block.variable_count()) {}

  bool Run() {
    FindDenseValues();
    int next_write = static_cast<int>(instructions_.size());
    bool has_fused = false;
    for (int position = next_write - 1; position >= 0; --position) {
      const Instruction& instruction = instructions_[position];
      if (instruction.is_call()) {
        first_open_group_ = static_cast<int>(groups_.size());  // Nothing is moved past a call.
      } else if (ssa::IsFused(instructions_, position)) {
        continue;
      } else if (instruction.opcode == ssa::Opcode::kPrimitive && Absorb(position, next_write)) {
        has_fused = true;
      } else if (IsElementwise(instruction) || IsWeightUpdate(instruction)) {
        Group& group = groups_.emplace_back();
        group.last = position;
        group.type = instruction.results[0].type;
        Extend(static_cast<int>(groups_.size()) - 1, position);
      }
      if (instruction.has_effect()) next_write = position;
      if (group_of_[position] != ssa::kNone || IsConstantSlice(instruction) ||
          instruction.Calls(ssa::PrimitiveId::kShape)) {
        continue;
      }
      for (const Operand& operand : instruction.operands) {
        if (!operand.is_constant()) wanted_[operand.variable].next_other_use = position;
      }
    }
    if (has_fused) Reorder();
    return has_fused;
  }

 private:
  // Instructions are given by their positions.
  using Positions = absl::InlinedVector<int, 4>;
  struct Group {
    int last = 0;
    Type type;
    Positions head;               // A kernel, and the sum that it accumulates, if any.
    Positions slices;             // Those that the chain reads in place.
    Positions chain;              // The element-wise rest, last first.
    int32_t addend = ssa::kNone;  // The variable that the kernel adds to.
  };
  // Counts the uses of a variable by the first group that was seen to use it.
  struct Wanted {
    int group = ssa::kNone;
    int uses = 0;
    int next_other_use = INT_MAX;  // The nearest one that is no slice or Shape, and in no group.
  };

  bool IsElementwise(const Instruction& instruction) const {
    return instruction.opcode == ssa::Opcode::kPrimitive &&
           LiesInMemory(instruction.results[0].type) &&
           target_(*instruction.primitive).is_elementwise &&
           is_dense_[instruction.results[0].variable];
  }

  // A fused loop visits every element. That is no loss if the block has visited as many anyway, but
  // a sum of other sensitivities may have only a few elements to add, and so is left alone.
  void FindDenseValues() {
    const auto is_dense = [&](const Operand& value) {
      return !value.is_constant() && is_dense_[value.variable];
    };
    for (const Instruction& instruction : instructions_) {
      if (instruction.opcode != ssa::Opcode::kPrimitive) continue;
      is_dense_[instruction.results[0].variable] =
          instruction.is_sum ? std::ranges::any_of(instruction.operands, is_dense)
                             : !target_(*instruction.primitive).may_skip_elements;
    }
  }

  void Extend(int group, int position) {
    group_of_[position] = group;
    groups_[group].chain.push_back(position);
    for (const Operand& operand : instructions_[position].operands) {
      if (operand.is_constant()) continue;
      Wanted& wanted = wanted_[operand.variable];
      if (wanted.group < first_open_group_) wanted = {group, 0, wanted.next_other_use};
      if (wanted.group == group) ++wanted.uses;
    }
  }

  bool Absorb(int position, int next_write) {
    const Instruction& instruction = instructions_[position];
    const auto [type, variable] = instruction.results[0];
    const Wanted wanted = wanted_[variable];
    if (wanted.group < first_open_group_ || wanted.uses != use_counts_[variable]) return false;
    Group& group = groups_[wanted.group];
    if (!LiesInMemory(type) || type.shape() != group.type.shape() || variable == group.addend ||
        group.last - position > kFurthestDelay) {
      return false;
    }
    // A run that fails must not have made the writes that come after the failure.
    if (instruction.may_fail && next_write < group.last) return false;
    if (IsElementwise(instruction)) {
      if (group.chain.size() == ssa::kMaxFusedElementwise) return false;
      Extend(wanted.group, position);
      return true;
    }
    if (IsConstantSlice(instruction)) {
      // Kept alive past another use, the tensor might have to be copied before an update.
      if (wanted_[instruction.operands[0].variable].next_other_use < group.last) return false;
      // The tensor that is sliced must be in memory whole, so its definition cannot join the group.
      group.slices.push_back(position);
      group_of_[position] = wanted.group;
      return true;
    }
    const bool is_wide_float = type.dtype() == ir::DType::kF32 || type.dtype() == ir::DType::kF64;
    if (!group.head.empty() || !is_wide_float || type.dtype() != group.type.dtype() ||
        !ssa::HasFixedSizes(type) || instruction.primitive->effect != ops::Effect::kNone) {
      return false;
    }
    const ssa::FusionTraits traits = target_(*instruction.primitive);
    if (traits.accumulates) Accumulate(group, position);
    if (group.head.empty() && traits.takes_epilogue) group.head = {position};
    if (group.head.empty()) return false;
    group_of_[position] = wanted.group;
    return true;
  }

  // The step of the chain that is the only user of an instruction's result.
  std::optional<int> SoleUser(const Group& group, int position) const {
    const Operand result = instructions_[position].results[0];
    if (position == group.last || use_counts_[result.variable] != 1) return std::nullopt;
    return *std::ranges::find_if(group.chain, [&](int step) {
      return std::ranges::count(instructions_[step].operands, result) > 0;
    });
  }

  // Moves `addend ± kernel` or `addend ± constant * kernel` from the chain to the head.
  void Accumulate(Group& group, int kernel) {
    Positions head = {kernel};
    absl::InlinedVector<const Instruction*, 2> users;
    while (const std::optional<int> user =
               users.size() < 2 ? SoleUser(group, head.back()) : std::nullopt) {
      head.push_back(*user);
      users.push_back(&instructions_[*user]);
    }
    const auto sum = ssa::MatchAccumulation(instructions_[kernel], users);
    const auto gives_addend = [&](int step) {
      return instructions_[step].results[0] == sum->addend;
    };
    if (!sum || std::ranges::any_of(group.chain, gives_addend) ||
        std::ranges::any_of(group.slices, gives_addend)) {
      return;
    }
    head.resize(1 + sum->length);
    const auto moved = std::ranges::remove_if(
        group.chain, [&](int step) { return std::ranges::count(head, step) > 0; });
    group.chain.erase(moved.begin(), moved.end());
    group.head = std::move(head);
    group.addend = sum->addend.variable;
  }

  void Reorder() {
    absl::InlinedVector<int, 8> order;  // The old position of each instruction.
    order.reserve(instructions_.size());
    const auto take = [&](int position, Fusion fusion) {
      order.push_back(position);
      instructions_[position].fusion = fusion;
    };
    for (int position = 0; position < std::ssize(instructions_); ++position) {
      if (group_of_[position] == ssa::kNone) {
        take(position, instructions_[position].fusion);
      } else if (const Group& group = groups_[group_of_[position]]; group.last == position) {
        for (const int step : group.head) {
          const bool accumulates = group.head.size() > 1 && step == group.head.front();
          take(step, accumulates ? Fusion::kAccumulates : Fusion::kWithNext);
        }
        for (const int step : std::views::reverse(group.slices)) take(step, Fusion::kWithNext);
        std::for_each(group.chain.rbegin(), group.chain.rend(),
                      [&](int step) { take(step, Fusion::kWithNext); });
        instructions_[order.back()].fusion = Fusion::kNone;
      }
    }
    // Each cycle of the permutation is turned in place, so a long block is never in memory twice.
    for (int start = 0; start < std::ssize(order); ++start) {
      for (int at = start; order[at] != at;) {
        const int from = std::exchange(order[at], at);
        if (from == start) break;
        std::swap(instructions_[at], instructions_[from]);
        at = from;
      }
    }
  }

  std::vector<Instruction>& instructions_;
  const ssa::FusionTarget& target_;
  const std::vector<int32_t> use_counts_;
  absl::InlinedVector<int, 8> group_of_;  // By position.
  std::vector<bool> is_dense_;  // By variable: whether making it visits all of its elements.
  absl::InlinedVector<Group, 2> groups_;
  absl::InlinedVector<Wanted, 8> wanted_;  // By variable.
  int first_open_group_ = 0;               // The earlier ones take no more instructions.
};

}  // namespace

bool Fuse(ssa::Module& module, const ssa::FusionTarget& target) {
  absl::flat_hash_map<const ops::Primitive*, ssa::FusionTraits> known;
  const ssa::FusionTarget cached = [&](const ops::Primitive& primitive) {
    const auto [entry, is_new] = known.try_emplace(&primitive);
    if (is_new) entry->second = target(primitive);
    return entry->second;
  };
  bool has_fused = false;
  for (ssa::FunctionId id = 0; id < std::ssize(module.functions); ++id) {
    module.PrefetchOperandsAfter(id);
    ssa::Block& block = module.functions[id].block;
    if (block.instructions.size() > 1) has_fused |= Fuser(block, cached).Run();
  }
  return has_fused;
}

}  // namespace hypha::pipeline
