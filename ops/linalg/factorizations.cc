// Primitives that factor square matrices: Cholesky, linear systems, inverses and determinants.

#include <optional>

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
#include "ops/definition/wide_gradient.h"
#include "ops/families.h"
#include "ops/linalg/signatures.h"
#include "ops/linalg/stacks.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::Shape;

// Argument 0 of each primitive here is a stack of square matrices.
struct SquareMatrices {
  ir::DType dtype;
  Shape batch;
  Dim size;
};

SquareMatrices ReadSquareMatrices(Call& call) {
  const ir::DType dtype = ReadFloatTensor(call, 0).dtype();
  const Shape shape = ReadShapeOfLeastRank(call, 0, 2);
  const std::optional<Dim> size =
      UnifySizes(call, SizeOrUnknown(shape, -2), SizeOrUnknown(shape, -1));
  if (!size) call.FailArgument(0, "square in its last two axes");
  return {dtype, BatchOf(shape), size.value_or(Dim::Unknown())};
}

Value InferSquare(Call& call) {
  const SquareMatrices a = ReadSquareMatrices(call);
  return TensorResult(call, a.dtype, StackOf(a.batch, a.size, a.size));
}

Value InferLogDet(Call& call) {
  const SquareMatrices a = ReadSquareMatrices(call);
  const Value each = TensorResult(call, a.dtype, a.batch);
  return call.failed() ? each : call.lattice().Tuple({each, each});
}

// Serves TriangularSolve too, since the arguments after `b` are all flags.
Value InferSolve(Call& call) {
  const SquareMatrices a = ReadSquareMatrices(call);
  ReadTensorLike(call, kSolve.b, kSolve.a);
  const Shape b = ReadShapeOfLeastRank(call, kSolve.b, 2);
  for (int flag = kSolve.b + 1; flag < call.size(); ++flag) ReadBool(call, flag);
  const std::optional<Dim> rows = UnifySizes(call, a.size, SizeOrUnknown(b, -2));
  const std::optional<Shape> batch = BroadcastShapes(call, a.batch, BatchOf(b));
  if (!rows || !batch) {
    return call.Fail(
        absl::StrCat("cannot solve ", call[kSolve.a].Brief(), " for ", call[kSolve.b].Brief(), ": ",
                     rows ? "the axes before the last two do not broadcast"
                          : "they differ in their number of rows"),
        {kSolve.a, kSolve.b});
  }
  return TensorResult(call, a.dtype, StackOf(*batch, *rows, SizeOrUnknown(b, -1)));
}

Term Product(const Term& x, const Term& y, bool transpose_x = false, bool transpose_y = false) {
  return x.builder()->Call("BatchMatMul", {x, y, transpose_x, transpose_y});
}

// A matrix of the size of argument 0, which compares the row of each element with its column.
Term Mask(GradientBuilder& g, const char* comparison) {
  const Term places = g.Call("Range", {0, SizeAlong(g.x(), AxisFromFront(-1, g.x())), 1});
  return g.Call(comparison, {g.Call("ExpandDims", {places, 1}), places});
}

Term Identity(GradientBuilder& g) {
  return g.Call("Cast", {Mask(g, "Equal"), g.x().type().dtype()});
}

// With a = L L', the sensitivity is the symmetric part of inverse(L') P inverse(L), where P is the
// lower triangle of L' dL with its diagonal halved.
void CholeskyGradient(GradientBuilder& g) {
  const Term whole = Product(g.y(), g.dy(), true);
  const Term lower =
      g.Call("Select", {Mask(g, "GreaterEqual"), whole * (1 - 0.5 * Identity(g)), 0});
  const Term inverse = g.Call("TriangularSolve", {g.y(), Identity(g)});
  const Term both = Product(lower, inverse) + Product(lower, inverse, true);
  g.Pass(0, KnownToBeLike(0.5 * Product(inverse, both, true), g.x()));
}

// `db` solves the transposed system for dy. Passes it on, and gives the sensitivity of `a` before
// its batch axes are summed.
Term ThroughSolution(GradientBuilder& g, const Term& db, const Term& transpose) {
  if (g.wants(kSolve.b)) g.Pass(kSolve.b, SumOverBroadcast(db, g.x(kSolve.b)));
  return Product(Pick(g, transpose, g.y(), -db), Pick(g, transpose, -db, g.y()), false, true);
}

void SolveGradient(GradientBuilder& g) {
  const Term transpose = g.x(kSolve.transpose);
  const Term db = g.Call("Solve", {g.x(kSolve.a), g.dy(), Pick(g, transpose, false, true)});
  g.Pass(kSolve.a, SumOverBroadcast(ThroughSolution(g, db, transpose), g.x(kSolve.a)));
}

void TriangularSolveGradient(GradientBuilder& g) {
  const Term a = g.x(kTriangularSolve.a);
  const Term lower = g.x(kTriangularSolve.lower);
  const Term transpose = g.x(kTriangularSolve.transpose);
  const Term db = g.Call("TriangularSolve", {a, g.dy(), lower, Pick(g, transpose, false, true)});
  const Term is_read = Pick(g, lower, Mask(g, "GreaterEqual"), Mask(g, "LessEqual"));
  g.Pass(kTriangularSolve.a,
         SumOverBroadcast(g.Call("Select", {is_read, ThroughSolution(g, db, transpose), 0}), a));
}

void InverseGradient(GradientBuilder& g) {
  g.Pass(0, KnownToBeLike(-Product(g.y(), Product(g.dy(), g.y(), false, true), true), g.x()));
}

void LogDetGradient(GradientBuilder& g) {
  if (!g.has_dy(1)) return;
  const Term scale = g.Call("ExpandDims", {g.Call("ExpandDims", {g.Item(g.dy(), 1), -1}), -1});
  g.Pass(0, KnownToBeLike(scale * g.Call("Solve", {g.x(), Identity(g), true}), g.x()));
}

}  // namespace

void AddFactorizations(Registry& registry) {
  registry.Add({
      .name = "Cholesky",
      .params = {"a"},
      .summary = "The lower triangular matrix that, times its transpose, is the symmetric part of "
                 "`a`. It is an error unless that is positive definite.",
      .infer = InferSquare,
      .gradient = WithWideIntermediates("Cholesky", CholeskyGradient),
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "Solve",
      .params = kSolve.params(),
      .summary = "The matrix `x` for which `a` times `x` is `b`; the axes before the last two "
                 "broadcast. A singular `a` is an error.",
      .infer = InferSolve,
      .gradient = WithWideIntermediates("Solve", SolveGradient),
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "TriangularSolve",
      .params = kTriangularSolve.params(),
      .summary = "As `Solve`, reading only the lower or the upper triangle of `a`.",
      .infer = InferSolve,
      .gradient = WithWideIntermediates("TriangularSolve", TriangularSolveGradient),
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "Inverse",
      .params = {"a"},
      .summary = "The inverse of each matrix in the last two axes. A singular one is an error.",
      .infer = InferSquare,
      .gradient = WithWideIntermediates("Inverse", InverseGradient),
      .fails_on = FailsOn::kElements,
  });
  registry.Add({
      .name = "LogDet",
      .params = {"a"},
      .summary = "`(sign, Log(Abs(determinant)))` of each matrix in the last two axes; `(0, -inf)` "
                 "for a singular one.",
      .infer = InferLogDet,
      .gradient = WithWideIntermediates("LogDet", LogDetGradient),
      .fails_on = FailsOn::kSizes,
  });
}

}  // namespace hypha::ops
