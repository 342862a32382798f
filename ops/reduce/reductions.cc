// Primitives that combine the elements along some axes.

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/binding.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/folding.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/definition/size_math.h"
#include "ops/families.h"
#include "ops/math/scalar_math.h"
#include "ops/reduce/signatures.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Shape;

struct Reduction {
  int64_t (*combine)(int64_t, int64_t) = nullptr;  // For folding.
  Dim (*on_sizes)(const Dim&, const Dim&) = nullptr;
  bool needs_an_element = false;
  int64_t of_nothing = 0;
};

Value Reduce(Call& call, const Reduction& reduction, Value x, std::span<const int> axes,
             bool keep_dims) {
  std::vector<Dim> sizes;
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      sizes.push_back(x.shape()[axis]);
      continue;
    }
    if (reduction.needs_an_element && !call.RequireAtLeast(x.shape()[axis], 1)) {
      return call.Fail(
          absl::StrCat("axis ", axis, " of ", x.Brief(), " is empty, so there is nothing to pick"),
          {kReduce.x});
    }
    if (keep_dims) sizes.emplace_back(1);
  }
  const Value result = TensorResult(call, x.dtype(), Shape(std::move(sizes)));
  const std::optional<std::vector<Dim>> elements = KnownElements(x);
  if (!elements || reduction.combine == nullptr || std::ssize(axes) != x.shape().rank()) {
    return result;
  }
  const auto combine = [&](const Dim& a, const Dim& b) -> Dim {
    if (a.is_constant() && b.is_constant()) return reduction.combine(a.value(), b.value());
    return reduction.on_sizes(a, b);
  };
  return FoldElements(call, result, [&](int64_t) -> Dim {
    if (elements->empty()) return reduction.of_nothing;
    return std::accumulate(elements->begin() + 1, elements->end(), elements->front(), combine);
  });
}

// For when it is not known which axes are reduced.
Shape LooselyReduced(const Shape& shape, const Integers& axes, bool keep_dims) {
  if (!shape.has_rank() || shape.rank() == 0) return shape;
  if (!keep_dims) {
    return axes.has_length ? Shape::UnknownSizes(std::max(shape.rank() - axes.size(), 0))
                           : Shape::UnknownRank();
  }
  std::vector<Dim> sizes;
  for (const Dim& size : shape.dims()) sizes.push_back(size == 1 ? size : Dim::Unknown());
  return Shape(std::move(sizes));
}

Value InferWithOptions(Call& call, const Reduction& reduction, bool keep_dims, bool skip_mode) {
  const Value x = ReadTensor(call, kReduce.x);
  const Integers given = ReadIntegers(call, kReduce.axis);
  std::optional<std::vector<int>> axes = ReadAxes(call, kReduce.axis, x.shape());
  if (given.has_length && given.items.empty()) {
    if (skip_mode) return TensorResult(call, x.dtype(), x.shape());
    if (!axes) return TensorResult(call, x.dtype(), keep_dims ? x.shape() : Shape());
    axes->resize(x.shape().rank());
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (!axes) return TensorResult(call, x.dtype(), LooselyReduced(x.shape(), given, keep_dims));
  return Reduce(call, reduction, x, *axes, keep_dims);
}

// Joins the results for every setting that the options may have.
Value InferReduction(Call& call, const Reduction& reduction) {
  const std::optional<bool> keep_dims = ReadBool(call, kReduce.keep_dims);
  const std::optional<bool> skip_mode =
      call.size() > kReduceSum.skip_mode ? ReadBool(call, kReduceSum.skip_mode) : false;
  Value joined;
  for (const bool keep : {false, true}) {
    for (const bool skip : {false, true}) {
      if (keep_dims.value_or(keep) != keep || skip_mode.value_or(skip) != skip) continue;
      const Value result = InferWithOptions(call, reduction, keep, skip);
      if (call.failed()) return result;
      joined = joined ? call.lattice().Join(joined, result) : result;
    }
  }
  return joined;
}

// Calls a reduction on the forward call's axes, and keeps them.
Term ReduceAlike(GradientBuilder& g, const char* name, const Term& x) {
  if (g.size() > kReduceSum.skip_mode)
    return g.Call(name, {x, g.x(kReduce.axis), true, g.x(kReduceSum.skip_mode)});
  return g.Call(name, {x, g.x(kReduce.axis), true});
}

// `reduced`, which has the result's shape, in a shape that broadcasts against the operand.
Term Unreduced(GradientBuilder& g, Term reduced) {
  const std::optional<int64_t> keep_dims = KnownInteger(g.x(kReduce.keep_dims));
  if (keep_dims == 1 || g.y().type().shape() == Shape()) return reduced;
  std::optional<std::vector<int64_t>> axes = AsIntegers(g.x(kReduce.axis).type())->Constants();
  if (axes && axes->empty()) return reduced;
  const Shape shape = g.x().type().shape();
  if (!keep_dims || !axes || (!shape.has_rank() && axes->size() > 1)) {
    return ReshapeLike(reduced, ReduceAlike(g, "ReduceSum", g.x()));
  }
  if (!shape.has_rank()) return g.Call("ExpandDims", {reduced, axes->front()});
  for (int64_t& axis : *axes) axis = scalar::Mod<int64_t>(axis, shape.rank());
  std::ranges::sort(*axes);
  int64_t leading = 0;  // Broadcasting puts these back by itself.
  for (const int64_t axis : *axes) {
    if (axis == leading) {
      ++leading;
    } else {
      reduced = g.Call("ExpandDims", {reduced, axis - leading});
    }
  }
  return reduced;
}

// Gives each element of the operand the sensitivity of the result that it went into.
void Spread(GradientBuilder& g, const Term& sensitivity) {
  g.Pass(kReduce.x, g.Call("BroadcastTo", {Unreduced(g, sensitivity), g.ShapeOf(g.x())}));
}

// A tensor in a float dtype that can hold a count of elements.
Term ForCounting(GradientBuilder& g, const Term& tensor) {
  const DType given = g.x().type().dtype();
  const DType dtype = ir::IsNarrowFloat(given) || given == DType::kF32 ? DType::kF32 : DType::kF64;
  return tensor.type().dtype() == dtype ? tensor : g.Call("Cast", {tensor, dtype});
}

void MeanGradient(GradientBuilder& g) {
  const Term elements = g.Call("Size", {g.x()});
  const Term results = g.Call("Size", {g.y()});
  const std::optional<Dim> exact = ExactDiv(elements.type().AsDim(), results.type().AsDim());
  const Term count = exact && exact->is_constant() ? exact->value() : elements / results;
  Spread(g, ForCounting(g, g.dy()) / count);
}

// Ties share the sensitivity evenly. When the result is NaN, every element that led to it gets NaN.
void ExtremumGradient(GradientBuilder& g, const char* loses) {
  const Term is_lost = g.Call(loses, {g.x(), Unreduced(g, g.y())});
  const Term count = ReduceAlike(g, "ReduceSum", ForCounting(g, g.Call("LogicalNot", {is_lost})));
  const Term dy = g.Call("Select", {g.Call("Equal", {g.y(), g.y()}), g.dy(), g.y()});
  g.Pass(kReduce.x, KnownToBeLike(g.Call("Select", {is_lost, 0, Unreduced(g, dy) / count}), g.x()));
}

// Each element's derivative is the product of the others. Dividing the whole product would fail at
// a zero and on overflow, so one helper stands for all the derivatives: given directions, it is
// that product of the others, differentiated along each.
constexpr int kMaxDirections = 16;  // Each doubles the work.

void ProductGradient(GradientBuilder& g) {
  const Term others = g.Call("ReduceProdDerivative", {WidenHalf(g.x()), g.x(kReduce.axis)});
  g.Pass(kReduce.x, KnownToBeLike(Unreduced(g, g.dy()) * others, g.x()));
}

Value InferProductDerivative(Call& call) {
  const Value x = ReadTensor(call, kProductDerivative.x);
  ReadAxes(call, kProductDerivative.axis, x.shape());
  if (call.size() > kProductDerivative.directions + kMaxDirections) {
    return call.Fail(absl::StrCat("takes at most ", kMaxDirections, " directions"));
  }
  for (int index = kProductDerivative.directions; index < call.size(); ++index) {
    ReadTensorLike(call, index, kProductDerivative.x);
    ReadExpectedShape(call, index, x.shape(), "like x", kProductDerivative.x);
  }
  return TensorResult(call, x.dtype(), x.shape());
}

// Derivatives commute. So the sensitivity is one more direction for x, and takes the place of any
// other operand.
void ProductDerivativeGradient(GradientBuilder& g) {
  for (int operand = 0; operand < g.size(); ++operand) {
    if (operand == kProductDerivative.axis || !g.wants(operand)) continue;
    std::vector<Term> arguments;
    for (int index = 0; index < g.size(); ++index) {
      if (index < kProductDerivative.directions || index != operand)
        arguments.push_back(g.x(index));
    }
    arguments.push_back(g.dy());
    g.Pass(operand, KnownToBeLike(g.Emit("ReduceProdDerivative", arguments), g.x(operand)));
  }
}

Primitive MakeReduction(const char* name, const char* summary, Reduction reduction,
                        void (*gradient)(GradientBuilder&)) {
  return {
      .name = name,
      .params = kReduce.params(),
      .summary = summary,
      .infer = [reduction](Call& call) { return InferReduction(call, reduction); },
      .gradient = gradient,
  };
}

Value InferArgmax(Call& call) {
  const Value x = ReadTensor(call, kArgmax.x);
  const std::optional<int> axis = ReadI32IndexedAxis(call, kArgmax.axis);
  if (!axis) {
    return TensorResult(call, DType::kI32, LooselyReduced(x.shape(), {true, {Dim()}}, false));
  }
  const Value largest = Reduce(call, {.needs_an_element = true}, x, std::array{*axis}, false);
  return TensorResult(call, DType::kI32, largest.shape());
}

}  // namespace

void AddReductions(Registry& registry) {
  Primitive sum = MakeReduction(
      "ReduceSum", "The sum along some axes. No axes means all or, in `skip_mode`, none.",
      {.combine = scalar::Add, .on_sizes = [](const Dim& a, const Dim& b) { return a + b; }},
      [](GradientBuilder& g) { Spread(g, g.dy()); });
  sum.params = kReduceSum.params();
  registry.Add(std::move(sum));
  registry.Add(MakeReduction(
      "ReduceMean", "The mean along some axes; that of integers is truncated.", {}, MeanGradient));
  registry.Add(
      MakeReduction("ReduceMax", "The largest along some axes; ties split the gradient.",
                    {.combine = scalar::Maximum, .on_sizes = Larger, .needs_an_element = true},
                    [](GradientBuilder& g) { ExtremumGradient(g, "Less"); }));
  registry.Add(
      MakeReduction("ReduceMin", "The smallest along some axes; ties split the gradient.",
                    {.combine = scalar::Minimum, .on_sizes = Smaller, .needs_an_element = true},
                    [](GradientBuilder& g) { ExtremumGradient(g, "Greater"); }));
  registry.Add(MakeReduction("ReduceProd", "The product along some axes.",
                             {.combine = scalar::Mul,
                              .on_sizes = [](const Dim& a, const Dim& b) { return a * b; },
                              .of_nothing = 1},
                             ProductGradient));
  registry.Add({
      .name = "ReduceProdDerivative",
      .params = kProductDerivative.params(),
      .summary = "For each element, the product of the others along some axes, differentiated "
                 "along each direction.",
      .infer = InferProductDerivative,
      .gradient = ProductDerivativeGradient,
      .is_helper = true,
  });
  registry.Add({
      .name = "Argmax",
      .params = kArgmax.params(),
      .summary = "The first index of the largest element along `axis`, or of a NaN, as an `i32`.",
      .infer = InferArgmax,
      .flow = Flow::kZero,
  });
  registry.Add({
      .name = "Argmin",
      .params = kArgmax.params(),
      .summary = "The first index of the smallest element along `axis`, or of a NaN, as an `i32`.",
      .infer = InferArgmax,
      .flow = Flow::kZero,
  });
}

Registry WithSumTo(Registry registry) {
  const auto infer = [](Call& call) {
    std::vector<ir::Dim> sizes;
    for (int i = 1; i < call.size(); ++i) sizes.push_back(call[i].AsDim());
    return call.lattice().Tensor(call[0].dtype(), ir::Shape(std::move(sizes)));
  };
  registry.Add({.name = kSumToName,
                .params = {"x", {"sizes", std::nullopt, ir::ParameterKind::kRest}},
                .infer = infer});
  return registry;
}

}  // namespace hypha::ops
