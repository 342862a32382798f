// Primitives that slide a window over NCHW images: convolution, pooling, and their gradients.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/binding.h"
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
#include "ops/nn/signatures.h"
#include "ops/nn/window.h"
#include "ops/nn/window_checks.h"

namespace hypha::ops {
namespace {

using Pair = std::array<ir::Dim, 2>;  // Height and width.

struct Windows {
  Pair taps;
  Pair stride;
  Pair dilation = {1, 1};
  std::optional<PadMode> mode;
  std::array<ir::Dim, 4> padding = {0, 0, 0, 0};  // Top, bottom, left, right.
};

Pair ReadPair(Call& call, int index) {
  const Integers numbers = ReadIntegers(call, index);
  if (!numbers.has_length) return {};
  const bool has_four = numbers.size() == 4 && call.RequireEqual(numbers.items[0], 1) &&
                        call.RequireEqual(numbers.items[1], 1);
  if (numbers.size() == 1 || numbers.size() == 2 || has_four) {
    const Pair pair = HeightAndWidth<ir::Dim>(numbers.items);
    if (RequireWithinLimits(call, pair[0], 1) && RequireWithinLimits(call, pair[1], 1)) return pair;
  }
  call.Fail(
      absl::StrCat(ParameterName(call, index), " must be a number from 1 to ", kMaxWindowOption,
                   " or a (height, width) of them, but is ", numbers.ToString()),
      {index});
  return {};
}

std::optional<PadMode> ReadPadMode(Call& call, int index, bool takes_explicit) {
  const std::optional<std::string> name = ReadString(call, index);
  if (!name) return std::nullopt;
  const std::optional<PadMode> mode = PadModeNamed(*name);
  if (mode && (takes_explicit || mode != PadMode::kExplicit)) return mode;
  call.Fail(absl::StrCat("pad_mode must be ",
                         takes_explicit ? R"("valid", "same" or "pad")" : R"("valid" or "same")",
                         ", but is ", ir::Literal::String(name->substr(0, 40)).ToString()),
            {index});
  return std::nullopt;
}

std::array<ir::Dim, 4> ReadPadding(Call& call, int index, std::optional<PadMode> mode) {
  const Integers numbers = ReadIntegers(call, index);
  std::array<ir::Dim, 4> padding;
  if (!numbers.has_length) return padding;
  bool is_valid = numbers.size() == 1 || numbers.size() == 4;
  for (int side = 0; is_valid && side < 4; ++side) {
    padding[side] = numbers.items[side % numbers.size()];
    is_valid = RequireWithinLimits(call, padding[side], 0);
    if (is_valid && mode && mode != PadMode::kExplicit && !call.RequireEqual(padding[side], 0)) {
      call.Fail(absl::StrCat("pad is ", numbers.ToString(), ", which this pad_mode would ignore"),
                {index}, R"(give pad_mode="pad")");
    }
  }
  if (is_valid) return padding;
  call.Fail(absl::StrCat("pad must be a number from 0 to ", kMaxWindowOption,
                         " or a (top, bottom, left, right) of them, but is ", numbers.ToString()),
            {index});
  return {};
}

// How many windows fit along the height (0) or width (1) of `image`, which argument `source` gave.
ir::Dim CountWindows(Call& call, const Windows& windows, const ir::Shape& image, int axis,
                     int source) {
  const ir::Dim& stride = windows.stride[axis];
  ir::Dim size = image[2 + axis];
  if (!windows.mode) return ir::Dim::Unknown();
  if (windows.mode == PadMode::kSame) return FloorDiv(size + stride - 1, stride);
  if (windows.mode == PadMode::kExplicit) {
    size = size + windows.padding[2 * axis] + windows.padding[2 * axis + 1];
  }
  const ir::Dim extent = (windows.taps[axis] - 1) * windows.dilation[axis] + 1;
  if (call.RequireAtLeast(size, extent)) return FloorDiv(size - extent, stride) + 1;
  const char* const direction = axis == 0 ? " high" : " wide";
  call.Fail(absl::StrCat("the window is ", extent.ToString(), direction, ", but the image ",
                         image.ToString(), " is only ", size.ToString(), direction,
                         windows.mode == PadMode::kExplicit ? " with its padding" : ""),
            {source}, R"(give a larger image, or pad_mode="same")");
  return ir::Dim::Unknown();
}

ir::Shape WindowedShape(Call& call, const Windows& windows, const ir::Shape& image,
                        const ir::Dim& channels, int source) {
  return ir::Shape({image[0], channels, CountWindows(call, windows, image, 0, source),
                    CountWindows(call, windows, image, 1, source)});
}

Operand ReadOperand(Call& call, int index) { return {ReadShapeOfRank(call, index, 4), index}; }

Operand ReadOperandShape(Call& call, int index) {
  const ir::Shape shape = ReadShape(call, index);
  if (shape.has_rank() && shape.rank() == 4) return {shape, index};
  if (shape.has_rank()) call.FailArgument(index, "four sizes");
  return {ir::Shape::UnknownSizes(4), index};
}

ir::Shape ConvolvedShape(Call& call, const Operand& image, const Operand& filter,
                         const ConvolutionOptions& options) {
  Windows windows{.stride = ReadPair(call, options.stride),
                  .dilation = ReadPair(call, options.dilation),
                  .mode = ReadPadMode(call, options.pad_mode, /*takes_explicit=*/true)};
  windows.padding = ReadPadding(call, options.pad, windows.mode);
  CheckChannels(call, image, filter, ReadGroups(call, options.group));
  if (RequireWithinLimits(call, filter.shape[2], 1) &&
      RequireWithinLimits(call, filter.shape[3], 1)) {
    windows.taps = {filter.shape[2], filter.shape[3]};
  } else {
    call.Fail(absl::StrCat("the height and width of the filter ", filter.shape.ToString(),
                           " must be from 1 to ", kMaxWindowOption),
              {filter.source});
  }
  return WindowedShape(call, windows, image.shape, filter.shape[0], image.source);
}

Value InferConv2D(Call& call) {
  const ir::DType dtype = ReadConvolutionDType(call);
  const Operand image = ReadOperand(call, kConv2D.x);
  return TensorResult(call, dtype,
                      ConvolvedShape(call, image, ReadOperand(call, kConv2D.w), kConv2D.options));
}

Value InferBackprop(Call& call, bool of_filter) {
  const BackpropSignature& signature = of_filter ? kBackpropFilter : kBackpropInput;
  const ir::DType dtype = ReadConvolutionDType(call);
  const Operand given = ReadOperand(call, signature.operand);
  const Operand wanted = ReadOperandShape(call, signature.shape);
  ReadExpectedShape(call, signature.dy,
                    ConvolvedShape(call, of_filter ? given : wanted, of_filter ? wanted : given,
                                   signature.options),
                    "like the result of the convolution", signature.operand);
  return TensorResult(call, dtype, wanted.shape);
}

// The three primitives are the derivatives of one form, sum(output * Conv2D(image, filter)), which
// is linear in each of its three operands. So the gradient of each is made of the other two.
class Convolution {
 public:
  Convolution(GradientBuilder& g, const ConvolutionOptions& options) : g_(g), options_(options) {}

  Term Output(const Term& image, const Term& filter) { return Emit("Conv2D", {image, filter}); }
  Term Image(const Term& output, const Term& filter, const Term& like) {
    return Emit("Conv2DBackpropInput", {output, filter, g_.ShapeOf(like)});
  }
  Term Filter(const Term& output, const Term& image, const Term& like) {
    return Emit("Conv2DBackpropFilter", {output, image, g_.ShapeOf(like)});
  }

 private:
  Term Emit(const char* primitive, std::vector<Term> operands) {
    return CallWithOptions(g_, options_.stride, primitive, std::move(operands));
  }

  GradientBuilder& g_;
  ConvolutionOptions options_;
};

void Conv2DGradient(GradientBuilder& g) {
  Convolution convolution(g, kConv2D.options);
  const Term x = g.x(kConv2D.x);
  const Term w = g.x(kConv2D.w);
  if (g.wants(kConv2D.x)) g.Pass(kConv2D.x, convolution.Image(g.dy(), w, x));
  if (g.wants(kConv2D.w)) g.Pass(kConv2D.w, convolution.Filter(g.dy(), x, w));
}

void BackpropInputGradient(GradientBuilder& g) {
  Convolution convolution(g, kBackpropInput.options);
  const int output = kBackpropInput.dy;
  const int filter = kBackpropInput.operand;
  if (g.wants(output)) g.Pass(output, convolution.Output(g.dy(), g.x(filter)));
  if (g.wants(filter)) g.Pass(filter, convolution.Filter(g.x(output), g.dy(), g.x(filter)));
}

void BackpropFilterGradient(GradientBuilder& g) {
  Convolution convolution(g, kBackpropFilter.options);
  const int output = kBackpropFilter.dy;
  const int image = kBackpropFilter.operand;
  if (g.wants(output)) g.Pass(output, convolution.Output(g.x(image), g.dy()));
  if (g.wants(image)) g.Pass(image, convolution.Image(g.x(output), g.dy(), g.x(image)));
}

// The image is the first argument of every pooling and of its gradients.
ir::Shape PooledShape(Call& call, const PoolOptions& options) {
  const ir::Shape image = ReadShapeOfRank(call, 0, 4);
  const Windows windows{.taps = ReadPair(call, options.kernel_size),
                        .stride = ReadPair(call, options.strides),
                        .mode = ReadPadMode(call, options.pad_mode, /*takes_explicit=*/false)};
  return WindowedShape(call, windows, image, image[1], 0);
}

// The kernels compare integers as i64.
Value ReadComparedImage(Call& call, int index) {
  const Value image = ReadTensor(call, index);
  if (image.dtype() == ir::DType::kU64) call.FailArgument(index, "of another dtype than u64");
  return image;
}

template <Value (*kReadImage)(Call&, int)>
Value InferPool(Call& call) {
  const ir::DType dtype = kReadImage(call, kPool.x).dtype();
  return TensorResult(call, dtype, PooledShape(call, kPool.options));
}

// A gradient takes x, y and the sensitivity of y, and gives that of x. With `kForward` it goes the
// other way, from a tensor like x to one like y.
template <Value (*kReadImage)(Call&, int), bool kForward = false>
Value InferPoolGradient(Call& call) {
  const ir::DType dtype = kReadImage(call, kPoolGrad.x).dtype();
  ReadTensorLike(call, kPoolGrad.y, kPoolGrad.x);
  ReadTensorLike(call, kPoolGrad.sensitivity, kPoolGrad.x);
  const ir::Shape image = ReadShapeOfRank(call, kPoolGrad.x, 4);
  const ir::Shape pooled = PooledShape(call, kPoolGrad.options);
  ReadExpectedShape(call, kPoolGrad.y, pooled, "like the pooled image", kPoolGrad.x);
  ReadExpectedShape(call, kPoolGrad.sensitivity, kForward ? image : pooled,
                    kForward ? "like the image" : "like the pooled image", kPoolGrad.x);
  return TensorResult(call, dtype, kForward ? pooled : image);
}

void PoolGradient(GradientBuilder& g, const char* primitive) {
  g.Pass(kPool.x, CallWithOptions(g, kPool.options.kernel_size, primitive, {g.x(), g.y(), g.dy()}));
}

// A gradient of a pooling is linear in its sensitivity, and `transpose` is the transposed map.
void PoolGradGradient(GradientBuilder& g, const char* transpose, std::vector<Term> operands) {
  g.Pass(kPoolGrad.sensitivity,
         CallWithOptions(g, kPoolGrad.options.kernel_size, transpose, std::move(operands)));
}

void AddConv2D(Registry& registry) {
  registry.Add({
      .name = "Conv2D",
      .params = kConv2D.params(),
      .summary = "Correlates NCHW images with OIHW filters; `pad` is top, bottom, left, right.",
      .infer = InferConv2D,
      .gradient = Conv2DGradient,
  });
  registry.Add({
      .name = "Conv2DBackpropInput",
      .params = kBackpropInput.params(),
      .summary = "The sensitivity of the images of `Conv2D`: a transposed convolution.",
      .infer = [](Call& call) { return InferBackprop(call, /*of_filter=*/false); },
      .gradient = BackpropInputGradient,
      .is_helper = true,
  });
  registry.Add({
      .name = "Conv2DBackpropFilter",
      .params = kBackpropFilter.params(),
      .summary = "The sensitivity of the filters of `Conv2D`.",
      .infer = [](Call& call) { return InferBackprop(call, /*of_filter=*/true); },
      .gradient = BackpropFilterGradient,
      .is_helper = true,
  });
}

void AddMaxPool(Registry& registry) {
  registry.Add({
      .name = "MaxPool",
      .params = kPool.params(),
      .summary = "The largest element of each window of NCHW images.",
      .infer = InferPool<ReadComparedImage>,
      .gradient = [](GradientBuilder& g) { PoolGradient(g, "MaxPoolGrad"); },
  });
  registry.Add({
      .name = "MaxPoolGrad",
      .params = kPoolGrad.params(),
      .summary = "Sends each element of `dy` to the first largest element of its window of `x`.",
      .infer = InferPoolGradient<ReadComparedImage>,
      .gradient =
          [](GradientBuilder& g) {
            PoolGradGradient(g, "MaxPoolGradGrad", {g.x(kPoolGrad.x), g.x(kPoolGrad.y), g.dy()});
          },
      .is_helper = true,
  });
  registry.Add({
      .name = "MaxPoolGradGrad",
      .params = kPoolGradGrad.params(),
      .summary = "Takes from `dx` the element where each window of `x` has its first largest.",
      .infer = InferPoolGradient<ReadComparedImage, /*kForward=*/true>,
      .gradient =
          [](GradientBuilder& g) {
            PoolGradGradient(g, "MaxPoolGrad", {g.x(kPoolGrad.x), g.x(kPoolGrad.y), g.dy()});
          },
      .is_helper = true,
  });
}

void AddAvgPool(Registry& registry) {
  registry.Add({
      .name = "AvgPool",
      .params = kPool.params(),
      .summary = "The mean of each window of NCHW images; padding does not count.",
      .infer = InferPool<ReadFloatTensor>,
      .gradient = [](GradientBuilder& g) { PoolGradient(g, "AvgPoolGrad"); },
  });
  registry.Add({
      .name = "AvgPoolGrad",
      .params = kPoolGrad.params(),
      .summary = "Shares each element of `dy` equally among the elements of its window of `x`.",
      .infer = InferPoolGradient<ReadFloatTensor>,
      .gradient = [](GradientBuilder& g) { PoolGradGradient(g, "AvgPool", {g.dy()}); },
      .is_helper = true,
  });
}

}  // namespace

void AddConvolution(Registry& registry) {
  AddConv2D(registry);
  AddMaxPool(registry);
  AddAvgPool(registry);
}

}  // namespace hypha::ops
