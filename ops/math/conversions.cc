// Conversions between dtypes and between scalars and tensors, and AddN.

#include <vector>

#include "absl/strings/str_cat.h"
#include "ir/dim.h"
#include "ir/dtype.h"
#include "ir/literal.h"
#include "ir/tensor.h"
#include "ir/type.h"
#include "ops/definition/arguments.h"
#include "ops/definition/call.h"
#include "ops/definition/folding.h"
#include "ops/definition/gradient_builder.h"
#include "ops/definition/gradient_helpers.h"
#include "ops/definition/registry.h"
#include "ops/definition/shapes.h"
#include "ops/families.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Literal;

Value InferCast(Call& call) {
  const Value x = ReadScalarOrTensor(call, 0);
  const DType dtype = ReadDType(call, 1);
  if (x.Is(Kind::kScalar)) return UnlessFailed(call, FoldScalarCast(call, x, dtype));
  return FoldReshape(call, TensorResult(call, dtype, x.shape()), x);
}

Value InferBitCast(Call& call) {
  const Value x = ReadTensor(call, 0);
  const DType dtype = ReadDType(call, 1);
  // A bool must be 0 or 1, which another byte need not be.
  if (ir::ByteSize(dtype) != ir::ByteSize(x.dtype()) ||
      (dtype == DType::kBool && x.dtype() != dtype)) {
    call.FailArgument(1, absl::StrCat("a dtype of numbers as wide as those of ", x.Brief()));
  }
  return TensorResult(call, dtype, x.shape());
}

Value InferScalarToTensor(Call& call) {
  if (!call[0].Is(Kind::kScalar)) return call.FailArgument(0, "a scalar");
  const DType dtype = ReadDType(call, 1);
  return FoldReshape(call, TensorResult(call, dtype, {}), FoldScalarCast(call, call[0], dtype));
}

void ConversionGradient(GradientBuilder& g) {
  if (!IsStepFunction(g.x().type().dtype(), g.y().type().dtype())) g.Pass(0, g.dy());
}

Value InferTensorToScalar(Call& call) {
  const Value x = ReadScalarOrTensor(call, 0);
  if (x.Is(Kind::kScalar)) return x;
  for (const Dim& size : x.shape().dims()) {
    if (!call.RequireEqual(size, 1)) return call.FailArgument(0, "a tensor of one element");
  }
  if (abstract::IsKnownInPart(x)) return x.inner();
  if (!x.constant()) return UnlessFailed(call, call.lattice().Scalar(x.dtype()));
  const ir::Tensor& tensor = x.constant()->tensor();
  return call.lattice().Constant(ir::IsFloat(x.dtype())
                                     ? Literal::Float(tensor.DoubleAt(0), x.dtype())
                                     : Literal::Int(tensor.IntAt(0), x.dtype()));
}

void TensorToScalarGradient(GradientBuilder& g) {
  const Value x = g.x().type();
  g.Pass(0,
         x.shape() == ir::Shape() ? g.dy() : g.Call("Fill", {x.dtype(), g.ShapeOf(g.x()), g.dy()}));
}

Value InferAddN(Call& call) {
  const std::vector<Value> items = ReadItems(call, 0, /*allow_scalars=*/true);
  const Value first = items.front();
  if (first.Is(Kind::kScalar)) {
    if (first.dtype() != DType::kI64) return call.lattice().Scalar(first.dtype());
    Dim sum = 0;
    for (const Value item : items) sum = sum + item.AsDim();
    return call.lattice().Size(sum);
  }
  return TensorResult(call, first.dtype(), CommonShape(call, items));
}

void AddNGradient(GradientBuilder& g) {
  std::vector<Term> sensitivities;
  for (int i = 0; i < std::ssize(g.x().type().items()); ++i) {
    sensitivities.push_back(KnownToBeLike(g.dy(), g.Item(g.x(), i)));
  }
  g.Pass(0, g.Tuple(sensitivities));
}

}  // namespace

void AddConversions(Registry& registry) {
  registry.Add({
      .name = "Cast",
      .params = {"x", "dtype"},
      .summary = "Converts: integers wrap; a float is truncated and saturates, with NaN as 0, and "
                 "then passes no sensitivity.",
      .infer = InferCast,
      .gradient = ConversionGradient,
      .is_elementwise = true,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "BitCast",
      .params = {"x", "dtype"},
      .summary = "The bits of each element of a tensor, read as another dtype of the same width.",
      .infer = InferBitCast,
      .flow = Flow::kZero,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "ScalarToTensor",
      .params = {"x", {"dtype", Literal::OfDType(DType::kF32)}},
      .summary = "A tensor of rank 0 that holds the scalar `x`.",
      .infer = InferScalarToTensor,
      .gradient = ConversionGradient,
      .is_elementwise = true,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "TensorToScalar",
      .params = {"x"},
      .summary = "The only element of `x`.",
      .infer = InferTensorToScalar,
      .gradient = TensorToScalarGradient,
      .is_elementwise = true,
      .fails_on = FailsOn::kSizes,
  });
  registry.Add({
      .name = "AddN",
      .params = {"items"},
      .summary = "The sum of tensors of one type, or of scalars.",
      .infer = InferAddN,
      .gradient = AddNGradient,
      .fails_on = FailsOn::kSizes,
  });
}

}  // namespace hypha::ops
