// Primitives that give a tensor with some parts replaced or increased, and the gathers that read
// the same parts. As in Gather, a negative index counts from the end.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/families.h"
#include "ops/indexing/selection.h"
#include "ops/indexing/signatures.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Shape;

// Every primitive here starts with a tensor and its indices.
constexpr int kTensor = 0;
constexpr int kIndices = 1;

Shape NdShape(Call& call, const Shape& x) {
  const Shape indices = ReadShapeOfLeastRank(call, kIndices, 1);
  const Dim depth = SizeOrUnknown(indices, -1);
  if (!x.has_rank()) return x;
  if (!call.RequireAtLeast(x.rank(), depth)) {
    call.FailArgument(kIndices,
                      absl::StrCat("of a last size of at most ", x.rank(), ", the rank of x"));
  }
  if (call.failed() || !depth.is_constant()) return Shape::UnknownRank();
  std::vector<Dim> sizes(indices.dims().begin(), indices.dims().end() - 1);
  sizes.insert(sizes.end(), x.dims().begin() + depth.value(), x.dims().end());
  return Shape(std::move(sizes));
}

Shape ElementsShape(Call& call, const Shape& x, std::optional<int> axis) {
  if (!x.has_rank()) return ReadShapeOfLeastRank(call, kIndices, 1);
  Shape indices = ReadShapeOfRank(call, kIndices, x.rank());
  for (int other = 0; axis && other < x.rank(); ++other) {
    if (other == *axis || call.RequireAtLeast(x[other], indices[other])) continue;
    call.FailArgument(
        kIndices, absl::StrCat("no longer than ", call[kTensor].Brief(), " along axis ", other));
  }
  return indices;
}

// The shape of what the indices select of the tensor.
Shape SelectedShape(Call& call, Addressing addressing, int axis_argument) {
  const Shape x = ReadTensor(call, kTensor).shape();
  const Shape indices = ReadIndices(call, kIndices).shape();
  if (addressing == Addressing::kNd) return NdShape(call, x);
  const std::optional<int> axis = ReadAxis(call, axis_argument, x);
  return addressing == Addressing::kSlices ? GatheredShape(x, indices, axis)
                                           : ElementsShape(call, x, axis);
}

constexpr int ModeOf(Addressing addressing) {
  return addressing == Addressing::kNd ? kScatterNd.mode : kScatter.mode;
}

template <Addressing kAddressing>
Value InferGather(Call& call) {
  Shape selected = SelectedShape(call, kAddressing, kGather.axis);
  return TensorResult(call, ReadTensor(call, kTensor).dtype(), std::move(selected));
}

template <Addressing kAddressing>
Value InferScatter(Call& call) {
  const Value x = ReadTensor(call, kTensor);
  const Shape selected = SelectedShape(call, kAddressing, kScatter.axis);
  TensorResult(call, x.dtype(), selected);  // It too must be within the limits on shapes.
  ReadUpdates(call, kScatter.updates, selected);
  const std::optional<std::string> mode = ReadString(call, ModeOf(kAddressing));
  if (mode && mode != "set" && mode != "add") {
    call.FailArgument(ModeOf(kAddressing), R"("set" or "add")");
  }
  return TensorResult(call, x.dtype(), x.shape());
}

std::optional<Addressing> AddressingOf(Value number) {
  if (!number.Is(Kind::kScalar) || !number.constant()) return std::nullopt;
  for (const auto addressing : {Addressing::kSlices, Addressing::kNd, Addressing::kElements}) {
    if (number.constant()->AsInt() == static_cast<int>(addressing)) return addressing;
  }
  return std::nullopt;
}

Value InferScatterGrad(Call& call) {
  const std::optional<Addressing> addressing = AddressingOf(call[kScatterGrad.addressing]);
  if (!addressing) return call.FailArgument(kScatterGrad.addressing, "the constant 0, 1 or 2");
  ReadInteger(call, kScatterGrad.axis);
  Shape selected = SelectedShape(call, *addressing, kScatterGrad.axis);
  return TensorResult(call, ReadTensor(call, kTensor).dtype(), std::move(selected));
}

// Writes gathers and scatters that use the indices of the forward call.
class Site {
 public:
  Site(GradientBuilder& g, Addressing addressing, int axis_argument)
      : g_(g),
        addressing_(addressing),
        axis_(addressing == Addressing::kNd ? Term(0) : g.x(axis_argument)) {}

  Term Gather(const Term& x) const {
    if (addressing_ == Addressing::kNd) return g_.Call("GatherNd", {x, g_.x(kIndices)});
    return g_.Call(addressing_ == Addressing::kSlices ? "Gather" : "GatherElements",
                   {x, g_.x(kIndices), axis_});
  }

  // The same, but zero for an index that is repeated later.
  Term GatherLast(const Term& x) const {
    if (g_.x(kIndices).type().shape() == Shape()) return Gather(x);
    return g_.Call("ScatterGrad", {x, g_.x(kIndices), axis_, static_cast<int>(addressing_)});
  }

  Term Scatter(const Term& x, const Term& updates, const char* mode) const {
    if (addressing_ == Addressing::kNd) {
      return g_.Call("ScatterNd", {x, g_.x(kIndices), updates, mode});
    }
    return g_.Call(addressing_ == Addressing::kSlices ? "Scatter" : "ScatterElements",
                   {x, g_.x(kIndices), updates, axis_, mode});
  }

  // Passes the tensor zeros, with the sensitivity of the result scattered into them.
  void PassScattered(const char* mode) const {
    const Term dy = WidenHalf(g_.dy());
    const Term zeros = ZerosToScatterInto(g_.x(kTensor), dy);
    g_.Pass(kTensor, KnownToBeLike(Scatter(zeros, dy, mode), g_.x(kTensor)));
  }

 private:
  GradientBuilder& g_;
  Addressing addressing_;
  Term axis_;
};

template <Addressing kAddressing>
void GatherGradient(GradientBuilder& g) {
  Site(g, kAddressing, kGather.axis).PassScattered("add");
}

void ScatterGradGradient(GradientBuilder& g) {
  Site(g, *AddressingOf(g.x(kScatterGrad.addressing).type()), kScatterGrad.axis)
      .PassScattered("set");
}

// The updates come first, so that the sensitivity of x is the last use of dy and can overwrite it.
template <Addressing kAddressing>
void ScatterGradient(GradientBuilder& g) {
  const std::optional<ir::Literal> mode = g.x(ModeOf(kAddressing)).type().constant();
  if (!mode) return g.Refuse("mode must be a constant");
  const bool adds = mode->text() == "add";
  const Site site(g, kAddressing, kScatter.axis);
  if (g.wants(kScatter.updates)) {
    const Term selected = adds ? site.Gather(g.dy()) : site.GatherLast(g.dy());
    g.Pass(kScatter.updates, SumOverBroadcast(selected, g.x(kScatter.updates)));
  }
  // The scalar `false` is a zero of any dtype.
  if (g.wants(kTensor)) g.Pass(kTensor, adds ? g.dy() : site.Scatter(g.dy(), false, "set"));
}

void AddGathers(Registry& registry) {
  registry.Add({
      .name = "GatherNd",
      .params = {"x", "indices"},
      .summary =
          "The slices of `x` at the places in its first axes that the rows of `indices` give.",
      .infer = InferGather<Addressing::kNd>,
      .gradient = GatherGradient<Addressing::kNd>,
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "GatherElements",
      .params = kGather.params(),
      .summary =
          "For each index, the element of `x` at the same place but at that index along `axis`.",
      .infer = InferGather<Addressing::kElements>,
      .gradient = GatherGradient<Addressing::kElements>,
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "ScatterGrad",
      .params = kScatterGrad.params(),
      .summary = "`Gather`, `GatherNd` or `GatherElements`, for an `addressing` of 0, 1 or 2, but "
                 "zero where a later index names the same place.",
      .infer = InferScatterGrad,
      .gradient = ScatterGradGradient,
      .is_helper = true,
      .fails_on = FailsOn::kElements,
  });
}

}  // namespace

void AddScatters(Registry& registry) {
  AddGathers(registry);
  registry.Add({
      .name = "Scatter",
      .params = kScatter.params(),
      .summary = "`x` with the slices that `Gather` would read set to `updates` or, in mode "
                 "`\"add\"`, increased by them. The updates broadcast. Where an index repeats, the "
                 "last is set and all are added.",
      .infer = InferScatter<Addressing::kSlices>,
      .gradient = ScatterGradient<Addressing::kSlices>,
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "ScatterNd",
      .params = kScatterNd.params(),
      .summary = "As `Scatter`, at the places that `GatherNd` would read.",
      .infer = InferScatter<Addressing::kNd>,
      .gradient = ScatterGradient<Addressing::kNd>,
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "ScatterElements",
      .params = kScatter.params(),
      .summary = "As `Scatter`, at the places that `GatherElements` would read.",
      .infer = InferScatter<Addressing::kElements>,
      .gradient = ScatterGradient<Addressing::kElements>,
      .fails_on = FailsOn::kElements,
  });
}

}  // namespace hypha::ops
