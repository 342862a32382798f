// What a batching rule sees of one call.

#ifndef HYPHA_PIPELINE_TRANSFORMS_VMAP_RULE_SITE_H_
#define HYPHA_PIPELINE_TRANSFORMS_VMAP_RULE_SITE_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/ssa/builder.h"
#include "pipeline/ssa/module.h"
#include "pipeline/transforms/vmap/batch.h"

namespace hypha::pipeline {

// A set of a call's operands, with a bit for each.
using OperandSet = uint32_t;

constexpr bool Contains(OperandSet set, size_t position) {
  return position < 32 && (set >> position & 1) != 0;
}

class BatchingSite : public Batch {
 public:
  BatchingSite(const Batch& batch, const ssa::Instruction& instruction,
               std::span<const MaybeBatched> items)
      : Batch(batch), instruction(instruction), items(items) {
    for (const MaybeBatched& item : items) operands.push_back(item.value);
  }

  // The rank that a sample sees. Every batched operand has one.
  int RankOf(size_t position) const { return items[position].sample.shape().rank(); }
  ssa::Type result() const { return instruction.results[0].type; }
  // The integers of a constant option, which may be one integer or several.
  std::optional<std::vector<int64_t>> IntsAt(size_t position) const;
  // The items of a shared option that is one integer or a tuple.
  std::optional<std::vector<ssa::Operand>> ItemsAt(size_t position) const;

  // Batches each operand in `data`. Fails if one is a scalar or has no known rank, or if an operand
  // outside `data` is batched.
  bool StretchOnly(OperandSet data);
  // Gives a batched value `count` axes of size 1 after its first.
  ssa::Operand Widen(ssa::Operand value, int count) const;
  ssa::Operand Ints(std::span<const int64_t> numbers) const;
  ssa::Operand Product(std::span<const ssa::Operand> sizes) const;
  // A tuple of `first` followed by `rest`.
  ssa::Operand Prepend(ssa::Operand first, std::vector<ssa::Operand> rest) const;

  // If the instruction is marked `may_fail`, so is each of these calls that is not sure to succeed.
  ssa::Operand Call(std::string_view primitive, std::span<const ssa::Operand> arguments) const {
    return builder().Call(primitive, arguments, instruction.may_fail);
  }
  ssa::Operand Call(std::string_view primitive,
                    std::initializer_list<ssa::Operand> arguments) const {
    return Call(primitive, std::span(arguments.begin(), arguments.size()));
  }
  // Calls the instruction's own primitive on `operands`.
  ssa::Operand CallAgain() const { return Call(instruction.primitive->name, operands); }

  const ssa::Instruction& instruction;
  const std::span<const MaybeBatched> items;
  std::vector<ssa::Operand> operands;  // They start as the values of `items`, for a rule to change.
};

// A rule returns a null operand when it does not fit. `data` and `axes` tell a rule that serves
// several primitives which operands hold samples, and which name their axes.
struct BatchingRule {
  std::string_view primitive;
  ssa::Operand (*apply)(BatchingSite& site, const BatchingRule& rule);
  OperandSet data = 0b1;
  OperandSet axes = 0;
};

std::span<const BatchingRule> LayoutBatchingRules();

}  // namespace hypha::pipeline

#endif  // HYPHA_PIPELINE_TRANSFORMS_VMAP_RULE_SITE_H_
