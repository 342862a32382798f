// Primitives that shift and scale a tensor by channel or by layer.

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/definition/wide_gradient.h"
#include "ops/families.h"
#include "ops/nn/signatures.h"

namespace hypha::ops {
namespace {

// Checks arguments 1 to `last`, and gives the shape that they share.
ir::Shape ReadChannelVectors(Call& call, const ir::Shape& x, int last) {
  ir::Shape channels({SizeOrUnknown(x, 1)});
  for (int index = 1; index <= last; ++index) {
    channels = ReadExpectedShape(call, index, channels, "with one element for each channel", 0);
  }
  return channels;
}

// `shape`, with `sizes` in place of those from axis `first` on.
ir::Shape WithSizes(const ir::Shape& shape, int first, const ir::Shape& sizes) {
  if (!shape.has_rank()) return shape;
  std::vector<ir::Dim> dims = shape.dims();
  for (int axis = 0; axis < sizes.rank(); ++axis) dims[first + axis] = sizes[axis];
  return ir::Shape(std::move(dims));
}

Value InferBiasAdd(Call& call) {
  const ir::Shape x = ReadShapeOfLeastRank(call, 0, 2);
  const ir::DType dtype = ReadTensorLike(call, 1, 0).dtype();
  return TensorResult(call, dtype, WithSizes(x, 1, ReadChannelVectors(call, x, 1)));
}

Value InferBatchNorm(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, kBatchNorm.x).dtype();
  const ir::Shape x = ReadShapeOfLeastRank(call, kBatchNorm.x, 2);
  const ir::DType statistics_dtype = ReadFloatTensor(call, kBatchNorm.scale).dtype();
  for (const int index : {kBatchNorm.bias, kBatchNorm.mean, kBatchNorm.variance})
    ReadTensorLike(call, index, kBatchNorm.scale);
  const ir::Shape channels = ReadChannelVectors(call, x, kBatchNorm.variance);
  ReadBool(call, kBatchNorm.is_training);
  ReadNumber(call, kBatchNorm.epsilon);
  ReadNumber(call, kBatchNorm.momentum);
  const Value y = TensorResult(call, dtype, WithSizes(x, 1, channels));
  if (call.failed()) return y;
  const Value statistic = call.lattice().Tensor(statistics_dtype, channels);
  return call.lattice().Tuple({y, statistic, statistic, statistic, statistic});
}

// The shape of the mean over the axes from `first` on, which are kept.
ir::Shape StatisticsShape(const ir::Shape& x, std::optional<int> first) {
  if (!x.has_rank()) return x;
  std::vector<ir::Dim> sizes = x.dims();
  for (int axis = first.value_or(0); axis < x.rank(); ++axis) {
    sizes[axis] = first || sizes[axis] == 1 ? 1 : ir::Dim::Unknown();
  }
  return ir::Shape(std::move(sizes));
}

Value InferLayerNorm(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, kLayerNorm.x).dtype();
  const ir::Shape x = ReadShapeOfLeastRank(call, kLayerNorm.x, 1);
  const ir::DType statistics_dtype = ReadFloatTensor(call, kLayerNorm.gamma).dtype();
  ReadTensorLike(call, kLayerNorm.beta, kLayerNorm.gamma);
  const std::optional<int> first_normalized = ReadAxis(call, kLayerNorm.begin_norm_axis, x);
  ir::Shape parameters = ir::Shape::UnknownRank();
  if (const std::optional<int> first = ReadAxis(call, kLayerNorm.begin_params_axis, x)) {
    parameters = ir::Shape({x.dims().begin() + *first, x.dims().end()});
  }
  for (const int index : {kLayerNorm.gamma, kLayerNorm.beta}) {
    parameters = ReadExpectedShape(call, index, parameters,
                                   "like the axes from begin_params_axis on", kLayerNorm.x);
  }
  ReadNumber(call, kLayerNorm.epsilon);
  const Value y = TensorResult(call, dtype, x);
  const Value statistic =
      TensorResult(call, statistics_dtype, StatisticsShape(x, first_normalized));
  return call.failed() ? statistic : call.lattice().Tuple({y, statistic, statistic});
}

Term Vector(int64_t number) {
  return ir::Literal::OfTensor(ir::Tensor::FromInts(ir::DType::kI64, {1}, {&number, 1}));
}

// A list of axes: `before` if it is given, and then those of `x` from `first` on.
Term AxesFrom(GradientBuilder& g, const Term& first, const Term& x,
              std::optional<int64_t> before = std::nullopt) {
  const ir::Shape& shape = x.type().shape();
  if (const std::optional<int64_t> known = KnownInteger(first); known && shape.has_rank()) {
    std::vector<int64_t> axes;
    if (before) axes.push_back(*before);
    for (int64_t axis = *known; axis < shape.rank(); ++axis) axes.push_back(axis);
    return IntegerTuple(axes);
  }
  const Term axes = g.Call("Range", {first, g.Call("Rank", {x}), 1});
  return before ? g.Call("Concat", {g.Tuple({Vector(*before), axes})}) : axes;
}

// Goes between a tensor like argument 0 and a vector with an element for each of its channels.
class Channels {
 public:
  explicit Channels(GradientBuilder& g) : g_(g) {}

  Term Sum(const Term& tensor) {
    return KnownToBeLike(g_.Call("ReduceSum", {tensor, AxesFrom(g_, 2, g_.x(), 0)}), g_.x(1));
  }

  // `vector` in a shape that broadcasts along the channels.
  Term Spread(const Term& vector) {
    const ir::Shape shape = g_.x().type().shape();
    if (shape.has_rank()) {
      std::vector<int64_t> sizes(shape.rank() - 1, 1);
      sizes.front() = -1;
      return g_.Call("Reshape", {vector, IntegerTuple(sizes)});
    }
    const Term ones =
        g_.Call("Fill", {ir::DType::kI64, g_.Tuple({g_.Call("Rank", {g_.x()}) - 2}), 1});
    return g_.Call("Reshape", {vector, g_.Call("Concat", {g_.Tuple({Vector(-1), ones})})});
  }

 private:
  GradientBuilder& g_;
};

void BiasAddGradient(GradientBuilder& g) {
  g.Pass(0, g.dy());
  if (g.wants(1)) g.Pass(1, Channels(g).Sum(g.dy()));
}

// `sum` plus whatever flows into these items of the result.
Term PlusItems(GradientBuilder& g, Term sum, const std::vector<int>& items) {
  for (const int item : items) {
    if (g.has_dy(item)) sum = sum + g.Item(g.dy(), item);
  }
  return sum;
}

// What reaches x through a mean and a variance, each of which is over `count` of its elements.
Term ThroughStatistics(const Term& centered, const Term& dmean, const Term& dvariance,
                       const Term& count) {
  return dmean / count + centered * (2.0 * dvariance / count);
}

// How many elements of `x` there are to each of `statistic`. It is a scalar f64, never zero.
Term CountPer(GradientBuilder& g, const Term& x, const Term& statistic) {
  const auto size = [&](const Term& tensor) {
    return g.Call("Maximum", {g.Call("Size", {tensor}), 1});
  };
  return size(x) / size(statistic);
}

void BatchNormGradient(GradientBuilder& g) {
  Channels channels(g);
  const Term dy = g.Item(g.dy(), 0);
  const Term mean = g.Item(g.y(), 1);
  const Term inverse = g.Call("Rsqrt", {g.Item(g.y(), 2) + g.x(kBatchNorm.epsilon)});
  const Term gain = g.x(kBatchNorm.scale) * inverse;
  const Term centered = g.x() - channels.Spread(mean);
  const Term dbias = channels.Sum(g.Call("Cast", {dy, mean.type().dtype()}));
  const Term dscale = channels.Sum(dy * centered) * inverse;
  const Term dradicand = -0.5 * dscale * gain * inverse;
  const Term dmean = PlusItems(g, -(dbias * gain), {1, 3});
  const Term dvariance = PlusItems(g, dradicand, {2, 4});
  g.Pass(kBatchNorm.scale, dscale);
  g.Pass(kBatchNorm.bias, dbias);
  if (g.wants(kBatchNorm.epsilon)) g.Pass(kBatchNorm.epsilon, g.Call("ReduceSum", {dradicand}));

  // The statistics come from x when training, and otherwise from the arguments.
  const std::optional<int64_t> training = KnownInteger(g.x(kBatchNorm.is_training));
  const auto when = [&](const Term& flag, const Term& term) {
    return training ? term : term * flag;
  };
  Term dx = dy * channels.Spread(gain);
  if (training != 0) {
    dx = dx + when(g.x(kBatchNorm.is_training),
                   ThroughStatistics(centered, channels.Spread(dmean), channels.Spread(dvariance),
                                     CountPer(g, g.x(), mean)));
  }
  if (training != 1) {
    const Term inferring = g.Call("LogicalNot", {g.x(kBatchNorm.is_training)});
    g.Pass(kBatchNorm.mean, when(inferring, dmean));
    g.Pass(kBatchNorm.variance, when(inferring, dvariance));
  }
  g.Pass(kBatchNorm.x, KnownToBeLike(dx, g.x()));
}

void LayerNormGradient(GradientBuilder& g) {
  const Term axes = AxesFrom(g, AxisFromFront(g.x(kLayerNorm.begin_norm_axis), g.x()), g.x());
  const auto sum = [&](const Term& tensor) { return g.Call("ReduceSum", {tensor, axes, true}); };
  const Term dy = g.Item(g.dy(), 0);
  const Term mean = g.Item(g.y(), 1);
  const Term inverse = g.Call("Rsqrt", {g.Item(g.y(), 2) + g.x(kLayerNorm.epsilon)});
  const Term centered = g.x() - mean;
  if (g.wants(kLayerNorm.gamma))
    g.Pass(kLayerNorm.gamma, SumOverBroadcast(dy * centered * inverse, g.x(kLayerNorm.gamma)));
  if (g.wants(kLayerNorm.beta)) g.Pass(kLayerNorm.beta, SumOverBroadcast(dy, g.x(kLayerNorm.beta)));

  const Term dcentered = dy * g.x(kLayerNorm.gamma) * inverse;
  const Term dradicand = -0.5 * sum(dcentered * centered) * inverse * inverse;
  if (g.wants(kLayerNorm.epsilon)) g.Pass(kLayerNorm.epsilon, g.Call("ReduceSum", {dradicand}));
  const Term dx =
      dcentered + ThroughStatistics(centered, PlusItems(g, -sum(dcentered), {1}),
                                    PlusItems(g, dradicand, {2}), CountPer(g, g.x(), mean));
  g.Pass(kLayerNorm.x, KnownToBeLike(dx, g.x()));
}

}  // namespace

void AddNormalization(Registry& registry) {
  registry.Add({
      .name = "BiasAdd",
      .params = {"x", "bias"},
      .summary = "Adds a vector along axis 1.",
      .infer = InferBiasAdd,
      .gradient = BiasAddGradient,
      .is_elementwise = true,
  });
  registry.Add({
      .name = "BatchNorm",
      .params = kBatchNorm.params(),
      .summary = "Normalizes each channel (axis 1), giving `(y, mean, variance, mean, variance)`. "
                 "Training uses the batch's mean and biased variance; it writes no weight, so "
                 "`Assign` the running statistics.",
      .infer = InferBatchNorm,
      .gradient = WithWideIntermediates("BatchNorm", BatchNormGradient),
  });
  registry.Add({
      .name = "LayerNorm",
      .params = kLayerNorm.params(),
      .summary = "Normalizes over the last axes, giving `(y, mean, biased variance)`.",
      .infer = InferLayerNorm,
      .gradient = WithWideIntermediates("LayerNorm", LayerNormGradient),
  });
}

}  // namespace hypha::ops
