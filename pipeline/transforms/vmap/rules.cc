#include "pipeline/transforms/vmap/rules.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "ir/dtype.h"
#include "pipeline/ssa/inference.h"
#include "pipeline/ssa/sums.h"
#include "pipeline/transforms/vmap/rule_site.h"

namespace hypha::pipeline {
namespace {

using Site = BatchingSite;
using Rule = BatchingRule;
using ssa::Kind;
using ssa::Operand;
using ssa::Type;

// Lines the first axis of each batched operand up with those of the others. Shared operands need
// nothing, since broadcasting lines up the last axes.
bool AlignRanks(Site& site, int rank) {
  for (size_t i = 0; i < site.items.size(); ++i) {
    if (!site.items[i].is_batched) continue;
    if (!site.items[i].sample.is_numeric()) return false;
    site.operands[i] = site.Widen(site.operands[i], rank - site.RankOf(i));
  }
  return true;
}

// A scalar is weaker in promotion than the tensor that holds a batch of scalars, so each such
// tensor is cast to the dtype in which a sample computes. This fails where that cast might round
// or wrap otherwise than the kernel does.
bool PromoteScalars(Site& site, size_t first) {
  std::optional<ir::DType> of_tensors;
  std::optional<ir::DType> of_scalars;
  for (const MaybeBatched& item : site.items.subspan(first)) {
    if (!item.sample.is_numeric()) continue;
    std::optional<ir::DType>& dtype = item.sample.Is(Kind::kScalar) ? of_scalars : of_tensors;
    dtype = dtype ? ir::Promote(*dtype, item.sample.dtype()) : item.sample.dtype();
  }
  if (!of_scalars) return true;
  ir::DType common = of_tensors ? ir::PromoteBesideTensor(*of_tensors, *of_scalars) : *of_scalars;
  if (!of_tensors && !ir::IsFloat(common) && ir::IsFloat(site.result().dtype())) {
    common = site.result().dtype();
  }
  const bool is_safe = !of_tensors || common == ir::DType::kF32 || common == ir::DType::kF64;
  for (size_t i = first; i < site.items.size(); ++i) {
    const MaybeBatched& item = site.items[i];
    if (!item.is_batched || !item.sample.Is(Kind::kScalar) || item.sample.dtype() == common)
      continue;
    if (!is_safe) return false;
    site.operands[i] = site.builder().Call("Cast", {item.value, site.builder().DType(common)});
  }
  return true;
}

Operand Elementwise(Site& site, const Rule& rule) {
  if (!PromoteScalars(site, rule.primitive == "Select" ? 1 : 0) ||
      !AlignRanks(site, site.result().shape().rank())) {
    return {};
  }
  if (!site.instruction.is_sum) return site.CallAgain();
  return ssa::Sum(site.builder(), site.Stretch(site.items[0]), site.Stretch(site.items[1]));
}

Operand Convert(Site& site, const Rule&) {
  if (site.items[1].is_batched) return {};
  return site.Call("Cast", {site.operands[0], site.builder().DType(site.result().dtype())});
}

Operand TensorToScalar(Site& site, const Rule&) {
  return site.Call("Reshape", {site.operands[0], site.count()});
}

// For a primitive that does to a batch what it does to a sample.
Operand Unchanged(Site& site, const Rule& rule) {
  for (size_t i = 0; i < site.items.size(); ++i) {
    const bool is_data = rule.primitive == "MakeTuple" || Contains(rule.data, i);
    if (is_data ? !CanBatch(site.items[i].sample) : site.items[i].is_batched) return {};
    if (is_data) site.operands[i] = site.Stretch(site.items[i]);
  }
  return site.CallAgain();
}

Operand Switch(Site& site, const Rule& rule) {
  if (!site.items[0].is_batched) return Unchanged(site, rule);
  const Type type = site.result();
  if (!type.is_numeric() || !ssa::HasFixedSizes(type)) return {};
  const Operand condition = site.Call("Reshape", {site.operands[0], site.count()});
  return site.Call("Select", {site.Widen(condition, type.shape().rank()),
                              site.Stretch(site.items[1]), site.Stretch(site.items[2])});
}

Operand Sizes(Site& site, const Rule& rule) {
  if (!site.items[0].sample.is_numeric()) return {};
  ssa::Builder& builder = site.builder();
  const std::vector<Operand> sizes = site.SizesOf(site.operands[0], 1);
  if (rule.primitive == "Shape") return builder.Tuple(sizes);
  if (rule.primitive == "Rank") return builder.Int(std::ssize(sizes));
  return site.Product(sizes);
}

// For a primitive that works along the axes that some options name.
Operand AlongAxes(Site& site, const Rule& rule) {
  // Some primitives allow an axis of -1 for a single number. In a batch, it would name the axis of
  // the samples.
  const bool is_number = site.items[0].sample.is_numeric() && site.RankOf(0) == 0;
  if (is_number && rule.primitive != "ExpandDims") return {};
  for (size_t i = 0; i < site.items.size(); ++i) {
    if (!Contains(rule.axes, i)) continue;
    std::optional<std::vector<int64_t>> axes = site.IntsAt(i);
    if (!axes || axes->empty()) return {};
    for (int64_t& axis : *axes) axis += axis >= 0 ? 1 : 0;
    site.operands[i] = site.items[i].sample.Is(Kind::kScalar) ? site.builder().Int(axes->front())
                                                              : site.Ints(*axes);
  }
  return site.StretchOnly(rule.data) ? site.CallAgain() : Operand();
}

// Appending to a tensor of unknown length is left to the loop over samples. One sample appends in
// place, but a batch would be copied for each row that is added.
Operand Concat(Site& site, const Rule& rule) {
  const Type parts = site.items[0].sample;
  const auto has_unknown_length = [](Type part) {
    return part.shape().rank() > 0 && part.shape()[0].is_unknown();
  };
  const bool appends = site.IntsAt(1) == std::vector<int64_t>{0} && parts.item_count() == 2 &&
                       has_unknown_length(parts.item(0)) && !has_unknown_length(parts.item(1));
  return appends ? Operand() : AlongAxes(site, rule);
}

// No axes means all of them, which must not take in that of the samples.
Operand Reduce(Site& site, const Rule& rule) {
  const std::optional<std::vector<int64_t>> axes = site.IntsAt(1);
  if (!axes || !site.StretchOnly(rule.data)) return {};
  if (!axes->empty()) return AlongAxes(site, rule);
  const auto skips = rule.primitive == "ReduceSum" ? site.IntsAt(3) : std::vector<int64_t>{0};
  if (!skips) return {};
  if (skips->front() != 0 || site.RankOf(0) == 0) return site.operands[0];
  std::vector<int64_t> all(site.RankOf(0));
  std::iota(all.begin(), all.end(), 1);
  site.operands[1] = site.Ints(all);
  return site.CallAgain();
}

// For a primitive whose axes before the last two broadcast.
Operand OnMatrices(Site& site, const Rule& rule) {
  for (size_t i = 2; i < site.items.size(); ++i) {
    if (site.items[i].is_batched) return {};
  }
  if (!AlignRanks(site, site.result().shape().rank())) return {};
  return site.Call(rule.primitive == "MatMul" ? "BatchMatMul" : rule.primitive, site.operands);
}

Operand SplitFirstAxis(const Site& site, Operand merged, Operand each) {
  ssa::Builder& builder = site.builder();
  if (merged.type.Is(Kind::kTuple)) {
    std::vector<Operand> items;
    for (int64_t i = 0; i < std::ssize(merged.type.items()); ++i) {
      items.push_back(SplitFirstAxis(site, builder.Item(merged, i), each));
    }
    return builder.Tuple(items);
  }
  std::vector<Operand> sizes = site.SizesOf(merged, 1);
  sizes.insert(sizes.begin(), each);
  return builder.Call("Reshape", {merged, site.Prepend(site.count(), sizes)});
}

// For a primitive that has a batch axis of its own, into which that of the samples is merged.
Operand OnOwnBatch(Site& site, const Rule& rule) {
  if (!site.StretchOnly(rule.data)) return {};
  const Operand each = site.SizesOf(site.operands[0])[1];
  for (size_t i = 0; i < site.items.size(); ++i) {
    if (!Contains(rule.data, i)) continue;
    const Operand rows = site.Call("Mul", {site.count(), site.SizesOf(site.operands[i])[1]});
    site.operands[i] = site.Call(
        "Reshape", {site.operands[i], site.Prepend(rows, site.SizesOf(site.operands[i], 2))});
  }
  const Operand merged = site.CallAgain();
  return merged.type.Is(Kind::kPoison) ? merged : SplitFirstAxis(site, merged, each);
}

Operand MatMul(Site& site, const Rule& rule) {
  const bool keeps_rows = site.IntsAt(2) == std::vector<int64_t>{0};
  return keeps_rows && !site.items[1].is_batched ? OnOwnBatch(site, rule) : OnMatrices(site, rule);
}

// clang-format off
constexpr Rule kRules[] = {
    {"Cast", Convert}, {"ScalarToTensor", Convert}, {"TensorToScalar", TensorToScalar},
    {"Select", Elementwise}, {"Switch", Switch, 0b110},
    {"Rank", Sizes}, {"Shape", Sizes}, {"Size", Sizes},

    {"AddN", Unchanged}, {"Cholesky", Unchanged}, {"Inverse", Unchanged}, {"LogDet", Unchanged},
    {"MakeTuple", Unchanged}, {"NoGradient", Unchanged, 0b10}, {"OnesLike", Unchanged},
    {"StopGradient", Unchanged}, {"TupleGetItem", Unchanged}, {"TupleSetItem", Unchanged, 0b101},
    {"ZerosLike", Unchanged}, {"BitCast", Unchanged},

    {"Argmax", AlongAxes, 0b1, 0b10}, {"Argmin", AlongAxes, 0b1, 0b10},
    {"Argsort", AlongAxes, 0b1, 0b10}, {"Concat", Concat, 0b1, 0b10},
    {"CumProd", AlongAxes, 0b1, 0b10}, {"CumSum", AlongAxes, 0b1, 0b10},
    {"ExpandDims", AlongAxes, 0b1, 0b10}, {"GatherElements", AlongAxes, 0b11, 0b100},
    {"LayerNorm", AlongAxes, 0b1, 0b11000}, {"LogSoftmax", AlongAxes, 0b1, 0b10},
    {"Recurrence", AlongAxes, 0b11, 0b100}, {"Softmax", AlongAxes, 0b1, 0b10},
    {"Sort", AlongAxes, 0b1, 0b10}, {"Split", AlongAxes, 0b1, 0b10},
    {"Squeeze", AlongAxes, 0b1, 0b10}, {"Stack", AlongAxes, 0b1, 0b10},
    {"TopK", AlongAxes, 0b1, 0b100},

    {"ReduceMax", Reduce, 0b1, 0b10}, {"ReduceMean", Reduce, 0b1, 0b10},
    {"ReduceMin", Reduce, 0b1, 0b10}, {"ReduceProd", Reduce, 0b1, 0b10},
    {"ReduceSum", Reduce, 0b1, 0b10},

    {"BatchMatMul", OnMatrices}, {"MatMul", MatMul}, {"Solve", OnMatrices},
    {"TriangularSolve", OnMatrices},

    {"AvgPool", OnOwnBatch}, {"AvgPoolGrad", OnOwnBatch, 0b111}, {"BiasAdd", OnOwnBatch},
    {"Conv", OnOwnBatch}, {"Conv2D", OnOwnBatch}, {"MaxPool", OnOwnBatch},
    {"MaxPoolGrad", OnOwnBatch, 0b111}, {"MaxPoolGradGrad", OnOwnBatch, 0b111},
    {"QuantizedMatMul", OnOwnBatch},
    {"SoftmaxCrossEntropyWithLogits", OnOwnBatch, 0b11}, {"Unfold", OnOwnBatch}};
// clang-format on

const Rule* FindRule(const ops::Primitive& primitive) {
  static constexpr Rule kElementwise = {"", Elementwise};
  if (primitive.is_custom) return nullptr;
  for (const std::span<const Rule> rules : {std::span<const Rule>(kRules), LayoutBatchingRules()}) {
    const auto found = std::ranges::find(rules, primitive.name, &Rule::primitive);
    if (found != rules.end()) return &*found;
  }
  return primitive.is_elementwise ? &kElementwise : nullptr;
}

}  // namespace

Operand ApplyBatchingRule(const Batch& batch, const ssa::Instruction& instruction,
                          std::span<const MaybeBatched> operands) {
  if (instruction.is_call()) return {};
  ssa::Builder& builder = batch.builder();
  const Type type = batch.TypeFor(instruction.results[0].type);
  if (instruction.opcode == ssa::Opcode::kCheck) {
    return builder.AddCheck({.opcode = instruction.opcode,
                             .may_fail = instruction.may_fail,
                             .target = instruction.target,
                             .operands = {operands[0].value}},
                            type);
  }
  const Rule* rule = FindRule(*instruction.primitive);
  // A call that is wrong for a sample, such as one of an axis too many, may be right for a batch.
  if (rule == nullptr ||
      !ssa::InferType(builder.module(), *instruction.primitive, instruction.operands).ok()) {
    return {};
  }
  Site site(batch, instruction, operands);
  const Operand result = rule->apply(site, *rule);
  if (!result || rule->apply == Sizes) return result;
  const bool fits =
      !result.type.Is(Kind::kPoison) && builder.lattice().Refine(result.type, type.type());
  return fits ? builder.Guard(result, type) : Operand();
}

}  // namespace hypha::pipeline
