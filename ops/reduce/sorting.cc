// Primitives that put the elements along an axis in order.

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
#include "ops/families.h"
#include "ops/reduce/signatures.h"

namespace hypha::ops {
namespace {

using ir::Dim;
using ir::DType;
using ir::Shape;

Value InferSort(Call& call) {
  const Value x = ReadTensor(call, kSort.x);
  ReadI32IndexedAxis(call, kSort.axis);
  ReadBool(call, kSort.descending);
  return TensorResult(call, x.dtype(), x.shape());
}

Value InferArgsort(Call& call) {
  const Value sorted = InferSort(call);
  return call.failed() ? sorted : TensorResult(call, DType::kI32, sorted.shape());
}

Value InferTopK(Call& call) {
  const Value x = ReadTensor(call, kTopK.x);
  const Dim k = ReadIntegerAtLeast(call, kTopK.k, 0);
  const std::optional<int> axis = ReadI32IndexedAxis(call, kTopK.axis);
  ReadBool(call, kTopK.largest);
  Shape shape = x.shape().has_rank() ? Shape::UnknownSizes(x.shape().rank()) : x.shape();
  if (axis) {
    std::vector<Dim> sizes = x.shape().dims();
    if (!call.RequireAtLeast(sizes[*axis], k)) {
      return call.Fail(absl::StrCat("cannot take ", k.ToString(), " elements along axis ", *axis,
                                    " of ", x.Brief()),
                       {kTopK.x, kTopK.k});
    }
    sizes[*axis] = k;
    shape = Shape(std::move(sizes));
  }
  const Value values = TensorResult(call, x.dtype(), shape);
  if (call.failed()) return values;
  return call.lattice().Tuple({values, call.lattice().Tensor(DType::kI32, shape)});
}

// Sends each sensitivity back to the place that its element came from.
void PassUnsorted(GradientBuilder& g, const Term& dy, const Term& indices, const Term& axis) {
  const Term zeros = g.Call("Fill", {dy.type().dtype(), g.ShapeOf(g.x()), 0});
  g.Pass(0, KnownToBeLike(g.Call("ScatterElements", {zeros, indices, dy, axis, "add"}), g.x()));
}

void SortGradient(GradientBuilder& g) {
  const Term indices = g.Call("Argsort", {g.x(), g.x(kSort.axis), g.x(kSort.descending)});
  PassUnsorted(g, g.dy(), indices, g.x(kSort.axis));
}

void TopKGradient(GradientBuilder& g) {
  if (g.has_dy(0)) PassUnsorted(g, g.Item(g.dy(), 0), g.Item(g.y(), 1), g.x(kTopK.axis));
}

}  // namespace

void AddSorting(Registry& registry) {
  registry.Add({
      .name = "Sort",
      .params = kSort.params(),
      .summary = "`x` in order along `axis`. NaN counts as the largest, and equal elements keep "
                 "their order.",
      .infer = InferSort,
      .gradient = SortGradient,
  });
  registry.Add({
      .name = "Argsort",
      .params = kSort.params(),
      .summary = "The index that each element of `Sort` came from, as an `i32`.",
      .infer = InferArgsort,
      .flow = Flow::kZero,
  });
  registry.Add({
      .name = "TopK",
      .params = kTopK.params(),
      .summary = "`(values, indices)` of the `k` largest or smallest elements along `axis`, as "
                 "`Sort` and `Argsort` would begin.",
      .infer = InferTopK,
      .gradient = TopKGradient,
  });
}

}  // namespace hypha::ops
