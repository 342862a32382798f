#include "pipeline/passes/compute_sizes.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ops/indexing/signatures.h"
#include "pipeline/passes/block_editor.h"
#include "pipeline/ssa/module.h"

namespace hypha::pipeline {
namespace {

using ssa::Instruction;
using ssa::Operand;
using ssa::PrimitiveId;
using Sizes = std::vector<Operand>;

// No fused loop is deeper than this, and it bounds the recursion.
constexpr int kMostDepth = 16;

bool HasRank(const Operand& value) {
  return value.type.is_numeric() && value.type.shape().has_rank();
}

// The part of one axis that a slice with a stride of 1 takes. A negative bound counts from the end.
struct Range {
  int64_t begin = 0;
  std::optional<int64_t> end;
};

// Nothing unless the options are constants that keep every axis.
std::optional<std::vector<Range>> RangesOf(const Instruction& slice) {
  constexpr int64_t kFurthest = std::numeric_limits<int32_t>::max();
  const ops::SubscriptOptions& options = ops::kStridedSlice.options;
  const auto number = [&](int option) { return KnownNumber(slice.operands[option]); };
  const auto begin = KnownInts(slice.operands[options.begin]);
  const auto end = KnownInts(slice.operands[options.end]);
  const auto strides = KnownInts(slice.operands[options.strides]);
  if (!begin || !end || !strides || !number(options.begin_mask) || !number(options.end_mask) ||
      number(options.ellipsis_mask) != 0 || number(options.new_axis_mask) != 0 ||
      number(options.shrink_axis_mask) != 0 || begin->size() != strides->size() ||
      end->size() != strides->size() ||
      std::ssize(*strides) > slice.operands[0].type.shape().rank()) {
    return std::nullopt;
  }
  std::vector<Range> ranges;
  for (size_t axis = 0; axis < strides->size(); ++axis) {
    const auto is_open = [&](int mask) {
      return (static_cast<int64_t>(*number(mask)) >> axis & 1) != 0;
    };
    if ((*strides)[axis] != 1) return std::nullopt;
    Range& range = ranges.emplace_back();
    if (!is_open(options.begin_mask)) range.begin = (*begin)[axis];
    if (!is_open(options.end_mask)) range.end = (*end)[axis];
    const auto [least, most] = std::minmax({range.begin, range.end.value_or(0)});
    if (least < -kFurthest || most > kFurthest) return std::nullopt;
  }
  return ranges;
}

class SizeWriter {
 public:
  SizeWriter(ssa::Module& module, ssa::Block& block) : editor_(module, block) {}

  bool Run() {
    return editor_.Rewrite([&](const Instruction& step) -> Operand {
      if (!step.Calls(PrimitiveId::kShape) || !HasRank(step.operands[0])) return {};
      const Operand& value = step.operands[0];
      // A shape that is used whole would have to be made, which costs more than reading it.
      const auto is_item = [](const Instruction* x) {
        return x->Calls(PrimitiveId::kTupleGetItem);
      };
      if (!MayFuse(value) || !std::ranges::all_of(editor_.UsersOf(step.results[0]), is_item))
        return {};
      const Sizes sizes = SizesOf(value, 0);
      return editor_.Call("MakeTuple", {sizes.begin(), sizes.end()});
    });
  }

 private:
  static bool IsElementwise(const Instruction& step) {
    return step.primitive != nullptr && step.primitive->is_elementwise && !step.Calls("BiasAdd") &&
           !step.is_sum;
  }

  // Whether an element-wise step gives the value, or a slice that only such steps read.
  bool MayFuse(const Operand& value) const {
    const Instruction* step = editor_.DefinitionOf(value);
    if (step == nullptr || ssa::IsNumber(value.type)) return false;
    const auto is_fused_user = [](const Instruction* user) {
      return IsElementwise(*user) || user->Calls(PrimitiveId::kShape) || user->is_sum;
    };
    const auto is_known = [](const Operand& x) { return HasRank(x) || x.is_constant(); };
    const bool is_slice = step->Calls(PrimitiveId::kStridedSlice) && HasRank(step->operands[0]);
    return is_slice ? RangesOf(*step) && std::ranges::all_of(editor_.UsersOf(value), is_fused_user)
                    : IsElementwise(*step) && std::ranges::all_of(step->operands, is_known);
  }

  Operand Bound(const Operand& size, int64_t index) {
    if (index >= 0) return editor_.Call("Minimum", {size, editor_.Int(index)});
    return editor_.Call("Maximum",
                        {editor_.Call("Add", {size, editor_.Int(index)}), editor_.Int(0)});
  }

  Sizes SizesOfSlice(const Instruction& slice, int depth) {
    Sizes sizes = SizesOf(slice.operands[0], depth);
    const std::vector<Range> ranges = *RangesOf(slice);
    for (size_t axis = 0; axis < ranges.size(); ++axis) {
      const auto [begin, end] = ranges[axis];
      Operand size = end ? Bound(sizes[axis], *end) : sizes[axis];
      if (begin != 0) {
        const Operand first = begin > 0 ? editor_.Int(begin) : Bound(sizes[axis], begin);
        size = editor_.Call("Maximum", {editor_.Call("Sub", {size, first}), editor_.Int(0)});
      }
      sizes[axis] = size;
    }
    return sizes;
  }

  // If the operands do not broadcast, their own step fails, whatever this gives.
  Sizes SizesOfBroadcast(const Instruction& step, int depth) {
    Sizes sizes(step.results[0].type.shape().rank());
    for (const Operand& operand : step.operands) {
      if (!HasRank(operand)) continue;
      const Sizes own = SizesOf(operand, depth);
      for (auto size = sizes.end() - std::ssize(own); const Operand& other : own) {
        if (*size && *size != other) {
          const Operand is_one = editor_.Call("Equal", {*size, editor_.Int(1)});
          *size = editor_.Call("Select", {is_one, other, *size});
        } else {
          *size = other;
        }
        ++size;
      }
    }
    return sizes;
  }

  Sizes SizesOf(const Operand& value, int depth) {
    if (const auto known = sizes_.find(value.variable); known != sizes_.end()) return known->second;
    Sizes sizes;
    if (depth < kMostDepth && MayFuse(value)) {
      const Instruction& step = *editor_.DefinitionOf(value);
      sizes =
          IsElementwise(step) ? SizesOfBroadcast(step, depth + 1) : SizesOfSlice(step, depth + 1);
    } else if (!ssa::IsNumber(value.type)) {
      const Operand shape = editor_.Call("Shape", {value});
      for (int axis = 0; axis < value.type.shape().rank(); ++axis) {
        sizes.push_back(editor_.Call("TupleGetItem", {shape, editor_.Int(axis)}));
      }
    }
    if (!value.is_constant()) sizes_[value.variable] = sizes;
    return sizes;
  }

  BlockEditor editor_;
  std::map<int32_t, Sizes> sizes_;  // By variable.
};

}  // namespace

bool ComputeSizes(ssa::Module& module) {
  bool has_changed = false;
  for (ssa::Function& function : module.functions) {
    const auto is_shape = [](const Instruction& step) { return step.Calls(PrimitiveId::kShape); };
    if (std::ranges::any_of(function.block.instructions, is_shape))
      has_changed |= SizeWriter(module, function.block).Run();
  }
  return has_changed;
}

}  // namespace hypha::pipeline
