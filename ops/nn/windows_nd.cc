// Primitives that slide a window along one to three axes, with explicit padding.

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/operands.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/families.h"
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"
#include "ops/nn/window_checks.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Shape;
using Sizes = std::vector<Dim>;

// How many axes an image or a filter has after its first two. Nothing when that is not known.
std::optional<int> CountAxes(Call& call, const Operand& first, const Operand& second) {
  const Operand& ranked = first.shape.has_rank() ? first : second;
  if (!ranked.shape.has_rank()) return std::nullopt;
  const int rank = ranked.shape.rank();
  if (rank < 3 || rank > 5) call.FailArgument(ranked.source, "of three to five axes");
  if (second.shape.has_rank() && second.shape.rank() != rank) {
    call.FailArgument(second.source,
                      absl::StrCat("of ", rank, " axes, like ", ParameterName(call, first.source)));
  }
  return call.failed() ? std::nullopt : std::optional(rank - 2);
}

Operand WithAxes(const Operand& operand, int axes) {
  return operand.shape.has_rank() ? operand
                                  : Operand{Shape::UnknownSizes(2 + axes), operand.source};
}

// An option that has `count` numbers, or one for them all.
Sizes ReadOption(Call& call, int index, int count, int least) {
  const Integers numbers = ReadIntegers(call, index);
  Sizes sizes(count);
  if (!numbers.has_length) return sizes;
  bool is_valid = numbers.size() == 1 || numbers.size() == count;
  for (int i = 0; is_valid && i < count; ++i) {
    sizes[i] = numbers.items[i % numbers.size()];
    is_valid = RequireWithinLimits(call, sizes[i], least);
  }
  if (is_valid) return sizes;
  call.Fail(absl::StrCat(ParameterName(call, index), " must be a number from ", least, " to ",
                         kMaxWindowOption, " or ", count, " of them, but is ", numbers.ToString()),
            {index});
  return Sizes(count);
}

// The windows along one axis.
struct Placement {
  Dim stride;
  Dim padding;  // On both sides together.
  Dim extent;
};

std::vector<Placement> Place(Call& call, const WindowOptions& options, const Sizes& taps) {
  const int axes = static_cast<int>(taps.size());
  const Sizes stride = ReadOption(call, options.stride, axes, 1);
  const Sizes pad = ReadOption(call, options.pad, 2 * axes, 0);
  const Sizes dilation = ReadOption(call, options.dilation, axes, 1);
  std::vector<Placement> placements;
  for (size_t axis = 0; axis < taps.size(); ++axis) {
    placements.push_back(
        {stride[axis], pad[2 * axis] + pad[2 * axis + 1], (taps[axis] - 1) * dilation[axis] + 1});
  }
  return placements;
}

Sizes TapsOf(Call& call, const Operand& filter) {
  Sizes taps(filter.shape.dims().begin() + 2, filter.shape.dims().end());
  for (Dim& size : taps) {
    if (RequireWithinLimits(call, size, 1)) continue;
    call.Fail(absl::StrCat("each size of the window of the filter ", filter.shape.ToString(),
                           " must be from 1 to ", kMaxWindowOption),
              {filter.source});
    size = Dim::Unknown();
  }
  return taps;
}

// The batch of `image`, then `channels`, then how many windows fit along each axis.
Sizes CountWindows(Call& call, const Operand& image, const Dim& channels,
                   const std::vector<Placement>& placements) {
  Sizes sizes = {image.shape[0], channels};
  for (const Placement& windows : placements) {
    const int axis = static_cast<int>(sizes.size());
    const Dim padded = AddSizes(call, image.shape[axis], windows.padding);
    if (!call.RequireAtLeast(padded, windows.extent)) {
      call.Fail(absl::StrCat("the window spans ", windows.extent.ToString(), " along axis ", axis,
                             ", but the image ", image.shape.ToString(), " has only ",
                             padded.ToString(), " with its padding"),
                {image.source});
    }
    sizes.push_back(FloorDiv(padded - windows.extent, windows.stride) + 1);
  }
  return sizes;
}

Shape ConvolvedShape(Call& call, const Operand& image, const Operand& filter,
                     const WindowOptions& options, int group) {
  const std::optional<int> axes = CountAxes(call, image, filter);
  if (!axes) return Shape::UnknownRank();
  const Operand x = WithAxes(image, *axes);
  const Operand w = WithAxes(filter, *axes);
  CheckChannels(call, x, w, ReadGroups(call, group));
  return Shape(CountWindows(call, x, w.shape[0], Place(call, options, TapsOf(call, w))));
}

Operand ReadOperand(Call& call, int index) { return {ReadTensor(call, index).shape(), index}; }

Value InferConv(Call& call) {
  const ir::DType dtype = ReadConvolutionDType(call);
  return TensorResult(call, dtype,
                      ConvolvedShape(call, ReadOperand(call, kConv.x), ReadOperand(call, kConv.w),
                                     kConv.options, kConv.group));
}

// The smallest image that Conv would turn into `output`.
Shape SmallestImage(Call& call, const Operand& output, const Operand& filter) {
  const std::optional<int> axes = CountAxes(call, output, filter);
  if (!axes) return Shape::UnknownRank();
  const Shape y = WithAxes(output, *axes).shape;
  const Operand w = WithAxes(filter, *axes);
  Sizes sizes = {y[0], MultiplySizes(call, w.shape[1], ReadGroups(call, kConvTranspose.group))};
  for (const Placement& windows : Place(call, kConvTranspose.options, TapsOf(call, w))) {
    const Dim reach = MultiplySizes(call, y[static_cast<int>(sizes.size())] - 1, windows.stride);
    sizes.push_back(AddSizes(call, reach, windows.extent - windows.padding));
    if (call.RequireAtLeast(sizes.back(), 0)) continue;
    call.Fail("the padding is larger than the result", {kConvTranspose.options.pad});
    return Shape::UnknownRank();
  }
  return Shape(std::move(sizes));
}

Value InferConvTranspose(Call& call) {
  const ir::DType dtype = ReadConvolutionDType(call);
  const Operand filter = ReadOperand(call, kConvTranspose.w);
  const Operand image =
      call[kConvTranspose.shape].Is(Kind::kNone)
          ? Operand{SmallestImage(call, ReadOperand(call, kConvTranspose.x), filter),
                    kConvTranspose.x}
          : Operand{ReadShape(call, kConvTranspose.shape), kConvTranspose.shape};
  ReadExpectedShape(
      call, kConvTranspose.x,
      ConvolvedShape(call, image, filter, kConvTranspose.options, kConvTranspose.group),
      "like what Conv would make of the result", kConvTranspose.w);
  return TensorResult(call, dtype, image.shape);
}

Value InferConvFilterGrad(Call& call) {
  const ir::DType dtype = ReadConvolutionDType(call);
  const Operand filter = {ReadShape(call, kConvFilterGrad.w_shape), kConvFilterGrad.w_shape};
  ReadExpectedShape(call, kConvFilterGrad.dy,
                    ConvolvedShape(call, ReadOperand(call, kConvFilterGrad.x), filter,
                                   kConvFilterGrad.options, kConvFilterGrad.group),
                    "like the result of the convolution", kConvFilterGrad.x);
  return TensorResult(call, dtype, filter.shape);
}

// The three primitives are the derivatives of sum(output * Conv(image, filter)), which is linear in
// each of its operands. So each passes a sensitivity to an operand by calling one of the other two.
class Convolution {
 public:
  Convolution(GradientBuilder& g, const WindowOptions& options, int group)
      : g_(g), options_{g.x(options.stride), g.x(options.pad), g.x(options.dilation), g.x(group)} {}

  void PassOutput(int index, const Term& image, const Term& filter) {
    Pass(index, "Conv", {image, filter});
  }
  void PassImage(int index, const Term& output, const Term& filter) {
    Pass(index, "ConvTranspose", {output, filter}, g_.ShapeOf(g_.x(index)));
  }
  void PassFilter(int index, const Term& output, const Term& image) {
    Pass(index, "ConvFilterGrad", {output, image, g_.ShapeOf(g_.x(index))});
  }

 private:
  void Pass(int index, const char* primitive, std::vector<Term> arguments,
            const std::optional<Term>& last = std::nullopt) {
    if (!g_.wants(index)) return;
    arguments.insert(arguments.end(), options_.begin(), options_.end());
    if (last) arguments.push_back(*last);
    g_.Pass(index, KnownToBeLike(g_.Emit(primitive, arguments), g_.x(index)));
  }

  GradientBuilder& g_;
  std::vector<Term> options_;
};

void ConvGradient(GradientBuilder& g) {
  Convolution convolution(g, kConv.options, kConv.group);
  convolution.PassImage(kConv.x, g.dy(), g.x(kConv.w));
  convolution.PassFilter(kConv.w, g.dy(), g.x(kConv.x));
}

void ConvTransposeGradient(GradientBuilder& g) {
  Convolution convolution(g, kConvTranspose.options, kConvTranspose.group);
  convolution.PassOutput(kConvTranspose.x, g.dy(), g.x(kConvTranspose.w));
  convolution.PassFilter(kConvTranspose.w, g.x(kConvTranspose.x), g.dy());
}

void ConvFilterGradGradient(GradientBuilder& g) {
  Convolution convolution(g, kConvFilterGrad.options, kConvFilterGrad.group);
  convolution.PassOutput(kConvFilterGrad.dy, g.x(kConvFilterGrad.x), g.dy());
  convolution.PassImage(kConvFilterGrad.x, g.x(kConvFilterGrad.dy), g.dy());
}

Shape UnfoldedShape(Call& call, const Operand& image, int kernel_size,
                    const WindowOptions& options) {
  const std::optional<int> axes = CountAxes(call, image, image);
  if (!axes) return Shape::UnknownRank();
  const Sizes taps = ReadOption(call, kernel_size, *axes, 1);
  Sizes sizes = CountWindows(call, image, image.shape[1], Place(call, options, taps));
  sizes.push_back(MultiplySizes(call, taps));
  return Shape(std::move(sizes));
}

Value InferUnfold(Call& call) {
  const ir::DType dtype = ReadTensor(call, kUnfold.x).dtype();
  ReadNumber(call, kUnfold.fill);
  return TensorResult(
      call, dtype,
      UnfoldedShape(call, ReadOperand(call, kUnfold.x), kUnfold.kernel_size, kUnfold.options));
}

Value InferFold(Call& call) {
  const Operand image = {ReadShape(call, kFold.shape), kFold.shape};
  ReadExpectedShape(call, kFold.windows,
                    UnfoldedShape(call, image, kFold.kernel_size, kFold.options),
                    "like what Unfold would make of the result", kFold.shape);
  return TensorResult(call, ReadTensor(call, kFold.windows).dtype(), image.shape);
}

void UnfoldGradient(GradientBuilder& g) {
  const Term size = g.x(kUnfold.kernel_size);
  const Term stride = g.x(kUnfold.options.stride);
  const Term pad = g.x(kUnfold.options.pad);
  const Term dilation = g.x(kUnfold.options.dilation);
  const Term shape = g.ShapeOf(g.x());
  g.Pass(kUnfold.x,
         KnownToBeLike(g.Call("Fold", {g.dy(), shape, size, stride, pad, dilation}), g.x()));
  if (!g.wants(kUnfold.fill) ||
      IsStepFunction(g.x(kUnfold.fill).type().dtype(), g.x().type().dtype()))
    return;
  const Term inside = g.Call("Fill", {ir::DType::kBool, shape, false});
  const Term is_padding = g.Call("Unfold", {inside, size, stride, pad, dilation, true});
  g.Pass(kUnfold.fill, g.Call("ReduceSum", {g.Call("Select", {is_padding, g.dy(), 0})}));
}

void FoldGradient(GradientBuilder& g) {
  const Term windows = g.Call("Unfold", {g.dy(), g.x(kFold.kernel_size), g.x(kFold.options.stride),
                                         g.x(kFold.options.pad), g.x(kFold.options.dilation)});
  g.Pass(kFold.windows, KnownToBeLike(windows, g.x(kFold.windows)));
}

}  // namespace

void AddWindowsOfAnyRank(Registry& registry) {
  registry.Add({
      .name = "Conv",
      .params = kConv.params(),
      .summary =
          "Correlates images `[N,C,...]` with filters `[O,C/group,...]` along one to three axes. "
          "An option is one number or one for each axis; `pad` has two for each, before and after.",
      .infer = InferConv,
      .gradient = ConvGradient,
  });
  registry.Add({
      .name = "ConvTranspose",
      .params = kConvTranspose.params(),
      .summary = "The transpose of `Conv` with the same filters and options. Its result has "
                 "`shape`, or else the smallest that fits.",
      .infer = InferConvTranspose,
      .gradient = ConvTransposeGradient,
  });
  registry.Add({
      .name = "ConvFilterGrad",
      .params = kConvFilterGrad.params(),
      .summary = "The sensitivity of the filters of `Conv`.",
      .infer = InferConvFilterGrad,
      .gradient = ConvFilterGradGradient,
      .is_helper = true,
  });
  registry.Add({
      .name = "Unfold",
      .params = kUnfold.params(),
      .summary = "The elements of each window that `Conv` would read, along a new last axis; "
                 "padding holds `fill`. Reduce that axis for any pooling.",
      .infer = InferUnfold,
      .gradient = UnfoldGradient,
  });
  registry.Add({
      .name = "Fold",
      .params = kFold.params(),
      .summary = "The transpose of `Unfold`: an image of `shape` to which each window is added.",
      .infer = InferFold,
      .gradient = FoldGradient,
  });
}

}  // namespace hypha::ops
