// What the fusion pass and a backend agree on. See also ssa::Fusion.

#ifndef HYPHA_PIPELINE_SSA_FUSION_H_
#define HYPHA_PIPELINE_SSA_FUSION_H_

#include <functional>
#include <optional>
#include <span>

#include "ops/definition/registry.h"
#include "pipeline/ssa/module.h"

namespace hypha::ssa {

inline constexpr int kMaxFusedElementwise = 16;  // In one group.

// What a backend can do with a primitive.
struct FusionTraits {
  bool is_elementwise = false;
  bool takes_epilogue = false;  // Its kernel can apply element-wise steps to its result.
  bool accumulates = false;     // Its kernel can add a multiple of its result to another tensor.
  // It may give its result without touching every element, as a view or an update in place does.
  bool may_skip_elements = false;
};

using FusionTarget = std::function<FusionTraits(const ops::Primitive&)>;

// Whether it is a tensor with axes. One of rank 0 lies in a register, and gains nothing by fusion.
bool LiesInMemory(Type type);
// Whether it adds to or subtracts from a known weight element by element, and so can end a group.
bool IsWeightUpdate(const Instruction& instruction);

inline bool IsFused(std::span<const Instruction> instructions, int position) {
  return instructions[position].fusion != Fusion::kNone ||
         (position > 0 && instructions[position - 1].fusion != Fusion::kNone);
}

// The sum `addend + multiple * kernel`, and how many instructions after the kernel compute it.
struct Accumulation {
  Operand addend;
  double multiple;
  int length;
};

// Reads that sum off the instructions that follow `kernel`, if that is what they compute.
std::optional<Accumulation> MatchAccumulation(const Instruction& kernel,
                                              std::span<const Instruction* const> following);

}  // namespace hypha::ssa

#endif  // HYPHA_PIPELINE_SSA_FUSION_H_
