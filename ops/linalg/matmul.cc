// Products of matrices, and of stacks of them.

#include <algorithm>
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
#include "ops/definition/shapes.h"
#include "ops/families.h"
#include "ops/linalg/signatures.h"
#include "ops/linalg/stacks.h"

namespace hypha::ops {
namespace {

struct MatrixSizes {
  ir::Dim rows;
  ir::Dim columns;
};

// Returns the sizes of the last two axes, after any transposition.
MatrixSizes SizesOf(const ir::Shape& shape, std::optional<bool> transposed) {
  const MatrixSizes stored{SizeOrUnknown(shape, -2), SizeOrUnknown(shape, -1)};
  if (!transposed) return stored.rows == stored.columns ? stored : MatrixSizes{};
  return *transposed ? MatrixSizes{stored.columns, stored.rows} : stored;
}

Value InferProduct(Call& call, const ir::Shape& x, const ir::Shape& y) {
  const ir::DType dtype = ReadTensorLike(call, kMatMul.y, kMatMul.x).dtype();
  if (dtype == ir::DType::kBool) call.FailArgument(kMatMul.x, "a tensor of integers or floats");
  const std::optional<bool> transpose_a = ReadBool(call, kMatMul.transpose_a);
  const std::optional<bool> transpose_b = ReadBool(call, kMatMul.transpose_b);
  const MatrixSizes left = SizesOf(x, transpose_a);
  const MatrixSizes right = SizesOf(y, transpose_b);
  const auto cannot_multiply = [&](const std::string& reason) {
    return call.Fail(
        absl::StrCat("cannot multiply ", call[kMatMul.x].Brief(),
                     transpose_a == true ? " transposed" : "", " by ", call[kMatMul.y].Brief(),
                     transpose_b == true ? " transposed" : "", ": ", reason),
        {kMatMul.x, kMatMul.y});
  };
  if (!call.RequireEqual(left.columns, right.rows)) {
    return cannot_multiply(absl::StrCat("the first has ", left.columns.ToString(),
                                        " columns and the second ", right.rows.ToString(),
                                        " rows"));
  }
  const std::optional<ir::Shape> batch = BroadcastShapes(call, BatchOf(x), BatchOf(y));
  if (!batch) return cannot_multiply("the axes before the last two do not broadcast");
  return TensorResult(call, dtype, StackOf(*batch, left.rows, right.columns));
}

Value InferMatMul(Call& call) {
  for (const int side : {kMatMul.x, kMatMul.y}) {
    if (!call[side].Is(Kind::kTensor) || call[side].shape().rank() != 1) continue;
    return call.Fail(absl::StrCat(ParameterName(call, side), " must be a tensor of rank 2, but is ",
                                  call[side].Brief()),
                     {side}, "MatrixProduct takes vectors too");
  }
  const ir::Shape x = ReadShapeOfRank(call, kMatMul.x, 2);
  return InferProduct(call, x, ReadShapeOfRank(call, kMatMul.y, 2));
}

Value InferBatchMatMul(Call& call) {
  const ir::Shape x = ReadShapeOfLeastRank(call, kMatMul.x, 2);
  return InferProduct(call, x, ReadShapeOfLeastRank(call, kMatMul.y, 2));
}

Value InferQuantizedMatMul(Call& call) {
  const auto& names = kQuantizedMatMul;
  for (const auto& [operand, zero_point] :
       {std::pair(names.x, names.x_zero_point), std::pair(names.y, names.y_zero_point)}) {
    const ir::DType dtype = ReadTensorLike(call, zero_point, operand).dtype();
    if (dtype != ir::DType::kU8 && dtype != ir::DType::kI8) {
      return call.FailArgument(operand, "a tensor of u8 or i8");
    }
  }
  const ir::Shape x = ReadShapeOfLeastRank(call, names.x, 2);
  const ir::Shape y = ReadShapeOfRank(call, names.y, 2);
  ReadShapeOfRank(call, names.x_zero_point, 0);
  const ir::Shape zero_points = ReadShapeOfRank(call, names.y_zero_point, 1);
  if (!call.RequireEqual(SizeOrUnknown(zero_points, 0), SizeOrUnknown(y, 1))) {
    return call.FailArgument(names.y_zero_point, "a vector with an element for each column of y");
  }
  if (!call.RequireEqual(SizeOrUnknown(x, -1), SizeOrUnknown(y, 0))) {
    return call.Fail(
        absl::StrCat("cannot multiply ", call[names.x].Brief(), " by ", call[names.y].Brief()),
        {names.x, names.y});
  }
  if (!x.has_rank()) return TensorResult(call, ir::DType::kI32, x);
  std::vector<ir::Dim> sizes = x.dims();
  sizes.back() = SizeOrUnknown(y, 1);
  return TensorResult(call, ir::DType::kI32, ir::Shape(std::move(sizes)));
}

// The sensitivity of an operand is dy times the other one, with both swapped and transposed when
// the operand is itself transposed. Batch axes are not summed yet.
Term OperandSensitivity(GradientBuilder& g, const char* product, int operand) {
  const Term other = g.x(1 - operand);
  const Term swapped = g.x(operand == kMatMul.x ? kMatMul.transpose_a : kMatMul.transpose_b);
  const Term other_transposed =
      g.x(operand == kMatMul.x ? kMatMul.transpose_b : kMatMul.transpose_a);
  // Operand 0 gives dy * other', and operand 1 gives other' * dy.
  const Term flipped = Pick(g, other_transposed, false, true);
  const Term first = operand == 0 ? g.dy() : other;
  const Term second = operand == 0 ? other : g.dy();
  return g.Call(
      product,
      {Pick(g, swapped, second, first), Pick(g, swapped, first, second),
       operand == 0 ? Pick(g, swapped, other_transposed, false) : Pick(g, swapped, true, flipped),
       operand == 0 ? Pick(g, swapped, true, flipped) : Pick(g, swapped, other_transposed, false)});
}

void MatMulGradient(GradientBuilder& g) {
  for (const int operand : {0, 1}) {
    if (g.wants(operand)) g.Pass(operand, OperandSensitivity(g, "MatMul", operand));
  }
}

// One matrix that multiplies a whole stack gets one tall product, and not a sum of many.
std::optional<Term> SharedMatrixSensitivity(GradientBuilder& g) {
  const ir::Shape y = g.x(kMatMul.y).type().shape();
  const auto is_plain = [&](int flag) {
    return g.x(flag).type().constant() == ir::Literal::Bool(false);
  };
  if (y.rank() != 2 || !y.is_static() || std::ranges::count(y.Sizes(), 0) > 0 ||
      !is_plain(kMatMul.transpose_a) || !is_plain(kMatMul.transpose_b)) {
    return std::nullopt;
  }
  const auto rows_of = [&](Term stack, int axis) {
    return g.Call("Reshape", {stack, g.Call("MakeTuple", {-1, y.Sizes()[axis]})});
  };
  return g.Call("MatMul", {rows_of(g.x(kMatMul.x), 0), rows_of(g.dy(), 1), true, false});
}

void BatchMatMulGradient(GradientBuilder& g) {
  for (const int operand : {0, 1}) {
    if (!g.wants(operand)) continue;
    if (const auto shared = operand == kMatMul.y ? SharedMatrixSensitivity(g) : std::nullopt) {
      g.Pass(operand, *shared);
      continue;
    }
    // Only the other's batch axes can have stretched this operand.
    const ir::Shape stretch = StackOf(BatchOf(g.x(1 - operand).type().shape()), 1, 1);
    g.Pass(operand,
           SumOverBroadcast(OperandSensitivity(g, "BatchMatMul", operand), g.x(operand), stretch));
  }
}

}  // namespace

void AddMatMul(Registry& registry) {
  registry.Add({
      .name = "MatMul",
      .params = kMatMul.params(),
      .summary = "The product of two matrices of one dtype.",
      .infer = InferMatMul,
      .gradient = MatMulGradient,
  });
  registry.Add({
      .name = "BatchMatMul",
      .params = kMatMul.params(),
      .summary = "Products of the matrices in the last two axes; the other axes broadcast.",
      .infer = InferBatchMatMul,
      .gradient = BatchMatMulGradient,
  });
  registry.Add({
      .name = "QuantizedMatMul",
      .params = kQuantizedMatMul.params(),
      .summary =
          "`x - x_zero_point` times the matrix `y - y_zero_point`, from 8 bits to `i32`; `y` "
          "has a zero point for each column.",
      .infer = InferQuantizedMatMul,
      .flow = Flow::kZero,
  });
}

Registry WithPackedProducts(Registry registry) {
  const auto infer_packed = [](Call& call) {
    return call.lattice().Tensor(ir::DType::kF32, ir::Shape::UnknownSizes(1));
  };
  registry.Add({.name = kPackColumnsName, .params = {"y", "transpose_b"}, .infer = infer_packed});
  registry.Add(
      {.name = kPackedMatMulName, .params = kPackedMatMul.params(), .infer = InferBatchMatMul});
  return registry;
}

}  // namespace hypha::ops
