// The batching rules of primitives that move, pick or place elements.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "ir/literal.h"
#include "pipeline/transforms/vmap/rule_site.h"

namespace hypha::pipeline {
namespace {

using Site = BatchingSite;
using Rule = BatchingRule;
using ssa::Kind;
using ssa::Operand;

// The sizes that a sample's result has, from its type or else from the operand that states them.
std::optional<std::vector<Operand>> ResultSizes(const Site& site, size_t shape) {
  if (!site.result().shape().is_static() || site.instruction.may_fail) return site.ItemsAt(shape);
  std::vector<Operand> sizes;
  for (const int64_t size : site.result().shape().Sizes())
    sizes.push_back(site.builder().Int(size));
  return sizes;
}

Operand Reshape(Site& site, const Rule& rule) {
  std::optional<std::vector<Operand>> sizes = ResultSizes(site, 1);
  if (!sizes || !site.StretchOnly(rule.data)) return {};
  // An empty batch has no elements from which to work out a size of -1, so the sizes of one sample
  // give it.
  const Operand known = site.builder().Call("Neg", {site.Product(*sizes)});
  for (Operand& size : *sizes) {
    if (!ssa::IsFilledWith(size, -1)) continue;
    size = site.Call("FloorDiv", {site.Product(site.SizesOf(site.operands[0], 1)), known});
    break;
  }
  return site.Call("Reshape", {site.operands[0], site.Prepend(site.count(), *sizes)});
}

Operand Flatten(Site& site, const Rule&) {
  if (site.RankOf(0) == 0) return {};
  const std::vector<Operand> sizes = site.SizesOf(site.operands[0]);
  const Operand rest = site.Product(std::span(sizes).subspan(2));
  return site.Call("Reshape",
                   {site.operands[0], site.builder().Tuple({{sizes[0], sizes[1], rest}})});
}

Operand Transpose(Site& site, const Rule&) {
  std::optional<std::vector<int64_t>> order = site.IntsAt(1);
  if (!order) return {};
  for (int64_t& axis : *order) axis += axis >= 0 ? 1 : 0;
  order->insert(order->begin(), 0);
  return site.Call("Transpose", {site.operands[0], site.Ints(*order)});
}

// BroadcastTo and Tile line their second operand up with the last axes, and may add axes in front.
Operand Repeat(Site& site, const Rule& rule) {
  std::optional<std::vector<Operand>> sizes = site.ItemsAt(1);
  if (!sizes || !site.StretchOnly(rule.data)) return {};
  const int added = static_cast<int>(sizes->size()) - site.RankOf(0);
  site.operands[0] = site.Widen(site.operands[0], added);
  if (rule.primitive == "BroadcastTo") {
    // A size of -1 cannot keep an axis that the sample does not have, but could keep one added
    // here.
    for (int axis = 0; axis < added && site.instruction.may_fail; ++axis) {
      if (!(*sizes)[axis].is_constant()) return {};
    }
    site.operands[1] = site.Prepend(site.count(), *sizes);
  }
  return site.CallAgain();
}

// Puts `first` in front of the option at `position`.
bool Extend(Site& site, size_t position, Operand first) {
  const std::optional<std::vector<Operand>> rest = site.ItemsAt(position);
  if (rest) site.operands[position] = site.Prepend(first, *rest);
  return rest.has_value();
}

Operand Slice(Site& site, const Rule& rule) {
  const bool fits = site.StretchOnly(rule.data) && Extend(site, 1, site.builder().Int(0)) &&
                    Extend(site, 2, site.count());
  return fits ? site.CallAgain() : Operand();
}

Operand Pad(Site& site, const Rule& rule) {
  const bool fits = site.StretchOnly(rule.data) && Extend(site, 1, site.Ints({{0, 0}}));
  return fits ? site.CallAgain() : Operand();
}

// Puts `:` in front of the subscript whose begin, end, strides and five masks start at `first`.
bool ExtendSubscript(Site& site, size_t first) {
  constexpr int64_t kLargestMask = int64_t{1} << 30;
  for (size_t mask = 0; mask < 5; ++mask) {
    const std::optional<std::vector<int64_t>> bits = site.IntsAt(first + 3 + mask);
    if (!bits || bits->front() < 0 || bits->front() >= kLargestMask) return false;
    site.operands[first + 3 + mask] = site.builder().Int(2 * bits->front() + (mask < 2 ? 1 : 0));
  }
  return Extend(site, first, site.builder().Int(0)) &&
         Extend(site, first + 1, site.builder().Int(0)) &&
         Extend(site, first + 2, site.builder().Int(1));
}

Operand StridedSlice(Site& site, const Rule& rule) {
  return site.StretchOnly(rule.data) && ExtendSubscript(site, 1) ? site.CallAgain() : Operand();
}

Operand StridedSliceGrad(Site& site, const Rule& rule) {
  const bool fits =
      site.StretchOnly(rule.data) && Extend(site, 1, site.count()) && ExtendSubscript(site, 2);
  return fits ? site.CallAgain() : Operand();
}

// Readies `x` and the updates, which broadcast to a part of `x` that has `rank` axes in a sample.
bool StretchUpdate(Site& site, size_t updates, int rank) {
  const MaybeBatched& item = site.items[updates];
  if (!item.sample.shape().has_rank() || site.RankOf(updates) > rank) return false;
  // A scalar takes the dtype of `x`, which the tensor that holds a batch of scalars would not.
  if (item.is_batched && item.sample.dtype() != site.result().dtype()) return false;
  for (size_t i = 1; i < site.items.size(); ++i) {
    if (i != updates && site.items[i].is_batched) return false;
  }
  site.operands[0] = site.Stretch(site.items[0]);
  if (item.is_batched) site.operands[updates] = site.Widen(item.value, rank - site.RankOf(updates));
  return true;
}

Operand UpdateSlice(Site& site, const Rule&) {
  if (!CanBatch(site.items[0].sample) || !ExtendSubscript(site, 2)) return {};
  std::vector<Operand> read = site.operands;
  read[0] = site.Stretch(site.items[0]);
  read.erase(read.begin() + 1);
  const ssa::Type part = site.builder().Call("StridedSlice", read).type;
  const bool fits = part.Is(Kind::kTensor) && part.shape().has_rank() &&
                    StretchUpdate(site, 1, part.shape().rank() - 1);
  return fits ? site.CallAgain() : Operand();
}

// The axis of a sample that a constant option names, counted from the first.
std::optional<int64_t> AxisAt(const Site& site, size_t position) {
  const std::optional<std::vector<int64_t>> axis = site.IntsAt(position);
  if (!axis || axis->size() != 1 || !site.items[0].sample.shape().has_rank()) return std::nullopt;
  return axis->front() < 0 ? axis->front() + site.RankOf(0) : axis->front();
}

Operand Scatter(Site& site, const Rule& rule) {
  const bool adds_rows = rule.primitive == "AddRows";
  const std::optional<int64_t> axis = adds_rows ? 0 : AxisAt(site, 3);
  if (!axis || !CanBatch(site.items[0].sample) || !site.items[1].sample.shape().has_rank() ||
      !StretchUpdate(site, 2, site.RankOf(0) - 1 + site.RankOf(1))) {
    return {};
  }
  // Unlike Scatter, AddRows neither broadcasts nor takes a negative index.
  if (adds_rows && site.instruction.may_fail) return {};
  const Operand mode =
      adds_rows ? site.builder().Constant(ir::Literal::String("add")) : site.operands[4];
  return site.Call("Scatter", {site.operands[0], site.operands[1], site.operands[2],
                               site.builder().Int(*axis + 1), mode});
}

Operand Gather(Site& site, const Rule&) {
  ssa::Builder& builder = site.builder();
  const std::optional<int64_t> axis = AxisAt(site, 2);
  const Operand x = site.operands[0];
  const Operand indices = site.operands[1];
  if (!axis) return {};
  if (!site.items[1].is_batched) return site.Call("Gather", {x, indices, builder.Int(*axis + 1)});
  if (!site.items[0].is_batched) {
    std::vector<int64_t> order(site.result().shape().rank() + 1);
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + *axis, order.begin() + *axis + 1);
    const Operand picked = site.CallAgain();
    return *axis == 0 ? picked : site.Call("Transpose", {picked, site.Ints(order)});
  }
  if (*axis != 0) return {};
  // A u64 that is too large must not wrap, or it would count from the end.
  const Operand bounded = indices.type.dtype() == ir::DType::kU64
                              ? site.Call("Minimum", {indices, builder.Int(INT64_MAX)})
                              : indices;
  const Operand wide = site.Call("Cast", {bounded, builder.DType(ir::DType::kI64)});
  const Operand samples =
      site.Call("BroadcastTo",
                {site.Widen(site.Call("Range", {builder.Int(0), site.count()}), site.RankOf(1)),
                 site.Call("Shape", {wide})});
  return site.Call("GatherNd",
                   {x, site.Call("Stack", {builder.Tuple({{samples, wide}}), builder.Int(-1)})});
}

constexpr Rule kRules[] = {{"AddRows", Scatter},
                           {"BroadcastTo", Repeat},
                           {"Flatten", Flatten},
                           {"Gather", Gather},
                           {"Pad", Pad},
                           {"Reshape", Reshape},
                           {"Scatter", Scatter},
                           {"Slice", Slice},
                           {"StridedSlice", StridedSlice},
                           {"StridedSliceGrad", StridedSliceGrad},
                           {"Tile", Repeat},
                           {"Transpose", Transpose},
                           {"UpdateSlice", UpdateSlice}};

}  // namespace

std::span<const BatchingRule> LayoutBatchingRules() { return kRules; }

}  // namespace hypha::pipeline
